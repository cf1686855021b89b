package httpapi

import (
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// This file says what a narrow key may call. An agent that descends from one is held to the same.
//
// A route that an observer can read takes the same scope from a narrow key. Any other
// is closed unless it is listed here, so a new route starts closed. What stays closed
// would reach past the key: other keys and tokens, consumers and webhooks, which get
// every event, and enrolment and pools, since a node is given every agent's token.

// routeScopes has, by pattern, the scopes that a route needs.
var routeScopes = map[string][]string{
	"GET /v1/whoami":        nil,
	"GET /v1/workspace":     nil,
	"GET /v1/why/{subject}": nil, // The scope depends on what the name turns out to be.
	"GET /v1/nats":          nil, // It says why NATS would refuse the token.

	// The scope depends on the action: see actionScope.
	"POST /v1/actions/{action}/invoke":              nil,
	"POST /v1/nodes/{node}/actions/{action}/invoke": nil,

	"POST /v1/agents/spawn":                {api.ScopeSpawn},
	"POST /v1/jobs":                        {api.ScopeSpawn},
	"POST /v1/jobs/{job}/retry":            {api.ScopeSpawn},
	"POST /v1/workflows":                   {api.ScopeSpawn},
	"POST /v1/workflows/{workflow}/retry":  {api.ScopeSpawn},
	"POST /v1/agents":                      {api.ScopeSpawn},
	"PATCH /v1/agents/{agent}":             {api.ScopeSpawn},
	"POST /v1/agents/{agent}/rotate-token": {api.ScopeSpawn},
	"POST /v1/agents/{agent}/takeover":     {api.ScopeSpawn},

	"POST /v1/agents/release":              {api.ScopeRelease},
	"DELETE /v1/agents/{agent}":            {api.ScopeRelease},
	"POST /v1/jobs/{job}/cancel":           {api.ScopeRelease},
	"POST /v1/workflows/{workflow}/cancel": {api.ScopeRelease},

	"POST /v1/agents/{agent}/prompt":    {api.ScopeSteer},
	"POST /v1/agents/{agent}/interrupt": {api.ScopeSteer},
	"POST /v1/agents/{agent}/press":     {api.ScopeSteer},
	"POST /v1/questions/{id}/answer":    {api.ScopeSteer},
	"GET /v1/questions":                 {api.ScopeSteer},
	"POST /v1/dm":                       {api.ScopeSteer},
	"GET /v1/agents/{agent}/screen":     {api.ScopeLogs},
	"GET /v1/agents/{agent}/attach":     {api.ScopeSteer, api.ScopeLogs},

	"POST /v1/actions":                                    {api.ScopeActions},
	"DELETE /v1/actions/{action}":                         {api.ScopeActions},
	"POST /v1/actions/{action}/invocations/{id}/complete": {api.ScopeActions},

	"POST /v1/nodes/{node}/drain":        {api.ScopeManageNodes},
	"POST /v1/nodes/{node}/undrain":      {api.ScopeManageNodes},
	"POST /v1/nodes/{node}/probe":        {api.ScopeManageNodes},
	"DELETE /v1/nodes/{node}":            {api.ScopeManageNodes},
	"DELETE /v1/worktrees/{repo}/{name}": {api.ScopeManageNodes},
}

// ownAffairs are the routes by which an agent looks after itself and its mailbox, and they need no scope. The
// keys share one mailbox, so a narrow key has none.
var ownAffairs = []string{
	"GET /v1/agent", "POST /v1/agent/report", "POST /v1/agent/node-token", "GET " + wire.Path,
	"PATCH /v1/agents/{agent}", "POST /v1/agents/{agent}/rotate-token", "POST /v1/agents/heartbeat", "POST /v1/agents/disconnect",
	"POST /v1/channels", "POST /v1/channels/{channel}/join", "POST /v1/channels/{channel}/leave",
	"GET /v1/inbox", "GET /v1/deliveries", "POST /v1/deliveries/{id}/ack", "POST /v1/deliveries/{id}/fail", "POST /v1/deliveries/{id}/defer",
}

// checkScopes refuses a narrow key, or its agent, at a route that its kind of token could otherwise call.
func checkScopes(p *projections.Principal, pattern string, access Access) error {
	if !p.Scoped() || p.Kind == events.TokenObserver || p.Kind == events.TokenAgent && slices.Contains(ownAffairs, pattern) {
		return nil
	}
	if access.Scope != "" {
		return needScopes(p, access.Scope)
	}
	if scopes, open := routeScopes[pattern]; open {
		return needScopes(p, scopes...)
	}
	return fault.New(fault.InsufficientScope, "this needs a full key, and %s has scopes or limits", p.Title())
}

func needScopes(p *projections.Principal, scopes ...string) error {
	for _, scope := range scopes {
		if !p.Has(scope) {
			return fault.New(fault.InsufficientScope, "%s lacks the scope %s", p.Title(), scope)
		}
	}
	return nil
}

// actionScope is the scope that it takes to ask for an action, by whichever route.
func actionScope(action string) string {
	switch {
	case action == events.ActionSpawn, strings.HasPrefix(action, wire.CapSpawn):
		return api.ScopeSpawn
	case action == events.ActionRelease:
		return api.ScopeRelease
	case action == events.ActionPrompt, action == events.ActionAnswer, action == events.ActionInterrupt:
		return api.ScopeSteer
	case action == events.ActionRemoveWorktree:
		return api.ScopeManageNodes
	}
	return api.ScopeActions
}
