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
	// CreatedBy is the actor that made it.
	CreatedBy string `json:"created_by,omitempty"`
	// UsedBy is the node that an enrolment token enrolled.
	UsedBy string `json:"used_by,omitempty"`
}

var tokens = define(table[Token]{
	name: "token",
	live: func(t *Token) bool {
		return (t.Kind == events.TokenObserver || t.Kind == events.TokenWorkspace) && t.RevokedAt.IsZero()
	},
	index: func(t *Token) paths {
		if t.Kind == events.TokenWorkspace {
			return paths{{"key", t.keyName()}}
		}
		return paths{{"name", t.Name}}
	},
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
	row := &Token{TokenIssued: *d, CreatedBy: e.Cause.Actor, CreatedAt: e.Time, UpdatedAt: e.Time}
	old := tokens.get(s, d.TokenID)
	if old != nil {
		row.CreatedBy, row.CreatedAt = old.CreatedBy, old.CreatedAt
		s.removeBearers(old)
	}
	tokens.replace(s, d.TokenID, old, row)
	for _, hash := range row.hashes() {
		bearers.put(s, hash, &bearer{d.Kind, d.TokenID})
	}
}

// hashes are those of the token's secret, and of any that are in the overlap of a rotation.
func (t *Token) hashes() []string {
	all := []string{t.TokenHash}
	for _, old := range t.OldSecrets {
		all = append(all, old.TokenHash)
	}
	return all
}

func (s *State) removeBearers(t *Token) {
	for _, hash := range t.hashes() {
		bearers.remove(s, hash)
	}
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
	// Scopes are an observer's or a narrow key's, and Limits a narrow key's. An agent that descends from a narrow
	// key has that key's, and KeyID is then the key.
	Scopes []string
	Limits events.KeyLimits
	KeyID  string
	// Filters are an observer's.
	Filters events.ObserverFilters
	// ExpiresAt is when the secret that was presented stops working, or zero.
	ExpiresAt time.Time
	NoNATS    bool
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
		if err := p.inherit(db, a); err != nil {
			return nil, err
		}
	case events.TokenNode:
	default:
		t, err := tokens.read(db, b.ID)
		if t == nil {
			return nil, err
		}
		p.Name, p.Scopes, p.Limits, p.Filters, p.ExpiresAt, p.NoNATS = t.Name, t.Scopes, t.Limits, t.Filters, t.secretEnds(hash), t.NoNATS
		if b.Kind == events.TokenWorkspace {
			p.Name = t.keyName()
		}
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
		NewObserverToken: api.NewObserverToken{Name: t.Name, Description: t.Description, Scopes: t.Scopes, Filters: t.Filters, ExpiresAt: t.ExpiresAt, NoNATS: t.NoNATS},
	}
}
