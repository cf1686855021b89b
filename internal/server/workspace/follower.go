package workspace

import (
	"context"

	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// Follower keeps a Store close behind a log that another server writes, so that
// a writer started on it has little to read. It belongs to one goroutine, and
// must not be used while a writer has the Store.
type Follower struct {
	Log   *journal.Log
	Store *projections.Store
	state *projections.State
}

// CatchUp folds what the Store lacks.
func (f *Follower) CatchUp(ctx context.Context) (err error) {
	if f.state != nil {
		if end, err := f.Log.End(ctx); err != nil || end == f.state.Head().Sequence {
			return err
		}
	}
	f.state, err = CatchUp(ctx, f.Log, f.Store, f.state)
	return err
}
