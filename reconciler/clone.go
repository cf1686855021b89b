package reconciler

import (
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// contestLasts is how long a link's answer to a probe counts against another daemon.
const contestLasts = 10 * time.Second

// contest is what a link knows of other daemons that have claimed its node.
type contest struct {
	// challenged marks when another daemon's claim began to be tested, and lastProbed marks the latest probe that
	// this link answered. If lastProbed is the later, this link is alive and the claimant is a clone.
	challenged, lastProbed mark
	// reported is the last claimant recorded in the log, so that a clone which keeps dialling adds only one event.
	reported *events.Witness
}

// guarded reports whether a node's link is replaced only after the new one has said who it is.
func (r *Reconciler) guarded(nodeID string) bool {
	return r.registered(nodeID) != nil && r.tx.Node(nodeID).Profile.Witness != events.Witness{}
}

// admit decides whether a registering link may become its node's link, and if so installs it. A claimant with the
// known witness is the same daemon, or its successor on the same lock. Any other may be a copy of the data
// directory, or the same machine after a reboot. To tell which, we probe the node's present link: if it still
// answers, the claimant is a copy.
func (r *Reconciler) admit(l *link, n *projections.Node, claimant events.Witness) *fault.Error {
	holder, known := r.registered(n.ID), n.Profile.Witness
	switch {
	case holder == l, claimant == known, known == events.Witness{}:
	case holder != nil:
		return r.challenge(holder, n, claimant)
	case n.Online && claimant.MachineID == known.MachineID && claimant.Folder != known.Folder:
		// A copy must not slip in while the original is dialling again.
		return fault.New(fault.Unavailable, "node %s was linked a moment ago from another copy of this data directory, which has yet to go offline", n.Name)
	}
	if p := r.nodes[n.ID]; p.waiting == l {
		p.waiting = nil
		r.replaceLink(l)
	}
	return nil
}

func (r *Reconciler) challenge(holder *link, n *projections.Node, claimant events.Witness) *fault.Error {
	if holder.challenged.moment == 0 || r.tx.Now-holder.challenged.at > contestLasts {
		holder.challenged = r.mark()
		r.wantProbe(holder, r.tx.Now)
	}
	if holder.lastProbed.moment < holder.challenged.moment {
		return fault.New(fault.Unavailable, "node %s has another link, which is being tested", n.Name)
	}
	holder.challenged = mark{}
	if holder.reported == nil || *holder.reported != claimant {
		holder.reported = &claimant
		r.tx.Emit(events.Cause{}, &events.NodeCloned{NodeRef: n.Ref(), Refused: claimant})
	}
	return fault.New(fault.NodeCloned, "another daemon is linked as node %s with the same credential", n.Name)
}
