package wire

import "github.com/muster/muster/events"

// ActionSeek tells a node that declares a witness of an agent which it should hold and
// does not list. The input is a Stop with a Trace, and there is no Result. The node
// looks for the processes, and holds the launch from then on like any other.
const ActionSeek = "muster:seek"

// Trace is what the server knows of a launch, for a node that has lost its own record.
type Trace struct {
	// Witness is the installation that was granted the launch.
	Witness events.Witness `json:"witness"`
	// PID is known once the agent has started.
	PID int `json:"pid,omitempty"`
}
