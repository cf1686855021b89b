package projections

import (
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// Token is a workspace key, an observer token or an enrolment token.
type Token struct {
	events.TokenIssued
	CreatedAt events.Time `json:"created_at"`
	UpdatedAt events.Time `json:"updated_at"`
	RevokedAt events.Time `json:"revoked_at,omitzero"`
	// UsedBy is the node that an enrolment token enrolled.
	UsedBy string `json:"used_by,omitempty"`
}

var tokens = define(table[Token]{
	name:   "token",
	live:   func(t *Token) bool { return t.Kind == events.TokenObserver && t.RevokedAt.IsZero() },
	index:  func(t *Token) paths { return paths{{"name", t.Name}} },
	stored: func(t *Token) []string { return []string{key("kind", string(t.Kind), t.TokenID)} },
})

// bearer says who holds a token. One is stored under the hash of each valid token, of any kind.
type bearer struct {
	Kind events.TokenKind `json:"kind"`
	ID   string           `json:"id"`
}

var bearers = define(table[bearer]{name: "bearer"})

// Token returns the token with this id, or nil.
func (s *State) Token(id string) *Token { return tokens.get(s, id) }

// ObserverNamed returns the unrevoked observer token with this name, or nil.
func (s *State) ObserverNamed(name string) *Token { return tokens.first(s, key("name", name)) }

func (s *State) issueToken(e events.Event, d *events.TokenIssued) {
	row, oldHash := &Token{TokenIssued: *d, CreatedAt: e.Time, UpdatedAt: e.Time}, ""
	old := tokens.get(s, d.TokenID)
	if old != nil {
		row.CreatedAt, oldHash = old.CreatedAt, old.TokenHash
	}
	tokens.replace(s, d.TokenID, old, row)
	s.replaceBearer(oldHash, d.TokenHash, bearer{d.Kind, d.TokenID})
}

func (s *State) replaceBearer(oldHash, hash string, b bearer) {
	if oldHash != "" {
		bearers.remove(s, oldHash)
	}
	bearers.put(s, hash, &b)
}

// Principal is the holder of a good token.
type Principal struct {
	Kind events.TokenKind
	// ID is the agent's, the node's, or else the token's.
	ID   string
	Name string
	// Rights are an agent's.
	Rights events.Rights
	// TokenHash is the hash that was presented.
	TokenHash string
	// Scopes, Filters and ExpiresAt are an observer's.
	Scopes    []string
	Filters   events.ObserverFilters
	ExpiresAt time.Time
}

// Authenticate returns who holds the token with this hash at this time, or nil.
func (s *Store) Authenticate(hash string, now time.Time) (*Principal, error) {
	p, err := lookup(s, func(db rows) (*Principal, error) {
		if known, ok := s.principals.Load(hash); ok {
			return known.(*Principal), nil
		}
		p, err := findPrincipal(db, hash)
		if p != nil && (p.Kind == events.TokenWorkspace || p.Kind == events.TokenObserver) {
			s.principals.Store(hash, p)
		}
		return p, err
	})
	if p != nil && !p.ExpiresAt.IsZero() && !now.Before(p.ExpiresAt) {
		return nil, nil
	}
	return p, err
}

func findPrincipal(db rows, hash string) (*Principal, error) {
	b, err := bearers.read(db, hash)
	if b == nil {
		return nil, err
	}
	p := &Principal{Kind: b.Kind, ID: b.ID, TokenHash: hash}
	switch b.Kind {
	case events.TokenAgent:
		a, err := agents.read(db, b.ID)
		if a == nil {
			return nil, err
		}
		p.Name, p.Rights = a.Name, a.Rights
	case events.TokenNode:
	default:
		t, err := tokens.read(db, b.ID)
		if t == nil {
			return nil, err
		}
		p.Name, p.Scopes, p.Filters, p.ExpiresAt = t.Name, t.Scopes, t.Filters, t.ExpiresAt.Time
	}
	return p, nil
}

// Token returns the token with this id, or nil.
func (s *Store) Token(id string) (*Token, error) { return tokens.lookup(s, id) }

// ObserverTokens lists the observer tokens, revoked ones too, oldest first.
func (s *Store) ObserverTokens() (List[api.ObserverToken], error) {
	return list(s, func(db pebble.Reader, out *List[api.ObserverToken]) error {
		return tokens.scan(db, span{prefix: key("kind", string(events.TokenObserver))}, func(_ string, t *Token) bool {
			out.Items = append(out.Items, t.View())
			return true
		})
	})
}

// View is an observer token as the API shows it.
func (t *Token) View() api.ObserverToken {
	status := "active"
	if !t.RevokedAt.IsZero() {
		status = "revoked"
	}
	return api.ObserverToken{
		ID: t.TokenID, Status: status, CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt, RevokedAt: t.RevokedAt,
		NewObserverToken: api.NewObserverToken{Name: t.Name, Description: t.Description, Scopes: t.Scopes, Filters: t.Filters, ExpiresAt: t.ExpiresAt},
	}
}
