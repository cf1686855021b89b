package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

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

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newConfig returns a new workspace on a real log, with empty read models.
func newConfig(t *testing.T) workspace.Config {
	js := natstest.JetStream(t)
	list, err := directory.Open(t.Context(), js, 1)
	check(t, err)
	entry, _, err := list.Create(t.Context(), "test")
	check(t, err)
	log, err := journal.Open(t.Context(), js, entry.ID)
	check(t, err)
	store, err := projections.Open(projections.Options{Dir: "models", FS: vfs.NewMem()})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return workspace.Config{Log: log, Store: store, Policy: decide.DefaultPolicy(), Key: seal.NewKey("test"), Logger: zerolog.Nop()}
}

func start(t *testing.T, cfg workspace.Config) *workspace.Workspace {
	w, err := workspace.Start(t.Context(), cfg)
	check(t, err)
	t.Cleanup(w.Stop)
	return w
}

// command runs a function in the writer's loop.
type command func()

func (c command) Decide(*decide.Tx) (decide.Outcome, *fault.Error) {
	c()
	return decide.Outcome{}, nil
}

type spawnLike struct{ command }

func (spawnLike) Sheddable() {}

func TestFullQueueShedsSpawnsAndServesOthersFirst(t *testing.T) {
	cfg := newConfig(t)
	cfg.QueueSize = 1
	w := start(t, cfg)

	var order []string
	results, blocked, unblock := make(chan error), make(chan struct{}), make(chan struct{})
	do := func(c decide.Command) {
		_, err := w.Do(t.Context(), c, events.Cause{})
		results <- err
	}
	go do(command(func() { close(blocked); <-unblock }))
	<-blocked
	for range 2 {
		go do(spawnLike{func() { order = append(order, "spawn") }})
	}
	if err := <-results; !errors.Is(err, fault.WorkspaceBusy) || fault.From(err).RetryAfterMs == 0 {
		t.Fatalf("the spawn that did not fit got %v, want workspace_busy with a delay", err)
	}
	go do(command(func() { order = append(order, "release") }))
	w.AwaitQueuedRequest()
	close(unblock)
	for range 3 {
		check(t, <-results)
	}
	if want := []string{"release", "spawn"}; !slices.Equal(order, want) {
		t.Errorf("decided in the order %v, want %v", order, want)
	}
}

func TestConcurrentCommandsShareCommits(t *testing.T) {
	const callers = 1500 // more than one batch holds
	w := start(t, newConfig(t))
	before, _ := w.Tail()
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			c := dispatcher.RegisterIdentity{Name: fmt.Sprint("caller", i)}
			_, err := w.Do(t.Context(), c, events.Cause{})
			for errors.Is(err, fault.OutcomeUnknown) || errors.Is(err, fault.Unavailable) { // a slow machine outlasts Do's patience
				_, err = w.Do(t.Context(), c, events.Cause{})
			}
			if err == nil || errors.Is(err, fault.AgentExists) {
				_, err = w.Store().Agent(c.Name) // what was answered can be read
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()

	var stored, commits int
	check(t, w.Log().Replay(t.Context(), before.Sequence, func(commit []events.Event) error {
		commits++
		for _, e := range commit {
			if e.Type() == events.TypeIdentityRegistered {
				stored++
			}
		}
		return nil
	}))
	if stored != callers || commits >= callers {
		t.Errorf("%d events in %d commits, want %d in fewer", stored, commits, callers)
	}
}

func TestAbandonedRequestIsNeverDecided(t *testing.T) {
	w := start(t, newConfig(t))
	blocked, unblock := make(chan struct{}), make(chan struct{})
	go func() { _, _ = w.Do(t.Context(), command(func() { close(blocked); <-unblock }), events.Cause{}) }()
	<-blocked
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Do(gone, dispatcher.RegisterIdentity{Name: "late"}, events.Cause{}); !errors.Is(err, fault.Unavailable) {
		t.Fatalf("got %v, want unavailable", err)
	}
	close(unblock)
	// It was refused, so the name must still be free.
	_, err := w.Do(t.Context(), dispatcher.RegisterIdentity{Name: "late"}, events.Cause{})
	check(t, err)
}

func TestReadModelsOfAnotherLogAreRefused(t *testing.T) {
	cfg := newConfig(t)
	start(t, cfg).Stop()
	cfg.Log = newConfig(t).Log
	if _, err := workspace.Start(t.Context(), cfg); !errors.Is(err, fault.LogDamaged) {
		t.Fatalf("got %v, want log_damaged", err)
	}
	if last, err := cfg.Log.Last(t.Context()); err != nil || last != 2 {
		t.Errorf("the other log ends at %d (%v): nothing should have been added to its first 2 events", last, err)
	}
}
