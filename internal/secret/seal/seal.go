// Package seal keeps secrets out of the log, with the server's sealing key.
package seal

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"
)

// Key seals, opens and derives secrets. Every method is deterministic, so the
// deciding code stays a pure function of its input.
type Key struct {
	mac  [32]byte
	aead cipher.AEAD
}

// NewKey returns the key for a secret with at least 128 bits of entropy.
func NewKey(secret string) *Key {
	root := &Key{mac: sha256.Sum256([]byte(secret))}
	k, encryption := &Key{mac: root.Derive("derive")}, root.Derive("encrypt")
	var err error
	if k.aead, err = chacha20poly1305.NewX(encryption[:]); err != nil {
		panic(err) // only for a key that is not 32 bytes
	}
	return k
}

// Derive returns a secret that only the key's holder can compute from parts.
func (k *Key) Derive(parts ...string) [32]byte {
	message := make([]byte, 0, 128)
	for _, part := range parts {
		message = append(binary.AppendUvarint(message, uint64(len(part))), part...)
	}
	h := hmac.New(sha256.New, k.mac[:])
	h.Write(message)
	return [32]byte(h.Sum(message[:0]))
}

// Seal encrypts a secret for one owner, such as an invocation's id. The nonce
// derives from both, so it repeats only when the whole result does.
func (k *Key) Seal(owner string, secret []byte) string {
	derived := k.Derive("nonce", owner, string(secret))
	nonce := derived[:chacha20poly1305.NonceSizeX:chacha20poly1305.NonceSizeX]
	return base64.RawURLEncoding.EncodeToString(k.aead.Seal(nonce, nonce, secret, []byte(owner)))
}

// ErrWrongKey means that a secret was sealed with another key, or was altered.
var ErrWrongKey = errors.New("the secret was sealed with another sealing key")

// Open decrypts what Seal returned for the same owner.
func (k *Key) Open(owner, sealed string) ([]byte, error) {
	box, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil || len(box) < chacha20poly1305.NonceSizeX {
		return nil, ErrWrongKey
	}
	secret, err := k.aead.Open(nil, box[:chacha20poly1305.NonceSizeX], box[chacha20poly1305.NonceSizeX:], []byte(owner))
	if err != nil {
		return nil, ErrWrongKey
	}
	return secret, nil
}
