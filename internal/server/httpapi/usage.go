package httpapi

import (
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/since"
	"github.com/muster/muster/projections"
)

func usageRoutes() []Route {
	// The prefix gives a key to the group of agents that lack the label.
	key := func(g api.UsageGroup) string { return "=" + g.Value }
	return []Route{Paged(Route{
		Pattern: "GET /v1/usage", Name: "sum-usage", Access: Members.OrScope(api.ScopeAgents),
		Summary: "Sum launches, run time, processor time, tokens and cost",
		Query: []Param{
			{Name: "by", Doc: "Give a sum for each value of this label. Without it there is one sum."},
			{Name: "since", Doc: "Leave out agents that exited before this: a time such as 2030-01-31T09:00:00Z, a date, or an age such as 7d."},
			LabelParam,
		},
	}, key, sumUsage)}
}

func sumUsage(c *Call) (none projections.List[api.UsageGroup], err error) {
	var from time.Time
	now := time.Now()
	if given := c.Query("since"); given != "" {
		if from, err = since.Parse(given, now.UTC()); err != nil {
			return none, fault.New(fault.InvalidRequest, "?since= is %.80q: %v", given, err)
		}
	}
	return c.Store().Usage(c.Query("by"), c.Labels(), from, now)
}
