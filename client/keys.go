package client

import (
	"context"

	"github.com/muster/muster/api"
)

// WhoAmI says whose token the client holds, and what it may do.
func (c *Client) WhoAmI(ctx context.Context) (api.Holder, error) {
	return call[api.Holder](ctx, c, get("whoami"))
}

// CreateKey makes a named key. It needs a full key. The new secret is shown only here.
func (c *Client) CreateKey(ctx context.Context, in api.NewKey) (api.Key, error) {
	r := post("keys")
	r.body, r.once = in, true
	return call[api.Key](ctx, c, r)
}

// CreateWorkspaceKey makes a key for the workspace with this name or id. It needs a
// client whose token is the server's admin token, and is for when no key is left.
func (c *Client) CreateWorkspaceKey(ctx context.Context, workspace string, in api.NewKey) (api.Key, error) {
	r := post("workspaces", workspace, "keys")
	r.body, r.once = in, true
	return call[api.Key](ctx, c, r)
}

// Keys lists the keys, revoked ones too, without their secrets.
func (c *Client) Keys(ctx context.Context) (List[api.Key], error) {
	return list[api.Key](ctx, c, get("keys"))
}

// Key returns one key, without its secret.
func (c *Client) Key(ctx context.Context, nameOrID string) (api.Key, error) {
	return call[api.Key](ctx, c, get("keys", nameOrID))
}

// RotateKey gives a key a new secret. The old one ends after the overlap, or at once if there is none.
func (c *Client) RotateKey(ctx context.Context, nameOrID string, in api.KeyRotation) (api.Key, error) {
	r := post("keys", nameOrID, "rotate")
	r.body, r.once = in, true // a first try that arrived late would replace the secret of the second
	return call[api.Key](ctx, c, r)
}

// EndKeyOverlap ends a key's old secrets now, and keeps its latest.
func (c *Client) EndKeyOverlap(ctx context.Context, nameOrID string) error {
	_, err := c.do(ctx, remove("keys", nameOrID, "overlap"))
	return err
}

// RevokeKey ends a key, with its streams, attachments and NATS connections. Its agents and jobs run on.
func (c *Client) RevokeKey(ctx context.Context, nameOrID string) error {
	_, err := c.do(ctx, remove("keys", nameOrID))
	return err
}
