package node

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/worktree"
	"github.com/muster/muster/internal/wire"
)

// removalTimeout ends before the server's deadline, so that the node's account of a failure gets there first.
const removalTimeout = api.RemovalDeadlineMs*time.Millisecond - 30*time.Second

// removal is a worktree's removal in progress, with the invocations that wait for it.
type removal struct {
	force       bool
	invocations []string
}

func (n *node) tree(repo, name, base string) (worktree.Tree, error) {
	r, listed := n.cfg.Repos[repo]
	if !listed {
		return worktree.Tree{}, errors.New("the node's config does not list this repo")
	}
	return r.tree(name, base)
}

// worktreeFor returns the worktree that a spawn names, or nil. Its shim makes it.
func (n *node) worktreeFor(in wire.Launch) (*worktree.Tree, *fault.Error) {
	if in.Worktree == nil {
		return nil, nil
	}
	tree, err := n.tree(in.Worktree.Repo, in.Worktree.Name, in.Worktree.Base)
	if err == nil && n.removals[tree.Dir] != nil {
		err = errors.New("it is being removed")
	}
	if err != nil {
		return nil, fault.New(fault.SpawnFailed, "worktree %s/%s: %v", in.Worktree.Repo, in.Worktree.Name, err)
	}
	tree.Mark = in.WorktreeMark
	return &tree, nil
}

// reportWorktree tells the server, once, that an agent's worktree exists.
func (n *node) reportWorktree(l *launch) {
	if l.status.Worktree != "" && !l.worktreeReported {
		l.worktreeReported = true
		frame := &wire.WorktreeMade{AgentID: l.AgentID, Path: l.status.Worktree, Mark: l.status.WorktreeMark}
		n.report(&report{frame: frame, request: &frame.Request})
	}
}

// removeWorktree removes a worktree in the background, and reports how that went.
func (n *node) removeWorktree(f *wire.Invoke) {
	n.link.send(&wire.Accept{InvocationID: f.InvocationID})
	var in wire.RemoveWorktree
	var tree worktree.Tree
	err := json.Unmarshal(f.Input, &in)
	if err == nil {
		tree, err = n.tree(in.Repo, in.Name, "")
	}
	if err != nil {
		n.reportFailure(f.InvocationID, fault.New(fault.WorktreeFailed, "%v", err))
		return
	}
	tree.Mark = in.Mark
	// The server no longer counts an agent that it declared lost, but that agent may still be running here.
	for _, l := range n.launches {
		if l.WorktreeDir == tree.Dir && !l.status.Gone() {
			n.reportFailure(f.InvocationID, fault.New(fault.WorktreeInUse, "the agent %s still has processes in %s", l.Name, tree.Dir))
			return
		}
	}
	if r := n.removals[tree.Dir]; r != nil && r.force != in.Force {
		n.reportFailure(f.InvocationID, fault.New(fault.WorktreeInUse, "an earlier removal of %s is still running", tree.Dir))
		return
	} else if r != nil {
		if !slices.Contains(r.invocations, f.InvocationID) {
			r.invocations = append(r.invocations, f.InvocationID)
		}
		return
	}
	n.removals[tree.Dir] = &removal{in.Force, []string{f.InvocationID}}
	n.background.Go(func() {
		ctx, cancel := context.WithTimeout(n.ctx, removalTimeout)
		defer cancel()
		missing := tree.Missing(ctx)
		tip, err := tree.Remove(ctx, in.Force)
		n.onLoop(func() { n.removed(tree.Dir, wire.WorktreeGone{Removed: true, Missing: missing, Commit: tip}, err) })
	})
}

func (n *node) removed(dir string, gone wire.WorktreeGone, err error) {
	n.log.Info().Str("worktree", dir).Err(err).Msg("removal of a worktree ended")
	failure, typed := errors.AsType[*fault.Error](err)
	if err != nil && !typed {
		failure = fault.New(fault.WorktreeFailed, "%v", err)
	}
	for _, id := range n.removals[dir].invocations {
		if failure != nil {
			n.reportFailure(id, failure)
		} else {
			n.reportResult(wire.Result{InvocationID: id, Output: wire.JSON(gone)}, nil)
		}
	}
	delete(n.removals, dir)
}
