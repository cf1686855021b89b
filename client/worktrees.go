package client

import (
	"context"
	"net/url"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// WorktreeQuery selects worktrees. An empty field selects all.
type WorktreeQuery struct {
	Repo string
	// Node is a name or an id.
	Node   string
	Limit  int
	Before string
}

// Worktrees lists a page of the worktrees, by repository and name.
func (c *Client) Worktrees(ctx context.Context, q WorktreeQuery) (List[api.WorktreeInfo], error) {
	r := get("worktrees")
	r.query = url.Values{"repo": {q.Repo}, "node": {q.Node}, "limit": number(q.Limit), "before": {q.Before}}
	return list[api.WorktreeInfo](ctx, c, r)
}

// Worktree returns one worktree.
func (c *Client) Worktree(ctx context.Context, repo, name string) (api.WorktreeInfo, error) {
	return call[api.WorktreeInfo](ctx, c, get("worktrees", repo, name))
}

// RemovedWorktree is the outcome of a removal. When the removal was accepted and
// then failed, only Invocation is set.
type RemovedWorktree struct {
	events.WorktreeRemoved
	Invocation api.Invocation
}

// RemoveWorktree removes a worktree, and waits until its node has done so. Without
// in.Force it fails with [fault.WorktreeUnsaved], and names the work that would be lost.
func (c *Client) RemoveWorktree(ctx context.Context, in api.RemoveWorktreeInput, opts *InvokeOptions) (out RemovedWorktree, err error) {
	input, err := marshal(in)
	if err != nil {
		return out, err
	}
	if out.Invocation, err = c.Invoke(ctx, events.ActionRemoveWorktree, input, opts); err != nil {
		return out, err
	}
	out.WorktreeRemoved, err = outputOf[events.WorktreeRemoved](out.Invocation)
	return out, err
}

// StartRemoveWorktree is [Client.RemoveWorktree] that returns once the request is in the log.
func (c *Client) StartRemoveWorktree(ctx context.Context, in api.RemoveWorktreeInput, opts *InvokeOptions) (api.Invocation, error) {
	input, err := marshal(in)
	if err != nil {
		return api.Invocation{}, err
	}
	return c.StartInvoke(ctx, events.ActionRemoveWorktree, input, opts)
}
