package httpapi

import (
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

var agentFilters = []Param{
	{
		Name: "status", Doc: "Only entries with this status. \"all\" is the whole roster, which is paged only if limit is given. \"any\" is the roster, and then those that have exited.",
		Choices: []string{
			everyStatus, string(api.AgentsAny), string(api.AgentDeferred), string(api.AgentStarting), string(api.AgentActive),
			string(api.AgentStopping), string(api.AgentUnreachable), string(api.AgentExited),
		},
	},
	{
		Name: "activity", Doc: "Only agents with this activity.",
		Choices: []string{string(events.ActivityWorking), string(events.ActivityIdle), string(events.ActivityBlocked), string(events.ActivityUnknown)},
	},
	{Name: "bad", Kind: Flag, Doc: "Only agents that exited, and neither completed nor were released."},
	{Name: "node", Doc: "Only the agents of this node, by name or id."},
	{Name: "nodes", Doc: "Only the agents of these nodes, by name or id, with commas between."},
	{Name: "name", Doc: "Only those with this name."},
	{Name: "parent", Doc: "Only those that the agent with this id spawned."},
	{Name: "since", Doc: "Leave out those that exited before this: an age such as 2h, or an RFC 3339 time."},
	LabelParam, searchParam, countsParam, atParam, LimitParam, BeforeParam,
}

func listAgents(c *Call) (list projections.List[api.Agent], _ error) {
	filter, err := c.agentFilter()
	if err != nil {
		return list, err
	}
	page := c.pageOnRequest()
	if filter.Status == api.AgentExited || filter.Status == api.AgentsAny {
		page = c.Page()
	}
	list, err = c.Store().Agents(filter, c.counted(page))
	for i, agent := range list.Items {
		list.Items[i] = c.withResources(agent)
	}
	return list, err
}

func (c *Call) agentFilter() (projections.AgentFilter, error) {
	filter := projections.AgentFilter{
		Activity: events.ActivityState(c.Query("activity")), Bad: c.Flag("bad"),
		Node: c.Query("node"), Name: c.Query("name"), Parent: c.Query("parent"), Labels: c.Labels(), Search: c.Query(searchParam.Name),
	}
	if status := c.Query("status"); status == "" && filter.Bad {
		filter.Status = api.AgentExited
	} else if status != everyStatus {
		filter.Status = api.AgentStatus(status)
	}
	if nodes := c.Query("nodes"); nodes != "" {
		for node := range strings.SplitSeq(nodes, ",") { // not Words, since a name may have a space
			filter.Nodes = append(filter.Nodes, names.Normal(node))
		}
	}
	if len(filter.Nodes) > api.MaxPage {
		return filter, fault.New(fault.InvalidRequest, "?nodes= has %d names, and the limit is %d", len(filter.Nodes), api.MaxPage)
	}
	since, err := c.moment("since")
	if since != nil && since.Sequence > 0 {
		err = fault.New(fault.InvalidRequest, "?since= is a bare number, and must be a time or an age with its unit, such as 2h")
	} else if since != nil {
		filter.Since = since.Time.Time
	}
	return filter, err
}
