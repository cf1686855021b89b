package reconciler

import (
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// worktreeMade records a node's report that an agent's worktree exists. The report is ignored if it is a repeat,
// or if the worktree has since been given up and its name now means another.
func (r *Reconciler) worktreeMade(n *projections.Node, f *wire.WorktreeMade) {
	a := r.tx.Agent(f.AgentID)
	if a == nil || a.NodeID != n.ID || a.Worktree == nil || f.Path == "" || f.Mark == "" {
		return
	}
	// Ids sort by age, and an agent that is older than the tie worked in an earlier worktree of this name.
	w := r.tx.Worktree(a.Worktree.Repo, a.Worktree.Name)
	if w != nil && w.NodeID == n.ID && w.Path == "" && a.ID > "agt_"+w.TiedBy {
		r.tx.Emit(a.Cause, &events.WorktreeCreated{WorktreeRef: w.WorktreeRef, Path: clip.Head(f.Path, wire.MaxTextBytes), Mark: clip.Head(f.Mark, api.MaxNameBytes)})
	}
}

// driveRemoval sends the removal of a worktree until the node takes it up on its present link. It fails the
// removal if the node goes offline or the deadline passes.
func (r *Reconciler) driveRemoval(v *projections.Invocation, a *attempt, late bool) {
	const advice = "The worktree may be gone or not: ask again"
	t := invocationTask(v.InvocationID)
	switch l := r.registered(v.NodeID); {
	case !r.tx.Node(v.NodeID).Online:
		r.tx.Fail(v, fault.New(fault.WorktreeUnavailable, "node %s went offline before it answered. %s", v.NodeName, advice))
	case late:
		r.tx.Fail(v, fault.New(fault.NodeTimeout, "node %s did not answer within %s. %s", v.NodeName, decide.Ms(v.DeadlineMs), advice))
	case l != nil && (a.link != l.id || r.ignored(t, l, &a.dispatch)):
		w := r.tx.Worktree(v.Removal.Repo, v.Removal.Name)
		input := wire.RemoveWorktree{Repo: w.Repo, Name: w.Name, Force: v.Removal.Force, Mark: w.Mark}
		r.send(l, &a.dispatch, &wire.Invoke{InvocationID: v.InvocationID, Action: events.ActionRemoveWorktree, Input: wire.JSON(input)})
		r.agenda.add(t, r.tx.Now+r.tx.Policy.AcceptTimeout)
	}
}

func (r *Reconciler) removalResult(v *projections.Invocation, f *wire.Result) *fault.Error {
	why := failure(f, fault.WorktreeFailed, fault.WorktreeUnsaved, fault.WorktreeInUse)
	gone, err := output[wire.WorktreeGone](f)
	switch {
	case why != nil:
		r.tx.Fail(v, why)
	case err != nil:
		return err
	case !gone.Removed:
		r.tx.Fail(v, fault.New(fault.WorktreeFailed, "node %s answered without saying that it removed the worktree", v.NodeName))
	case gone.Missing && !r.tx.SpeaksFor(r.tx.Worktree(v.Removal.Repo, v.Removal.Name)):
		r.removalUnproved(v)
	default:
		gone.Commit = clip.Head(gone.Commit, api.MaxNameBytes)
		r.tx.RemoveWorktree(v, &gone)
	}
	return nil
}

// removalUnproved ends a removal whose node did not find the worktree, but may not be the machine that has it.
func (r *Reconciler) removalUnproved(v *projections.Invocation) {
	if v.Removal.Force {
		r.tx.RemoveWorktree(v, nil)
		return
	}
	r.tx.Fail(v, fault.New(fault.WorktreeUnavailable, "node %s does not have %s/%s, but another installation made it, so it may exist on another machine. force frees the name",
		v.NodeName, v.Removal.Repo, v.Removal.Name))
}

// worktreesToLose returns those of a node's worktrees that have not been reported as lost.
func (r *Reconciler) worktreesToLose(n *projections.Node) []*projections.Worktree {
	return slices.DeleteFunc(r.tx.WorktreesOn(n.ID), func(w *projections.Worktree) bool { return w.Lost })
}

func (r *Reconciler) loseWorktrees(n *projections.Node) {
	for _, w := range r.worktreesToLose(n) {
		r.tx.Emit(events.Cause{}, &events.WorktreeLost{WorktreeRef: w.WorktreeRef})
		r.tx.Boundary()
	}
}
