package verify

import (
	"time"

	"github.com/muster/muster/events"
)

// agent is a roster entry. An identity has no node.
type agent struct {
	events.AgentRef
	node *node
	// witness is its node's when it registered.
	witness      events.Witness
	registeredAt time.Time
	stepsBack    int // the clock's, when it registered
	// started is its agent.started, once there is one.
	started *events.AgentStarted
	// allowUnconfirmed and forced say that a caller did without proof, at its spawn or at a release.
	allowUnconfirmed, forced bool
	// released says that a caller asked for its release, and stopping that its node was told.
	released, stopping bool
	// orphaned says that it is being stopped because its owner has left the roster.
	orphaned bool
	// narrow says that it has own rights.
	narrow bool
	// deferred says that it is a name that a pool holds, for an agent with the same id.
	deferred bool
	// handles counts the open invocations that it must answer.
	handles int
	// parent is who spawned it, unless the workspace key did.
	parent *lineage
	activity
}

func (c *Checker) checkAgent() {
	switch d := c.event.Data.(type) {
	case *events.IdentityRegistered:
		c.claim("identity id", d.AgentID)
		c.join(&agent{AgentRef: events.AgentRef{AgentID: d.AgentID, AgentName: d.AgentName}, narrow: d.Rights == events.RightsOwn})
	case *events.IdentityRemoved:
		if a := c.roster[d.AgentID]; a == nil || a.node != nil {
			c.violation(ExitsOnce, "%s is not an identity on the roster", d.AgentID)
		} else {
			c.leave(a)
		}
	case *events.AgentRegistered:
		c.register(d)
	case *events.AgentStarted:
		c.start(d)
	case *events.AgentExited:
		c.exit(d)
	}
}

func (c *Checker) join(a *agent) {
	if holder := c.holders[a.AgentName]; holder != nil && (!holder.deferred || holder.AgentID != a.AgentID) {
		c.violation(OneHolder, "%s has the name %q", holder.AgentID, a.AgentName)
	} else if spawn := c.spawns[a.AgentName]; spawn != nil && spawn.InvocationID != a.InvocationID {
		c.violation(OneHolder, "the open spawn %s has the name %q", spawn.InvocationID, a.AgentName)
	}
	a.registeredAt, a.stepsBack = c.event.Time.Time, c.clock.stepsBack
	c.roster[a.AgentID], c.holders[a.AgentName] = a, a
}

func (c *Checker) leave(a *agent) {
	c.byCommitEnd(func() bool { return a.handles == 0 }, EndsOnce, "%s left the roster, and invocations that it handles stay open", a.AgentID)
	delete(c.roster, a.AgentID)
	if c.holders[a.AgentName] == a {
		delete(c.holders, a.AgentName)
	}
}

func (c *Checker) register(d *events.AgentRegistered) {
	c.claim("agent id", d.AgentID)
	a := &agent{AgentRef: d.AgentRef, node: c.node(d.NodeID), narrow: d.Rights == events.RightsOwn}
	a.witness = a.node.profile.Witness
	a.node.agents++
	c.join(a)
	if d.InvocationID == "" {
		return
	}
	switch v := c.invocations[d.InvocationID]; {
	case v == nil || v.spawn == nil:
		c.violation(SpawnProof, "agent %s registered for %s, which is not an open spawn", d.AgentID, d.InvocationID)
	case v.AgentID != "":
		c.violation(SpawnProof, "spawn %s has the agent %s already", d.InvocationID, v.AgentID)
	case !v.dispatched || v.NodeID != d.NodeID:
		c.violation(SpawnProof, "spawn %s is not dispatched to node %s", d.InvocationID, d.NodeID)
	case v.AgentName != d.AgentName:
		c.violation(SpawnProof, "spawn %s asked for the name %q, not %q", d.InvocationID, v.AgentName, d.AgentName)
	default:
		v.freeSlot()
		if a.parent = v.caller; !a.narrow && (v.spawn.Rights == events.RightsOwn || a.parent != nil && a.parent.narrow) {
			c.violation(Rights, "agent %s has more rights than its spawn or its parent", d.AgentID)
		}
		v.AgentID, a.allowUnconfirmed = d.AgentID, v.spawn.AllowUnconfirmed
	}
}

// launched returns the agent that an event is about, or reports that it is not on the roster.
func (c *Checker) launched(ref events.AgentRef, check Check) *agent {
	a := c.roster[ref.AgentID]
	switch {
	case a == nil && c.claimed("agent id", ref.AgentID):
		c.violation(check, "agent %s has exited already", ref.AgentID)
	case a == nil || a.node == nil:
		c.violation(check, "agent %s never registered", ref.AgentID)
		return nil
	case a.AgentRef != ref:
		c.violation(check, "it names %+v, and the agent registered as %+v", ref, a.AgentRef)
	}
	return a
}

func (c *Checker) start(d *events.AgentStarted) {
	a := c.launched(d.AgentRef, SpawnProof)
	if a == nil {
		return
	}
	spawn := c.invocations[a.InvocationID]
	switch {
	case a.started != nil:
		c.violation(SpawnProof, "agent %s has started already", a.AgentID)
	case !d.Confirmed && !a.allowUnconfirmed && a.InvocationID != "":
		c.violation(Unconfirmed, "agent %s started unconfirmed, without allow_unconfirmed", a.AgentID)
	case a.InvocationID != "" && spawn == nil:
		c.violation(SpawnProof, "agent %s started after its spawn %s ended", a.AgentID, a.InvocationID)
	case d.Confirmed && spawn != nil && spawn.spawn != nil:
		c.checkWindow(a, time.Duration(spawn.spawn.StableMs)*time.Millisecond)
	}
	a.started = d
}

func (c *Checker) exit(d *events.AgentExited) {
	a := c.launched(d.AgentRef, ExitsOnce)
	if a == nil {
		return
	}
	if want := (events.Fleet{NodeID: a.NodeID, InvocationID: a.InvocationID}); d.Metadata.Fleet != want {
		c.violation(ExitsOnce, "its metadata.fleet is %+v, and the agent was placed as %+v", d.Metadata.Fleet, want)
	}
	c.checkExitReason(a, d)
	c.byCommitEnd(func() bool { return c.invocations[a.InvocationID] == nil },
		SpawnProof, "agent %s exited and its spawn %s stays open", a.AgentID, a.InvocationID)
	c.fulfil(a.AgentID)
	c.leave(a)
	a.node.agents--

	if d.Confirmed {
		if d.ExitCode == nil && d.Signal == "" {
			c.checkWitness(a.AgentID, a.witness, a.node)
		}
		c.settle(launchOf(a.AgentRef), true)
		return
	}
	doubt := c.doubt(a.AgentRef, a.node)
	doubt.witness = a.witness
	doubt.excused = d.Reason == events.ExitNodeLost || d.Unproved != "" || a.allowUnconfirmed || !a.node.canConfirm()
	if !doubt.excused && !a.forced {
		c.violation(Unconfirmed, "agent %s exited unconfirmed (%s), with no lost node, force or allow_unconfirmed", a.AgentID, d.Reason)
	}
	c.byCommitEnd(func() bool { return doubt.owed || d.Unproved != "" || c.removed(a.node) || !a.node.canConfirm() },
		Stops, "agent %s may still be running, and its node owes no stop", a.AgentID)
}

func (c *Checker) checkExitReason(a *agent, d *events.AgentExited) {
	refuse := func(when bool, why string) {
		if when {
			c.violation(ExitReason, "agent %s exited as %s, but %s", a.AgentID, d.Reason, why)
		}
	}
	clean := d.ExitCode != nil && *d.ExitCode == 0
	refuse(d.ExitCode != nil && d.Signal != "", "with both a status and a signal")
	switch d.Reason {
	case "":
		c.violation(ExitReason, "agent %s exited with no reason", a.AgentID)
	case events.ExitCompleted:
		refuse(!clean, "not with status 0")
	case events.ExitCrashed:
		refuse(clean, "with status 0")
	case events.ExitReleased:
		refuse(!a.released, "nobody released it")
	case events.ExitSpawnFailed:
		refuse(a.started != nil, "it had started")
	case events.ExitTimedOut, events.ExitOutOfMemory:
		refuse(d.Detail == "", "it does not say which limit was passed")
	case events.ExitNodeLost:
		refuse(a.node.online && !c.removed(a.node), "its node is online")
		refuse(d.Confirmed, "it claims proof from a node that is gone")
	}
}
