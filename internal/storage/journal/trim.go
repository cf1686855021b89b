package journal

import (
	"cmp"
	"context"
	"fmt"
	"sort"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
)

// Since returns the sequence of the first event that is not older than t, or of the last if all are.
func (l *Log) Since(ctx context.Context, t time.Time) (uint64, error) {
	return l.search(ctx, func(e events.Event) bool { return !e.Time.Before(t) })
}

// search bisects the log for the first event of which `found` is true, and returns its sequence. If there is none,
// it returns the last event's.
func (l *Log) search(ctx context.Context, found func(events.Event) bool) (uint64, error) {
	state, err := l.state(ctx)
	if err != nil || state.LastSeq <= state.FirstSeq {
		return state.FirstSeq, err
	}
	i := sort.Search(int(state.LastSeq-state.FirstSeq), func(i int) bool {
		if err != nil {
			return true
		}
		e, getErr := l.Get(ctx, state.FirstSeq+uint64(i))
		err = cmp.Or(err, getErr)
		return err != nil || found(e)
	})
	return state.FirstSeq + uint64(i), err
}

// Trim drops the whole commits that end before the sequence `keep`. It never drops an event that the snapshot does
// not cover, nor the event that ties the snapshot to the log.
func (l *Log) Trim(ctx context.Context, keep uint64) error {
	snapshot, _, err := l.Snapshot(ctx)
	if err != nil || snapshot.At.Sequence == 0 {
		return err
	}
	if err := l.Check(ctx, snapshot.At); err != nil {
		return fmt.Errorf("the snapshot of %s is not of its log: %w", l.workspace, err)
	}
	keep = min(keep, snapshot.At.Sequence)
	start, err := l.search(ctx, func(e events.Event) bool { return e.CommitEnd >= keep })
	if err != nil || start <= 1 { // to NATS, a sequence of 0 means everything
		return err
	}
	if err := l.note(ctx, map[string]string{startNote: strconv.FormatUint(start, 10)}); err != nil {
		return err
	}
	if embedded, ok := l.js.(local); ok {
		if err := embedded.MendUpTo(StreamName(l.workspace), start); err != nil {
			return err
		}
	}
	return l.stream.Purge(ctx, jetstream.WithPurgeSequence(start))
}
