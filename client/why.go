package client

import (
	"context"
	"net/url"

	"github.com/muster/muster/api"
)

// WhyOptions are the choices for [Client.Why]. nil gives the defaults.
type WhyOptions struct {
	// Kind, such as [api.StoryNode], says what a name is of where an agent and a node share it.
	Kind string
}

// Why tells what became of an agent, an invocation or a node.
func (c *Client) Why(ctx context.Context, nameOrID string, opts *WhyOptions) (api.Story, error) {
	r := get("why", nameOrID)
	r.query = url.Values{"kind": {orZero(opts).Kind}}
	return call[api.Story](ctx, c, r)
}
