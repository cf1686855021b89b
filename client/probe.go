package client

import (
	"context"

	"github.com/muster/muster/api"
)

// ProbeNode asks a node what it holds now. The server then stops any process there that is not on the roster.
func (c *Client) ProbeNode(ctx context.Context, nameOrID string) (api.Probe, error) {
	return call[api.Probe](ctx, c, post("nodes", nameOrID, "probe"))
}
