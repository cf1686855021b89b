package why

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/projections"
)

// maxLaunches is how many other spawns of its name a story lists.
const maxLaunches = 20

// otherLaunches returns the latest spawns that had the name of an agent or a spawn, apart from its own.
func (t Teller) otherLaunches(s subject) (launches []api.Launch, _ error) {
	var name, own string
	switch {
	case !t.mayRead(api.StoryInvocation):
	case s.kind == api.StoryAgent:
		name, own = s.agent.Name, s.agent.SpawnID
	case s.kind == api.StoryInvocation && s.invocation.Spawn != nil:
		name, own = s.invocation.AgentName, s.invocation.InvocationID
	}
	if name == "" {
		return nil, nil
	}
	spawns, err := t.Store.Invocations(projections.InvocationFilter{Action: events.ActionSpawn, Agent: name}, projections.Page{Limit: maxLaunches + 1})
	for _, v := range spawns.Items {
		if v.ID != own && len(launches) < maxLaunches {
			launches = append(launches, api.Launch{InvocationID: v.ID, AgentID: v.AgentID, Status: v.Status, NodeName: v.NodeName, CreatedAt: v.CreatedAt})
		}
	}
	return launches, err
}
