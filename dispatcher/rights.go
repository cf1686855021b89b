package dispatcher

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// An agent's rights are narrowed in two steps, each of which is in the log. Its spawn records
// what the caller and the server allow. Its registration adds what the node's harness allows,
// and makes the token. Nothing widens them afterwards.

// spawnRights returns the most that a new roster entry of this caller may have.
func spawnRights(tx *decide.Tx, callerID string) events.Rights {
	if tx.Policy.OwnRights || tx.HasOwnRights(callerID) {
		return events.RightsOwn
	}
	return ""
}

// agentRights returns the rights of a spawn's agent on a node.
func agentRights(tx *decide.Tx, terms *events.SpawnTerms, n *projections.Node) events.Rights {
	var ofHarness events.Rights
	if c := n.Capability(terms.Capability); c != nil {
		ofHarness = c.Metadata.Rights
	}
	// A value that only a later release knows counts as narrow.
	wide := ofHarness == events.RightsWorkspace || ofHarness == "" && terms.JobID == ""
	if !wide || terms.Rights != "" || tx.Policy.OwnRights {
		return events.RightsOwn
	}
	return ""
}

// checkWorktreeReach keeps an agent with own rights from starting a process among a stranger's files.
func (s need) checkWorktreeReach(tx *decide.Tx) *fault.Error {
	w := worktreeRow(tx, s.Worktree)
	if key := tx.NarrowKey(s.KeyID); w != nil && key != nil && !w.Labels.Includes(key.Limits.Labels) {
		return fault.New(fault.Forbidden, "the worktree name %s/%s is taken by work that lacks the labels of the key %q", s.Worktree.Repo, s.Worktree.Name, key.Name)
	}
	if w == nil || tx.InFamily(s.callerID, w.MadeBy) || w.Houses(tx.Agent(s.callerID)) {
		return nil
	}
	return fault.New(fault.Forbidden, "the worktree name %s/%s is taken: with own rights, an agent can use the worktree that it runs in, and those that it or its descendants made",
		s.Worktree.Repo, s.Worktree.Name)
}
