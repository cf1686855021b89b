package retention

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/workspace"
)

// Forget removes the rows that are too old as of `now`, unless something still needs them.
//
// It takes only rows whose events have all been trimmed. So whatever holds the log holds them too, and no event
// that has yet to be delivered tells of the end of a row that is gone.
func (p Policy) Forget(ctx context.Context, w *workspace.Workspace, now time.Time) error {
	first, err := w.Log().First(ctx)
	if err != nil || first <= 1 {
		return err
	}
	for ctx.Err() == nil {
		found, err := w.Store().Forgettable(first, now.Add(-p.ForgetAfter))
		if err != nil || len(found) == 0 {
			return err
		}
		if err := emit(ctx, w, found); errors.Is(err, fault.WorkspaceBusy) {
			return nil // The next look starts afresh.
		} else if err != nil {
			return err
		}
		if err := w.Store().Reclaim(ctx, found); err != nil {
			return err
		}
	}
	return nil
}

// eventsPerExtra is how many of others' events earn a request one more of its own, which has up to as many rows.
const eventsPerExtra = 500

// emit commits the events in order. It begins with one, because the writer does nothing else while it reads an
// event's rows. But a busy writer commits many others in the time of one request. So each request forgets about a
// row for every event that was added during the last, which is more than those can have made.
func emit(ctx context.Context, w *workspace.Workspace, found []*events.HistoryForgotten) error {
	for count := 1; len(found) > 0; {
		count = min(count, len(found))
		expected := w.Store().Checkpoint().Sequence + uint64(count)
		if _, err := w.Do(ctx, decide.Forget(found[:count]), events.Cause{}); err != nil {
			return err
		}
		byOthers := w.Store().Checkpoint().Sequence - expected
		found, count = found[count:], 1+int(byOthers/eventsPerExtra)
	}
	return nil
}
