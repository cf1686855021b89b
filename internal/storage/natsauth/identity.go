// Package natsauth lays out NATS for muster: its accounts, muster's own keys,
// and what each kind of token may do there. The embedded server and an outside
// cluster use the same layout.
package natsauth

import (
	"crypto/sha256"
	_ "embed"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

//go:generate cp accounts.conf ../../../deploy/nats/accounts.conf

// Accounts is a NATS configuration, with the variables of [Identity.Variables] left open.
//
//go:embed accounts.conf
var Accounts string

// The names that Accounts gives.
const (
	SubscribersAccount = "SUBSCRIBERS"
	ConsumersAccount   = "CONSUMERS"
	// APIPrefix is where consumers find their part of the JetStream API.
	APIPrefix = "muster.api"

	ConnectionsSubject = "muster.system.connections"
	SettingsSubject    = "muster.system.settings"
	// KickSubject is followed by a server's id.
	KickSubject = "muster.system.kick."
)

// Identity is muster's own pair of keys: one connects, and one signs admissions.
// Both come from one seed, so that an operator has one secret to keep.
type Identity struct {
	Seed         string
	user, issuer nkeys.KeyPair
	userKey      string
	issuerKey    string
}

// NewIdentity returns a random Identity.
func NewIdentity() (*Identity, error) {
	user, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	seed, err := user.Seed()
	if err != nil {
		return nil, err
	}
	return ParseIdentity(string(seed))
}

// ParseIdentity returns the Identity of a NATS user seed.
func ParseIdentity(seed string) (*Identity, error) {
	if kind, _, err := nkeys.DecodeSeed([]byte(seed)); err != nil || kind != nkeys.PrefixByteUser {
		return nil, errors.New("it is not a NATS user seed, which starts with SU; 'muster cluster secrets' makes one")
	}
	derived := sha256.Sum256([]byte("muster callout issuer " + seed))
	user, userErr := nkeys.FromSeed([]byte(seed))
	issuer, issuerErr := nkeys.FromRawSeed(nkeys.PrefixByteAccount, derived[:])
	if err := errors.Join(userErr, issuerErr); err != nil {
		return nil, err
	}
	userKey, userErr := user.PublicKey()
	issuerKey, issuerErr := issuer.PublicKey()
	return &Identity{seed, user, issuer, userKey, issuerKey}, errors.Join(userErr, issuerErr)
}

// Variables are the public keys that Accounts needs, each as NAME=VALUE.
func (id *Identity) Variables() []string {
	return []string{"NATS_MUSTER_USER=" + id.userKey, "NATS_MUSTER_ISSUER=" + id.issuerKey}
}

// Credential connects as muster.
func (id *Identity) Credential() nats.Option { return nats.Nkey(id.userKey, id.user.Sign) }

// Issuer signs the answers to auth callouts.
func (id *Identity) Issuer() nkeys.KeyPair { return id.issuer }
