package decide

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/steering"
)

// HasOwnRights reports whether a caller reaches only its own family. The id of a key is "". A caller of which no
// row is left counts as narrow, so that its jobs can never gain by that.
func (tx *Tx) HasOwnRights(callerID string) bool {
	if callerID == "" {
		return false
	}
	a := tx.Agent(callerID)
	return a == nil || a.Rights == events.RightsOwn
}

// Reaches reports whether a caller may know of a roster entry. What it does not reach must be refused in the
// same words as what does not exist.
func (tx *Tx) Reaches(callerID, agentID string) bool {
	var labels events.Labels
	if a := tx.Agent(agentID); a != nil {
		labels = a.Labels
	}
	return tx.ReachesWork(callerID, agentID, labels)
}

// ReachesWork is [Tx.Reaches] for a spawn or a job, given the entry that asked for it and its labels.
func (tx *Tx) ReachesWork(callerID, askerID string, labels events.Labels) bool {
	return tx.InFamily(callerID, askerID) && tx.WithinLabels(labels)
}

// InFamily reports whether own rights, if a caller has them, let it reach an entry and what that entry asked for.
func (tx *Tx) InFamily(callerID, agentID string) bool {
	return !tx.HasOwnRights(callerID) || agentID == callerID || steering.Descends(agentID, callerID, tx.ParentOf)
}

// MayAddress reports whether a caller may send a roster entry mail, and invoke the actions that it handles.
func (tx *Tx) MayAddress(callerID, agentID string) bool {
	return tx.Reaches(callerID, agentID) || agentID != "" && agentID == tx.ParentOf(callerID)
}

// ReachesLaunch is [Tx.Reaches] for a launch, which may have a spawn and no agent yet.
func (tx *Tx) ReachesLaunch(callerID string, launch events.AgentRef) bool {
	if spawn := tx.Invocation(launch.InvocationID); launch.AgentID == "" && spawn != nil && spawn.Spawn != nil {
		return tx.ReachesWork(callerID, spawn.CallerID, spawn.Spawn.Labels)
	}
	return tx.Reaches(callerID, launch.AgentID)
}

// ParentOf returns the id of the entry that spawned an agent, or "".
func (tx *Tx) ParentOf(agentID string) string {
	if a := tx.Agent(agentID); a != nil {
		return a.ParentID
	}
	return ""
}
