// Package keys decides the making, rotation and revoking of a workspace's keys.
//
// Invariants:
//  1. A key's scopes and limits never change, so its agents can refer to it for theirs, even after it has ended.
//  2. Only a full key, or the admin token, gets here. So no key is wider than the one that made it.
//  3. No key or observer token that a key issues outlasts that key's own expiry.
package keys

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// maxOldSecrets bounds the secrets of one key that are in their overlap.
const maxOldSecrets = 8

// Create makes a key. The outcome has its id and its secret.
type Create api.NewKey

// Decide implements [decide.Command].
func (c Create) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	name, nameErr := names.Clean("name", c.Name)
	limits, limitsErr := cleanLimits(c.Limits)
	scopes, scopesErr := cleanScopes(c.Scopes, limits)
	expires, expiryErr := Expiry(tx, c.ExpiresAt)
	switch err := cmp.Or(checkAsker(tx), nameErr, limitsErr, scopesErr, expiryErr); {
	case err != nil:
		return decide.Outcome{}, err
	case len(c.Description) > wire.MaxTextBytes:
		return decide.Outcome{}, invalid("description has %d bytes, and the limit is %d", len(c.Description), wire.MaxTextBytes)
	case tx.KeyNamed(name) != nil:
		return decide.Outcome{}, fault.New(fault.KeyExists, "a key is called %q already: rotate it, revoke it, or choose another name", name)
	}
	return issue(tx, events.TokenIssued{
		TokenID: tx.NewID("tok"), Kind: events.TokenWorkspace, Name: name, Description: c.Description,
		Scopes: scopes, Limits: limits, ExpiresAt: expires, NoNATS: c.NoNATS,
	}), nil
}

func issue(tx *decide.Tx, key events.TokenIssued) decide.Outcome {
	secret := tx.NewToken(events.TokenWorkspace)
	key.TokenHash = token.Hash(secret)
	tx.Emit(tx.Request, &key)
	return decide.Outcome{ID: key.TokenID, Token: secret}
}

// Rotate gives a key a new secret. The outcome has its id and that secret.
//
// Every earlier secret that still works joins the overlap. So a rotation whose
// reply was lost can be repeated, and does not cut off the secret that is in use.
type Rotate struct {
	api.KeyRotation
	// Key is an id or a name.
	Key string
}

// Decide implements [decide.Command].
func (c Rotate) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	old, err := find(tx, c.Key)
	if err = cmp.Or(err, input.CheckMs("overlap_ms", c.OverlapMs)); err != nil {
		return decide.Outcome{}, err
	}
	key, expired := old.TokenIssued, old.KeyView(tx.Wall).Status == api.KeyExpired
	switch {
	case !old.RevokedAt.IsZero():
		return decide.Outcome{}, fault.New(fault.KeyNotFound, "the key %s has been revoked", old.TokenID)
	case !c.ExpiresAt.IsZero():
		key.ExpiresAt = c.ExpiresAt
	case expired:
		return decide.Outcome{}, invalid("the key %s has expired: give it a new expiry with its new secret", old.TokenID)
	}
	if err := cmp.Or(checkFuture(tx, key.ExpiresAt), CheckOutlasts(tx, key.ExpiresAt), CheckOutlasts(tx, old.ExpiresAt)); err != nil {
		return decide.Outcome{}, err
	}

	// A later expiry is for the new secret alone.
	until := earlier(events.At(tx.Wall.Add(decide.Ms(c.OverlapMs))), old.ExpiresAt)
	key.OldSecrets = nil
	for _, secret := range append(slices.Clip(old.OldSecrets), events.OldSecret{TokenHash: old.TokenHash}) {
		if secret.Until = earlier(until, secret.Until); c.OverlapMs > 0 && secret.Until.After(tx.Wall) {
			key.OldSecrets = append(key.OldSecrets, secret)
		}
	}
	if len(key.OldSecrets) > maxOldSecrets {
		return decide.Outcome{}, invalid("the key has %d old secrets in their overlap, which is the limit: end the overlap first", maxOldSecrets)
	}
	return issue(tx, key), nil
}

// earlier returns t, or limit if that is set and comes first.
func earlier(t, limit events.Time) events.Time {
	if !limit.IsZero() && limit.Before(t.Time) {
		return limit
	}
	return t
}

// Revoke ends a key. Repeating it by id is safe. The outcome has the key's id.
type Revoke struct {
	// Key is an id or a name.
	Key string
	// OldSecrets ends only the overlap of its rotations, and keeps its latest secret.
	OldSecrets bool
}

// Decide implements [decide.Command].
func (c Revoke) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	key, err := find(tx, c.Key)
	switch {
	case err != nil:
		return decide.Outcome{}, err
	case !key.RevokedAt.IsZero():
	case !c.OldSecrets:
		tx.Emit(tx.Request, &events.TokenRevoked{TokenID: key.TokenID})
	case len(key.OldSecrets) > 0:
		kept := key.TokenIssued
		kept.OldSecrets = nil
		tx.Emit(tx.Request, &kept)
	}
	return decide.Outcome{ID: key.TokenID}, nil
}

func find(tx *decide.Tx, idOrName string) (*projections.Token, *fault.Error) {
	if key := cmp.Or(tx.Token(idOrName), tx.KeyNamed(names.Normal(idOrName))); key != nil && key.Kind == events.TokenWorkspace {
		return key, checkAsker(tx)
	}
	return nil, fault.New(fault.KeyNotFound, "no key is called %.128q", idOrName)
}

// checkAsker refuses a key that was revoked while its request waited for the writer. It could otherwise replace itself.
func checkAsker(tx *decide.Tx) *fault.Error {
	if asker := tx.Token(tx.Request.Actor); asker != nil && !asker.RevokedAt.IsZero() {
		return fault.New(fault.Unauthorized, "the key has been revoked")
	}
	return nil
}

// Expiry checks the expiry that is asked for a new key or observer token. With none, it gives that of the key which asks.
func Expiry(tx *decide.Tx, asked events.Time) (events.Time, *fault.Error) {
	if asker := tx.Token(tx.Request.Actor); asker != nil && asked.IsZero() {
		asked = asker.ExpiresAt
	}
	return asked, cmp.Or(checkFuture(tx, asked), CheckOutlasts(tx, asked))
}

func checkFuture(tx *decide.Tx, expires events.Time) *fault.Error {
	if !expires.IsZero() && !expires.After(tx.Wall) {
		return invalid("expires_at is in the past")
	}
	return nil
}

// CheckOutlasts refuses a token that would work after the key which asks for it has expired. A zero expiry is never.
func CheckOutlasts(tx *decide.Tx, expires events.Time) *fault.Error {
	asker := tx.Token(tx.Request.Actor)
	if asker != nil && !asker.ExpiresAt.IsZero() && (expires.IsZero() || expires.After(asker.ExpiresAt.Time)) {
		return fault.New(fault.Forbidden, "this key expires at %s, and can issue nothing that lasts longer", asker.ExpiresAt.UTC().Format(time.RFC3339))
	}
	return nil
}

func invalid(format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidRequest, format, args...)
}
