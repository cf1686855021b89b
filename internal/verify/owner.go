package verify

import "github.com/muster/muster/events"

// possession is an owned spawn or deferred name, and later its agent. It is
// forgotten once it has ended or is being stopped.
type possession struct{ ownerID, name string }

// ownership holds what is owned, by the id of its spawn or, for a deferred name, of its roster entry.
type ownership struct {
	held map[string]possession
	// byOwner has the keys of held.
	byOwner map[string]map[string]struct{}
}

// checkOwnership runs before the event changes the roster.
func (c *Checker) checkOwnership() {
	switch d := c.event.Data.(type) {
	case *events.InvocationRequested:
		if d.Spawn != nil && d.Spawn.Owned {
			c.own(d.InvocationID, possession{d.CallerID, d.AgentName})
		}
	case *events.AgentDeferred:
		if d.Owned {
			c.own(d.AgentID, possession{d.CallerID, d.AgentName})
		}
	case *events.AgentRegistered:
		c.disown(d.AgentID) // If it was deferred, its spawn stands for it from now on.
	case *events.InvocationFailed:
		if d.AgentID == "" {
			c.disown(d.InvocationID)
		}
	case *events.AgentStopRequested:
		if a := c.roster[d.AgentID]; a != nil && a.NodeID == d.NodeID {
			c.stopOwned(a, d.Reason)
		}
	case *events.AgentExited:
		if a := c.roster[d.AgentID]; a != nil && d.Reason == events.ExitOwnerExited && !a.orphaned {
			c.violation(ExitReason, "agent %s exited as %s, but it was not stopped for that", d.AgentID, d.Reason)
		}
		c.disown(d.InvocationID)
		c.ownerLeaves(d.AgentID)
	case *events.IdentityRemoved:
		c.disown(d.AgentID)
		c.ownerLeaves(d.AgentID)
	}
}

func (c *Checker) own(id string, p possession) {
	if c.roster[p.ownerID] == nil {
		c.violation(Owned, "%q is to be owned by %q, which is not on the roster", p.name, p.ownerID)
		return
	}
	if c.owned.held == nil {
		c.owned = ownership{map[string]possession{}, map[string]map[string]struct{}{}}
	}
	if c.owned.byOwner[p.ownerID] == nil {
		c.owned.byOwner[p.ownerID] = map[string]struct{}{}
	}
	c.owned.held[id], c.owned.byOwner[p.ownerID][id] = p, struct{}{}
}

func (c *Checker) disown(id string) {
	if p, owned := c.owned.held[id]; owned {
		delete(c.owned.held, id)
		delete(c.owned.byOwner[p.ownerID], id)
		c.fulfil("owned " + id)
	}
}

func (c *Checker) stopOwned(a *agent, reason events.StopReason) {
	if reason == events.StopOwnerExited && !a.orphaned { // The agent of an owned job is marked by its job.
		if p, owned := c.owned.held[a.InvocationID]; !owned || c.roster[p.ownerID] != nil {
			c.violation(Owned, "agent %s is stopped as %s, but it has no owner that has left the roster", a.AgentID, reason)
		}
		a.orphaned = true
	}
	c.disown(a.InvocationID)
}

// ownerLeaves starts the clock for all that an entry owns. Their ends may take several commits.
func (c *Checker) ownerLeaves(ownerID string) {
	for id := range c.owned.byOwner[ownerID] {
		c.expect("owned "+id, 0, Owned, c.owned.held[id].name+" ("+id+") had outlived its owner "+ownerID)
	}
	delete(c.owned.byOwner, ownerID)
}
