package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// AgentQuery narrows a list of agents. Its zero value asks for the whole roster.
type AgentQuery struct {
	// Status api.AgentExited asks for history, which is paged and newest first.
	Status api.AgentStatus
	// Node is a name or an id.
	Node string
	// Labels selects the agents that have them all.
	Labels *events.Labels
	// Limit is the size of a page. Without it the roster comes whole.
	Limit int
	// Before is the Next of the page before.
	Before string
	// Search has words that must all be in a row's names, labels and the like.
	Search string
	// Counts asks for the list's Counts.
	Counts bool
}

// Agents lists the roster, or a page of the agents that have exited.
func (c *Client) Agents(ctx context.Context, q AgentQuery) (List[api.Agent], error) {
	r := get("agents")
	r.query = url.Values{"status": {string(q.Status)}, "node": {q.Node}, "limit": number(q.Limit), "before": {q.Before}}
	r.query["q"], r.query["counts"] = []string{q.Search}, flag(q.Counts)
	return listLabelled(ctx, c, r, q.Labels, func(a api.Agent) events.Labels { return a.Labels })
}

// AgentOptions are the choices for [Client.Agent]. nil gives the defaults.
type AgentOptions struct {
	// IncludeExited lets a name that is free find the last agent that had it.
	IncludeExited bool
}

// Agent returns the agent that has an id, or that holds a name now.
func (c *Client) Agent(ctx context.Context, nameOrID string, opts *AgentOptions) (api.Agent, error) {
	r := get("agents", nameOrID)
	// With no query, the path of an agent called "presence" is that of Relaycast's list.
	if include := orZero(opts).IncludeExited; include || nameOrID == "presence" {
		r.query = url.Values{"include_exited": {strconv.FormatBool(include)}}
	}
	return call[api.Agent](ctx, c, r)
}

// CreateIdentity adds a roster entry that has no process. Its token is shown only here.
func (c *Client) CreateIdentity(ctx context.Context, in api.NewIdentity) (api.Agent, error) {
	r := post("agents")
	r.body, r.once = in, true
	return call[api.Agent](ctx, c, r)
}
