package past_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/past"
	"github.com/muster/muster/projections"
)

func TestWhatIsForgottenIsInNoMoment(t *testing.T) {
	t.Parallel()
	h, reader := newHistory(t, 2), past.NewReader()
	at := func(sequence uint64) (answers, error) {
		then, _, err := reader.At(t.Context(), h.store, h.log, api.Moment{Sequence: sequence})
		if err != nil {
			return nil, err
		}
		if _, err := then.Nodes(); err != nil {
			return nil, err
		}
		return h.served(then), nil
	}
	last, early := h.events[len(h.events)-1], h.halfWay.Sequence/2
	_, err := at(early) // The reader now keeps this moment.
	must(t, err)

	found, err := h.store.Forgettable(h.halfWay.Sequence, time.Now())
	must(t, err)
	state, err := projections.Load(h.store)
	must(t, err)
	var forgotten []string
	for _, d := range found {
		forgotten = slices.Concat(forgotten, d.AgentIDs, d.InvocationIDs, d.JobIDs)
		state.Apply(events.Event{ID: last.ID, Time: last.Time, Sequence: state.Head().Sequence + 1, Data: d})
	}
	if must(t, state.Flush()); len(forgotten) == 0 {
		t.Fatal("the history has nothing to forget")
	}

	if _, err := at(early); !errors.Is(err, fault.CursorTrimmed) {
		t.Errorf("a moment from before the forgetting gave %v", err)
	}
	later, err := at(last.Sequence)
	must(t, err)
	for _, id := range forgotten {
		for _, kind := range []string{"agent ", "invocation ", "job "} {
			if answer, asked := later[kind+id]; asked && !strings.Contains(answer, "_not_found") {
				t.Errorf("%s was forgotten, and reads %s", id, answer)
			}
		}
	}
}
