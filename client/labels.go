package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// listLabelled is list for a query that may select by labels. A server from before
// labels ignores the selector and lists everything, which must not pass for a selection.
func listLabelled[T any](ctx context.Context, c *Client, r request, selector *events.Labels, labelsOf func(T) events.Labels) (List[T], error) {
	if selector == nil {
		return list[T](ctx, c, r)
	}
	if len(*selector) == 0 {
		return List[T]{}, fault.New(fault.InvalidRequest, "the selector has no label, and would select everything")
	}
	r.query["label"] = labelPairs(*selector)
	found, err := list[T](ctx, c, r)
	if slices.ContainsFunc(found.Items, func(item T) bool { return len(labelsOf(item)) == 0 }) {
		return List[T]{}, fault.New(fault.NotSupported, "the server cannot select by label: upgrade it")
	}
	return found, err
}

func labelPairs(labels events.Labels) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return pairs
}

// Labelled returns the input of a release for each agent and each open spawn that has
// all of these labels, by name. Each is pinned to its launch, and so cannot hit a successor.
func (c *Client) Labelled(ctx context.Context, labels events.Labels) ([]api.ReleaseInput, error) {
	bySpawn := map[string]api.ReleaseInput{}
	// The lists are read in the order in which a spawn passes through them, so that none slips between two.
	// Pending comes twice, because a spawn can be taken back from its node.
	for _, status := range []api.InvocationStatus{api.Pending, api.Dispatched, api.Pending} {
		q := InvocationQuery{Status: status, Action: events.ActionSpawn, Labels: &labels, Limit: api.MaxPage}
		for more := true; more; more = q.Before != "" {
			page, err := c.Invocations(ctx, q)
			if err != nil {
				return nil, err
			}
			for _, v := range page.Items {
				bySpawn[v.ID] = api.ReleaseInput{Name: v.AgentName, SpawnID: v.ID}
			}
			q.Before = page.Next
		}
	}
	roster, err := c.Agents(ctx, AgentQuery{Labels: &labels})
	if err != nil {
		return nil, err
	}
	for _, a := range roster.Items {
		bySpawn[cmp.Or(a.InvocationID, a.ID)] = api.ReleaseInput{Name: a.Name, AgentID: a.ID}
	}
	return slices.SortedFunc(maps.Values(bySpawn), func(a, b api.ReleaseInput) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.AgentID, b.AgentID))
	}), nil
}
