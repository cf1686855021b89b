package journal

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/portable"
)

const resynchronise = "list again, and follow from the list's sequence"

// Last returns the sequence at which the log's last commit ends, or 0 if the log is empty.
func (l *Log) Last(ctx context.Context) (uint64, error) {
	state, err := l.state(ctx)
	if err != nil || state.LastSeq < max(state.FirstSeq, 1) {
		return state.LastSeq, err
	}
	// The state can show half of a commit. If that is an atomic batch, reading a message waits for the rest.
	e, err := l.Get(ctx, state.LastSeq)
	if err != nil || e.CommitEnd == e.Sequence {
		return e.Sequence, err
	}
	if err := l.finishPending(ctx); err != nil {
		return 0, err
	}
	e, err = l.Get(ctx, e.CommitEnd)
	return e.Sequence, err
}

// End is a cheaper [Log.Last] that makes one request. Its result may fall inside a commit that is being written.
func (l *Log) End(ctx context.Context) (uint64, error) {
	state, err := l.state(ctx)
	return state.LastSeq, err
}

// Get returns an event that is known to have been committed, as the stream's
// leader holds it. If it is not there, the error is fault.CursorTrimmed or
// fault.LogDamaged.
func (l *Log) Get(ctx context.Context, seq uint64) (events.Event, error) {
	data, err := l.getStored(ctx, seq)
	if err != nil {
		return events.Event{}, err
	}
	return l.decode(seq, data)
}

func (l *Log) getStored(ctx context.Context, seq uint64) ([]byte, error) {
	var (
		data  []byte
		found bool
		state jetstream.StreamState
	)
	err := l.outlastDeposed(ctx, func() (_ bool, err error) {
		if data, found, err = l.fromLeader(ctx, seq); err != nil || found {
			return false, err
		}
		state, err = l.state(ctx)
		return seq >= state.FirstSeq, err
	})
	if found {
		return data, nil
	}
	switch {
	case err != nil:
	case seq < state.FirstSeq:
		err = l.beforeStart(ctx, state)
	case seq > state.LastSeq:
		err = damaged(l.workspace, "sequence %d is missing, and the log ends at %d", seq, state.LastSeq)
	default:
		err = damaged(l.workspace, "sequence %d is missing", seq)
	}
	return nil, err
}

// Page returns the first events in the range (after, until]. The event at `until` must have been committed. It
// stops at `limit`, at [MaxBatch], or after about pageBytes, and may stop sooner, but it is empty only if the
// range is. A page that reaches damage ends before it, and the next one fails as [Log.Get] does.
func (l *Log) Page(ctx context.Context, after, until uint64, limit int) ([]events.Event, error) {
	if after >= until || limit <= 0 {
		return nil, nil
	}
	run, err := l.fromReplica(ctx, after+1, int(min(until-after, uint64(limit), MaxBatch)))
	if err != nil {
		return nil, err
	}
	if page := l.decodeRun(after+1, run); len(page) > 0 {
		return page, nil
	}
	// The replica may be behind, silent or damaged. The leader has the last word.
	e, err := l.Get(ctx, after+1)
	if err != nil {
		return nil, err
	}
	return []events.Event{e}, nil
}

// Check returns nil if the cursor belongs to this log, so that its holder can read on without a gap. Otherwise it
// returns [fault.CursorAhead], [fault.CursorMismatch], [fault.CursorTrimmed] or [fault.LogDamaged].
func (l *Log) Check(ctx context.Context, c events.Cursor) error {
	state, err := l.state(ctx)
	switch {
	case err != nil:
		return err
	case c.Sequence > state.LastSeq:
		return fault.New(fault.CursorAhead, "the cursor is at sequence %d and the log ends at %d, so it is from another log or the log was restored; %s",
			c.Sequence, state.LastSeq, resynchronise)
	case c.Sequence+1 < state.FirstSeq:
		return l.beforeStart(ctx, state)
	case c.EventID == "" || c.Sequence < max(state.FirstSeq, 1):
		return nil // there is nothing to compare, and nothing after it is missing
	}
	e, err := l.Get(ctx, c.Sequence)
	if err == nil && e.ID != c.EventID {
		return fault.New(fault.CursorMismatch, "sequence %d is event %s here and %s in the cursor, so it is from another log or the log was restored; %s",
			c.Sequence, e.ID, c.EventID, resynchronise)
	}
	return err
}

func (l *Log) decode(seq uint64, data []byte) (e events.Event, err error) {
	data, _ = portable.JSON(data) // an earlier release stored whatever Go could read
	if err := e.UnmarshalJSON(data); err != nil {
		return events.Event{}, damaged(l.workspace, "sequence %d does not decode: %v", seq, err)
	}
	if e.Sequence != seq || e.Workspace != l.workspace || e.CommitEnd < seq || e.CommitEnd-seq >= MaxBatch {
		return events.Event{}, damaged(l.workspace, "sequence %d holds event %d of %.40q, in a commit that ends at %d",
			seq, e.Sequence, e.Workspace, e.CommitEnd)
	}
	return e, nil
}

// decodeRun decodes messages that start at sequence `first`, and stops before the first bad one. It shares the
// work among cores, because decoding is most of a replay's cost.
func (l *Log) decodeRun(first uint64, run [][]byte) []events.Event {
	const share = 128
	page := make([]events.Event, len(run))
	var wg sync.WaitGroup
	for start := 0; start < len(run); start += share {
		wg.Go(func() {
			for i := start; i < min(start+share, len(run)); i++ {
				page[i], _ = l.decode(first+uint64(i), run[i])
			}
		})
	}
	wg.Wait()
	if bad := slices.IndexFunc(page, func(e events.Event) bool { return e.Data == nil }); bad >= 0 {
		return page[:bad]
	}
	return page
}

// Replay calls `each` with every commit that follows the sequence `after`, up to the log's end at the time of the
// call, in order and on the caller's goroutine. It stops at the first error from `each`. If the log is damaged, it
// hands over the commits before the damage and then returns [fault.LogDamaged].
func (l *Log) Replay(ctx context.Context, after uint64, each func(commit []events.Event) error) error {
	last, err := l.Last(ctx)
	if err != nil {
		return err
	}
	if after > last {
		return damaged(l.workspace, "it ends at sequence %d, and %d had been read from it", last, after)
	}
	ctx, cancel := context.WithCancel(ctx)
	pages := make(chan []events.Event, 1)
	var readErr error
	go func() { // reads and decodes ahead while `each` runs
		defer close(pages)
		readErr = l.readPages(ctx, after, last, pages)
	}()
	defer func() {
		cancel()
		for range pages { // waits for the reader to end
		}
	}()

	var commit []events.Event
	for page := range pages {
		for _, e := range page {
			if len(commit) > 0 && e.CommitEnd != commit[0].CommitEnd {
				return damaged(l.workspace, "sequence %d is not part of the commit that runs from %d to %d",
					e.Sequence, commit[0].Sequence, commit[0].CommitEnd)
			}
			if commit == nil {
				commit = make([]events.Event, 0, e.CommitEnd-e.Sequence+1)
			}
			if commit = append(commit, e); e.Sequence == e.CommitEnd {
				if err := each(commit); err != nil {
					return err
				}
				commit = nil
			}
		}
	}
	if readErr == nil && len(commit) > 0 {
		return damaged(l.workspace, "it ends at sequence %d, inside a commit that runs to %d", last, commit[0].CommitEnd)
	}
	return readErr
}

func (l *Log) readPages(ctx context.Context, after, until uint64, pages chan<- []events.Event) error {
	for after < until {
		page, err := l.Page(ctx, after, until, MaxBatch)
		if errors.Is(err, fault.CursorTrimmed) {
			return damaged(l.workspace, "sequence %d is missing from its start", after+1)
		}
		if err != nil {
			return err
		}
		pages <- page
		after += uint64(len(page))
	}
	return nil
}
