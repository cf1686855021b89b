package sim

import (
	"context"
	"io"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// eventLog stands in for the JetStream stream: commits are atomic, and fenced by their expected sequence.
type eventLog struct {
	entries []entry
	// lag is added to each commit while the log is slow.
	lag time.Duration
}

// entry is an event as it reads back from its JSON.
type entry struct {
	events.Event
	decided decision
}

// decision is when an event was decided, which may be well before it was stored.
type decision struct {
	at   time.Duration
	step int
	// previous is when its writer took the input before.
	previous time.Duration
	// started is when its writer started, and listening when that last started or woke from a stall.
	started, listening time.Duration
	// stalled is how long all writers together had been stalled by then.
	stalled time.Duration
}

func (w *world) createLog() {
	const id = "ws_sim"
	w.appendCommit([]events.Event{{
		ID: ulid.MustNew(ulid.Timestamp(origin), w.entropy).String(), Workspace: id, Time: events.At(origin), Sequence: 1, CommitEnd: 1,
		Data: &events.WorkspaceCreated{WorkspaceID: id, Name: "sim", Format: events.Format},
	}}, []decision{{}})
}

// appendCommit stores a commit if the log ends just before it.
func (w *world) appendCommit(commit []events.Event, decided []decision) bool {
	if commit[0].Sequence != uint64(len(w.log.entries))+1 {
		w.reach("log: commit fenced off")
		return false
	}
	for i, e := range commit {
		stored, err := e.MarshalJSON()
		w.must(err)
		read := entry{decided: decided[i]}
		w.must(read.UnmarshalJSON(stored))
		if w.trace != nil {
			w.tracef("event %d %s %s", e.Sequence, e.Type(), show(e.Data))
		}
		w.log.entries = append(w.log.entries, read)
		for _, check := range w.onEvent {
			check(read)
		}
		w.ledger.apply(read)
	}
	return true
}

func (l *eventLog) holds(c events.Cursor) bool {
	return c.Sequence == 0 || c.Sequence <= uint64(len(l.entries)) && l.entries[c.Sequence-1].ID == c.EventID
}

// The methods from here on make the log a [workspace.History], so that servers recover with the real code.

func (*eventLog) Reached(uint64) {}

func (l *eventLog) Check(_ context.Context, c events.Cursor) error {
	if !l.holds(c) {
		return fault.New(fault.CursorMismatch, "the log does not hold event %s", c)
	}
	return nil
}

func (l *eventLog) Replay(_ context.Context, after uint64, each func([]events.Event) error) error {
	var commit []events.Event
	for _, e := range l.entries[after:] {
		if commit = append(commit, e.Event); e.Sequence == e.CommitEnd {
			if err := each(commit); err != nil {
				return err
			}
			commit = commit[:0]
		}
	}
	return nil
}

// Snapshot returns none, as the log is never trimmed.
func (*eventLog) Snapshot(context.Context) (journal.Snapshot, io.Reader, error) {
	return journal.Snapshot{}, nil, nil
}

// catchUp returns the fold of the whole log, as a server makes it on starting.
func (w *world) catchUp(store *projections.Store) *projections.State {
	state, err := workspace.CatchUp(context.Background(), &w.log, store, nil)
	w.must(err)
	return state
}
