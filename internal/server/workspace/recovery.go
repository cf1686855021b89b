package workspace

import (
	"context"
	"io"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// This file is what a writer does to get from a log to a running Machine, at its
// start and after a commit that was not acknowledged. It has no goroutine or clock,
// so the simulator runs it too.

// History is a log as recovery reads it. The methods are those of [journal.Log].
type History interface {
	Reached(seq uint64)
	Check(context.Context, events.Cursor) error
	Replay(ctx context.Context, after uint64, each func(commit []events.Event) error) error
	Snapshot(context.Context) (journal.Snapshot, io.Reader, error)
}

// CatchUp returns the fold of the whole log. It continues from `state`, which must be at the store's checkpoint.
// If `state` is nil, it is loaded from the store.
func CatchUp(ctx context.Context, log History, store *projections.Store, state *projections.State) (*projections.State, error) {
	at := store.Checkpoint()
	log.Reached(at.Sequence)
	err := log.Check(ctx, at)
	if journal.IsBeforeStart(err) {
		err = LoadSnapshot(ctx, log, store)
		at, state = store.Checkpoint(), nil
	}
	if journal.IsForeign(err) {
		return nil, journal.Lost("the workspace", at)
	} else if err != nil {
		return nil, err
	}
	if state == nil {
		if state, err = projections.Load(store); err != nil {
			return nil, err
		}
	}
	if err := log.Replay(ctx, at.Sequence, state.Replay); err != nil {
		return nil, err
	}
	if err := state.Flush(); err != nil {
		return nil, err
	}
	if state.Workspace() == nil {
		return nil, fault.New(fault.LogDamaged, "the workspace's log is empty: restore it from a backup")
	}
	return state, nil
}

// Doubt holds a commit that the log did not acknowledge, until the next writer's barrier shows whether it was
// stored.
type Doubt struct{ group *machine.Group }

// Raise notes a commit that failed. Only the first is kept: any later failure is of a barrier, for which no caller
// waits.
func (d *Doubt) Raise(failed *machine.Group) {
	if d.group == nil {
		d.group = failed
	}
}

// Settle resolves the doubt. Call it once a barrier is committed, after which no earlier commit can land. It
// splits the unanswered requests so that each takes effect once: those that the log holds get their replies, and
// the tickets of the rest are returned in order, to be decided again.
func (d *Doubt) Settle(ctx context.Context, log History, unanswered []uint64) (replies []machine.Reply, again []uint64, _ error) {
	if d.group != nil {
		switch err := log.Check(ctx, d.group.Events[len(d.group.Events)-1].Cursor()); {
		case err == nil:
			replies = d.group.Held.Replies
		case !journal.IsForeign(err):
			return nil, nil, err
		}
	}
	d.group = nil
	answered := make(map[uint64]bool, len(replies))
	for _, r := range replies {
		answered[r.Ticket] = true
	}
	return replies, slices.DeleteFunc(unanswered, func(ticket uint64) bool { return answered[ticket] }), nil
}
