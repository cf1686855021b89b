package httpapi

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// openToOwn has the routes that take the token of an agent with own rights. Any other refuses it, so a new
// route starts closed. Add one only if it reads through [tenants.Caller.Store], which hides strangers' rows,
// and if its command asks decide.Tx.Reaches.
var openToOwn = map[string]bool{
	"GET /v1/workspace": true,
	"GET /v1/whoami":    true,

	// Nodes are shared, and say which harnesses can be run.
	"GET /v1/nodes":               true,
	"GET /v1/nodes/{node}":        true,
	"GET /v1/nodes/{node}/agents": true,

	"GET /v1/agent":                        true,
	"POST /v1/agent/report":                true,
	"GET /v1/agents":                       true,
	"GET /v1/agents/{agent}":               true,
	"PATCH /v1/agents/{agent}":             true,
	"POST /v1/agents/{agent}/rotate-token": true,
	"GET /v1/agents/{agent}/logs":          true,
	"GET /v1/agents/{agent}/turns":         true,
	"POST /v1/agents/spawn":                true,
	"POST /v1/agents/release":              true,

	"POST /v1/agents/{agent}/prompt":    true,
	"POST /v1/agents/{agent}/interrupt": true,
	"GET /v1/agents/{agent}/screen":     true,
	"POST /v1/agents/{agent}/press":     true,
	"GET /v1/agents/{agent}/attach":     true,
	"GET /v1/questions":                 true,
	"POST /v1/questions/{id}/answer":    true,

	// It may use its parent's actions. It may not register one, which could catch calls meant for another.
	"GET /v1/actions":                                     true,
	"GET /v1/actions/{action}":                            true,
	"POST /v1/actions/{action}/invoke":                    true,
	"POST /v1/nodes/{node}/actions/{action}/invoke":       true,
	"GET /v1/actions/{action}/invocations/{id}":           true,
	"POST /v1/actions/{action}/invocations/{id}/complete": true,
	"GET /v1/invocations":                                 true,
	"GET /v1/invocations/{id}":                            true,

	"POST /v1/jobs":                        true,
	"GET /v1/jobs":                         true,
	"GET /v1/jobs/{job}":                   true,
	"POST /v1/jobs/{job}/cancel":           true,
	"POST /v1/jobs/{job}/retry":            true,
	"POST /v1/workflows":                   true,
	"GET /v1/workflows":                    true,
	"GET /v1/workflows/{workflow}":         true,
	"POST /v1/workflows/{workflow}/cancel": true,
	"POST /v1/workflows/{workflow}/retry":  true,

	"GET /v1/worktrees":               true,
	"GET /v1/worktrees/{repo}/{name}": true,
	"GET /v1/usage":                   true,
	"GET /v1/why/{subject}":           true,
	"GET /v1/events":                  true,

	"POST /v1/dm":                    true,
	"GET /v1/inbox":                  true,
	"GET /v1/deliveries":             true,
	"POST /v1/deliveries/{id}/ack":   true,
	"POST /v1/deliveries/{id}/fail":  true,
	"POST /v1/deliveries/{id}/defer": true,

	// These are Relaycast's.
	"GET /v1/ws":                         true,
	"GET /v1/workspace/events":           true,
	"GET /v1/agents/presence":            true,
	"POST /v1/agents/heartbeat":          true,
	"POST /v1/agents/disconnect":         true,
	"POST /v1/agent/node-token":          true,
	"GET " + wire.Path:                   true,
	"POST /v1/channels":                  true,
	"POST /v1/channels/{channel}/join":   true,
	"POST /v1/channels/{channel}/leave":  true,
	"GET /v1/channels/{channel}/members": true,
}

// checkOwn refuses an agent with own rights on a route that has no rule for it.
func (c *Call) checkOwn(pattern string) error {
	if c.Principal == nil || c.Principal.Rights != events.RightsOwn || openToOwn[pattern] {
		return nil
	}
	return fault.New(fault.Forbidden, "%s has own rights, which reach only itself and its descendants, and %s is for the whole workspace", c.Principal.Name, pattern)
}
