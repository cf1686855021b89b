package decide

import (
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// CheckRoomToOwn refuses more owned spawns or jobs where they would take a family of agents
// past the policy's depth or size. That is what stops a loop of agents spawning agents.
//
// A family is an agent that no other agent owns, with all that would end with it. An identity
// heads no family: it is an orchestrator, and each agent that it spawns starts a family afresh.
func (tx *Tx) CheckRoomToOwn(callerID string, more int) *fault.Error {
	var head *projections.Agent
	depth := 0
	for a := tx.Agent(callerID); a != nil && a.NodeID != ""; a = tx.owner(a) {
		head, depth = a, depth+1
	}
	if head == nil || more == 0 {
		return nil
	}
	name := head.Name
	if !tx.MayAddress(callerID, head.ID) {
		name = "the first agent of this family"
	}
	switch {
	case depth > tx.Policy.MaxDepth:
		return fault.New(fault.TooManyDescendants, "%s may have helpers only %d deep: do this work without another helper (the server's --max-depth sets this)",
			name, tx.Policy.MaxDepth)
	case tx.descendants(head.ID)+more > tx.Policy.MaxDescendants:
		return fault.New(fault.TooManyDescendants, "%s may have only %d helpers and jobs at once, theirs included: wait for one, or release one (the server's --max-descendants sets this)",
			name, tx.Policy.MaxDescendants)
	}
	return nil
}

// owner returns the roster entry whose exit ends an agent, or nil. That is its parent if the agent is owned, or
// the submitter of the owned job that it is an attempt of.
func (tx *Tx) owner(a *projections.Agent) *projections.Agent {
	if a.Owned {
		return tx.Agent(a.ParentID)
	}
	if spawn := tx.Invocation(a.SpawnID); spawn != nil && spawn.Spawn.JobID != "" {
		if j := tx.JobRows().Job(spawn.Spawn.JobID); j != nil && j.Owned {
			return tx.Agent(j.CallerID)
		}
	}
	return nil
}

// descendants counts the agents, spawns and jobs that end with an agent, at every depth.
func (tx *Tx) descendants(agentID string) (count int) {
	for _, a := range tx.AgentsOwnedBy(agentID) {
		count += 1 + tx.descendants(a.ID)
	}
	for _, v := range tx.SpawnsOwnedBy(agentID) {
		if v.AgentID == "" { // One that has an agent was counted above.
			count++
		}
	}
	for jobID := range tx.JobRows().OwnedBy(agentID) {
		count++
		if attempt := tx.JobRows().Job(jobID).Uncleared(); attempt != nil && attempt.AgentID != "" {
			count += tx.descendants(attempt.AgentID)
		}
	}
	return count
}
