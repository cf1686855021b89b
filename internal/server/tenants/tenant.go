package tenants

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// tenant is one workspace on this server.
type tenant struct {
	*Set
	entry directory.Entry
	log   zerolog.Logger
	// state is nil, and tried open, until the first start has ended.
	state atomic.Pointer[state]
	tried chan struct{}
	role  role
}

// state is a writer, or what callers are told in its place.
type state struct {
	writer *workspace.Workspace
	err    error
}

func newTenant(s *Set, entry directory.Entry) *tenant {
	return &tenant{Set: s, entry: entry, tried: make(chan struct{}), log: s.cfg.Writer.Logger.With().Str("workspace", entry.ID).Logger()}
}

func (t *tenant) set(now state) {
	if t.state.Swap(&now) == nil {
		close(t.tried)
	}
	if now.writer != nil {
		t.changed.fire()
	}
}

// supervise runs the workspace until the Set closes or there is no hope for it.
func (t *tenant) supervise() {
	waits := backoff.NewExponentialBackOff()
	for {
		began := time.Now()
		err := t.run()
		if time.Since(began) > waits.MaxInterval {
			waits.Reset()
		}
		switch {
		case t.ctx.Err() != nil:
			t.set(state{err: errStopping()})
			return
		case isDiskFailure(err):
			t.set(state{err: errStopping()})
			t.cfg.Fatal(fmt.Errorf("workspace %s: %w", t.entry.ID, err))
			return
		case errors.Is(err, fault.LogDamaged), errors.Is(err, fault.NotSupported):
			t.set(state{err: err})
			t.log.Error().Err(err).Str("name", t.entry.Name).Str("read_models", t.dir()).Msg("the workspace is stopped")
			if t.cfg.Leases == nil {
				return // in a cluster, the word may have been that of a NATS server that was behind
			}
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

func (t *tenant) dir() string { return filepath.Join(t.cfg.Dir, t.entry.ID) }

// run opens the workspace, and writes it whenever it is this server's.
func (t *tenant) run() (err error) {
	cfg := t.cfg.Writer
	cfg.Logger = t.log
	if cfg.Log, err = journal.Open(t.ctx, t.cfg.JetStream, t.entry.ID); err != nil {
		return err
	}
	t.starting <- struct{}{}
	cfg.Store, err = projections.Open(projections.Options{Dir: t.dir(), Cache: t.cache})
	<-t.starting
	if isDiskFailure(err) || errors.Is(err, fault.NotSupported) {
		return err
	} else if err != nil {
		// Callers are shown only the first error: the second has paths of this machine.
		return errors.Join(fault.New(fault.LogDamaged, "the workspace's read models cannot be opened. The server's log says why. 'muster rebuild' makes them again from the log"), err)
	}
	if t.cfg.Leases != nil {
		err = t.runInCluster(cfg)
	} else {
		err = t.write(t.ctx, cfg)
	}
	return errors.Join(err, cfg.Store.Close())
}

// write is one life of the workspace's writer and its services.
func (t *tenant) write(ctx context.Context, cfg workspace.Config) error {
	t.starting <- struct{}{}
	w, err := workspace.Start(ctx, cfg)
	<-t.starting
	if err != nil {
		return err
	}
	ctx, endServices := context.WithCancel(ctx)
	var services sync.WaitGroup
	for _, service := range t.cfg.Services {
		services.Go(func() { service(ctx, w) })
	}
	t.set(state{writer: w})
	select {
	case <-w.Done():
	case <-ctx.Done():
	}
	endServices()
	services.Wait()
	w.Stop()
	return w.Err()
}
