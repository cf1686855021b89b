package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// retryEvery paces attempts to reach a log that does not answer.
const retryEvery = 250 * time.Millisecond

// appendError is an append that the log did not acknowledge. It may be stored all the same.
type appendError struct {
	error
	group *machine.Group
}

func (e appendError) Unwrap() error { return e.error }

// start brings up a Machine whose barrier is committed.
func (l *loop) start(ctx context.Context) error {
	for {
		state, err := catchUp(ctx, l.cfg.Log, l.cfg.Store, nil)
		if err == nil && l.cfg.MayWrite != nil {
			err = l.cfg.MayWrite(ctx)
		}
		if err != nil {
			return err
		}
		var seed [32]byte
		rand.Read(seed[:])
		settings := machine.Settings{Policy: l.cfg.Policy, Key: l.cfg.Key, Server: l.cfg.Server, Version: l.cfg.Version}
		l.machine = machine.New(state, settings, mathrand.NewChaCha8(seed), l.now())
		if err = l.step(machine.Tick{}); err == nil {
			err = l.settle(<-l.stored)
		}
		// On a conflict, a commit that was in flight has landed since the log was read.
		if !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
}

// catchUp returns the fold of the whole log. It goes on from state, which is at the store's checkpoint, or nil.
func catchUp(ctx context.Context, log *journal.Log, store *projections.Store, state *projections.State) (*projections.State, error) {
	at := store.Checkpoint()
	log.Reached(at.Sequence)
	err := log.Check(ctx, at)
	if errors.Is(err, fault.CursorTrimmed) {
		err = LoadSnapshot(ctx, log, store)
		at, state = store.Checkpoint(), nil
	}
	if isForeign(err) {
		return nil, fault.New(fault.LogDamaged, "the read models reflect event %s, which the log does not hold: it was lost, replaced or restored from an older backup. "+
			"Put the right log back, or accept this one with 'muster rebuild'", at)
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
	if state.Workspace() == nil {
		return nil, fault.New(fault.LogDamaged, "the workspace's log is empty: restore it from a backup")
	}
	if err := state.Flush(); err != nil {
		return nil, err
	}
	return state, nil
}

// recover replaces the Machine after a failed commit, and finishes its calls so that each takes effect once.
func (l *loop) recover(ctx context.Context, failed appendError) error {
	l.cfg.Logger.Warn().Err(failed).Msg("a commit was not acknowledged; reading the log again")
	var stored bool
	for {
		l.hangUp("the server is reading its log again")
		err := ctx.Err()
		if err == nil {
			err = l.start(ctx)
		}
		if err == nil {
			stored, err = l.holds(ctx, failed.group.Events)
		}
		if err == nil {
			break
		}
		if ctx.Err() != nil || errors.Is(err, fault.LogDamaged) || errors.Is(err, fault.NotSupported) || errors.Is(err, fault.CursorTrimmed) || errors.Is(err, ErrFenced) {
			return errors.Join(ctx.Err(), err)
		}
		l.cfg.Logger.Warn().Err(err).Msg("the log cannot be reached; trying again")
		l.drain()
		select {
		case <-ctx.Done():
		case <-time.After(retryEvery):
		}
	}

	if stored {
		l.answer(failed.group.Held.Replies)
	}
	// Nothing that the other calls decided was stored, so they are decided afresh.
	for _, ticket := range slices.Sorted(maps.Keys(l.calls)) {
		if err := l.step(l.calls[ticket].Request); err != nil {
			return err
		}
	}
	return nil
}

// drain waits for the commit in flight of a Machine that is about to be dropped.
func (l *loop) drain() {
	if l.inFlight != nil {
		if err := <-l.stored; err != nil {
			l.cfg.Logger.Debug().Err(err).Msg("the last commit of a dropped writer failed")
		}
		l.inFlight = nil
	}
}

// holds reports whether the log has a commit. After a barrier, the answer is final.
func (l *loop) holds(ctx context.Context, commit []events.Event) (bool, error) {
	err := l.cfg.Log.Check(ctx, commit[len(commit)-1].Cursor())
	if isForeign(err) {
		return false, nil
	}
	return err == nil, err
}

// isForeign reports whether a check found that a cursor's event is not in the log, and never was.
func isForeign(err error) bool {
	return errors.Is(err, fault.CursorAhead) || errors.Is(err, fault.CursorMismatch)
}
