package projections

import (
	"fmt"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// State is the fold of every event that the writer has decided, committed or
// not. It belongs to one goroutine. The rows that it returns must not be changed.
type State struct {
	store  *Store
	caches []interface{ isCache() }
	head   events.Cursor
	open   *Changes
	err    error
	// past is set if the State replays a past moment, and is not the writer's.
	past *moment
}

// Changes are the rows that a run of events changed.
type Changes struct {
	head events.Cursor
	rows []change
}

// change is what happened to one row, or to a run of them.
type change interface {
	mergeInto(*layer)
	// vacate deletes the index keys that no longer lead to the row, and write does the rest.
	vacate(*batch)
	write(*batch)
	settle(*State)
}

// Load returns the State at the store's checkpoint.
func Load(store *Store) (*State, error) {
	if err := store.flush(); err != nil {
		return nil, err
	}
	s := &State{store: store, caches: make([]interface{ isCache() }, len(loaders)), head: store.Checkpoint(), open: new(Changes)}
	for _, load := range loaders {
		if err := load(s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Head is the position of the last event applied.
func (s *State) Head() events.Cursor { return s.head }

// Err returns the first failure to read a row or apply an event. After one, the
// State and whatever was decided from it must be dropped.
func (s *State) Err() error { return s.err }

func (s *State) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Apply folds the next event.
func (s *State) Apply(e events.Event) {
	if e.Sequence != s.head.Sequence+1 {
		s.fail(fault.New(fault.LogDamaged, "event %d follows event %d", e.Sequence, s.head.Sequence))
		return
	}
	s.head = e.Cursor()
	s.foldWorkspace(e)
	s.foldNode(e)
	s.foldAgent(e)
	s.foldActivity(e)
	s.foldProfile(e)
	s.foldAction(e)
	s.foldStop(e)
	s.foldInvocation(e)
	s.foldJobs(e)
	s.foldPool(e)
	s.foldWorktree(e)
	if s.past != nil {
		return // A past moment has only the tables that are in a keyframe.
	}
	s.foldConsumer(e)
	s.foldMailbox(e)
	s.foldWebhook(e)
	s.foldForgetting(e)
	s.foldKeyframe(e)
}

// Cut returns the changes since the last Cut. They may be written from another goroutine.
func (s *State) Cut() *Changes {
	cut := s.open
	cut.head, s.open = s.head, new(Changes)
	return cut
}

// Settle tells the State that the Store has these changes.
func (s *State) Settle(c *Changes) {
	for _, change := range c.rows {
		change.settle(s)
	}
}

// replayBatch is how many rows are changed before a replay writes them.
const replayBatch = 4096

// Replay folds a whole commit that is already in the log. Flush must follow the last.
func (s *State) Replay(commit []events.Event) error {
	for _, e := range commit {
		s.Apply(e)
	}
	if len(s.open.rows) < replayBatch {
		return s.err
	}
	return s.write()
}

// Flush writes what Replay has folded to the Store, and on to Pebble.
func (s *State) Flush() error {
	if err := s.write(); err != nil {
		return err
	}
	return s.store.flush()
}

func (s *State) write() error {
	if s.err != nil {
		return s.err
	}
	changes := s.Cut()
	if err := s.store.Write(changes); err != nil {
		return fmt.Errorf("writing the read models: %w", err)
	}
	s.Settle(changes)
	return nil
}

// Trail lists the sequences of the events about one row, oldest first, so that
// its story can be read without a scan of the log. A long one loses its middle.
type Trail []uint64

const trailLength, keptAtStart = 24, 4

// MayLack reports whether the trail may have lost events that lie between two sequences.
func (t Trail) MayLack(from, until uint64) bool {
	return len(t) == trailLength && from < t[keptAtStart] && until > t[keptAtStart-1]
}

func (t Trail) with(e events.Event) Trail {
	if len(t) < trailLength {
		return append(slices.Clip(t), e.Sequence)
	}
	return slices.Concat(t[:keptAtStart], t[keptAtStart+1:], Trail{e.Sequence})
}
