package client

import (
	"context"
	"net/url"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// UsageQuery says which agents to sum, and how to group them. Its zero value asks for one sum over all.
type UsageQuery struct {
	// By is the name of the label for each of whose values there is a sum.
	By string
	// Since leaves out the agents that exited before it.
	Since time.Time
	// Labels leaves out the agents that lack one of them.
	Labels *events.Labels
}

// Usage sums launches, run time, processor time, tokens and cost.
func (c *Client) Usage(ctx context.Context, q UsageQuery) (List[api.UsageGroup], error) {
	r := get("usage")
	r.query = url.Values{"by": {q.By}, "label": labelPairs(orZero(q.Labels))}
	if !q.Since.IsZero() {
		r.query.Set("since", q.Since.UTC().Format(time.RFC3339Nano))
	}
	return list[api.UsageGroup](ctx, c, r)
}
