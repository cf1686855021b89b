package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
)

// liveness checks that no node is blamed or given up before its time.
type liveness struct{ *world }

func init() {
	extend(func(w *world) { w.onEvent = append(w.onEvent, liveness{w}.event) })
}

func (c liveness) event(e entry) {
	switch d := e.Data.(type) {
	case *events.NodeOnline:
		if c.ledger.nodes[d.NodeID].online {
			c.failf("%s came online twice", d.NodeName)
		}
	case *events.NodeOffline:
		c.reach("offline: " + string(d.Reason))
		c.checkOffline(d, e)
	case *events.NodeQuarantined:
		if c.hostOf(d.NodeID).sheltered {
			c.failf("%s was quarantined, and it takes up every dispatch at once", d.NodeName)
		}
	case *events.AgentExited:
		if n := c.ledger.nodes[d.NodeID]; d.Reason == events.ExitNodeLost && !n.removed {
			c.checkLost(n, e.decided)
		}
	}
}

func (c liveness) checkOffline(d *events.NodeOffline, e entry) {
	h, n := c.hostOf(d.NodeID), c.ledger.nodes[d.NodeID]
	switch {
	case !n.online:
		c.failf("%s went offline twice", d.NodeName)
	case h.sheltered:
		c.failf("%s went offline, and only the server was at fault", d.NodeName)
	case e.Cause.RequestID != "", n.destroyed:
		return // an operator or its pool removed it
	}
	var last contact
	for _, last = range slices.Backward(h.contacts) {
		if last.step <= e.decided.step {
			break
		}
	}
	allowed := c.policy.OfflineAfter
	if d.Reason == events.OfflineSilent {
		allowed = missedHeartbeats * cmp.Or(decide.Ms(n.profile.HeartbeatMs), time.Minute)
	}
	if silence := e.decided.at - last.at; silence < allowed {
		c.failf("%s went offline (%s) %s after the last sign of it", d.NodeName, d.Reason, silence)
	}
	if last.ended {
		c.checkGrace(d.NodeName+" went offline", last.at, e.decided)
	}
}

func (c liveness) checkLost(n *node, decided decision) {
	allowed := c.policy.LostAfter
	if outage := c.ledger.outage; outage != nil {
		allowed += decide.Ms(outage.HoldMs)
	}
	if n.online || c.policy.LostAfter == decide.Never || decided.at-n.offlineSince < allowed {
		c.failf("the agents of %s were lost %s after it last went offline", n.name, decided.at-n.offlineSince)
	}
	c.checkGrace("the agents of "+n.name+" were lost", n.offlineSince, decided)
}

// checkGrace: a wait that the server slept through lasts until nodes have had time to return.
func (c liveness) checkGrace(what string, since time.Duration, decided decision) {
	if awake := decided.at - decided.listening; since < decided.listening && awake < c.policy.RestartGrace {
		c.failf("%s when the server had been listening for only %s", what, awake)
	}
}
