package projections

import (
	"cmp"
	"fmt"
	"sort"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// maxMomentBytes bounds the callers' JSON that the replay of one moment may gather in memory.
const maxMomentBytes = 256 << 20

// moment is a point in the past, as far as it is in memory: the rows that were live at a keyframe, and all that
// changed between that and the moment. Once it is built it does not change, and any goroutine may read it.
type moment struct {
	number   uint64 // of the keyframe
	keyframe keyframe
	state    *State
	bytes    int
}

// Rewind returns the Store as it was just after the event with a sequence, which it must already reflect. The
// result answers queries about the fleet and its work, and knows nothing of who holds a token, or of mail.
// It cannot be written to, needs no closing, and works for as long as the Store does.
//
// `first` is the sequence of the oldest event that the log holds, and `read` returns one or more events that
// follow a sequence. If the moment is out of reach, the error is fault.CursorTrimmed.
func (s *Store) Rewind(sequence, first uint64, read func(after uint64) ([]events.Event, error)) (*Store, error) {
	present := &Store{models: s.models}
	m, err := query(present, func(db pebble.Reader) (*moment, error) { return findKeyframe(db, sequence, first) })
	if err != nil {
		return nil, err
	}
	past := &Store{models: s.models, past: m}
	if m.state, err = query(present, func(db pebble.Reader) (*State, error) { return m.load(db, past) }); err != nil {
		return nil, err
	}
	for state := m.state; state.head.Sequence < sequence; {
		run, err := read(state.head.Sequence)
		if err != nil {
			return nil, err
		}
		for _, e := range run[:min(uint64(len(run)), sequence-state.head.Sequence)] {
			state.Apply(e)
		}
		if state.err != nil {
			return nil, state.err
		} else if m.bytes > maxMomentBytes {
			return nil, fault.New(fault.TooLarge, "the moment %d cannot be shown: it takes over %d MiB of inputs and results to replay", sequence, maxMomentBytes>>20)
		}
	}
	return past, nil
}

// KeyframeBytes returns the size, before compression, of the copies of rows that are kept only so that
// [Store.Rewind] can start from before a sequence.
func (s *Store) KeyframeBytes(before uint64) (uint64, error) {
	return query(s, func(db pebble.Reader) (bytes uint64, _ error) {
		err := keyframes.scan(db, span{}, func(_ string, k *keyframe) bool {
			if k.At.Sequence < before {
				bytes += k.Bytes
			}
			return k.At.Sequence < before
		})
		return bytes, err
	})
}

// findKeyframe returns a moment that has yet to be loaded, with the latest keyframe from which the log reaches a
// sequence.
func findKeyframe(db rows, sequence, first uint64) (*moment, error) {
	r, err := keyframeRanges.read(db, theWorkspace)
	r = cmp.Or(r, new(keyframeRange))
	at := func(number uint64) keyframe {
		k, readErr := keyframes.read(db, padded(number))
		err = cmp.Or(err, readErr)
		return *cmp.Or(k, new(keyframe))
	}
	// firstFrom returns the number of the first keyframe that is not before a sequence.
	firstFrom := func(sequence uint64) uint64 {
		return r.Oldest + uint64(sort.Search(int(r.Next-r.Oldest), func(i int) bool { return at(r.Oldest+uint64(i)).At.Sequence >= sequence }))
	}
	usable, later := firstFrom(first-1), firstFrom(sequence+1)
	if usable < later {
		m := &moment{number: later - 1, keyframe: at(later - 1)}
		return m, err
	}
	refusal := fault.New(fault.CursorTrimmed, "that moment is no longer kept, as events or rows that it needs were trimmed or forgotten: the past begins again after a few more events")
	if usable < r.Next {
		k := at(usable)
		refusal = fault.New(fault.CursorTrimmed, "that moment is no longer kept, as events or rows that it needs were trimmed or forgotten: the earliest is sequence %d, at %s",
			k.At.Sequence, k.Time.Format(time.RFC3339Nano))
	}
	return nil, cmp.Or(err, error(refusal))
}

// load returns a State that is at the keyframe. It is never settled, so its caches keep every row that it changes.
func (m *moment) load(db rows, past *Store) (*State, error) {
	s := &State{store: past, past: m, caches: make([]interface{ isCache() }, len(tables)), head: m.keyframe.At, open: new(Changes)}
	for _, t := range tables {
		t.startEmpty(s)
	}
	for number := range m.keyframe.Parts {
		part, err := keyframeParts.read(db, partID(m.number, number))
		if err != nil || part == nil {
			return nil, cmp.Or(err, errForgotten())
		}
		for _, row := range *part {
			if err := tables[row.Table].restore(s, row); err != nil {
				return nil, err
			}
		}
	}
	for _, entry := range agents.cache(s).rows {
		lastUses.put(s, entry.row.Name, new(entry.row.Ref()))
	}
	return s, nil
}

func errForgotten() error { return fault.New(fault.CursorTrimmed, "that moment has been forgotten") }

// anyTable is what the past asks of a table, whatever its rows are.
type anyTable interface {
	startEmpty(*State)
	copyLive(*State) []exportedRow
	restore(*State, exportedRow) error
}

// tables has every table by its name.
var tables = map[string]anyTable{}

func (t *table[R]) startEmpty(s *State) { s.caches[t.slot] = &cache[R]{rows: map[string]cached[R]{}} }

func (t *table[R]) restore(s *State, in exportedRow) error {
	row, err := t.decodeKept(in)
	if err == nil {
		t.put(s, in.ID, row)
	}
	return err
}

// decodeKept decodes a copy of a row, which an earlier release may have made.
func (t *table[R]) decodeKept(in exportedRow) (*R, error) {
	row, err := t.decode(in.ID, in.Row)
	if err != nil {
		return nil, fmt.Errorf("reading the past: %w", err)
	}
	if t.upgrade != nil {
		t.upgrade(row)
	}
	return row, nil
}

// weigh adds to a moment's size what a change to a row adds.
func (t *table[R]) weigh(m *moment, old, row *R) {
	if m == nil || t.bulk == nil || row == nil {
		return
	}
	if m.bytes += t.bulk(row); old != nil {
		m.bytes -= t.bulk(old)
	}
}
