package dispatcher

import (
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/wire"
)

// This file holds what is particular to a spawn that is a job's attempt.

// Kind returns a key that is equal for spawns that the same nodes could take. When one of them finds no node, the
// others need not be tried. It returns an error for a spawn that no amount of waiting would make valid.
func Kind(tx *decide.Tx, s spec.Spawn, from Origin) (string, *fault.Error) {
	if err := s.Check(); err != nil {
		return "", err
	}
	c := &spawn{admission: admission{Invoke: Invoke{CallerID: from.CallerID, CallerName: from.CallerName}}, in: s, origin: from}
	terms, err := c.terms(tx)
	if err != nil {
		return "", err
	}
	// Each ticket has a worktree of its own, so its name is left out of the key. Placement cares only about the
	// node to which the worktree ties the spawn.
	var tie string
	if w := worktreeRow(tx, terms.Worktree); w != nil && (w.Name != terms.Worktree.Name || w.Lost || w.RemovalID != "") {
		tie = "alone " + terms.Worktree.Name
	} else if w != nil {
		tie = w.NodeID
	}
	if terms.Worktree != nil {
		terms.Worktree = &events.Worktree{Repo: terms.Worktree.Repo}
	}
	if tx.HasOwnRights(from.CallerID) { // Jobs of one kind share their reason for waiting, which may name a stranger's work.
		tie += " for " + from.CallerID
	}
	return need{SpawnTerms: terms}.kind() + tie + terms.KeyID, nil
}

// addJob records in the terms which job the spawn is an attempt of. If that job needs other jobs, the node must be
// able to pass their results to the agent.
func (from Origin) addJob(tx *decide.Tx, terms *events.SpawnTerms) {
	if j := tx.JobRows().Job(from.JobID); j != nil {
		if terms.JobID = j.JobID; len(j.Needs) > 0 {
			terms.Needs = append(slices.Clip(terms.Needs), wire.CapResults)
		}
	}
}

// forJob returns the refusal for a job's attempt that found no node. An attempt never queues: the job waits
// instead, for as long as the refusal is retryable.
func (p placement) forJob() *fault.Error {
	refusal := *p.refusal
	refusal.Retryable = refusal.Retryable || p.waits
	return &refusal
}
