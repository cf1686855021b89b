package httpapi

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/internal/core/decide"
)

func updateRoutes() []Route {
	return []Route{
		Body(Route{
			Pattern: "PATCH /v1/agents/{agent}", Name: "update-agent", Access: Members,
			Summary: "Change a roster entry's persona or metadata",
		}, func(c *Call, in api.AgentPatch) (api.Agent, error) {
			return changeAgent(c, dispatcher.UpdateAgent{AgentPatch: in, Agent: c.Path("agent"), CallerID: c.agentID()})
		}),
		Data(Route{
			Pattern: "POST /v1/agents/{agent}/rotate-token", Name: "rotate-agent-token", Access: Members,
			Summary: "Give a roster entry a new token, and end the old one",
		}, func(c *Call) (api.Agent, error) {
			return changeAgent(c, dispatcher.RotateAgentToken{Agent: c.Path("agent"), CallerID: c.agentID()})
		}),
		Body(Route{
			Pattern: "PATCH /v1/observer-tokens/{token}", Name: "update-observer-token", Access: Operator,
			Summary: "Change what an observer token may read, also on its open streams",
		}, func(c *Call, in api.ObserverPatch) (api.ObserverToken, error) {
			return issueObserver(c, dispatcher.UpdateObserver{ObserverPatch: in, Token: c.Path("token")})
		}),
	}
}

func changeAgent(c *Call, command decide.Command) (api.Agent, error) {
	out, err := c.Do(command)
	if err != nil {
		return api.Agent{}, err
	}
	agent, err := c.Store().AgentView(out.ID)
	agent.Token = out.Token
	return agent, unread(err)
}
