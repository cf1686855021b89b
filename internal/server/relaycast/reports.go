package relaycast

import (
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/text/names"
)

// reportRoutes take what brokers send on the routes that callers use too.
func (a *adapter) reportRoutes() []httpapi.Route {
	return []httpapi.Route{
		httpapi.Data(httpapi.Route{Pattern: "POST /v1/agents/release", Access: httpapi.Operator}, reportedExit),
		httpapi.Raw(httpapi.Route{Pattern: "PATCH /v1/agents/{agent}", Access: httpapi.Members}, a.reportedStatus),
		httpapi.Raw(httpapi.Route{Pattern: "POST /v1/agents", Access: httpapi.Operator}, refuseFallback),
		httpapi.Raw(httpapi.Route{Pattern: "POST /v1/agents/{agent}/rotate-token", Access: httpapi.Operator}, refuseFallbackRotation),
	}
}

// fromBroker reports whether a request is a broker's own. It holds the workspace
// key like any caller, and only these headers tell it apart. They grant nothing:
// a request that has them can do less.
func fromBroker(c *httpapi.Call) bool {
	h := c.Request.Header
	return h.Get("X-Relaycast-Origin-Client") == "@relaycast/sdk-rust" && strings.HasPrefix(h.Get("X-Relaycast-Origin-Actor"), "agent-relay-cli/")
}

type exitReport struct {
	Name string `json:"name"`
	// ExpectedTokenHash is sent by newer brokers, and by nobody else.
	ExpectedTokenHash string `json:"expected_token_hash"`
}

// receipt has the shape of an invocation that has completed, short of which a broker keeps the name blocked.
type receipt struct {
	InvocationID string               `json:"invocation_id"`
	Action       string               `json:"action_name"`
	Status       api.InvocationStatus `json:"status"`
	Input        map[string]string    `json:"input"`
	CreatedAt    events.Time          `json:"created_at"`
}

// reportedExit answers at once, since the broker takes no dispatch until it is
// answered. The report has only a name and may be late, so it releases nothing.
func reportedExit(c *httpapi.Call) (receipt, error) {
	in, err := httpapi.Peek[exitReport](c)
	if in.ExpectedTokenHash == "" && !fromBroker(c) {
		return receipt{}, httpapi.ErrPass
	} else if err != nil {
		return receipt{}, err
	}
	hint(c, names.Normal(in.Name))
	return receipt{c.RequestID, events.ActionRelease, api.Completed, map[string]string{"name": in.Name}, events.At(time.Now())}, nil
}

// hint has the node of the agent with this name asked what it runs.
func hint(c *httpapi.Call, name string) {
	if agent, err := c.Store().Agent(name); err == nil && agent.OnRoster() && agent.NodeID != "" {
		c.Workspace.Hint(agent.NodeID)
	}
}

// reportedStatus takes the status out of an update. For a process it is a hint, and for an identity its presence.
func (a *adapter) reportedStatus(c *httpapi.Call) error {
	in, err := httpapi.Decode[struct {
		Status string `json:"status"`
	}](c)
	if err != nil {
		return err
	}
	agent, err := c.Store().Agent(c.Path("agent"))
	switch {
	case err != nil || in.Status == "" || c.Principal.Kind == events.TokenAgent && c.Principal.ID != agent.ID:
	case in.Status == offline:
		a.presence.leave(agent.ID)
		hint(c, agent.ID)
	default:
		a.presence.beat(agent.ID, time.Now())
	}
	return httpapi.ErrPass
}

// refuseFallback stops a broker whose agent.register was refused, or cut off,
// from registering the agent here and starting it after all.
func refuseFallback(c *httpapi.Call) error {
	if in, err := httpapi.Decode[api.NewIdentity](c); err != nil || !fromBroker(c) || in.Type == brokerKind {
		return httpapi.ErrPass
	}
	// Any other code has the broker try again, or start the process with no token.
	return fault.New(fault.AgentExists, "a broker's agents are registered on its link, and not here")
}

// brokerKind is the type under which a broker registers its own identity.
const brokerKind = "human"

// refuseFallbackRotation stops the next step of that fallback, which would take the token of whoever has the name.
func refuseFallbackRotation(c *httpapi.Call) error {
	if fromBroker(c) {
		if agent, err := c.Store().Agent(c.Path("agent")); err == nil && agent.Kind != brokerKind {
			return fault.New(fault.Forbidden, "a broker can replace only its own token")
		}
	}
	return httpapi.ErrPass
}

// statusAliasRoute lets the roster be filtered by the words that Relaycast's clients have.
func statusAliasRoute() httpapi.Route {
	aliases := map[string]api.AgentStatus{online: api.AgentActive, offline: api.AgentUnreachable}
	return httpapi.Raw(httpapi.Route{Pattern: "GET /v1/agents", Access: httpapi.Anyone}, func(c *httpapi.Call) error {
		if query := c.Request.URL.Query(); aliases[query.Get("status")] != "" {
			query.Set("status", string(aliases[query.Get("status")]))
			c.Request.URL.RawQuery = query.Encode()
		}
		return httpapi.ErrPass
	})
}
