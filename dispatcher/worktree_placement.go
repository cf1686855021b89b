package dispatcher

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// worktreeRow returns the row of the worktree that a spawn names, or nil if it names none or is the first to name it.
func worktreeRow(tx *decide.Tx, named *events.Worktree) *projections.Worktree {
	if named == nil {
		return nil
	}
	return tx.Worktree(named.Repo, named.Name)
}

// setupMs returns the extra time that a spawn with no deadline of its own gets to set up its worktree. It is given
// until an agent has started there, since setup may still be running or have to run again.
func setupMs(tx *decide.Tx, named *events.Worktree) int64 {
	if w := worktreeRow(tx, named); named == nil || w != nil && w.SetUp {
		return 0
	}
	return api.WorktreeSetupMs
}

// lacksRepo says why a node cannot have the spawn's worktree, or returns "".
func (s need) lacksRepo(n *projections.Node) string {
	if s.Worktree == nil {
		return ""
	}
	switch repo := n.Capability(wire.CapRepo + s.Worktree.Repo); {
	case n.Pool.Name != "":
		return "its pool destroys it when it is idle, and a worktree would go with it"
	case repo == nil:
		return fmt.Sprintf("its config has no [repo.%s]", s.Worktree.Repo)
	case repo.Metadata.CheckFailed:
		return fmt.Sprintf("its repo %s cannot be used: %s", s.Worktree.Repo, repo.Metadata.Problem)
	}
	return ""
}

// chooseWorktreeNode places a spawn on the node that has its worktree. No other node will do.
func chooseWorktreeNode(tx *decide.Tx, s need, w *projections.Worktree) placement {
	n, label := tx.Node(w.NodeID), w.Repo+"/"+w.Name
	refuse := func(code fault.Code, format string, args ...any) placement {
		why := fault.New(code, format, args...)
		why.NodeID = n.ID
		return placement{refusal: why}
	}
	switch {
	case w.Name != s.Worktree.Name:
		return refuse(fault.InvalidRequest, "worktree.name %q differs only in case from the worktree %s, and some disks cannot tell the two apart", s.Worktree.Name, label)
	case w.Lost || n.Removed:
		return refuse(fault.WorktreeLost, "the worktree %s is on node %s, which is lost. It is not made again elsewhere, unless you give it up with `muster worktrees rm --force %s`", label, n.Name, label)
	case s.TargetNodeID != "" && s.TargetNodeID != n.ID:
		return refuse(fault.CapabilityMismatch, "the worktree %s is on node %s, and the spawn names node %s", label, n.Name, tx.Node(s.TargetNodeID).Name)
	case w.RemovalID != "":
		p := passOver(n, api.ReasonWorktreeRemoving, "it is removing the worktree "+label, fault.WorktreeUnavailable)
		p.waits = true
		return p
	}
	reason, detail := s.unfit(tx, n)
	if reason == "" {
		return placement{node: n, rule: "worktree"}
	}
	code, lasts := lasting[reason]
	p := passOver(n, reason, "it has the worktree "+label+", and "+detail(), cmp.Or(code, fault.WorktreeUnavailable))
	// Until the worktree is made, only the spawns sent to this node tie it there. A requeued spawn waits, because
	// the tie ends once the others are taken back too.
	untied := s.admitted && w.Path == "" && !w.InDoubt
	p.waits, p.byName = (s.Queue || untied) && !lasts || momentary(tx, n, reason), reason == api.ReasonOwesStop
	return p
}
