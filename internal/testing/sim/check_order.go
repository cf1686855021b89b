package sim

import (
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
)

// order checks that things happen once, in their place and in time.
type order struct {
	*world
	// sent has the spawns that each node was sent.
	sent map[launch]bool
}

func init() {
	extend(func(w *world) {
		c := &order{w, map[launch]bool{}}
		w.onEvent = append(w.onEvent, c.event)
		w.onFrame = append(w.onFrame, c.frame)
	})
}

func (c *order) event(e entry) {
	switch d := e.Data.(type) {
	case *events.InvocationCompleted:
		c.checkEnd(d.InvocationID, e.decided)
		c.reach(d.Action + " completed")
	case *events.InvocationFailed:
		v := c.checkEnd(d.InvocationID, e.decided)
		c.reach(d.Action + " failed: " + string(d.Failure.Code))
		if d.Failure.Code == fault.QueueTimeout && !c.spansSkew(v, e.decided) && e.decided.at+ms < v.requested.at+decide.Ms(v.DeadlineMs) {
			c.failf("%s timed out before its deadline", v.InvocationID)
		}
	case *events.InvocationDispatched:
		if v := c.ledger.invocations[d.InvocationID]; v.Spawn != nil {
			c.checkPlacement(v, d.NodeID)
		}
	case *events.AgentRegistered:
		for _, a := range c.ledger.roster() {
			if a.AgentName == d.AgentName {
				c.failf("%s and %s are both on the roster as %s", a.AgentID, d.AgentID, d.AgentName)
			}
		}
		if v := c.ledger.invocations[d.InvocationID]; v != nil && (v.ended || v.NodeID != d.NodeID || v.AgentID != "") {
			c.failf("%s was registered on a node that does not hold its spawn", d.AgentID)
		}
	case *events.AgentExited:
		if c.ledger.agents[d.AgentID].exit != nil {
			c.failf("%s exited twice", d.AgentID)
		}
		c.reach("exit: " + string(d.Reason))
	case *events.AgentStopRequested:
		c.reach("stop owed: " + string(d.Reason))
	case *events.InvocationRequeued, *events.InvocationWaiting, *events.NodeQuarantined, *events.NodeRecovered, *events.NodeRemoved, *events.OutageStarted, *events.OutageEnded:
		c.reach("event: " + string(e.Type()))
	}
}

// checkEnd: an invocation ends once, by its deadline. Time in which the server was not listening is added.
func (c *order) checkEnd(id string, decided decision) *invocation {
	v := c.ledger.invocations[id]
	if v.ended {
		c.failf("%s ended twice", id)
	}
	from := v.requested.at
	if c.spansSkew(v, decided) {
		from = decided.started
	}
	due := from + decide.Ms(v.DeadlineMs) + decided.stalled - v.requested.stalled
	if decided.listening >= v.requested.at {
		due = max(due, decided.listening+c.policy.RestartGrace)
	}
	if decided.previous > due+ms {
		c.failf("%s ended %s after its deadline", id, decided.at-due)
	}
	return v
}

// spansSkew reports whether an invocation's deadline had to be recovered from a wall clock that has stepped.
func (c *order) spansSkew(v *invocation, decided decision) bool {
	return decided.started >= v.requested.at && c.skewedAt >= v.requested.at
}

func (c *order) checkPlacement(v *invocation, nodeID string) {
	n, used := c.ledger.nodes[nodeID], 0
	for _, a := range c.ledger.roster() {
		if a.NodeID == nodeID {
			used++
		}
	}
	for _, other := range c.ledger.invocations {
		if other.Spawn != nil && !other.ended && other.NodeID == nodeID && other.AgentID == "" {
			used++
		}
	}
	switch {
	case !n.online || n.drained || n.quarantined || n.removed:
		c.failf("%s was placed on a node that is not ready: %+v", v.InvocationID, *n)
	case n.profile.MaxAgents > 0 && used >= n.profile.MaxAgents:
		c.failf("%s was placed on %s, whose %d slots are taken", v.InvocationID, n.name, used)
	case v.Spawn.TargetNodeID != "" && v.Spawn.TargetNodeID != nodeID:
		c.failf("%s was placed on %s, and named another node", v.InvocationID, n.name)
	case c.ledger.owesStop(nodeID, v.AgentName):
		c.failf("%s was placed on %s, which owes a stop for %s", v.InvocationID, n.name, v.AgentName)
	case c.hostOf(nodeID).kind == blind && !v.Spawn.AllowUnconfirmed:
		c.failf("%s was placed on %s, which cannot confirm it", v.InvocationID, n.name)
	}
}

// frame: a node is told nothing that is not in the log, and no spawn twice unless it can bear that.
func (c *order) frame(l *link, f wire.Frame) {
	switch f := f.(type) {
	case *wire.Invoke:
		if strings.HasPrefix(f.InvocationID, "inv_") && c.ledger.invocations[f.InvocationID] == nil {
			c.failf("%s was sent %s before that was in the log", l.host.name, f.InvocationID)
		}
		if k := (launch{l.nodeID, f.InvocationID}); strings.HasPrefix(f.Action, wire.CapSpawn) && l.host.kind != exact {
			if c.sent[k] {
				c.failf("%s was sent %s twice, and would run it twice", l.host.name, f.InvocationID)
			}
			c.sent[k] = true
		}
	case *wire.Reply:
		if strings.HasPrefix(string(f.Data), `{"agent_id"`) && c.ledger.agents[decode[wire.Grant](c.world, f.Data).AgentID] == nil {
			c.failf("%s was granted an agent before that was in the log", l.host.name)
		}
	}
}
