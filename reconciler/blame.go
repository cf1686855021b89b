package reconciler

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/blame"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// This file tells package blame how each spawn fared, and emits its verdicts.

// infancy stands in for the stability window of a spawn that has none. A crash within it counts against the node.
const infancy = 2 * time.Second

// scheduleTrials plans a trial spawn for each harness that the node's row marks as failing. The mark survives a
// restart, but the time of its trial does not.
func (r *Reconciler) scheduleTrials(n *projections.Node) {
	for _, harness := range slices.Sorted(maps.Keys(n.Failing)) {
		r.tx.Blame.PutOffTrial(n.ID, harness, r.tx.Now)
	}
}

func (r *Reconciler) reactForBlame(e events.Event) {
	switch d := e.Data.(type) {
	case *events.InvocationFailed:
		code := d.Failure.Code
		if code == fault.SpawnFailed || code == fault.SpawnNotReady || code == fault.SpawnUnconfirmed && d.AgentID == "" {
			r.wake(deathTask{d.InvocationID, d.NodeID, string(code), d.Failure.NodeFault})
		}
	case *events.AgentStarted:
		switch v := r.tx.OpenInvocation(d.InvocationID); {
		case v == nil || v.Spawn == nil || r.tx.Blame.Empty(v.Spawn.Capability):
		case v.Spawn.StableMs > 0:
			r.wake(lifeTask(d.AgentID))
		default:
			r.agenda.add(lifeTask(d.AgentID), r.tx.Now+infancy)
		}
	case *events.AgentExited:
		if d.InvocationID != "" && crashedYoung(d) && r.tx.Invocation(d.InvocationID).Spawn.StableMs == 0 {
			r.agenda.remove(lifeTask(d.AgentID))
			r.wake(deathTask{d.InvocationID, d.NodeID, "an early crash", false})
		}
	case *events.NodeRemoved:
		for harness := range r.tx.Node(d.NodeID).Failing {
			r.tx.Blame.Clear(d.NodeID, harness)
		}
	}
}

func crashedYoung(exit *events.AgentExited) bool {
	return exit.Reason == events.ExitCrashed && decide.Ms(exit.RanMs) < infancy
}

// deathTask counts a failed spawn against its node.
type deathTask struct {
	invocationID, nodeID, how string
	nodeFault                 bool
}

func (t deathTask) run(r *Reconciler) {
	v, n := r.tx.Invocation(t.invocationID), r.tx.Node(t.nodeID)
	if n == nil || n.Removed || n.Pool.Name != "" { // a pool chooses and replaces its nodes by its own rules
		return
	}
	harness := v.Spawn.Capability
	if n.Failing[harness] == "" && r.tx.Blame.Died(n.ID, evidenceOf(v), t.nodeFault, r.tx.Now) {
		// The failure's message is left out, since those who may read nodes may not read invocations.
		r.convict(n, harness, v.Cause, fmt.Sprintf("its spawns keep failing there, the last (%s) with %s", v.InvocationID, t.how))
	}
}

// lifeTask counts an agent that survived its start as evidence that the harness works on its node.
type lifeTask string

func (t lifeTask) run(r *Reconciler) {
	a := r.tx.Agent(string(t))
	if a == nil { // it has exited and been forgotten
		return
	}
	v, n := r.tx.Invocation(a.SpawnID), r.tx.Node(a.NodeID)
	harness := v.Spawn.Capability
	if n.Failing[harness] != "" && !n.Removed {
		r.tx.Emit(v.Cause, &events.HarnessRecovered{NodeRef: n.Ref(), Capability: harness})
	}
	for _, id := range r.tx.Blame.Lived(n.ID, evidenceOf(v), r.tx.Now) {
		if other := r.tx.Node(id); !other.Removed {
			r.convict(other, harness, v.Cause, "its spawns keep failing there, though the same input runs on "+n.Name)
		}
	}
}

func (r *Reconciler) convict(n *projections.Node, harness string, cause events.Cause, detail string) {
	r.tx.Blame.PutOffTrial(n.ID, harness, r.tx.Now)
	r.tx.Emit(cause, &events.HarnessFailing{NodeRef: n.Ref(), Capability: harness, Detail: detail})
}

func evidenceOf(v *projections.Invocation) blame.Spawn {
	return blame.Spawn{Harness: v.Spawn.Capability, CallerID: v.CallerID, Likeness: v.Spawn.Likeness}
}

// moveOffFaulty requeues a spawn that failed through its node's own fault, and reports whether it did. That is
// safe only if no process can have run. A spawn that returns to a node as a last resort and fails again is not
// moved, so it cannot circle for ever.
func (r *Reconciler) moveOffFaulty(v *projections.Invocation, n *projections.Node, why *fault.Error) bool {
	if r.tx.MayHaveStarted(v) || v.Spawn.TargetNodeID != "" || v.Spawn.Pool != nil || slices.Contains(v.Tried, n.ID) {
		return false
	}
	r.wake(deathTask{v.InvocationID, n.ID, "a fault of the node's own", true})
	r.tx.RequeueSpawn(v, why.Message)
	return true
}
