package seal_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/muster/muster/internal/secret/seal"
)

var key = seal.NewKey("the sealing key")

// Logs hold sealed secrets and the hashes of derived ones, so neither may ever change.
func TestStoredForms(t *testing.T) {
	const sealed = "wQW6jVBTsTJSHjFJBpcQJccXNnQbyHt8dcOfHAibH99Vn3mSPHQt_qC_8EaEmr8"
	if got := key.Seal("inv_1", []byte("hunter2")); got != sealed {
		t.Errorf("Seal = %s", got)
	}
	if got, err := key.Open("inv_1", sealed); err != nil || string(got) != "hunter2" {
		t.Errorf("Open = %q, %v", got, err)
	}
	if got := key.Derive("token", "agt_1"); hex.EncodeToString(got[:]) != "fcad52af686d82975751a03f5b336b2c186295563df1788ac67e106187e34286" {
		t.Errorf("Derive = %x", got)
	}
}

func TestRoundTripsUseDistinctNonces(t *testing.T) {
	nonces := map[string]bool{}
	for _, owner := range []string{"", "inv_1", "inv_2"} {
		for _, secret := range []string{"", "a", "b", strings.Repeat("é\x00", 1000)} {
			sealed := key.Seal(owner, []byte(secret))
			if got, err := key.Open(owner, sealed); err != nil || string(got) != secret {
				t.Errorf("%.10q of %q came back as %.10q, %v", secret, owner, got, err)
			}
			nonce := sealed[:32] // 24 bytes
			if nonces[nonce] {
				t.Errorf("%.10q of %q repeats a nonce", secret, owner)
			}
			nonces[nonce] = true
		}
	}
}

func TestOnlyTheSameKeyOwnerAndBytesOpen(t *testing.T) {
	refused := func(k *seal.Key, owner, sealed string) {
		t.Helper()
		if got, err := k.Open(owner, sealed); !errors.Is(err, seal.ErrWrongKey) || got != nil {
			t.Errorf("Open(%q, %q) = %q, %v", owner, sealed, got, err)
		}
	}
	sealed := key.Seal("inv_1", []byte("hunter2"))
	refused(seal.NewKey("another key"), "inv_1", sealed)
	refused(key, "inv_2", sealed)
	refused(key, "inv_1", "not base64!")
	box, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		t.Fatal(err)
	}
	for i := range box {
		refused(key, "inv_1", base64.RawURLEncoding.EncodeToString(box[:i]))
		box[i] ^= 1
		refused(key, "inv_1", base64.RawURLEncoding.EncodeToString(box))
		box[i] ^= 1
	}
}

func TestDeriveTellsPartsApart(t *testing.T) {
	seen := map[[32]byte]bool{seal.NewKey("another key").Derive("ab"): true}
	for _, parts := range [][]string{{"ab"}, {"a", "b"}, {"ab", ""}, {"", "ab"}, {""}, {}} {
		if seen[key.Derive(parts...)] {
			t.Errorf("%q derives a secret that other input does", parts)
		}
		seen[key.Derive(parts...)] = true
	}
}
