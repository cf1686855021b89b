package workspace

import (
	"context"
	"slices"
	"sync"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// recentWeight is the least weight of recent events that is kept in memory, so that subscribers who keep up never
// read from the log.
const recentWeight = 4096

// tail is the end of the committed log, for those who wait on it.
type tail struct {
	mu     sync.Mutex
	recent []events.Event // contiguous, and never empty once the writer has started
	weight int            // the total weight of `recent`
	// moved is closed, and replaced, at each commit.
	moved chan struct{}
	// ending holds the waiters for a change to an invocation, agent, job, workflow or mailbox, by its id or topic.
	ending map[string][]chan struct{}
}

func newTail() *tail { return &tail{moved: make(chan struct{}), ending: map[string][]chan struct{}{}} }

func (t *tail) advance(commit []events.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := len(t.recent); n > 0 && t.recent[n-1].Sequence+1 != commit[0].Sequence {
		// A recovery folded events that never passed here, so every waiter looks again.
		t.recent, t.weight = nil, 0
		for id := range t.ending {
			t.ended(id)
		}
	}
	if t.weight >= 2*recentWeight {
		t.trim()
	}
	t.recent = append(t.recent, commit...)
	close(t.moved)
	t.moved = make(chan struct{})
	for _, e := range commit {
		t.weight += machine.Weight(e)
		switch d := e.Data.(type) {
		case *events.JobEnded:
			t.ended(d.JobID)
		case *events.WorkflowEnded:
			t.ended(d.WorkflowID)
		case *events.InvocationCompleted, *events.InvocationFailed:
			t.ended(e.Refs().InvocationID)
			t.ended(e.Refs().AgentID) // with its last prompt, an agent may become idle
		case *events.AgentExited, *events.IdentityRemoved, *events.AgentActivityChanged:
			t.ended(e.Refs().AgentID)
		}
	}
}

// trim drops the oldest events. It copies the rest, because readers may still hold the old array.
func (t *tail) trim() {
	kept := t.recent
	for ; t.weight-machine.Weight(kept[0]) >= recentWeight; kept = kept[1:] {
		t.weight -= machine.Weight(kept[0])
	}
	t.recent = append(make([]events.Event, 0, 2*len(kept)+journal.MaxBatch), kept...)
}

func (t *tail) announce(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended(id)
}

func (t *tail) ended(id string) {
	for _, waiter := range t.ending[id] {
		close(waiter)
	}
	delete(t.ending, id)
}

func (t *tail) watch(id string) (ended <-chan struct{}, forget func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	waiter := make(chan struct{})
	t.ending[id] = append(t.ending[id], waiter)
	return waiter, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.ending[id] = slices.DeleteFunc(t.ending[id], func(c chan struct{}) bool { return c == waiter }); len(t.ending[id]) == 0 {
			delete(t.ending, id)
		}
	}
}

// Tail returns the position of the last committed event, and a channel that is closed when it moves.
func (w *Workspace) Tail() (events.Cursor, <-chan struct{}) {
	w.tail.mu.Lock()
	defer w.tail.mu.Unlock()
	return w.tail.recent[len(w.tail.recent)-1].Cursor(), w.tail.moved
}

// Events returns the first committed events after a sequence, at most limit. They must not be changed.
func (w *Workspace) Events(ctx context.Context, after uint64, limit int) ([]events.Event, error) {
	w.tail.mu.Lock()
	recent := w.tail.recent
	w.tail.mu.Unlock()
	first, last := recent[0].Sequence, recent[len(recent)-1].Sequence
	if after+1 < first {
		return w.cfg.Log.Page(ctx, after, last, limit)
	}
	recent = recent[min(after, last)+1-first:]
	return slices.Clip(recent[:min(limit, len(recent))]), nil
}

// AwaitInvocation returns an invocation once it has ended, or as it is when ctx ends.
func (w *Workspace) AwaitInvocation(ctx context.Context, id string) (v *projections.Invocation, err error) {
	w.await(ctx, id, func() bool {
		v, err = w.cfg.Store.Invocation(id)
		return err != nil || !v.Open()
	})
	return v, err
}

// AwaitExit returns once an agent has left the roster, or when ctx ends.
func (w *Workspace) AwaitExit(ctx context.Context, agentID string) (err error) {
	w.await(ctx, agentID, func() bool {
		var a *projections.Agent
		a, err = w.cfg.Store.Agent(agentID)
		return err != nil || !a.OnRoster()
	})
	return err
}

// AwaitAgent calls `over` at once, and again whenever an agent's activity changes or it exits, until `over`
// returns true or ctx ends.
func (w *Workspace) AwaitAgent(ctx context.Context, agentID string, over func() bool) {
	w.await(ctx, agentID, over)
}

// await calls `over` at once, and again after each announcement for `id`, until it returns true or the writer
// stops. If ctx ends, it calls `over` one last time.
func (w *Workspace) await(ctx context.Context, id string, over func() bool) {
	for again := true; again; {
		ended, forget := w.tail.watch(id) // before the read, so that no end falls between the two
		again = !over() && ctx.Err() == nil
		if again {
			select {
			case <-ended:
			case <-ctx.Done():
			case <-w.stopping:
				again = false
			}
		}
		forget()
	}
}
