package dispatcher

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/core/keys"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// issue emits a token with a new secret, and a new id if it has none.
func issue(tx *decide.Tx, t events.TokenIssued) decide.Outcome {
	if t.TokenID == "" {
		t.TokenID = tx.NewID("tok")
	}
	secret := tx.NewToken(t.Kind)
	t.TokenHash = token.Hash(secret)
	tx.Emit(tx.Request, &t)
	return decide.Outcome{ID: t.TokenID, Token: secret}
}

// IssueEnrolment makes a single-use token for one node. The outcome has its id and the token.
type IssueEnrolment api.NewEnrolment

// Decide implements [decide.Command].
func (c IssueEnrolment) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	const dayMs = 24 * 60 * 60 * 1000
	name, nameErr := cleanNodeName(c.Name)
	grant, grantErr := cleanGrant(c.NodeGrant)
	if err := cmp.Or(nameErr, grantErr); err != nil {
		return decide.Outcome{}, err
	}
	if c.TTLMs < 0 || c.TTLMs > input.MaxMs {
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "ttl_ms is %d, and must be from 0 to %d (a week)", c.TTLMs, input.MaxMs)
	}
	expires := events.At(tx.Wall.Add(decide.Ms(cmp.Or(c.TTLMs, dayMs))))
	return issue(tx, events.TokenIssued{Kind: events.TokenEnrolment, Name: name, Grant: grant, ExpiresAt: expires}), nil
}

// IssueObserver makes a read-only token. The outcome has its id and the token.
type IssueObserver api.NewObserverToken

// Decide implements [decide.Command].
func (c IssueObserver) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	t := events.TokenIssued{Kind: events.TokenObserver, Name: c.Name, Description: c.Description, Scopes: c.Scopes, Filters: c.Filters, NoNATS: c.NoNATS}
	var err *fault.Error
	t.ExpiresAt, err = keys.Expiry(tx, c.ExpiresAt)
	if err = cmp.Or(err, cleanObserver(tx, &t)); err != nil {
		return decide.Outcome{}, err
	}
	return issue(tx, t), nil
}

func cleanObserver(tx *decide.Tx, t *events.TokenIssued) *fault.Error {
	name, nameErr := names.Clean("name", t.Name)
	scopes, scopeErr := names.CleanAll("scopes", t.Scopes)
	switch err, namesake := cmp.Or(nameErr, scopeErr), tx.ObserverNamed(name); {
	case err != nil:
		return err
	case len(scopes) == 0 || slices.ContainsFunc(scopes, func(s string) bool { return !strings.HasSuffix(s, ":read") }):
		return fault.New(fault.InvalidRequest, "scopes must list one or more of %s, %s, %s, %s and %s",
			api.ScopeNodes, api.ScopeAgents, api.ScopeActivity, api.ScopeStream, api.ScopeLogs)
	case !t.ExpiresAt.IsZero() && !t.ExpiresAt.After(tx.Wall):
		return fault.New(fault.InvalidRequest, "expires_at is in the past")
	case namesake != nil && namesake.TokenID != t.TokenID:
		return fault.New(fault.ObserverExists, "an observer token is called %q already", name)
	}
	t.Name, t.Scopes = name, scopes
	return nil
}

// UpdateObserver changes what an observer token may read, and keeps its secret. The outcome has its id.
type UpdateObserver struct {
	api.ObserverPatch
	// Token is an id or a name.
	Token string
}

// Decide implements [decide.Command].
func (c UpdateObserver) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	old, err := findUnrevoked(tx, c.Token)
	if err != nil {
		return decide.Outcome{}, err
	}
	t := old.TokenIssued
	t.Name, t.Description = *cmp.Or(c.Name, &t.Name), *cmp.Or(c.Description, &t.Description)
	t.Filters, t.ExpiresAt = *cmp.Or(c.Filters, &t.Filters), *cmp.Or(c.ExpiresAt, &t.ExpiresAt)
	t.NoNATS = *cmp.Or(c.NoNATS, &t.NoNATS)
	if c.Scopes != nil {
		t.Scopes = c.Scopes
	}
	if err := cmp.Or(cleanObserver(tx, &t), keys.CheckOutlasts(tx, t.ExpiresAt)); err != nil {
		return decide.Outcome{}, err
	}
	tx.Emit(tx.Request, &t)
	return decide.Outcome{ID: t.TokenID}, nil
}

// RotateObserver replaces the secret of the observer token with this id or name. The outcome has its id and the new token.
type RotateObserver string

// Decide implements [decide.Command].
func (c RotateObserver) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	t, err := findUnrevoked(tx, string(c))
	if err == nil {
		err = keys.CheckOutlasts(tx, t.ExpiresAt)
	}
	if err != nil {
		return decide.Outcome{}, err
	}
	return issue(tx, t.TokenIssued), nil
}

// RevokeObserver ends the observer token with this id or name. Repeating it by id is safe.
type RevokeObserver string

// Decide implements [decide.Command].
func (c RevokeObserver) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	t, err := findObserver(tx, string(c))
	if err != nil {
		return decide.Outcome{}, err
	}
	if t.RevokedAt.IsZero() {
		tx.Emit(tx.Request, &events.TokenRevoked{TokenID: t.TokenID})
	}
	return decide.Outcome{ID: t.TokenID}, nil
}

func findObserver(tx *decide.Tx, idOrName string) (*projections.Token, *fault.Error) {
	if t := cmp.Or(tx.Token(idOrName), tx.ObserverNamed(idOrName)); t != nil && t.Kind == events.TokenObserver {
		return t, nil
	}
	return nil, fault.New(fault.ObserverNotFound, "no observer token is called %.128q", idOrName)
}

func findUnrevoked(tx *decide.Tx, idOrName string) (*projections.Token, *fault.Error) {
	t, err := findObserver(tx, idOrName)
	if err == nil && !t.RevokedAt.IsZero() {
		return nil, fault.New(fault.ObserverNotFound, "the observer token %s has been revoked", t.TokenID)
	}
	return t, err
}
