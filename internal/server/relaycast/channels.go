package relaycast

import (
	"net/http"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// channelRoutes keep membership, which a broker checks at each spawn. A channel
// is nothing but its members, so to make one is to join it.
func channelRoutes() []httpapi.Route {
	return []httpapi.Route{
		httpapi.Body(httpapi.Route{Pattern: "POST /v1/channels", Access: agentsOnly, Status: http.StatusCreated}, createChannel),
		httpapi.Data(httpapi.Route{Pattern: "POST /v1/channels/{channel}/join", Access: agentsOnly}, func(c *httpapi.Call) (joined, error) {
			out, err := c.Do(dispatcher.SetMembership{Agent: c.Principal.ID, Channel: c.Path("channel"), Member: true})
			return joined{c.Path("channel"), out.ID, out.Replayed}, err
		}),
		httpapi.Empty(httpapi.Route{Pattern: "POST /v1/channels/{channel}/leave", Access: agentsOnly}, func(c *httpapi.Call) error {
			_, err := c.Do(dispatcher.SetMembership{Agent: c.Principal.ID, Channel: c.Path("channel")})
			return err
		}),
		httpapi.List(httpapi.Route{Pattern: "GET /v1/channels/{channel}/members", Access: httpapi.Members.OrScope(api.ScopeAgents)},
			func(c *httpapi.Call) (projections.List[api.Member], error) {
				return c.Store().Members(c.Path("channel"))
			}),
	}
}

type channel struct {
	ID        string      `json:"id"`
	Name      string      `json:"name"`
	CreatedAt events.Time `json:"created_at"`
}

type joined struct {
	Channel       string `json:"channel"`
	AgentID       string `json:"agent_id"`
	AlreadyMember bool   `json:"already_member"`
}

func createChannel(c *httpapi.Call, in channel) (channel, error) {
	name := names.Normal(in.Name)
	_, err := c.Do(dispatcher.SetMembership{Agent: c.Principal.ID, Channel: name, Member: true})
	return channel{"ch_" + name, name, events.At(time.Now())}, err
}

// chatPaths are Relaycast's routes beyond its fleet, each with all below it.
var chatPaths = []string{
	"/v1/channels", "/v1/messages", "/v1/dm/{conversation}", "/v1/files", "/v1/search", "/v1/activity",
	"/v1/webhooks", "/v1/hooks", "/v1/triggers", "/v1/a2a", "/v1/certify", "/v1/console", "/v1/directory", "/v1/route", "/v1/routing",
	"/v1/skills", "/v1/workspace/system-prompt", "/v1/workspace/stream",
}

func chatRoutes() (routes []httpapi.Route) {
	patterns := []string{
		"/v1/agents/{agent}/events", "POST /v1/nodes/{node}/agents", "DELETE /v1/nodes/{node}/agents/{agent}",
		"PATCH /v1/workspace", "DELETE /v1/workspace",
	}
	for _, path := range chatPaths {
		patterns = append(patterns, path, path+"/{rest...}")
	}
	for _, pattern := range patterns {
		routes = append(routes, httpapi.Raw(httpapi.Route{Pattern: pattern, Access: httpapi.Anyone, Status: http.StatusNotImplemented}, notSupported))
	}
	return routes
}

func notSupported(c *httpapi.Call) error {
	code := fault.NotSupported
	if fromBroker(c) {
		code = fault.NotFound // a broker would try a 501 three times, and take no dispatch meanwhile
	}
	return fault.New(code, "muster has Relaycast's fleet routes, and %.20s %.200q is not one: see docs/relaycast.md", c.Request.Method, c.Request.URL.Path)
}
