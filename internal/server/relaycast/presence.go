package relaycast

import (
	"maps"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/projections"
)

const (
	online  = "online"
	offline = "offline"
	// presenceLasts is three of the SDK's heartbeats.
	presenceLasts = 90 * time.Second
)

// presence has the last heartbeat of each identity, by its id. Heartbeats are not
// events, so after a restart an identity is offline until its next one.
type presence struct {
	mu    sync.Mutex
	heard map[string]time.Time
	swept time.Time
}

func (p *presence) beat(agentID string, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heard == nil {
		p.heard = map[string]time.Time{}
	}
	if now.Sub(p.swept) > presenceLasts {
		maps.DeleteFunc(p.heard, func(_ string, at time.Time) bool { return now.Sub(at) > presenceLasts })
		p.swept = now
	}
	p.heard[agentID] = now
}

func (p *presence) leave(agentID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.heard, agentID)
}

// status is online for a process until its exit is known. A client that polls
// takes any other word for an exit, and a node that is out of reach proves none.
func (p *presence) status(a api.Agent, now time.Time) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at, heard := p.heard[a.ID]; a.NodeID != "" || heard && now.Sub(at) <= presenceLasts {
		return online
	}
	return offline
}

type attendance struct {
	AgentID   string `json:"agent_id"`
	AgentName string `json:"agent_name"`
	Status    string `json:"status"`
}

var agentsOnly = httpapi.Only(events.TokenAgent)

func (a *adapter) presenceRoutes() []httpapi.Route {
	return []httpapi.Route{
		httpapi.Shadowing("get-agent", httpapi.List(httpapi.Route{Pattern: "GET /v1/agents/presence", Access: httpapi.Members.OrScope(api.ScopeAgents)}, a.listPresence)),
		httpapi.Data(httpapi.Route{Pattern: "POST /v1/agents/heartbeat", Access: agentsOnly}, func(c *httpapi.Call) (struct{}, error) {
			a.presence.beat(c.Principal.ID, time.Now())
			return struct{}{}, nil
		}),
		httpapi.Data(httpapi.Route{Pattern: "POST /v1/agents/disconnect", Access: agentsOnly}, func(c *httpapi.Call) (struct{}, error) {
			a.presence.leave(c.Principal.ID)
			return struct{}{}, nil
		}),
	}
}

func (a *adapter) listPresence(c *httpapi.Call) (list projections.List[attendance], _ error) {
	roster, err := c.Store().Roster("")
	list.Sequence = roster.Sequence
	for _, agent := range roster.Items {
		list.Items = append(list.Items, attendance{agent.ID, agent.Name, a.presence.status(agent, time.Now())})
	}
	return list, err
}
