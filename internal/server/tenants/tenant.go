package tenants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
)

// tenant is one workspace on this server.
type tenant struct {
	*Set
	entry directory.Entry
	log   zerolog.Logger
	// ctx ends when the Set closes or the workspace is removed. `ended` is closed once supervise has returned.
	ctx   context.Context
	end   context.CancelCauseFunc
	ended chan struct{}
	// removals takes requests to remove the workspace, while its writer runs. Each is where to send the answer.
	removals chan chan<- error
	// Until the first start has succeeded or failed, `state` is nil and the channel `tried` is open.
	state atomic.Pointer[state]
	tried chan struct{}
	role  role
	// lacksHistory says that the log had lost its start, or part of its middle, when it was opened.
	lacksHistory atomic.Bool
}

// state is a running writer, or the error that callers get instead.
type state struct {
	writer *workspace.Workspace
	err    error
}

func newTenant(s *Set, entry directory.Entry) *tenant {
	t := &tenant{
		Set: s, entry: entry, log: s.cfg.Writer.Logger.With().Str("workspace", entry.ID).Logger(),
		tried: make(chan struct{}), ended: make(chan struct{}), removals: make(chan chan<- error),
	}
	t.ctx, t.end = context.WithCancelCause(s.ctx)
	return t
}

// whyEnded is the error that callers get once ctx has ended.
func (t *tenant) whyEnded() error {
	if errors.Is(context.Cause(t.ctx), errRemoved) {
		return errRemoved
	}
	return errStopping()
}

func (t *tenant) set(now state) {
	if t.state.Swap(&now) == nil {
		close(t.tried)
	}
	if now.writer != nil {
		t.changed.fire()
	}
}

// supervise runs the workspace, and restarts it after a failure, until ctx ends or the failure is one that a
// restart cannot mend.
func (t *tenant) supervise() {
	defer close(t.ended)
	waits := backoff.NewExponentialBackOff()
	for {
		began := time.Now()
		err := contain.Panic(t.run)
		if time.Since(began) > waits.MaxInterval {
			waits.Reset()
		}
		if t.wasRemoved() {
			t.end(errRemoved)
		}
		switch {
		case t.ctx.Err() != nil:
			t.set(state{err: t.whyEnded()})
			return
		case isDiskFailure(err):
			t.set(state{err: errStopping()})
			t.cfg.Fatal(fmt.Errorf("workspace %s: %w", t.entry.ID, err))
			return
		case errors.Is(err, fault.LogDamaged), errors.Is(err, fault.NotSupported):
			t.set(state{err: err})
			t.log.Error().Err(err).Str("name", t.entry.Name).Str("read_models", t.dir()).Msg("the workspace is stopped")
			if t.cfg.Leases == nil {
				return // only a cluster tries again, where the report may have come from a NATS server that was behind
			}
		case errors.Is(err, errRefolding), errors.Is(err, errKept):
			t.set(state{err: err})
		default:
			t.set(state{err: fault.New(fault.Unavailable, "the workspace's writer failed, and is being started again")})
			t.log.Error().Err(err).Msg("the workspace's writer failed; starting it again")
		}
		select {
		case <-time.After(waits.NextBackOff()):
		case <-t.ctx.Done():
			return
		}
	}
}

func isDiskFailure(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EIO || errno == syscall.ENOSPC || errno == syscall.EDQUOT || errno == syscall.EROFS
}

// inTurn runs work that reads a log or its read models, waiting first if too many tenants are doing so.
func (t *tenant) inTurn(work func() error) error {
	t.starting <- struct{}{}
	defer func() { <-t.starting }()
	return work()
}

// run opens the workspace, and writes it whenever it is this server's.
func (t *tenant) run() (err error) {
	cfg := t.cfg.Writer
	cfg.Logger, cfg.Marks = t.log, t.cfg.Marks(t.entry.ID)
	if cfg.Log, err = journal.Open(t.ctx, t.cfg.JetStream, t.entry.ID); err != nil {
		return err
	}
	if err := t.checkLog(cfg); err != nil {
		return err
	}
	if err := t.inTurn(func() (err error) { cfg.Store, err = t.openModels(); return err }); err != nil {
		return err
	}
	err = contain.Panic(func() error {
		if t.cfg.Leases != nil {
			return t.runInCluster(cfg)
		}
		return t.write(t.ctx, cfg)
	})
	err = errors.Join(err, contain.Panic(cfg.Store.Close))
	select {
	case <-cfg.Store.Damaged():
		return cmp.Or(t.setModelsAside(), error(errRefolding))
	default:
		return err
	}
}

// checkLog refuses a log that has lost its end, since a writer would act on a past that is
// not the true one. Older events that are lost are only reported: if the read models have
// yet to fold them the writer cannot start, and otherwise it does not need them.
func (t *tenant) checkLog(cfg workspace.Config) error {
	if err := cfg.Log.Holds(t.ctx, cfg.Marks.Read()...); err != nil {
		return err
	}
	err := cfg.Log.Whole(t.ctx)
	if t.lacksHistory.Store(errors.Is(err, fault.LogDamaged)); !t.lacksHistory.Load() {
		return err
	}
	t.log.Error().Err(err).Str("name", t.entry.Name).Msg("the log has lost events; whatever needs them is refused")
	return nil
}

// write runs the workspace's writer and its services once, until they stop.
func (t *tenant) write(ctx context.Context, cfg workspace.Config) error {
	var w *workspace.Workspace
	if err := t.inTurn(func() (err error) { w, err = workspace.Start(ctx, cfg); return err }); err != nil {
		return err
	}
	if err := cfg.Log.Compress(ctx); err != nil && ctx.Err() == nil { // before retention can change the stream's settings
		t.log.Warn().Err(err).Msg("compression could not be turned on for the log")
	}
	serving, endServices := context.WithCancel(ctx)
	services, serving := errgroup.WithContext(serving)
	for _, service := range t.cfg.Services {
		services.Go(func() error { return contain.Panic(func() error { service(serving, w); return nil }) })
	}
	t.set(state{writer: w})
	var removal chan<- error
	select {
	case <-w.Done():
	case <-cfg.Store.Damaged():
	case <-serving.Done():
	case removal = <-t.removals:
	}
	endServices()
	panicked := services.Wait()
	w.Stop()
	if removal != nil {
		return t.unlist(ctx, cfg, removal)
	}
	return errors.Join(w.Err(), panicked)
}
