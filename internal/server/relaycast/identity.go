package relaycast

import (
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/internal/server/httpapi"
)

func identityRoutes() []httpapi.Route {
	return []httpapi.Route{httpapi.Body(httpapi.Route{Pattern: "POST /v1/agents/{agent}/takeover", Access: httpapi.Operator}, takeOver)}
}

type takeover struct {
	ExpectedAgentID string `json:"expected_agent_id"`
	Actor           string `json:"actor"`
	Reason          string `json:"reason"`
}

type takenOver struct {
	AgentID string `json:"agent_id"`
	Name    string `json:"name"`
	Token   string `json:"token"`
	// AuditID is the request id on the agent.token.rotated event.
	AuditID string `json:"audit_id"`
}

// takeOver is how a broker or a factory that has restarted gets its identity back.
func takeOver(c *httpapi.Call, in takeover) (takenOver, error) {
	name := c.Path("agent")
	out, err := c.Do(dispatcher.RotateAgentToken{Agent: name, ExpectedID: in.ExpectedAgentID, Actor: in.Actor, Reason: in.Reason})
	return takenOver{out.ID, name, out.Token, c.RequestID}, err
}
