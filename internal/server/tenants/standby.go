package tenants

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/lease"
)

// followEvery is how far behind the log a standby's read models may fall.
const followEvery = time.Second

// errStandingBy is the state of a tenant whose workspace this server does not own.
var errStandingBy = fault.New(fault.Unavailable, "the workspace is between owners")

// role is what the coordinator and a tenant's goroutine share.
type role struct {
	mu sync.Mutex
	// wanted says that this server should claim the workspace.
	wanted bool
	// endTerm is set while this server owns the workspace. Calling it stops the writer.
	endTerm context.CancelFunc

	// owner is the other server that holds it, and ownerLasts ends when that changes.
	owner       lease.Server
	ownerLasts  context.Context
	forgetOwner context.CancelFunc
}

// assign tells the tenant whether to claim its workspace or to give it up. The coordinator calls it after each
// renewal.
func (t *tenant) assign(wanted, stepDown bool) {
	_ = t.elsewhere() // called for its side effect: it ends the forwarding to an owner that has been replaced
	t.role.mu.Lock()
	defer t.role.mu.Unlock()
	t.role.wanted = wanted
	if _, mine := t.cfg.Leases.Owner(t.entry.ID); t.role.endTerm != nil && (stepDown || !mine) {
		t.role.endTerm()
	}
}

// runInCluster alternates between standing by and, while this server owns the workspace, writing it.
func (t *tenant) runInCluster(cfg workspace.Config) error {
	leases, id := t.cfg.Leases, t.entry.ID
	cfg.MayWrite = func(ctx context.Context) error {
		err := leases.Keep(ctx, id)
		if errors.Is(err, lease.ErrTaken) {
			return workspace.ErrFenced
		}
		return err
	}
	for {
		if err := t.standBy(&workspace.Follower{Log: cfg.Log, Store: cfg.Store}); err != nil {
			return err
		}
		t.log.Info().Msg("this server owns the workspace")
		term, end := context.WithCancel(t.ctx)
		t.setTerm(end)
		err := t.write(term, cfg)
		ended := term.Err() != nil && errors.Is(err, context.Canceled)
		end()
		t.setTerm(nil)
		if errors.Is(err, errRemoved) {
			return err // the claim is kept, so that no server which has yet to read of the removal starts a writer
		}
		t.set(state{err: errStandingBy})
		// If this fails, the claim ends with the lease, or this server takes the workspace up again.
		_ = leases.Release(context.WithoutCancel(t.ctx), id)
		if err != nil && !ended && !errors.Is(err, workspace.ErrFenced) {
			return err
		}
		t.log.Info().Msg("this server no longer owns the workspace")
	}
}

func (t *tenant) setTerm(end context.CancelFunc) {
	t.role.mu.Lock()
	defer t.role.mu.Unlock()
	t.role.wanted, t.role.endTerm = false, end
}

func (t *tenant) isWanted() bool {
	t.role.mu.Lock()
	defer t.role.mu.Unlock()
	return t.role.wanted
}

// standBy follows the log, and returns nil once this server has claimed the workspace.
func (t *tenant) standBy(follower *workspace.Follower) error {
	for due := time.Now(); t.ctx.Err() == nil; {
		changed := t.changed.next()
		if !time.Now().Before(due) {
			err := t.inTurn(func() error { return follower.CatchUp(t.ctx) })
			switch due = time.Now().Add(followEvery); {
			case err == nil:
				t.set(state{err: errStandingBy})
			case isDiskFailure(err), errors.Is(err, fault.LogDamaged), errors.Is(err, fault.NotSupported):
				return err
			default: // an election, most likely
				t.log.Debug().Err(err).Msg("cannot follow the log")
			}
		}
		if t.isWanted() && t.cfg.Leases.Claim(t.ctx, t.entry.ID) == nil {
			return nil
		}
		select {
		case <-changed:
		case <-follower.Store.Damaged():
			return errRefolding
		case <-t.ctx.Done():
		}
	}
	return t.ctx.Err()
}
