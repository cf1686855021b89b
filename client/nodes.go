package client

import (
	"context"
	"net/url"

	"github.com/muster/muster/api"
)

// NodeQuery narrows a list of nodes. Its zero value asks for all of them.
type NodeQuery struct {
	// Capability is one such as "spawn:claude".
	Capability string
	Name       string
	// Status is api.NodeOnline or api.NodeOffline.
	Status string
	// Limit is the size of a page. Without it the list comes whole.
	Limit int
	// Before is the Next of the page before.
	Before string
	// Search has words that must all be in a row's names, labels and the like.
	Search string
	// Counts asks for the list's Counts.
	Counts bool
}

// Nodes lists nodes, by name.
func (c *Client) Nodes(ctx context.Context, q NodeQuery) (List[api.Node], error) {
	r := get("nodes")
	r.query = url.Values{"capability": {q.Capability}, "name": {q.Name}, "status": {q.Status}, "limit": number(q.Limit), "before": {q.Before}}
	r.query["q"], r.query["counts"] = []string{q.Search}, flag(q.Counts)
	return list[api.Node](ctx, c, r)
}

// Node returns one node.
func (c *Client) Node(ctx context.Context, nameOrID string) (api.Node, error) {
	return call[api.Node](ctx, c, get("nodes", nameOrID))
}

// CreateEnrolment makes a single-use token that a node trades for its own credential.
func (c *Client) CreateEnrolment(ctx context.Context, in api.NewEnrolment) (api.Enrolment, error) {
	r := post("enrolments") // a repeat is harmless: nobody holds the first token, and it expires
	r.body = in
	return call[api.Enrolment](ctx, c, r)
}

// EnrolNode gives a node its identity and token, or a known node a new token.
func (c *Client) EnrolNode(ctx context.Context, in api.NewNode) (api.Node, error) {
	r := post("nodes")
	r.body, r.once = in, true
	return call[api.Node](ctx, c, r)
}

// DrainNode takes a node out of placement. Its agents run on.
func (c *Client) DrainNode(ctx context.Context, nameOrID string) (api.Node, error) {
	return call[api.Node](ctx, c, post("nodes", nameOrID, "drain"))
}

// UndrainNode puts a drained node back into placement.
func (c *Client) UndrainNode(ctx context.Context, nameOrID string) (api.Node, error) {
	return call[api.Node](ctx, c, post("nodes", nameOrID, "undrain"))
}

// RemoveNodeOptions are the choices for [Client.RemoveNode]. nil gives the defaults.
type RemoveNodeOptions struct {
	// Force removes a node that is online.
	Force bool
}

// RemoveNode forgets a node and ends its token. Its agents exit, unconfirmed.
func (c *Client) RemoveNode(ctx context.Context, nameOrID string, opts *RemoveNodeOptions) (api.RemovedNode, error) {
	r := remove("nodes", nameOrID)
	r.once = true
	if orZero(opts).Force {
		r.query = url.Values{"force": {"true"}}
	}
	return call[api.RemovedNode](ctx, c, r)
}
