package past_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/past"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/natstest"
	"github.com/muster/muster/internal/testing/sim"
	"github.com/muster/muster/projections"
)

var seeds = flag.Uint64("seeds", 4, "how many simulated histories to look back on")

const (
	// eventsApart spaces a history out, so that a short one has many keyframes.
	eventsApart = time.Minute
	// momentsOfEach is how many moments of each history are checked.
	momentsOfEach = 8
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *projections.Store {
	t.Helper()
	store, err := projections.Open(projections.Options{FS: vfs.NewMem()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// history is a simulated fleet's events in a real log, and what its read models served at some moments.
type history struct {
	cast
	random  *rand.Rand
	events  []events.Event
	log     *journal.Log
	store   *projections.Store
	atTimes map[uint64]answers
	// snapshot was taken half way.
	snapshot bytes.Buffer
	halfWay  events.Cursor
}

func newHistory(t *testing.T, seed uint64) *history {
	t.Helper()
	h := &history{random: rand.New(rand.NewPCG(seed, 0)), store: newStore(t), atTimes: map[uint64]answers{}}
	_, err := sim.Run(sim.Options{Seed: seed, Steps: 1000, Logged: func(e events.Event) { h.events = append(h.events, e) }})
	must(t, err)
	h.cast = castOf(h.events)
	h.log, err = journal.Create(t.Context(), natstest.JetStream(t), h.events[0].Workspace, 1)
	must(t, err)
	state, err := projections.Load(h.store)
	must(t, err)

	commits := h.regroup()
	checked := h.random.Perm(len(commits))[:min(momentsOfEach, len(commits))]
	for i, commit := range commits {
		must(t, errors.Join(h.log.Append(t.Context(), commit), state.Replay(commit), state.Flush()))
		if slices.Contains(checked, i) || i == len(commits)-1 {
			h.atTimes[state.Head().Sequence] = h.served(h.store)
		}
		if i == len(commits)/2 {
			h.halfWay, err = h.store.Export(&h.snapshot)
			must(t, err)
		}
	}
	return h
}

// regroup dates the events, and joins their commits into fewer, since each costs a sync.
func (h *history) regroup() (commits [][]events.Event) {
	began := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for rest := h.events; len(rest) > 0; {
		end := rest[min(h.random.IntN(len(h.events)/15+1), len(rest)-1)].CommitEnd
		commit := rest[:end+1-rest[0].Sequence]
		for i := range commit {
			commit[i].CommitEnd, commit[i].Time = end, events.At(began.Add(time.Duration(commit[i].Sequence)*eventsApart))
		}
		commits, rest = append(commits, commit), rest[len(commit):]
	}
	return commits
}

// anyWayToAskFor returns a sequence or a time that lies in the commit which ends at a sequence.
func (h *history) anyWayToAskFor(end uint64) api.Moment {
	first := slices.IndexFunc(h.events, func(e events.Event) bool { return e.CommitEnd == end })
	e := h.events[first+h.random.IntN(int(end)-first)]
	if h.random.IntN(2) == 0 {
		return api.Moment{Sequence: e.Sequence}
	}
	return api.Moment{Time: events.At(e.Time.Add(time.Duration(h.random.IntN(2)) * (eventsApart - time.Millisecond)))}
}

// check holds a Store's past against what was served. Moments before `earliest` must be refused.
func (h *history) check(t *testing.T, when string, store *projections.Store, earliest uint64) {
	t.Helper()
	reader := past.NewReader()
	for _, end := range slices.Sorted(maps.Keys(h.atTimes)) {
		asked := h.anyWayToAskFor(end)
		if earliest > 1 {
			asked = api.Moment{Sequence: end} // The commit's start may have been trimmed.
		}
		then, at, err := reader.At(t.Context(), store, h.log, asked)
		if end < earliest {
			if !errors.Is(err, fault.CursorTrimmed) {
				t.Errorf("%s, sequence %d is before %d, and gave %v", when, end, earliest, err)
			}
			continue
		}
		if must(t, err); at.Sequence != end || at.Time != h.events[end-1].Time {
			t.Fatalf("%s, %+v is taken for %+v, and is in the commit that ends at %d", when, asked, at, end)
		}
		got, want := h.served(then), h.atTimes[end]
		for _, query := range slices.Sorted(maps.Keys(want)) {
			if got[query] != want[query] {
				t.Fatalf("%s, at sequence %d, %s is\n%s\nand was served as\n%s", when, end, query, got[query], want[query])
			}
		}
	}
}

// rebuilt folds the log, and its snapshot if it has been trimmed, into a new Store.
func (h *history) rebuilt(t *testing.T) *projections.Store {
	t.Helper()
	store := newStore(t)
	_, err := workspace.CatchUp(t.Context(), h.log, store, nil)
	must(t, err)
	return store
}

// trim drops the first quarter of the log, and returns the earliest moment that a refusal then names.
func (h *history) trim(t *testing.T) (earliest uint64) {
	t.Helper()
	must(t, h.log.SaveSnapshot(t.Context(), func(to io.Writer) (journal.Snapshot, error) {
		_, err := h.snapshot.WriteTo(to)
		return journal.Snapshot{At: h.halfWay, Rows: projections.Format}, err
	}))
	must(t, h.log.Trim(t.Context(), h.halfWay.Sequence/2))
	first, err := h.log.First(t.Context())
	must(t, err)
	_, err = h.store.Rewind(0, first, nil)
	_, named, _ := strings.Cut(fault.From(err).Message, "the earliest is sequence ")
	if _, scanErr := fmt.Sscanf(named, "%d", &earliest); scanErr != nil || earliest > first+2*uint64(time.Hour/eventsApart) {
		t.Fatalf("the log begins at %d, and the refusal is: %v", first, err)
	}
	return max(earliest, first)
}

func TestThePastIsWhatWasServed(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed+1)
			h.check(t, "as it was written", h.store, 1)
			h.check(t, "after a rebuild", h.rebuilt(t), 1)
			earliest := h.trim(t)
			h.check(t, "on a trimmed log", h.store, earliest)
			h.check(t, "after a rebuild of a trimmed log", h.rebuilt(t), earliest)
		})
	}
}

func TestReadersOfOneMomentShareIt(t *testing.T) {
	t.Parallel()
	h, reader := newHistory(t, 1), past.NewReader()
	end := h.store.Checkpoint().Sequence
	var built [4]*projections.Store
	var all sync.WaitGroup
	for i := range built {
		all.Go(func() {
			var err error
			if built[i], _, err = reader.At(t.Context(), h.store, h.log, api.Moment{Sequence: end}); err != nil {
				t.Error(err)
			} else if !maps.Equal(h.served(built[i]), h.atTimes[end]) {
				t.Error("a reader was shown something else")
			}
		})
	}
	if all.Wait(); len(slices.Compact(built[:])) != 1 {
		t.Error("the moment was built more than once")
	}
}
