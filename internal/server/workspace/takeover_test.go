package workspace_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/natstest"
	"github.com/muster/muster/projections"
)

// Nothing tells the first writer of the second, so only the log can stop it.
func TestAWriterThatWasTakenOverConfirmsNoReadAndGivesUp(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	succeed := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	list, err := directory.Open(ctx, js, 1)
	succeed(err)
	entry, _, err := list.Create(ctx, "a")
	succeed(err)
	log, err := journal.Open(ctx, js, entry.ID)
	succeed(err)
	var owner atomic.Value
	config := func(name string) workspace.Config {
		store, err := projections.Open(projections.Options{Dir: t.TempDir()})
		succeed(err)
		t.Cleanup(func() { store.Close() })
		return workspace.Config{Log: log, Store: store, Policy: decide.DefaultPolicy(), Key: seal.NewKey("k"), Server: name, MayWrite: func(context.Context) error {
			if owner.Load() != name {
				return workspace.ErrFenced
			}
			return nil
		}}
	}
	start := func(cfg workspace.Config) *workspace.Workspace {
		owner.Store(cfg.Server)
		w, err := workspace.Start(ctx, cfg)
		succeed(err)
		t.Cleanup(w.Stop)
		return w
	}
	write := func(w *workspace.Workspace) error {
		_, err := w.Do(ctx, dispatcher.IssueEnrolment{Name: "alpha"}, events.Cause{})
		return err
	}

	first, standby := start(config("first")), config("second")
	follower := workspace.Follower{Log: log, Store: standby.Store}
	for range 2 {
		succeed(errors.Join(write(first), first.Confirm(ctx), follower.CatchUp(ctx)))
		if got, want := standby.Store.Checkpoint(), first.Store().Checkpoint(); got != want {
			t.Fatalf("the follower is at %s, and the writer at %s", got, want)
		}
	}

	second := start(standby)
	end, _ := second.Tail()
	if err := first.Confirm(ctx); !errors.Is(err, fault.Unavailable) {
		t.Errorf("a stale read was confirmed: %v", err)
	}
	if err := write(first); err == nil {
		t.Fatal("the first writer wrote")
	}
	if <-first.Done(); !errors.Is(first.Err(), workspace.ErrFenced) {
		t.Errorf("it stopped with %v", first.Err())
	}
	if last, err := log.Last(ctx); err != nil || last != end.Sequence {
		t.Errorf("the log went from %d to %d (%v)", end.Sequence, last, err)
	}
	succeed(write(second))
}
