package sim

import (
	"fmt"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// owners has agents and identities spawn children, and checks that the owned ones, and no others, end with them.
type owners struct {
	*world
	// entries are all that have been on the roster, oldest first, and left has the writer's step at which each left it.
	entries []events.IdentityRef
	left    map[string]int
	// spawns are the owned ones, oldest first.
	spawns []string
}

func init() {
	extend(func(w *world) {
		o := &owners{world: w, left: map[string]int{}}
		w.sometimes("an agent spawns a child", 30, o.spawnChild)
		w.onEvent = append(w.onEvent, o.event)
		w.unsettled = append(w.unsettled, o.survivor)
	})
}

// spawnChild mostly picks an entry that is on the roster. A request may also outlive its caller.
func (o *owners) spawnChild() {
	parents := o.entries
	if !o.oneIn(8) {
		parents = slices.DeleteFunc(slices.Clone(parents), func(e events.IdentityRef) bool { return o.left[e.AgentID] != 0 })
	}
	if len(parents) == 0 {
		return
	}
	parent := pick(o.world, parents...)
	in := api.SpawnInput{
		Name: o.agentName(), Harness: harness, StableMs: new(pick[int64](o.world, 0, 2000)), DeadlineMs: 40_000,
		Queue: true, Owned: !o.oneIn(4),
	}
	o.invoke(dispatcher.Invoke{CallerID: parent.AgentID, CallerName: parent.AgentName, Action: events.ActionSpawn, Input: wire.JSON(in)}, nil)
}

func (o *owners) event(e entry) {
	switch d := e.Data.(type) {
	case *events.AgentRegistered:
		o.entries = append(o.entries, events.IdentityRef{AgentID: d.AgentID, AgentName: d.AgentName})
	case *events.IdentityRegistered:
		o.entries = append(o.entries, d.IdentityRef)
	case *events.AgentExited:
		o.left[d.AgentID] = e.decided.step
		if d.Reason == events.ExitOwnerExited {
			o.reach("an agent ended with its owner")
		}
	case *events.IdentityRemoved:
		o.left[d.AgentID] = e.decided.step
	case *events.InvocationRequested:
		if d.Spawn != nil && d.Spawn.Owned {
			o.spawns = append(o.spawns, d.InvocationID)
		}
	case *events.InvocationFailed:
		if o.orphaned(d.InvocationID) && d.NodeID == "" {
			o.reach("a queued spawn ended with its owner")
		}
	case *events.InvocationCompleted:
		// A node may report the owner's exit and the child's start together, so only a later decision is at fault.
		if spawn := o.ledger.invocations[d.InvocationID]; o.orphaned(d.InvocationID) && o.left[spawn.CallerID] < e.decided.step {
			o.failf("%s completed after its owner %s had left", d.InvocationID, spawn.CallerID)
		}
	case *events.AgentStopRequested:
		// An owned job stops its own agent, and jobLedger checks that.
		if d.Reason == events.StopOwnerExited && !o.orphaned(d.InvocationID) && !o.ledger.isAttempt(d.InvocationID) {
			o.failf("%s is stopped for an owner that it does not have, or that lives", d.AgentName)
		}
	}
}

// orphaned reports whether a spawn is owned by an entry that has left the roster.
func (o *owners) orphaned(spawnID string) bool {
	v := o.ledger.invocations[spawnID]
	return v != nil && v.Spawn != nil && v.Spawn.Owned && o.left[v.CallerID] != 0
}

// survivor names an agent that has outlived its owner. Other checks see to it that no process runs off the roster.
func (o *owners) survivor() string {
	for _, id := range o.spawns {
		a := o.ledger.agents[o.ledger.invocations[id].AgentID]
		if a != nil && a.exit == nil && o.orphaned(id) && !o.hostOf(a.NodeID).scrapped {
			return fmt.Sprintf("%s has outlived its owner", a.AgentID)
		}
	}
	return ""
}
