package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/storage/journal"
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
		state, err := CatchUp(ctx, l.cfg.Log, l.cfg.Store, nil)
		if err == nil && l.cfg.MayWrite != nil {
			err = l.cfg.MayWrite(ctx)
		}
		if err != nil {
			return err
		}
		var seed [32]byte
		rand.Read(seed[:])
		settings := machine.Settings{Policy: l.cfg.Policy, Key: l.cfg.Key, Server: l.cfg.Server, Version: l.cfg.Version, MaxEventBytes: l.cfg.Log.MaxEventBytes()}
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

// restart replaces the Machine after a failed commit, and finishes its calls so that each takes effect once.
func (l *loop) restart(ctx context.Context, failed appendError) error {
	l.cfg.Logger.Warn().Err(failed).Msg("a commit was not acknowledged; reading the log again")
	if large, certain := errors.AsType[*journal.TooLargeError](failed); certain && !l.refuseCause(large) {
		return large // no request is to blame, so a new Machine would make the same event at once
	}
	var (
		doubt   Doubt
		replies []machine.Reply
		again   []uint64
	)
	doubt.Raise(failed.group)
	for {
		l.hangUp("the server is reading its log again")
		err := ctx.Err()
		if err == nil {
			err = l.start(ctx)
		}
		if err == nil {
			replies, again, err = doubt.Settle(ctx, l.cfg.Log, slices.Sorted(maps.Keys(l.calls)))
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

	l.answer(replies)
	for _, ticket := range again {
		if err := l.step(l.calls[ticket].Request); err != nil {
			return err
		}
	}
	return nil
}

// refuseCause refuses the calls that made an event too large to store, and reports whether there were any.
// The Machine refuses most such requests before it emits anything, and only the rest cost a restart.
func (l *loop) refuseCause(large *journal.TooLargeError) (found bool) {
	for ticket, c := range l.calls {
		if c.Cause.RequestID == large.Cause.RequestID {
			l.answer([]machine.Reply{{Ticket: ticket, Refusal: machine.TooLarge(large.Bytes, large.Limit)}})
			found = true
		}
	}
	return found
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
