package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
)

// Target is the NATS that a backup is restored into.
type Target struct {
	JetStream jetstream.JetStream
	Replicas  int
	Directory *directory.Directory
	// Restored is told of each workspace once it is whole.
	Restored func(Extent)
}

// Vacant returns an error if the target has a workspace, or a log that the backup would replace.
func (t Target) Vacant(ctx context.Context, backup Summary) error {
	listed, err := t.Directory.All(ctx)
	if err != nil {
		return err
	}
	if len(listed) > 0 {
		return fault.New(fault.WorkspaceExists, "the workspace %q is already here, and a restore overwrites nothing: use an empty directory or cluster", listed[0].Name)
	}
	for _, w := range backup.Workspaces {
		if t.Directory.IsRemoved(w.ID) {
			return fault.New(fault.WorkspaceExists, "the workspace %q was removed here, and a server would delete it again: use an empty directory or cluster", w.Name)
		}
		if _, err := t.JetStream.Stream(ctx, journal.StreamName(w.ID)); err == nil {
			return fault.New(fault.WorkspaceExists, "a log of the workspace %q is already here, and a restore overwrites nothing: use an empty directory or cluster", w.Name)
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	return nil
}

// Restore copies a backup that has passed [Check] into a target that was vacant.
// A workspace is listed only once it is whole. After a failure Restore may be
// called again: it keeps those that are listed, and begins the others afresh.
func (t Target) Restore(ctx context.Context, from io.Reader) error {
	_, err := read(from, func(r *reader, w *workspace) error {
		if _, err := t.Directory.ByID(ctx, w.ID); !errors.Is(err, fault.WorkspaceNotFound) {
			return err
		}
		if err := t.restore(ctx, r, w); err != nil {
			return fmt.Errorf("restoring the workspace %q: %w", w.Name, err)
		}
		t.Restored(w.Extent)
		return nil
	})
	return err
}

func (t Target) restore(ctx context.Context, r *reader, w *workspace) error {
	if err := journal.Delete(ctx, t.JetStream, w.ID); err != nil {
		return err
	}
	log, err := journal.Import(ctx, t.JetStream, w.ID, t.Replicas, w.First)
	if err != nil {
		return err
	}
	if w.Snapshot != nil {
		if err := log.SaveSnapshot(ctx, func(to io.Writer) (journal.Snapshot, error) { return *w.Snapshot, r.snapshot(to) }); err != nil {
			return err
		}
	}
	if err := r.events(func(e events.Event, stored []byte) error { return log.Add(ctx, e.Type(), stored) }); err != nil {
		return err
	}
	if err := log.Flush(ctx); err != nil {
		return err
	}
	for _, config := range w.Consumers {
		if _, err := t.JetStream.CreateConsumer(ctx, journal.StreamName(w.ID), config); err != nil {
			return fmt.Errorf("the consumer %s: %w", config.Durable, err)
		}
	}
	return t.Directory.Adopt(ctx, w.Entry)
}
