package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/storage/backup"
	"github.com/muster/muster/internal/storage/directory"
)

// restoringName is in the seal's bucket while a restore has not ended, with the checksum of its backup.
const restoringName = "restoring"

// prepareBackup returns what writes a backup of every workspace but those with these ids.
func (s *Server) prepareBackup(ctx context.Context, skip []string) (func(context.Context, io.Writer) error, error) {
	entries, err := s.tenants.Directory().All(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range skip {
		if _, err := s.tenants.Directory().ByID(ctx, id); err != nil {
			return nil, err
		}
	}
	entries = slices.DeleteFunc(entries, func(e directory.Entry) bool { return slices.Contains(skip, e.ID) })
	for _, entry := range entries {
		// A log that was cut looks sound, and a copy of it must not replace the last good backup.
		if err := s.tenants.Damage(ctx, entry); err != nil {
			return nil, fault.New(fault.From(err).Code, "%s cannot be backed up: %s", entry.ID, fault.From(err).Message)
		}
	}
	return backup.Source{JetStream: s.nats.js, Workspaces: entries, SealCheck: s.sealCheck, Version: s.cfg.Version, Removed: s.tenants.Directory().IsRemoved}.Take, nil
}

// Restore copies a backup into cfg's cluster, or else into its data directory.
// It checks the whole file first, and the sealing key if cfg has one.
func Restore(ctx context.Context, cfg Config, file io.ReadSeeker, restored func(backup.Extent)) (backup.Summary, error) {
	summary, err := backup.Check(file)
	if err != nil {
		return summary, err
	}
	if cfg.SealKey != "" && sealCheck(seal.NewKey(cfg.SealKey)) != summary.SealCheck {
		return summary, fault.New(fault.InvalidRequest, "the backup was sealed with another sealing key. "+
			"If that one is lost, restore with no key, and start once with --replace-seal-key")
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return summary, err
	}
	return summary, offline(cfg, func(s *Server) error {
		if !s.clustered() {
			if err := s.lockDataDir(); err != nil {
				return err
			}
			if ids, err := s.storedModels(); err != nil {
				return err
			} else if len(ids) > 0 {
				return fault.New(fault.WorkspaceExists, "%s holds a server's workspaces, and a restore overwrites nothing: use an empty directory", cfg.DataDir)
			}
		}
		list, err := s.openList(ctx)
		if err != nil {
			return err
		}
		return s.restore(ctx, backup.Target{JetStream: s.nats.js, Replicas: s.nats.replicas, Directory: list, Restored: restored}, summary, file)
	})
}

func (s *Server) restore(ctx context.Context, target backup.Target, summary backup.Summary, file io.Reader) error {
	var bucket jetstream.KeyValue
	err := s.patiently(ctx, func(ctx context.Context) (err error) {
		bucket, err = openSealBucket(ctx, s.nats.js, s.nats.replicas)
		return err
	})
	if err != nil {
		return err
	}
	begun, begunErr := readKey(ctx, bucket, restoringName)
	check, checkErr := readKey(ctx, bucket, checkName)
	switch err = errors.Join(begunErr, checkErr); {
	case err != nil, begun == summary.SHA256:
	case begun != "":
		err = fault.New(fault.WorkspaceExists, "the restore of another backup was begun here: end it with that file, or use an empty directory or cluster")
	default:
		err = target.Vacant(ctx, summary)
	}
	if err != nil {
		return err
	}
	if check != "" && check != summary.SealCheck {
		return fault.New(fault.InvalidRequest, "a server has started here with another sealing key than the backup's: "+
			"use an empty directory or cluster, or first start it with the backup's key and --replace-seal-key")
	}
	for _, entry := range [][2]string{{restoringName, summary.SHA256}, {checkName, summary.SealCheck}} {
		if _, err := bucket.PutString(ctx, entry[0], entry[1]); err != nil {
			return err
		}
	}
	if err := target.Restore(ctx, file); err != nil {
		return fmt.Errorf("%w; run the same restore again to go on", err)
	}
	return bucket.Delete(ctx, restoringName)
}

// refuseHalfRestored keeps a server from serving some of a backup's workspaces as if they were all.
func refuseHalfRestored(ctx context.Context, bucket jetstream.KeyValue) error {
	begun, err := readKey(ctx, bucket, restoringName)
	if begun != "" {
		return errors.New("a restore was begun here and has not ended: wait for it, or run the same 'muster restore' again")
	}
	return err
}

// readKey returns "" for a key that is not there.
func readKey(ctx context.Context, bucket jetstream.KeyValue, name string) (string, error) {
	entry, err := bucket.Get(ctx, name)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return string(entry.Value()), nil
}
