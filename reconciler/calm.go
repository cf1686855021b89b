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

// longestCalm is the longest quiet spell that we wait for. It is enough for a loaded node to catch up after a
// burst.
const longestCalm = 2 * time.Second

// calm tracks how recently a link's node was busy with spawns.
type calm struct {
	// busyAt is when the node last registered an agent or answered a spawn.
	busyAt time.Duration
	// paused is true while new spawns are held back until a probe is answered. pausedAt is when it was last set.
	paused   bool
	pausedAt time.Duration
}

// calmFrom returns the earliest time at which a probe can be sent whose answer would confirm the spawn.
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

// heldBack reports whether a new spawn must wait for the node to calm down. The wait is bounded, in case the node
// never answers the probe.
func (r *Reconciler) heldBack(t task, l *link) bool {
	return l.paused && !r.reached(t, max(l.busyAt, l.pausedAt)+longestCalm+r.tx.Policy.AcceptTimeout)
}
