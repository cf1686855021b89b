package sim

import (
	"reflect"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
)

// proofs holds what the log says of processes against the processes.
type proofs struct {
	*world
	// absent are the launches that the log says have no process.
	absent []events.AgentRef
}

func init() {
	extend(func(w *world) {
		c := &proofs{world: w}
		w.onEvent = append(w.onEvent, c.event)
		w.onStart = append(w.onStart, c.started)
		w.onStop = append(w.onStop, c.stopped)
	})
}

func (c *proofs) event(e entry) {
	switch d := e.Data.(type) {
	case *events.AgentStarted:
		c.checkStarted(d, e.decided)
	case *events.AgentExited:
		c.checkExited(d)
	case *events.AgentStopCompleted:
		if d.Confirmed {
			c.checkAbsent("its stop was confirmed", d.AgentRef)
		}
	case *events.InvocationCompleted:
		if v := c.ledger.invocations[d.InvocationID]; v.Release != nil {
			c.checkReleased(v, decode[api.ReleaseOutput](c.world, d.Output))
		} else if a := c.ledger.agents[v.AgentID]; v.Spawn != nil && (a == nil || !a.started || a.exit != nil) {
			c.failf("%s completed with no started agent on the roster", v.InvocationID)
		}
	}
}

// checkStarted: a confirmed agent was alive after its window.
func (c *proofs) checkStarted(d *events.AgentStarted, decided decision) {
	h, spawn := c.hostOf(d.NodeID), c.ledger.invocations[d.InvocationID]
	if !d.Confirmed {
		if h.kind != blind || spawn == nil || !spawn.Spawn.AllowUnconfirmed {
			c.failf("%s started unconfirmed, which nobody allowed", d.AgentID)
		}
		return
	}
	for _, p := range h.processes {
		lived := decided.at - p.started
		if !p.alive() {
			lived = min(lived, p.ended-p.started)
		}
		switch {
		case p.AgentName != d.AgentName:
		case spawn == nil, p.is(d.AgentRef) && lived >= decide.Ms(spawn.Spawn.StableMs) && (p.stable || h.kind != exact):
			return
		case p.AgentID == "" && !p.is(d.AgentRef) && (p.late || p.InvocationID == "") && (p.alive() || p.ended >= spawn.requested.at):
			c.reach("limit: a broker's stray stood in for an agent of its name")
			return
		}
	}
	c.failf("%s was confirmed, and no process of it was alive after its window", d.AgentID)
}

// checkExited: a confirmed exit is real, and no exit status is lost or made up.
func (c *proofs) checkExited(d *events.AgentExited) {
	if !d.Confirmed {
		return
	}
	c.checkAbsent("its exit was confirmed", d.AgentRef)
	for _, p := range c.hostOf(d.NodeID).processes {
		if p.host.kind == exact && p.is(d.AgentRef) && !p.recordLost && (!reflect.DeepEqual(p.exit.Code, d.ExitCode) || p.exit.Signal != d.Signal) {
			c.failf("%s ended with %s, and its exit says %s", p, show(p.exit), show(d))
		}
	}
}

// checkReleased: a completed release is proof, unless it says that it is not and has the right to.
func (c *proofs) checkReleased(v *invocation, out api.ReleaseOutput) {
	if a := c.ledger.agents[v.AgentID]; a != nil && a.exit == nil {
		c.failf("%s completed, and %s is still on the roster", v.InvocationID, v.AgentID)
	}
	ref := events.AgentRef{AgentID: v.AgentID, AgentName: v.AgentName, NodeID: v.NodeID, InvocationID: v.Release.SpawnID}
	switch h := c.hostOf(v.NodeID); {
	case out.Confirmed && v.AgentID == "":
		// It cancelled a spawn, so it speaks for every node that the spawn was sent to.
		for _, h := range c.hosts {
			ref.NodeID = h.nodeID
			c.checkAbsent(v.InvocationID+" proved it absent", ref)
		}
	case out.Confirmed:
		c.checkAbsent(v.InvocationID+" proved it absent", ref)
	case !v.Release.Force && (h == nil || h.kind != blind && !c.ledger.everRemoved[h.name] && !h.changedHands()):
		c.failf("%s completed without proof, and was not forced", v.InvocationID)
	}
}

func (c *proofs) checkAbsent(claim string, ref events.AgentRef) {
	c.absent = append(c.absent, ref)
	if h := c.hostOf(ref.NodeID); h != nil {
		for _, p := range h.processes {
			if p.is(ref) && !p.gone() && !p.late {
				c.failf("%s is running on %s, and %s", p, h.name, claim)
			}
		}
	}
}

// started: one spawn is one process on exact nodes, and what was proved absent never starts.
func (c *proofs) started(p *process) {
	for _, ref := range c.absent {
		if p.is(ref) && !p.late {
			c.failf("%s started on %s after it was proved absent", p, p.host.name)
		}
	}
	for _, h := range c.hosts {
		for _, other := range h.processes {
			if p.InvocationID != "" && other.InvocationID == p.InvocationID && (h == p.host || other.AgentID != "" && p.AgentID != "") {
				c.failf("%s has two processes, on %s and on %s", p.InvocationID, h.name, p.host.name)
			}
		}
	}
}

// stopped: no stop hits an agent that is rightly on the roster.
func (c *proofs) stopped(p *process) {
	a := c.ledger.agents[p.AgentID]
	if a == nil || a.exit != nil {
		return
	}
	if _, owed := c.ledger.owed[launchOf(a.AgentRef)]; !owed {
		c.failf("%s was stopped on %s, and it is on the roster with no stop owed", p, p.host.name)
	}
}
