// Package retention trims old events from a workspace's log, and forgets the rows that ended with them.
//
// Invariants:
//  1. A snapshot in JetStream covers every event that is trimmed, so the read
//     models can still be deleted.
//  2. Nothing is trimmed that a mailbox, a webhook or a durable consumer has yet
//     to deliver. The log grows instead, and the server says who holds it.
package retention

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// Policy says how long events and ended rows are kept.
type Policy struct {
	Retain time.Duration
	// ForgetAfter is how long a row is kept after it has ended. 0 is for ever.
	ForgetAfter time.Duration
	// Room returns an error while the disk is too full to take a snapshot.
	Room func() error
	Log  zerolog.Logger
}

// Run trims and forgets from time to time, until ctx ends.
func (p Policy) Run(ctx context.Context, w *workspace.Workspace) {
	p.Log = p.Log.With().Str("workspace", w.ID()).Logger()
	for every := min(p.Retain/8, time.Hour); ctx.Err() == nil; {
		if err := p.Trim(ctx, w, time.Now()); err != nil && ctx.Err() == nil {
			p.Log.Error().Err(err).Msg("the log was not trimmed")
		}
		if err := DropKeyframes(ctx, w, keyframeSlack); err != nil && ctx.Err() == nil {
			p.Log.Error().Err(err).Msg("old keyframes were not dropped")
		}
		if p.ForgetAfter > 0 {
			if err := p.Forget(ctx, w, time.Now()); err != nil && ctx.Err() == nil {
				p.Log.Error().Err(err).Msg("old rows were not forgotten")
			}
		}
		select {
		case <-time.After(every):
		case <-ctx.Done():
		}
	}
}

// Trim drops the events that are too old as of `now`, unless something still needs them.
func (p Policy) Trim(ctx context.Context, w *workspace.Workspace, now time.Time) error {
	log := w.Log()
	first, err := log.First(ctx)
	if err != nil && !errors.Is(err, fault.LogDamaged) { // a lost start must not let the log grow without end
		return err
	}
	young, err := log.Since(ctx, now.Add(-p.Retain))
	if err != nil || young <= first {
		return err
	}
	held, err := oldestHold(ctx, w)
	if err != nil {
		return err
	}
	if held.from < young {
		p.Log.Warn().Str("by", held.by).Uint64("from", held.from).Msg("events are kept past --retain, as they may not have been delivered")
	}
	keep := min(young, held.from)
	if keep <= first {
		return nil
	}
	if err := p.cover(ctx, w, keep); err != nil {
		return err
	}
	if held, err = oldestHold(ctx, w); err != nil { // a snapshot takes time, in which a replay may have been asked for
		return err
	}
	if err := log.Trim(ctx, min(keep, held.from)); err != nil {
		return err
	}
	return p.report(ctx, w, first)
}

// cover stores a new snapshot unless the last one reaches the sequence `keep`. A snapshot is of the present, so it
// serves every trim for a whole period of retention.
func (p Policy) cover(ctx context.Context, w *workspace.Workspace, keep uint64) error {
	snapshot, _, err := w.Log().Snapshot(ctx)
	if err != nil || snapshot.At.Sequence >= keep {
		return err
	}
	if err := p.Room(); err != nil {
		p.Log.Warn().Err(err).Msg("there is no room for a snapshot, so the log is trimmed only up to the last one")
		return nil
	}
	return w.Log().SaveSnapshot(ctx, func(to io.Writer) (journal.Snapshot, error) {
		at, err := w.Store().Export(to)
		return journal.Snapshot{At: at, Rows: projections.Format}, err
	})
}

// report logs a trim. It also logs an error if something asked for the trimmed events just before they went.
func (p Policy) report(ctx context.Context, w *workspace.Workspace, before uint64) error {
	first, err := w.Log().First(ctx)
	if err != nil || first == before {
		return err
	}
	p.Log.Info().Uint64("first", first).Uint64("events", first-before).Msg("trimmed the log")
	held, err := oldestHold(ctx, w)
	if err == nil && held.from < first {
		p.Log.Error().Str("by", held.by).Uint64("from", held.from).Uint64("first", first).Msg("events were asked for just as they were trimmed, and will not be delivered")
	}
	return err
}

// hold is a claim on the log from a sequence on.
type hold struct {
	from uint64
	by   string
}

func oldestHold(ctx context.Context, w *workspace.Workspace) (hold, error) {
	store := w.Store()
	oldest := hold{store.Checkpoint().Sequence + 1, "nothing"}
	claim := func(from uint64, by string) {
		if from > 0 && from < oldest.from {
			oldest = hold{from, by}
		}
	}
	mailed, mailErr := store.OldestMailed()
	hooked, hookErr := store.OldestNeededByWebhooks()
	consumers, err := store.Consumers()
	if err := errors.Join(mailErr, hookErr, err); err != nil {
		return oldest, err
	}
	claim(mailed, "a mailbox")
	claim(hooked, "a webhook")

	progress, err := w.Log().Consumers(ctx)
	for _, c := range consumers.Items {
		switch i := slices.IndexFunc(progress, func(info *jetstream.ConsumerInfo) bool { return info.Name == c.ConsumerID }); {
		case i < 0: // JetStream has yet to make it
			claim(c.After+1, "the consumer "+c.Name)
		case progress[i].NumPending > 0 || progress[i].NumAckPending > 0:
			claim(journal.Resumes(progress[i]), "the consumer "+c.Name)
		}
	}
	return oldest, err
}
