package backup

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
)

// Source is a running deployment. A backup reads only NATS, so any server of a cluster can take it.
type Source struct {
	JetStream  jetstream.JetStream
	Workspaces []directory.Entry
	SealCheck  string
	Version    string
	// Removed, if set, reports whether a workspace has been removed since Workspaces was listed.
	Removed func(id string) bool
}

// Take writes a backup. Each workspace is copied up to its last commit at the
// time when its turn comes. A failure is written to the file as well as returned.
func (s Source) Take(ctx context.Context, to io.Writer) error {
	w := newWriter(to)
	err := w.write(line{Backup: &Header{Format: format, Version: s.Version, TakenAt: events.At(time.Now()), SealCheck: s.SealCheck}})
	for _, entry := range s.Workspaces {
		if err != nil || s.removed(entry) {
			continue
		}
		if err = s.copy(ctx, w, entry); err != nil && s.removed(entry) {
			err = fault.New(fault.Unavailable, "the workspace %q was removed while it was being copied: take the backup again", entry.Name)
		}
	}
	if _, typed := errors.AsType[*fault.Error](err); err != nil && (!typed || errors.Is(err, fault.CursorTrimmed)) {
		err = fault.New(fault.Unavailable, "the backup was interrupted: %v", err)
	}
	return errors.Join(err, w.close(err))
}

func (s Source) removed(entry directory.Entry) bool { return s.Removed != nil && s.Removed(entry.ID) }

// copy writes one workspace. It reads the consumers and the snapshot before the log's end, so that neither can be
// past the last event in the backup.
func (s Source) copy(ctx context.Context, w *writer, entry directory.Entry) error {
	log, err := journal.Open(ctx, s.JetStream, entry.ID)
	if err != nil {
		return err
	}
	head := workspace{Extent: Extent{Entry: entry}}
	consumers, err := log.Consumers(ctx)
	if err != nil {
		return err
	}
	for _, c := range consumers {
		if config := c.Config; config.Durable != "" {
			config.DeliverPolicy, config.OptStartSeq, config.OptStartTime = jetstream.DeliverByStartSequencePolicy, journal.Resumes(c), nil
			config.Metadata, config.Replicas = nil, 0 // these belong to the NATS that it is on
			head.Consumers = append(head.Consumers, config)
		}
	}
	if head.First, err = log.First(ctx); err != nil {
		return err
	}
	snapshot, content, err := log.Snapshot(ctx)
	if err != nil {
		return err
	}
	if head.Last, err = log.Last(ctx); err != nil {
		return err
	}
	if head.Last < max(head.First, snapshot.At.Sequence) {
		return fault.New(fault.LogDamaged, "the log of %s is damaged: sequence %d is missing", entry.ID, head.Last+1)
	}
	if head.First > 1 {
		head.Snapshot = &snapshot
	}
	if err := w.write(line{Workspace: &head}); err != nil {
		return err
	}
	if head.Snapshot != nil {
		if _, err := io.Copy(w, content); err != nil {
			return err
		}
	}
	return log.Export(ctx, head.First, head.Last, w.event)
}
