package client

import (
	"context"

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
