package reconciler

import (
	"fmt"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// dispatch follows one action.invoke to a node, until the node takes it up.
type dispatch struct {
	// waited is true if the frame had to wait for room on the link.
	waited bool
	// sent is true if the node may have been sent the frame, on any link or by an earlier writer.
	sent bool
	// link is the last link on which the frame was sent or its answer awaited. nth is its place in the order of
	// sending, or 0 if it was not sent on that link.
	link     decide.LinkID
	nth      moment
	waitFrom time.Duration
	accepted bool
	// claimed is when the node reported success without proof. Only a list made after that can confirm it.
	claimed moment
}

// maxAwaited bounds what is remembered for a node that answers nothing.
const maxAwaited = 1 << 14

func (r *Reconciler) send(l *link, d *dispatch, invoke *wire.Invoke) {
	*d = dispatch{sent: true, link: l.id, nth: r.nextMoment(), waitFrom: r.tx.Now}
	if len(l.awaited) >= maxAwaited {
		clear(l.awaited)
	}
	if l.awaited[invoke.InvocationID] == 0 { // the first answer is to the first that was sent
		l.awaited[invoke.InvocationID] = d.nth
	}
	r.tx.Send(l.id, invoke)
}

// accepted notes that a node has taken up the dispatch with this id.
func (r *Reconciler) accepted(l *link, id string) {
	r.countTaken(l, id)
	// Taking it up shows that the node is making progress, even if the dispatch has been cancelled since.
	if nth := l.awaited[id]; nth != 0 {
		delete(l.awaited, id)
		l.answered, l.answeredAt = max(l.answered, nth), r.tx.Now
	}
	var d *dispatch
	if s := r.stops[r.stopKeyOf(l.nodeID, id)]; s != nil {
		d = &s.dispatch
	} else if a := r.attempts[id]; a != nil {
		d = &a.dispatch
	}
	if d != nil && d.link == l.id {
		d.accepted = true
	}
}

// ignored reports whether a node has failed to take up a dispatch in time. A node that is still working through
// earlier dispatches is only slow, so each answer restarts the wait. A node that answers later dispatches but not
// this one has dropped it.
func (r *Reconciler) ignored(t task, l *link, d *dispatch) bool {
	if d.accepted {
		return false
	}
	if l.answered < d.nth {
		d.waitFrom = max(d.waitFrom, l.answeredAt)
	}
	return r.reached(t, r.due(d.waitFrom, r.tx.Policy.AcceptTimeout))
}

// quarantine takes a node that ignored a dispatch out of placement, until it answers a probe. A node that cannot
// be probed is not quarantined, because nothing could bring it back.
func (r *Reconciler) quarantine(n *projections.Node, cause events.Cause, id string) {
	if n.Quarantine == "" && n.CanConfirm() {
		detail := fmt.Sprintf("it did not take up %s within %s", id, r.tx.Policy.AcceptTimeout)
		r.tx.Emit(cause, &events.NodeQuarantined{NodeRef: n.Ref(), InvocationID: id, Detail: detail})
	}
}
