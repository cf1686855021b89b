package machine

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

func TestLargeEventsMakeShortCommits(t *testing.T) {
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

	var last uint64
	for g := groups.effects().Commit; g != nil; g = groups.effects().Commit {
		groups.committed()
		last = g.Events[len(g.Events)-1].Sequence
		if commit := len(g.Events) * bytes >> 20; commit > 5 {
			t.Fatalf("a commit of %d MiB", commit)
		}
	}
	if last != 1+messages || groups.backlog != 0 {
		t.Errorf("the last commit ends at %d, with a backlog of %d", last, groups.backlog)
	}
}

func TestLabelsCountInEveryEventThatCopiesThem(t *testing.T) {
	labels := events.Labels{"name": strings.Repeat("x", bytesPerWeight)}
	for _, e := range []events.Event{
		{Data: &events.InvocationRequested{Spawn: &events.SpawnTerms{Labels: labels}}},
		{Data: &events.AgentDeferred{Labels: labels}},
		{Data: &events.AgentExited{Labels: &labels}},
		{Data: &events.JobSubmitted{Labels: labels}},
		{Data: &events.JobEnded{Labels: labels}},
	} {
		if got := Weight(e); got != 2 {
			t.Errorf("%T weighs %d, want 2", e.Data, got)
		}
	}
}
