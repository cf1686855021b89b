package decide

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// RemoveWorktree frees a worktree's name and completes its removal. It is the only source of worktree.removed.
// `gone` is the node's report, or nil if the removal was forced without one.
func (tx *Tx) RemoveWorktree(v *projections.Invocation, gone *wire.WorktreeGone) {
	removed := &events.WorktreeRemoved{WorktreeRef: v.Removal.WorktreeRef, InvocationID: v.InvocationID, Forced: v.Removal.Force}
	if gone != nil {
		removed.Confirmed, removed.Commit = true, gone.Commit
	}
	tx.Emit(v.Cause, removed)
	tx.Complete(v, wire.JSON(removed))
}

// SpeaksFor reports whether a worktree's node is still the machine that was given the worktree. If it may not be,
// as after its data directory was copied, a folder that it does not find may still exist.
func (tx *Tx) SpeaksFor(w *projections.Worktree) bool {
	now := tx.Node(w.NodeID).Witness()
	return !looks(w.Witness) || looks(now) && sameMachine(w.Witness, now)
}
