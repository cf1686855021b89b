package reconciler

import (
	"cmp"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

const (
	// missedBeats is how many heartbeats a node may miss.
	missedBeats = 3
	// undeclaredCadence is the heartbeat interval assumed for a node that does not declare one.
	undeclaredCadence = time.Minute
	// stopMargin is the time that a node which stops its own agents needs to do it.
	stopMargin = 15 * time.Second
)

// presence is what the reconciler remembers of a node's connection. None of it is in the log.
type presence struct {
	link *link
	// waiting is a newer link that has yet to show that it may replace this one.
	waiting *link
	// since is when an online node lost its link, or when an offline one went offline.
	since time.Duration
	// leaving is true if the node deregistered before its link closed.
	leaving bool
}

// enrolled starts tracking a node that has just enrolled. Any link that it has is closed, because that link's
// token has been replaced.
func (r *Reconciler) enrolled(nodeID string) {
	if r.nodes[nodeID] == nil {
		r.nodes[nodeID] = &presence{since: r.tx.Now}
	}
	r.hangUp(nodeID, "the node has enrolled again")
}

// nodeTask turns a node's silence into events. A node that misses its heartbeats, or loses its link and does not
// return, goes offline. If it stays offline for [Reconciler.lostAfter], its agents exit as lost.
type nodeTask string

func (t nodeTask) run(r *Reconciler) {
	n, p := r.tx.Node(string(t)), r.nodes[string(t)]
	if p == nil {
		return
	}
	if n.Removed {
		r.hangUp(n.ID, "the node has been removed")
		r.loseAgents(n)
		r.loseWorktrees(n)
		delete(r.nodes, n.ID)
		return
	}

	linked := r.registered(n.ID) != nil
	if p.link != nil && r.reached(t, r.due(p.link.heard, missedBeats*cmp.Or(decide.Ms(n.Profile.HeartbeatMs), undeclaredCadence))) {
		r.hangUp(n.ID, "the node missed three heartbeats")
		if linked {
			r.tx.Emit(events.Cause{}, &events.NodeOffline{NodeRef: n.Ref(), Reason: events.OfflineSilent})
		}
		return
	}
	switch {
	case linked && n.Quarantine != "":
		r.wantProbe(p.link, r.tx.Now+r.tx.Policy.AcceptTimeout)
	case linked:
	case n.Online:
		if r.reached(t, r.offlineAt(p.since)) {
			reason := events.OfflineDisconnected
			if p.leaving {
				reason = events.OfflineDeregistered
			}
			r.tx.Emit(events.Cause{}, &events.NodeOffline{NodeRef: n.Ref(), Reason: reason})
		}
	case n.Agents > 0 || len(r.worktreesToLose(n)) > 0:
		if wait := r.lostAfter(n); wait >= 0 && r.reached(t, r.due(p.since, wait)) {
			r.loseAgents(n)
			r.loseWorktrees(n)
		}
	}
}

// lostAfter returns how long a node may be offline before its agents are declared lost. A negative value means
// never.
func (r *Reconciler) lostAfter(n *projections.Node) time.Duration {
	wait := cmp.Or(decide.Ms(n.Grant.LostAfterMs), decide.Ms(n.Profile.LostAfterMs), r.tx.Policy.LostAfter)
	if wait < 0 {
		return wait
	}
	if n.Profile.StopAfterMs > 0 {
		// This node stops its own agents when it is cut off. Wait until it has, so that an agent's replacement
		// never runs beside it.
		wait = max(wait, decide.Ms(n.Profile.StopAfterMs+missedBeats*n.Profile.HeartbeatMs)+stopMargin)
	}
	if outage := r.tx.Workspace().Outage; outage != nil {
		wait += decide.Ms(outage.HoldMs)
	}
	return wait
}

func (r *Reconciler) loseAgents(n *projections.Node) {
	for _, a := range r.tx.AgentsOn(n.ID) {
		r.tx.Lose(a)
		r.tx.Boundary()
	}
}
