package supervisor

import "github.com/muster/muster/internal/node/shim"

// Shim returns the way to the agent's shim, through which it is seen and steered.
func (a *Agent) Shim() shim.Handle { return a.shim }
