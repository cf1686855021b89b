package reconciler

import "time"

// When a proxy or a network drops every link, thousands of nodes dial at once, and
// most wait in queues that the writer cannot see. Their silence is the server's own
// slowness, so it does not count for as long as others of the crowd keep arriving.

// crowdSize is how many nodes must be unlinked at once to count as a crowd. Even a small server takes back far
// more than this in a second.
const crowdSize = 100

// crowd is the nodes that are still online and have lost their links together.
type crowd struct {
	// gathered is when a node last returned while at least crowdSize were still away. moved is when any node of
	// the crowd last returned. Both are valid only if `seen` is true.
	gathered, moved time.Duration
	seen            bool
}

// returned notes that a node which is still online has registered on a new link.
func (r *Reconciler) returned() {
	c := &r.crowd
	if r.fleet.online-len(r.tx.Links) >= crowdSize {
		c.gathered, c.moved, c.seen = r.tx.Now, r.tx.Now, true
	} else if r.tx.Now < min(c.moved+r.tx.Policy.OfflineAfter, c.gathered+r.tx.Policy.RestartGrace) {
		c.moved = r.tx.Now
	}
}

// offlineAt returns when to declare offline a node that lost its link at the time `since`.
func (r *Reconciler) offlineAt(since time.Duration) time.Duration {
	at := r.due(since, r.tx.Policy.OfflineAfter)
	if r.crowd.seen {
		return max(at, min(r.crowd.moved+r.tx.Policy.OfflineAfter, since+r.tx.Policy.RestartGrace))
	}
	return at
}
