package decide

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// OwnerGone reports whether the roster entry with this id has left the roster.
// The workspace key, whose id is empty, never leaves.
func (tx *Tx) OwnerGone(id string) bool {
	if id == "" {
		return false
	}
	a := tx.Agent(id)
	return a == nil || !a.OnRoster()
}

// EndOwned cancels the spawns, and stops the agents, that an entry owned before it left
// the roster. What those agents own is ended in turn when they exit. An owner may have
// any number of them, so a commit may end after each.
func (tx *Tx) EndOwned(ownerID string) {
	stop := func(cause events.Cause, launch events.AgentRef) {
		tx.OweStop(cause, events.AgentStopRequested{AgentRef: launch, Reason: events.StopOwnerExited, GraceMs: api.DefaultGraceMs})
	}
	for _, v := range tx.SpawnsOwnedBy(ownerID) {
		tx.Fail(v, fault.New(fault.SpawnCancelled, "%s, which owns %s, left the roster before the spawn was confirmed", v.CallerName, v.AgentName))
		if tx.MayHaveStarted(v) {
			stop(v.Cause, v.Launch())
		}
		tx.Boundary()
	}
	for _, a := range tx.AgentsOwnedBy(ownerID) {
		if a.Deferred == nil {
			stop(a.Cause, a.Ref())
		} else {
			tx.FailHandled(a)
			tx.Emit(a.Cause, &events.IdentityRemoved{IdentityRef: a.Identity()})
		}
		tx.Boundary()
	}
}
