package workspace

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

// probeTimeout is how long a caller waits for a node's list.
const probeTimeout = 10 * time.Second

// Probe asks a node what it holds, for a caller to see. The answer changes no state: the reconciler is given a
// hint instead, and sends a probe of its own.
func (w *Workspace) Probe(ctx context.Context, node string) (api.Probe, error) {
	n, err := w.Store().Node(node)
	switch {
	case err != nil:
		return api.Probe{}, err
	case !n.Online:
		return api.Probe{}, fault.New(fault.AgentHostUnavailable, "node %s is offline", n.Name)
	case !n.CanConfirm():
		return api.Probe{}, fault.New(fault.NodeCannotConfirm, "node %s cannot list what it runs", n.Name)
	}
	defer w.Hint(n.ID)

	ask, answer := machine.Probe{NodeID: n.ID, ID: "ask_" + rand.Text()}, make(chan *wire.Result, 1)
	w.probes.Store(ask.ID, answer)
	defer w.probes.Delete(ask.ID)
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if w.arrive(ctx, arrival{input: ask}) != nil {
		return api.Probe{}, errUnavailable()
	}
	select {
	case result := <-answer:
		var out wire.Probed
		if json.Unmarshal(result.Output, &out) != nil || result.Error != "" || result.Failure != nil {
			return api.Probe{}, fault.New(fault.NodeCannotConfirm, "node %s answered the probe without a list", n.Name)
		}
		probe := api.Probe{NodeID: n.ID, Agents: make([]api.ProbedAgent, len(out.Agents))}
		for i, held := range out.Agents {
			probe.Agents[i] = api.ProbedAgent{AgentID: held.AgentID, Name: held.Name, Exited: held.Exited}
		}
		return probe, nil
	case <-w.stopping:
		return api.Probe{}, errUnavailable()
	case <-ctx.Done():
		return api.Probe{}, fault.New(fault.NodeTimeout, "node %s did not answer a probe within %s", n.Name, probeTimeout)
	}
}

// overhear hands a frame to the Probe that waits for it, if one does.
func (w *Workspace) overhear(f wire.Frame) {
	if result, ok := f.(*wire.Result); ok {
		if answer, awaited := w.probes.LoadAndDelete(result.InvocationID); awaited {
			answer.(chan *wire.Result) <- result
		}
	}
}
