package reconciler

import (
	"time"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// A node that does not watch its processes notices a death only while it has
// nothing else to do. In a burst of spawns it lists children that died long ago,
// however fresh the list. So a list shows that an agent lives only if the node
// had been calm before it, and the node is sent no new spawn until it has been.

// longestCalm is enough for a loaded node to work off what a burst left it.
const longestCalm = 2 * time.Second

// calm is how busy a link's node has been with spawns.
type calm struct {
	// busyAt is when it last took up a spawn or answered one.
	busyAt time.Duration
	// paused says that new spawns wait for a probe, since pausedAt.
	paused   bool
	pausedAt time.Duration
}

// calmFrom returns the time from which a probe can confirm a spawn.
func (c *calm) calmFrom(v *projections.Invocation) time.Duration {
	return c.busyAt + min(decide.Ms(v.Spawn.StableMs)+reportLag, longestCalm)
}

// pause holds back a link's new spawns, or lets them go.
func (r *Reconciler) pause(l *link, paused bool) {
	if l.paused && !paused {
		r.wakeNode(l.nodeID)
	}
	l.paused, l.pausedAt = paused, r.tx.Now
}

// heldBack reports whether a new spawn must wait. A node that answers no probe does not hold it for long.
func (r *Reconciler) heldBack(t task, l *link) bool {
	return l.paused && !r.reached(t, max(l.busyAt, l.pausedAt)+longestCalm+r.tx.Policy.AcceptTimeout)
}
