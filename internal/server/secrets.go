package server

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/text/textfile"
)

// Files in the data directory.
const (
	AdminTokenFile = "admin-token"
	SealKeyFile    = "seal-key"
)

const (
	minSealKeyBytes = 16
	// The check is kept with the log, so it goes wherever the sealed secrets go.
	checkBucket = "MUSTER_SEAL"
	checkName   = "check"
)

// secret is a value that the operator gave, or else one that is kept in a file.
type secret struct {
	value string
	// unsaved is the file that a new secret has yet to be written to.
	unsaved string
}

func (s *Server) loadSecret(given, name string) (secret, error) {
	if given = strings.TrimSpace(given); given != "" {
		return secret{value: given}, nil
	}
	path := filepath.Join(s.cfg.DataDir, name)
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return secret{value: rand.Text(), unsaved: path}, nil
	}
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = fmt.Errorf("%s is empty: put the secret back, or delete the file", path)
	}
	return secret{value: text}, err
}

func (s *Server) saveSecret(secret secret) error {
	if secret.unsaved == "" {
		return nil
	}
	s.cfg.Log.Info().Str("file", secret.unsaved).Msg("generating a secret")
	return renameio.WriteFile(secret.unsaved, []byte(secret.value+"\n"), 0o600, renameio.WithTempDir(s.cfg.DataDir), renameio.IgnoreUmask())
}

func (s *Server) loadAdminToken() (string, error) {
	admin, err := s.loadSecret(s.cfg.AdminToken, AdminTokenFile)
	if err != nil {
		return "", err
	}
	return admin.value, s.saveSecret(admin)
}

// loadSealKey returns the key, once it is known to be the one that the log was sealed with.
func (s *Server) loadSealKey(ctx context.Context, js jetstream.JetStream, replicas int) (*seal.Key, error) {
	given, err := s.loadSecret(s.cfg.SealKey, SealKeyFile)
	if err != nil {
		return nil, err
	}
	if len(given.value) < minSealKeyBytes {
		return nil, fmt.Errorf("the sealing key has %d characters, and needs at least %d: `openssl rand -hex 32` makes one", len(given.value), minSealKeyBytes)
	}
	key := seal.NewKey(given.value)
	s.sealCheck = sealCheck(key)

	bucket, err := openSealBucket(ctx, js, replicas)
	if err == nil {
		err = refuseHalfRestored(ctx, bucket)
	}
	if err != nil {
		return nil, err
	}
	var revision uint64
	switch known, err := bucket.Get(ctx, checkName); {
	case errors.Is(err, jetstream.ErrKeyNotFound):
	case err != nil:
		return nil, fmt.Errorf("checking the sealing key: %w", err)
	case string(known.Value()) == s.sealCheck:
		return key, nil
	case !s.cfg.ReplaceSealKey:
		return nil, fmt.Errorf("the log was sealed with another sealing key: give that one as MUSTER_SEAL_KEY or in %s. "+
			"If it is lost, start once with --replace-seal-key, which gives up the secrets that it sealed", filepath.Join(s.cfg.DataDir, SealKeyFile))
	default:
		revision = known.Revision()
		s.cfg.Log.Warn().Msg("replacing the sealing key: secrets that the old one sealed can no longer be read")
	}
	if err := s.saveSecret(given); err != nil { // save the key first, or a crash could leave a check that no key passes
		return nil, err
	}
	if _, err := bucket.Update(ctx, checkName, []byte(s.sealCheck), revision); err != nil {
		return nil, fmt.Errorf("recording the sealing key's check: %w", err)
	}
	return key, nil
}

func sealCheck(key *seal.Key) string {
	sum := key.Derive("sealing key check")
	return hex.EncodeToString(sum[:])
}

func openSealBucket(ctx context.Context, js jetstream.JetStream, replicas int) (jetstream.KeyValue, error) {
	bucket, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: checkBucket, Description: "Tells whether a muster server has the right sealing key", Replicas: replicas})
	if err != nil {
		return nil, fmt.Errorf("checking the sealing key: %w", err)
	}
	return bucket, nil
}
