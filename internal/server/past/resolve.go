package past

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// clockSlack is how far a caller's clock may be ahead of the server's before its "now" is taken for the future.
const clockSlack = time.Minute

// Log is a workspace's log. The methods are those of journal.Log.
type Log interface {
	First(context.Context) (uint64, error)
	Get(ctx context.Context, sequence uint64) (events.Event, error)
	Since(context.Context, time.Time) (uint64, error)
	Page(ctx context.Context, after, until uint64, limit int) ([]events.Event, error)
}

// History is the part of a log that is kept and that readers have been shown.
type History struct {
	log   Log
	first events.Event
	last  uint64
}

// HistoryOf returns the history that ends at the sequence `last`, which must end a commit.
func HistoryOf(ctx context.Context, log Log, last uint64) (History, error) {
	for {
		sequence, err := log.First(ctx)
		if err != nil && !errors.Is(err, fault.LogDamaged) { // What follows a lost start can still be read.
			return History{}, err
		}
		first, err := log.Get(ctx, sequence)
		if !errors.Is(err, fault.CursorTrimmed) { // If it is, a trim came between the two reads.
			return History{log, first, last}, err
		}
	}
}

// commitAt returns the end of the commit that holds a sequence or, for a time, the last event that is not after it.
// No reader was ever shown a part of a commit.
func (h History) commitAt(ctx context.Context, asked api.Moment) (api.Moment, error) {
	if err := cmp.Or(h.CheckKept(asked), h.checkReached(asked)); err != nil {
		return asked, err
	}
	sequence := asked.Sequence
	if sequence == 0 {
		later, err := h.firstFrom(ctx, asked.Time.Add(time.Millisecond))
		if err != nil {
			return asked, err
		}
		sequence = later - 1
	}
	e, err := h.log.Get(ctx, sequence)
	if err == nil && e.CommitEnd > e.Sequence {
		e, err = h.log.Get(ctx, e.CommitEnd)
	}
	return api.Moment{Sequence: e.Sequence, Time: e.Time}, err
}

// Start returns the cursor from which the events of a moment and after are read. A time before the workspace was
// made is the start of its log, since nothing is then missed.
func (h History) Start(ctx context.Context, since api.Moment) (events.Cursor, error) {
	err := h.checkReached(since)
	if err == nil && h.first.Sequence > 1 {
		err = h.CheckKept(since)
	}
	sequence := since.Sequence
	if err == nil && sequence == 0 {
		sequence, err = h.firstFrom(ctx, since.Time.Time)
	}
	return events.Cursor{Sequence: sequence - 1}, err
}

// firstFrom returns the sequence of the first event that is not older than t, or the one after the last.
func (h History) firstFrom(ctx context.Context, t time.Time) (uint64, error) {
	sequence, err := h.log.Since(ctx, t)
	if err != nil {
		return 0, err
	}
	e, err := h.log.Get(ctx, sequence)
	if e.Time.Before(t) {
		sequence++
	}
	return min(sequence, h.last+1), err
}

// CheckKept refuses a moment that is before the first event of the log.
func (h History) CheckKept(m api.Moment) error {
	began := h.first.Time.Format(time.RFC3339Nano)
	switch {
	case m.Sequence >= h.first.Sequence, m.Sequence == 0 && !m.Time.Before(h.first.Time.Time):
		return nil
	case h.first.Sequence == 1:
		return fault.New(fault.CursorTrimmed, "that is before the workspace was made, at %s", began)
	}
	return fault.New(fault.CursorTrimmed, "that is before the kept log, which was trimmed to begin with sequence %d, at %s", h.first.Sequence, began)
}

func (h History) checkReached(m api.Moment) error {
	if m.Sequence > h.last {
		return fault.New(fault.CursorAhead, "a bare number is a sequence, and %d is past the end of the log, at %d", m.Sequence, h.last)
	}
	if now := time.Now(); m.Time.After(now.Add(clockSlack)) {
		return fault.New(fault.InvalidRequest, "%s is in the future: the server's time is %s", m.Time.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	return nil
}
