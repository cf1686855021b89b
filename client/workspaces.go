package client

import (
	"context"
	"net/url"

	"github.com/muster/muster/api"
)

// CreateWorkspace makes a workspace. It needs a client whose token is the
// server's admin token. The workspace's key is shown only here.
func (c *Client) CreateWorkspace(ctx context.Context, in api.NewWorkspace) (api.CreatedWorkspace, error) {
	r := post("workspaces")
	r.body, r.once = in, true
	return call[api.CreatedWorkspace](ctx, c, r)
}

// Workspace returns the workspace that the client's token belongs to.
func (c *Client) Workspace(ctx context.Context) (api.Workspace, error) {
	return call[api.Workspace](ctx, c, get("workspace"))
}

// Workspaces lists the server's workspaces, oldest first. It needs the admin token.
func (c *Client) Workspaces(ctx context.Context) (List[api.ListedWorkspace], error) {
	return list[api.ListedWorkspace](ctx, c, get("workspaces"))
}

// RemoveWorkspaceOptions are the options of [Client.RemoveWorkspace].
type RemoveWorkspaceOptions struct {
	// Damaged removes the workspace even if its log is damaged, and so cannot show whether agents run.
	Damaged bool
}

// RemoveWorkspace deletes a workspace, with its log and its tokens. It needs the admin token, and fails with
// fault.WorkspaceInUse while anything runs there. opts may be nil.
func (c *Client) RemoveWorkspace(ctx context.Context, nameOrID string, opts *RemoveWorkspaceOptions) (api.Workspace, error) {
	r := remove("workspaces", nameOrID)
	r.once = true
	if orZero(opts).Damaged {
		r.query = url.Values{"damaged": {"true"}}
	}
	return call[api.Workspace](ctx, c, r)
}
