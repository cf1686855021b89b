package workspace

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

func TestLargeEventsMakeShortCommitsAndAShortTail(t *testing.T) {
	const messages, bytes = 600, 512 << 10
	store, err := projections.Open(projections.Options{Dir: "models", FS: vfs.NewMem()})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	state, err := projections.Load(store)
	if err != nil {
		t.Fatal(err)
	}
	state.Apply(events.Event{Sequence: 1, Data: &events.WorkspaceCreated{WorkspaceID: "ws_1"}})
	groups := &pipeline{state: state, open: new(Group), react: func(events.Event) {}}
	tx, text := decide.NewTx(state, groups, decide.DefaultPolicy(), nil, rand.NewChaCha8([32]byte{})), strings.Repeat("x", bytes)
	for range messages {
		tx.Boundary()
		tx.Emit(events.Cause{}, &events.DMSent{Text: text})
	}

	recent := newTail()
	for g := groups.effects().Commit; g != nil; g = groups.effects().Commit {
		groups.committed()
		recent.advance(g.Events)
		if commit, kept := len(g.Events)*bytes>>20, len(recent.recent)*bytes>>20; commit > 5 || kept > 64+5 {
			t.Fatalf("a commit of %d MiB, after which %d MiB are kept", commit, kept)
		}
	}
	if last := recent.recent[len(recent.recent)-1].Sequence; last != 1+messages || groups.backlog != 0 {
		t.Errorf("the tail ends at %d, with a backlog of %d", last, groups.backlog)
	}
}
