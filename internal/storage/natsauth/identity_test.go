package natsauth

import (
	"os"
	"slices"
	"testing"

	"github.com/nats-io/nkeys"
)

func TestAClusterGetsTheEmbeddedServersAccounts(t *testing.T) {
	deployed, err := os.ReadFile("../../../deploy/nats/accounts.conf")
	if err != nil || string(deployed) != Accounts {
		t.Errorf("deploy/nats/accounts.conf differs (%v): run go generate ./internal/storage/natsauth", err)
	}
}

// A cluster's configuration holds these keys, so their derivation can never change.
func TestASeedAlwaysGivesTheSameKeys(t *testing.T) {
	seed, err := nkeys.EncodeSeed(nkeys.PrefixByteUser, make([]byte, 32))
	if err != nil {
		t.Fatal(err)
	}
	id, err := ParseIdentity(string(seed))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"NATS_MUSTER_USER=UA5WUJ54Z23KILLCUOUNAKTPBVZWKMQVO4O6EQ5GHLAERIMLLHNCTYM5",
		"NATS_MUSTER_ISSUER=AAKKLVL5SBBZ4Y5SW3WELVDTZRKGYWDQS7KMN637EHVVX6X7Y6EDXBH2",
	}
	if got := id.Variables(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
