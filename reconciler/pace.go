package reconciler

import (
	"time"

	"github.com/muster/muster/internal/core/decide"
)

// A node that arrives may be given all the spawns that were waiting. Sent at once,
// large ones would overflow its link's queue, and hold up its stops and heartbeats.
// So spawns and custom actions go out only as fast as the node takes them up.

// maxUntakenBytes is how much of callers' input may be on its way to one node. One more dispatch may take it over that.
const maxUntakenBytes = 1 << 20

// pace tracks the dispatches that were sent on a link and not yet taken up, and the invocations that wait behind
// them.
type pace struct {
	// untaken maps the id of each such dispatch to the size of its input.
	untaken      map[string]int
	untakenBytes int
	// movedAt is when a dispatch was last sent or taken up.
	movedAt time.Duration
	queued  []invocationTask
}

// awaitsTurn reports whether an invocation must wait before it is sent. If so, its task runs again when there is room.
func (r *Reconciler) awaitsTurn(t invocationTask, l *link, a *attempt) bool {
	if l.untakenBytes < maxUntakenBytes {
		return false
	}
	if a.queuedOn != l.id {
		a.queuedOn, l.queued = l.id, append(l.queued, t)
	}
	r.agenda.add(paceTask(l.id), l.movedAt+r.tx.Policy.AcceptTimeout)
	return true
}

func (r *Reconciler) countSent(l *link, id string, bytes int) {
	if l.untaken == nil {
		l.untaken = map[string]int{}
	}
	l.untakenBytes += bytes - l.untaken[id]
	l.untaken[id], l.movedAt = bytes, r.tx.Now
}

func (r *Reconciler) countTaken(l *link, id string) {
	if bytes, counted := l.untaken[id]; counted {
		delete(l.untaken, id)
		l.untakenBytes, l.movedAt = l.untakenBytes-bytes, r.tx.Now
		if l.untakenBytes <= maxUntakenBytes/2 { // so that a long queue is not gone through for each small dispatch
			r.wakeQueued(l)
		}
	}
}

func (r *Reconciler) wakeQueued(l *link) {
	for _, t := range l.queued {
		if a := r.attempts[string(t)]; a != nil && a.queuedOn == l.id {
			a.queuedOn = 0
			r.wake(t)
		}
	}
	l.queued = nil
}

// paceTask stops counting dispatches that a node has left unanswered. It may have
// swallowed them, or be at work on a custom action, which it need not acknowledge.
type paceTask decide.LinkID

func (t paceTask) run(r *Reconciler) {
	if l := r.links[decide.LinkID(t)]; l != nil && len(l.queued) > 0 && r.reached(t, l.movedAt+r.tx.Policy.AcceptTimeout) {
		l.untaken, l.untakenBytes = nil, 0
		r.wakeQueued(l)
	}
}
