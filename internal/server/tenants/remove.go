package tenants

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/lease"
)

// A workspace is removed in two steps. First its owner records the removal in the directory, which is one atomic
// write. Then every server that reads that record deletes what it has of the workspace, and does so again at each
// start. So a crash leaves the workspace either whole or on its way out, and a server that was down catches up.

const (
	// freeTimeout bounds one attempt to delete a removed workspace's data, and freeRetry is the pause before the next.
	freeTimeout = 10 * time.Second
	freeRetry   = 5 * time.Second
)

var (
	errRemoved = fault.New(fault.WorkspaceNotFound, "the workspace has been removed")
	// errKept ends a run of the workspace whose writer was stopped for a removal that did not go through.
	errKept = fault.New(fault.Unavailable, "the workspace was not removed, and is being started again")
)

// Remove deletes a workspace in which nothing runs. In a cluster the error may be an [*Elsewhere].
// A workspace whose log is damaged cannot show what runs in it, so it is removed only with evenIfDamaged.
func (s *Set) Remove(ctx context.Context, entry directory.Entry, evenIfDamaged bool) error {
	w, err := s.Get(ctx, entry)
	switch {
	case err == nil:
		err = s.tenant(entry).askToRemove(ctx, w)
	case errors.Is(err, fault.LogDamaged) && evenIfDamaged:
		err = s.cfg.Directory.Remove(ctx, entry.ID)
	case errors.Is(err, fault.LogDamaged):
		err = fault.New(fault.LogDamaged, "the log of %q is damaged, so muster cannot tell whether its agents run. "+
			"Stop them on their nodes, then remove it with --damaged (?damaged=true)", entry.Name)
	}
	if err == nil {
		_ = s.free(entry.ID) // the workspace is gone either way, and keepFreeing reports a failure and tries again
	}
	return err
}

// askToRemove has the tenant's own goroutine stop the writer and call unlist. It asks the running writer first, so
// that the usual refusal disturbs nobody.
func (t *tenant) askToRemove(ctx context.Context, w *workspace.Workspace) error {
	if _, err := w.Do(ctx, checkUnused{}, events.Cause{}); err != nil {
		return err
	}
	answer := make(chan error, 1)
	select {
	case t.removals <- answer:
		return <-answer
	case <-w.Done():
		return fault.New(fault.Unavailable, "the workspace's writer stopped before it could be removed")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// unlist records the removal of a workspace whose writer has stopped, and answers askToRemove. It looks at the log
// once more, because a spawn may have been accepted since the running writer was asked.
func (t *tenant) unlist(ctx context.Context, cfg workspace.Config, answer chan<- error) error {
	err := contain.Panic(func() error {
		state, err := workspace.CatchUp(ctx, cfg.Log, cfg.Store, nil)
		if err != nil {
			return err
		}
		if refusal := inUse(state); refusal != nil {
			return refusal
		}
		if err := state.Err(); err != nil {
			return err
		}
		if cfg.MayWrite != nil && cfg.MayWrite(ctx) != nil {
			return fault.New(fault.Unavailable, "the workspace may have changed owner before it could be removed")
		}
		return t.cfg.Directory.Remove(ctx, t.entry.ID)
	})
	if answer <- err; err != nil {
		return errKept
	}
	t.end(errRemoved)
	return errRemoved
}

// wasRemoved reports whether the workspace has been removed. In a cluster it asks the directory's stream, since a
// standby can find the log gone before it has read why.
func (t *tenant) wasRemoved() bool {
	if t.cfg.Leases != nil {
		ctx, cancel := context.WithTimeout(t.ctx, lease.Term)
		defer cancel()
		_, _ = t.cfg.Directory.Find(ctx, t.entry.ID) // if it fails, what was read before is the best answer
	}
	return t.cfg.Directory.IsRemoved(t.entry.ID)
}

// keepFreeing deletes the data of each workspace that any server has ever removed, until the Set closes.
func (s *Set) keepFreeing() {
	var pending []string
	for seen := 0; ; {
		removed, more := s.cfg.Directory.Removals()
		pending, seen = append(pending, removed[seen:]...), len(removed)
		pending = slices.DeleteFunc(pending, func(id string) bool {
			err := s.free(id)
			if err != nil && s.ctx.Err() == nil {
				s.cfg.Writer.Logger.Warn().Err(err).Str("workspace", id).Msg("cannot delete all the data of a removed workspace; trying again")
			}
			return err == nil
		})
		var retry <-chan time.Time
		if len(pending) > 0 {
			retry = time.After(freeRetry)
		}
		select {
		case <-more:
		case <-retry:
		case <-s.ctx.Done():
			return
		}
	}
}

// free stops a removed workspace, and deletes all that NATS and this server hold of it. It is safe to repeat.
func (s *Set) free(id string) error {
	_, err, _ := s.freeing.Do(id, func() (any, error) {
		s.dropTenant(id)
		ctx, cancel := context.WithTimeout(s.ctx, freeTimeout)
		defer cancel()
		err := journal.Delete(ctx, s.cfg.JetStream, id)
		if err == nil && s.cfg.Leases != nil {
			err = s.cfg.Leases.Forget(ctx, id)
		}
		return nil, errors.Join(err, s.cfg.Removed(id),
			os.RemoveAll(filepath.Join(s.cfg.Dir, id)), os.RemoveAll(filepath.Join(s.cfg.Dir, damagedPrefix+id)))
	})
	return err
}

// dropTenant returns once a removed workspace's read models are closed.
func (s *Set) dropTenant(id string) {
	s.mu.Lock()
	t := s.byID[id]
	delete(s.byID, id)
	s.mu.Unlock()
	if t != nil {
		t.end(errRemoved)
		<-t.ended
	}
}
