package httpapi

import (
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/projections"
)

// Access says who may call a route. Its zero value admits nobody.
type Access struct {
	// Public needs no token, and the call has no workspace.
	Public bool
	Kinds  []events.TokenKind
	// Scope also admits an observer that has it.
	Scope string
	// InQuery also takes the token as ?token=, for clients that cannot give a WebSocket a header.
	InQuery bool
}

// The usual kinds of access.
var (
	Anyone = Access{Public: true}
	// Operator is a key. scopes.go says which routes take a narrow one.
	Operator = Only(events.TokenWorkspace)
	// Members are those who may invoke actions.
	Members = Only(events.TokenWorkspace, events.TokenAgent)
	// membersAndNodes may read what concerns nodes.
	membersAndNodes = Only(events.TokenWorkspace, events.TokenAgent, events.TokenNode)
)

// Only admits these kinds of token.
func Only(kinds ...events.TokenKind) Access { return Access{Kinds: kinds} }

// OrScope also admits an observer with a scope.
func (a Access) OrScope(scope string) Access {
	a.Scope = scope
	return a
}

// String lists the tokens that are admitted.
func (a Access) String() string {
	var tokens []string
	for _, kind := range a.Kinds {
		tokens = append(tokens, string(kind))
	}
	if a.Scope != "" {
		tokens = append(tokens, "observer with "+a.Scope)
	}
	return strings.Join(tokens, ", ")
}

// Bearer is the token in the Authorization header or in a WebSocket's subprotocols, or "".
func (c *Call) Bearer() string {
	scheme, bearer, _ := strings.Cut(c.Request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return c.offeredToken()
	}
	return strings.TrimSpace(bearer)
}

func (c *Call) authorise(access Access) (err error) {
	if access.Public {
		return nil
	}
	bearer := c.Bearer()
	if bearer == "" && access.InQuery {
		bearer = c.Request.URL.Query().Get("token")
	}
	if bearer == "" {
		return fault.New(fault.Unauthorized, "no token was given: send the header \"Authorization: Bearer TOKEN\"")
	}
	if c.Workspace == nil { // an interceptor may have authenticated the caller already
		if c.Caller, err = c.api.cfg.Tenants.Authenticate(c.Context(), bearer); err != nil {
			return err
		}
	}
	return admits(c.Principal, c.Request.Pattern, access)
}

// admits is the gate: it returns why the holder of a good token may not call a route, or nil.
func admits(p *projections.Principal, pattern string, access Access) error {
	switch {
	case slices.Contains(access.Kinds, p.Kind):
		return checkScopes(p, pattern, access)
	case p.Kind != events.TokenObserver:
		return fault.New(fault.Unauthorized, "this route takes no %s token, only these: %s", p.Kind, access)
	case access.Scope == "":
		return fault.New(fault.InsufficientScope, "this route takes no observer token, only these: %s", access)
	case !slices.Contains(p.Scopes, access.Scope):
		return fault.New(fault.InsufficientScope, "the observer token lacks the scope %s", access.Scope)
	}
	return nil
}

// IsAdmin reports whether the call carries the server's admin token.
func (c *Call) IsAdmin() bool {
	return subtle.ConstantTimeCompare([]byte(token.Hash(c.Bearer())), []byte(token.Hash(c.api.cfg.AdminToken))) == 1
}
