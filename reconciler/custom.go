package reconciler

import (
	"cmp"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// driveCustom sends a custom action to its node, and fails it if the handler is late or goes offline. A handler
// that is an agent is sent nothing here: it finds the action in its mailbox.
func (r *Reconciler) driveCustom(v *projections.Invocation, a *attempt, late bool) {
	switch l := r.registered(v.NodeID); {
	case late && v.NodeID == "":
		r.tx.Fail(v, fault.New(fault.HandlerTimeout, "%s did not answer within %s", v.AgentName, decide.Ms(v.DeadlineMs)))
	case late:
		r.tx.Fail(v, fault.New(fault.NodeTimeout, "node %s did not answer within %s", v.NodeName, decide.Ms(v.DeadlineMs)))
	case v.NodeID == "":
	case !r.tx.Node(v.NodeID).Online:
		r.tx.Fail(v, fault.New(fault.HandlerLost, "node %s went offline before it answered", v.NodeName))
	case l != nil && !a.sent && !r.awaitsTurn(invocationTask(v.InvocationID), l, a):
		r.countSent(l, v.InvocationID, len(v.Input))
		// It is sent only once, because the action may not be safe to repeat. The answer may come on a later link.
		r.send(l, &a.dispatch, &wire.Invoke{InvocationID: v.InvocationID, Action: v.Action, Input: v.Input, Custom: true})
	}
}

func (r *Reconciler) customResult(v *projections.Invocation, f *wire.Result) {
	if why := cmp.Or(failure(f, fault.ActionFailed), decide.CheckOutput(f.Output)); why != nil {
		r.tx.Fail(v, why)
	} else {
		r.tx.Answer(v, f.Output)
	}
}
