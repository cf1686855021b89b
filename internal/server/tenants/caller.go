package tenants

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/projections"
)

// Caller is the holder of a good token, in the one workspace that it opens.
type Caller struct {
	Workspace *workspace.Workspace
	Principal *projections.Principal
}

// Store returns the read models, without the rows that the caller's token does not reach.
func (c Caller) Store() *projections.Store { return c.Workspace.Store().For(c.Principal) }

// Authenticate returns who holds a token.
func (s *Set) Authenticate(ctx context.Context, bearer string) (Caller, error) {
	kind, route := token.Parse(bearer)
	switch {
	case kind == "":
		return Caller{}, fault.New(fault.Unauthorized, "this is not a workspace's token: those begin with rk_live_, at_live_, nt_live_, ot_live_ or et_live_")
	case route == "":
		return Caller{}, fault.New(badToken(kind).Code, "the %s token has the wrong length: copy it again", kind)
	}
	entry, err := s.cfg.Directory.ByRoute(ctx, route)
	if errors.Is(err, fault.WorkspaceNotFound) {
		return Caller{}, badToken(kind)
	} else if err != nil {
		return Caller{}, err
	}
	w, err := s.Get(ctx, entry)
	if err != nil {
		return Caller{}, err
	}
	return authenticate(w, kind, token.Hash(bearer))
}

// Recheck returns an error if the caller's token has since been revoked, replaced or has expired.
func (c Caller) Recheck() error {
	_, err := c.Refresh()
	return err
}

// Refresh is like [Caller.Recheck], but also returns the caller with the scopes and filters that its token has
// now.
func (c Caller) Refresh() (Caller, error) {
	return authenticate(c.Workspace, c.Principal.Kind, c.Principal.TokenHash)
}

func authenticate(w *workspace.Workspace, kind events.TokenKind, hash string) (Caller, error) {
	p, err := w.Store().Authenticate(hash, time.Now())
	if err != nil {
		return Caller{}, err
	} else if p == nil {
		return Caller{}, badToken(kind)
	}
	return Caller{w, p}, nil
}

func badToken(kind events.TokenKind) *fault.Error {
	switch kind {
	case events.TokenAgent:
		return fault.New(fault.AgentTokenInvalid, "the agent token is unknown, or its agent has left the roster")
	case events.TokenNode:
		return fault.New(fault.NodeTokenInvalid, "the node token is unknown, or a later enrolment replaced it")
	}
	return fault.New(fault.Unauthorized, "the %s token is unknown, revoked or expired", kind)
}
