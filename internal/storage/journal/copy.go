package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
)

// A copy of a log has each event's stored bytes. Encoding them again would drop
// the fields that a later release added.

// Export calls `each` with the stored bytes of the events from `first` to `last`, which must have been committed.
// It fails as [Log.Get] does.
func (l *Log) Export(ctx context.Context, first, last uint64, each func(stored []byte) error) error {
	for first <= last {
		run, err := l.fromReplica(ctx, first, int(min(last-first+1, MaxBatch)))
		if err != nil {
			return err
		}
		if run = run[:len(l.decodeRun(first, run))]; len(run) == 0 {
			stored, err := l.getStored(ctx, first)
			if err == nil {
				_, err = l.decode(first, stored)
			}
			if err != nil {
				return err
			}
			run = append(run, stored)
		}
		for _, stored := range run {
			if err := each(stored); err != nil {
				return err
			}
		}
		first += uint64(len(run))
	}
	return nil
}

// Importer fills a log that nothing else uses yet. It writes without regard to where commits end, so the log is
// sound only after Flush.
type Importer struct {
	*Log
	waiting []stored
	first   uint64 // the sequence of waiting[0]
	bytes   int
}

// Import makes an empty log whose first event will have this sequence.
func Import(ctx context.Context, js jetstream.JetStream, workspaceID string, replicas int, first uint64) (*Importer, error) {
	log, err := createAt(ctx, js, workspaceID, replicas, first)
	if err == nil {
		err = log.note(ctx, map[string]string{editionNote: rand.Text()})
	}
	return &Importer{Log: log, first: first}, err
}

// Add takes the next event.
func (i *Importer) Add(ctx context.Context, t events.Type, data []byte) error {
	i.waiting = append(i.waiting, stored{t, data})
	if i.bytes += len(data); len(i.waiting) < MaxBatch && i.bytes < pageBytes {
		return nil
	}
	return i.Flush(ctx)
}

// Flush stores what has been added.
func (i *Importer) Flush(ctx context.Context) error {
	if len(i.waiting) == 0 {
		return nil
	}
	if err := i.publishAll(ctx, i.first, i.waiting); err != nil {
		return fmt.Errorf("write the log of %s at sequence %d: %w", i.workspace, i.first, err)
	}
	i.first, i.waiting, i.bytes = i.first+uint64(len(i.waiting)), nil, 0
	return nil
}

// Delete removes whatever there is of a workspace's log, its snapshot and its consumers.
func Delete(ctx context.Context, js jetstream.JetStream, workspaceID string) error {
	for _, name := range Streams(workspaceID) {
		if err := js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	return nil
}

// Streams returns the names of all the streams that a workspace may have.
func Streams(workspaceID string) []string {
	return []string{StreamName(workspaceID), snapshotStream(workspaceID)}
}

// Consumers lists the JetStream consumers of the log: those of webhooks and of subscribers.
func (l *Log) Consumers(ctx context.Context) (all []*jetstream.ConsumerInfo, _ error) {
	lister := l.stream.ListConsumers(ctx)
	for info := range lister.Info() {
		all = append(all, info)
	}
	return all, lister.Err()
}

// Resumes returns the lowest sequence that a consumer may still have to deliver.
func Resumes(c *jetstream.ConsumerInfo) uint64 {
	return max(c.AckFloor.Stream+1, c.Config.OptStartSeq)
}
