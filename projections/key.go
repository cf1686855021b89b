package projections

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// KeyNamed returns the unrevoked key with this name, or nil.
func (s *State) KeyNamed(name string) *Token { return tokens.first(s, key("key", name)) }

// NarrowKey returns the narrow key that confines an actor, or nil. That is the
// actor itself, or the key that an agent descends from.
func (s *State) NarrowKey(actorID string) *Token {
	if actorID == "" {
		return nil
	}
	t := tokens.getLive(s, actorID) // Most actors are live keys, which this finds without reading the disk.
	if t == nil {
		if a := agents.get(s, actorID); a == nil {
			t = tokens.get(s, actorID)
		} else if a.KeyID != "" {
			t = tokens.get(s, a.KeyID)
		}
	}
	if t == nil || len(t.Scopes) == 0 {
		return nil
	}
	return t
}

// confine gives an entry that has no spawn the bounds of the narrow key that it descends from, if there is one.
func (s *State) confine(a *Agent, actorID string) *Agent {
	if k := s.NarrowKey(actorID); k != nil {
		if a.KeyID = k.TokenID; a.Labels == nil {
			a.Labels = k.Limits.Labels
		}
	}
	return a
}

// keyName is a key's name. The key that a workspace is made with has none in the log.
func (t *Token) keyName() string { return cmp.Or(t.Name, api.DefaultKeyName) }

// secretEnds returns when the secret with this hash stops working, or zero for never.
func (t *Token) secretEnds(hash string) time.Time {
	ends := t.ExpiresAt.Time
	for _, old := range t.OldSecrets {
		if old.TokenHash == hash && (ends.IsZero() || old.Until.Before(ends)) {
			ends = old.Until.Time
		}
	}
	return ends
}

// Keys lists the keys as they stand at a time, revoked ones too, oldest first.
func (s *Store) Keys(now time.Time) (List[api.Key], error) {
	return list(s, func(db pebble.Reader, out *List[api.Key]) error {
		return tokens.scan(db, span{prefix: key("kind", string(events.TokenWorkspace))}, func(_ string, t *Token) bool {
			out.Items = append(out.Items, t.KeyView(now))
			return true
		})
	})
}

// KeyView is a key as the API shows it at a time.
func (t *Token) KeyView(now time.Time) api.Key {
	view := api.Key{
		ID: t.TokenID, Status: api.KeyActive, CreatedBy: t.CreatedBy, CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt, RevokedAt: t.RevokedAt,
		NewKey: api.NewKey{Name: t.keyName(), Description: t.Description, Scopes: t.Scopes, Limits: t.Limits, ExpiresAt: t.ExpiresAt, NoNATS: t.NoNATS},
	}
	switch {
	case !t.RevokedAt.IsZero():
		view.Status = api.KeyRevoked
	case !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt.Time):
		view.Status = api.KeyExpired
	default:
		for _, old := range t.OldSecrets {
			if old.Until.After(now) && old.Until.After(view.OverlapUntil.Time) {
				view.OverlapUntil = old.Until
			}
		}
	}
	return view
}

// AgentPrincipal returns the holder of a roster entry's token if it descends from a narrow key, and else nil.
func (s *Store) AgentPrincipal(agentID string) (*Principal, error) {
	return lookup(s, func(db rows) (*Principal, error) {
		a, err := agents.read(db, agentID)
		if a == nil || a.KeyID == "" {
			return nil, err
		}
		p := &Principal{Kind: events.TokenAgent, ID: a.ID, Name: a.Name}
		return p, p.inherit(db, a)
	})
}

// inherit gives an agent the scopes and limits of the narrow key that it descends from, if any.
func (p *Principal) inherit(db rows, a *Agent) error {
	if a.KeyID == "" {
		return nil
	}
	k, err := tokens.read(db, a.KeyID)
	if k == nil {
		return cmp.Or(err, fmt.Errorf("%s descends from the key %s, which is missing", a.ID, a.KeyID))
	}
	p.Scopes, p.Limits, p.KeyID = k.Scopes, k.Limits, k.TokenID
	return nil
}

// Scoped reports whether scopes say what the holder may do. That is so for an
// observer, for a narrow key, and for an agent that descends from one.
func (p *Principal) Scoped() bool { return p.Kind == events.TokenObserver || len(p.Scopes) > 0 }

// Has reports whether the holder has a scope. One that is not scoped has them all.
func (p *Principal) Has(scope string) bool { return !p.Scoped() || slices.Contains(p.Scopes, scope) }

// Title names, for a refusal, the token whose scopes and limits the holder has.
func (p *Principal) Title() string {
	switch p.Kind {
	case events.TokenWorkspace:
		return fmt.Sprintf("the key %q", p.Name)
	case events.TokenAgent:
		return "the key that " + p.Name + " descends from"
	}
	return fmt.Sprintf("the %s token %q", p.Kind, p.Name)
}
