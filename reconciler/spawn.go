package reconciler

import (
	"time"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// reportLag is how long a node that does not watch its processes may take to notice that one has died.
const reportLag = 500 * time.Millisecond

// window is the stability window that the server runs for a node that does not run its own.
type window struct {
	// ends is when the window closes. It is 0 until the node claims to have spawned the agent.
	ends time.Duration
	// ended is the moment when the server saw the window close. Only a probe sent after it is evidence.
	ended moment
}

// driveSpawn sends a dispatched spawn to its node, and gives up when the node ignores it or its deadline passes.
func (r *Reconciler) driveSpawn(v *projections.Invocation, a *attempt, left time.Duration) {
	t, n, l := invocationTask(v.InvocationID), r.tx.Node(v.NodeID), r.registered(v.NodeID)
	switch {
	case left <= 0 && v.AgentID == "":
		r.tx.FailSpawn(v, fault.New(fault.NodeTimeout, "node %s did not take up the spawn before its deadline", n.Name))
		return
	case left <= 0:
		r.tx.FailSpawn(v, fault.New(fault.SpawnUnconfirmed, "node %s gave no proof within %s that %s lives", n.Name, decide.Ms(v.DeadlineMs), v.AgentName))
		return
	case v.AgentID == "" && !n.Online:
		r.moveOn(v, "node "+n.Name+" went offline before it took up the spawn")
		return
	case l == nil, !a.sent && r.heldBack(t, l):
		return
	}

	if a.link != l.id && (!a.sent || n.Exact()) {
		if a.waited && !a.sent && n.Quarantine != "" {
			r.moveOn(v, "node "+n.Name+" was quarantined before it could be sent the spawn")
			return
		} else if a.waited = r.awaitsTurn(t, l, a); a.waited {
			return
		}
		invoke, err := dispatcher.Launch(r.tx, v, left)
		if err != nil {
			r.tx.FailSpawn(v, err)
			return
		}
		r.countSent(l, v.InvocationID, len(invoke.Input))
		r.send(l, &a.dispatch, invoke)
	} else if a.link != l.id {
		// This node would run the spawn twice if we sent it again. Wait instead: it may yet answer what it was
		// sent on the earlier link.
		a.link, a.nth, a.waitFrom = l.id, 0, r.tx.Now
	}

	if v.AgentID == "" && r.ignored(t, l, &a.dispatch) {
		if a.nth != 0 { // a spawn sent on an earlier link may have been lost with it, which is not the node's fault
			r.quarantine(n, v.Cause, v.InvocationID)
		}
		r.moveOn(v, "node "+n.Name+" did not take up the spawn within "+r.tx.Policy.AcceptTimeout.String())
	} else if a.ends != 0 && r.reached(t, a.ends) {
		if a.ended == 0 {
			a.ended = r.nextMoment()
		}
		r.wantProbe(l, r.tx.Now)
	}
}

// moveOn gives up on a node that has registered no agent for a spawn.
func (r *Reconciler) moveOn(v *projections.Invocation, why string) {
	// A spawn that names its node could only go back there. Only an exact node can safely be sent it again, so
	// with any other it fails now.
	if v.Spawn.TargetNodeID != "" && (!v.Spawn.Queue || !r.tx.Node(v.NodeID).Exact()) {
		r.tx.FailSpawn(v, fault.New(fault.NodeTimeout, "%s", why))
	} else {
		r.tx.RequeueSpawn(v, why)
	}
}

func (r *Reconciler) spawnResult(v *projections.Invocation, n *projections.Node, f *wire.Result) *fault.Error {
	if why := failure(f, fault.SpawnFailed, fault.SpawnNotReady, fault.InputNotAllowed, fault.NodeCapacityExceeded); why != nil {
		r.tx.MaskFailure(v, why)
		if f.Failure != nil && f.Failure.NodeFault {
			decide.BlameNode(why)
		}
		if !why.NodeFault || !r.moveOffFaulty(v, n, why) {
			r.tx.FailSpawn(v, why)
		}
		return nil
	}
	out, err := output[wire.Spawned](f)
	start := decide.Start{Confirmed: n.CanConfirm(), PID: out.PID, LogPath: clip.Head(out.LogPath, wire.MaxTextBytes)}
	switch a := r.attempts[v.InvocationID]; {
	case err != nil:
		return err
	case v.AgentID == "":
		r.tx.FailSpawn(v, fault.New(fault.SpawnUnconfirmed, "node %s said that it spawned %s, but registered no agent for this spawn", n.Name, v.AgentName))
	case !out.Spawned:
		r.tx.FailSpawn(v, fault.New(fault.SpawnUnconfirmed, "node %s answered without saying that it spawned %s", n.Name, v.AgentName))
	case out.Stable && n.CanConfirm(), v.Spawn.AllowUnconfirmed && !n.CanConfirm():
		r.tx.ConfirmSpawn(v, start)
	case n.Capability(wire.CapExits) != nil:
		// This node watches readiness and the stability window itself, so wait for its word. A probe would show
		// only that the process lives.
	case a.ends == 0:
		// The node says this once, so the log keeps it for the next writer.
		what := "the agent to outlive its stability window on node " + n.Name
		r.tx.Emit(v.Cause, &events.InvocationWaiting{InvocationRef: v.InvocationRef, WaitingFor: what})
		r.openWindow(v)
	}
	return nil
}

func (r *Reconciler) openWindow(v *projections.Invocation) {
	r.attempts[v.InvocationID].ends = r.tx.Now + decide.Ms(v.Spawn.StableMs) + reportLag
	r.wake(invocationTask(v.InvocationID))
}
