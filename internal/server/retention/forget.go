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
		for _, rows := range found {
			if _, err := w.Do(ctx, decide.Forget{Rows: rows}, events.Cause{}); errors.Is(err, fault.WorkspaceBusy) {
				return nil // The next look starts afresh.
			} else if err != nil {
				return err
			}
		}
		if err := w.Store().Reclaim(ctx, found); err != nil {
			return err
		}
	}
	return nil
}
