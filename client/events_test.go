package client_test

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// exitLog serves a log of exits, two to a page, and refuses a cursor at its end.
func exitLog(length uint64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		after, _ := events.ParseCursor(r.FormValue("after"))
		if after.Sequence >= length {
			refuse(fault.CursorMismatch, 0)(w, r)
			return
		}
		page := api.EventPage{Latest: length}
		for n := after.Sequence + 1; n <= min(after.Sequence+2, length); n++ {
			e := events.Event{ID: ulid.Make().String(), Sequence: n, Data: &events.AgentExited{}}
			page.Events, page.Next = append(page.Events, e), e.Cursor()
		}
		data(page)(w, r)
	}
}

func cutShort(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "1000")
	_, _ = w.Write([]byte(`{"ok":true,"data":{"events":[`))
}

func TestExitsOutlastEveryKindOfOutage(t *testing.T) {
	t.Parallel()
	log := exitLog(8)
	s := play(t, log, staySilent, log, cutShort, hangUp, refuse(fault.Unavailable, 1), log)
	c := connect(t, client.Config{RetryFor: -1, RequestTimeout: 200 * time.Millisecond}, s.URL)
	var (
		got  []uint64
		last error
	)
	for exit, err := range c.Exits(t.Context(), events.Cursor{Sequence: 1}) {
		if last = err; err == nil {
			got = append(got, exit.Cursor.Sequence)
		}
	}
	if !slices.Equal(got, []uint64{2, 3, 4, 5, 6, 7, 8}) || !errors.Is(last, fault.CursorMismatch) {
		t.Errorf("got %v, then %v", got, last)
	}
}

func TestHistoryEndsThoughTheLogGrows(t *testing.T) {
	t.Parallel()
	count := 0
	for _, err := range connect(t, client.Config{}, play(t, exitLog(4), exitLog(100)).URL).History(t.Context(), client.EventQuery{}) {
		if count++; err != nil {
			t.Fatal(err)
		}
	}
	if count != 4 {
		t.Errorf("got %d events, want 4", count)
	}
}

func TestWaitExitPrefersASpawnInProgressToAnOlderExit(t *testing.T) {
	t.Parallel()
	running := api.Agent{ID: "agt_2", NodeID: "node_1"}
	exited := running
	exited.Exit = &events.AgentExited{Reason: events.ExitCrashed}
	s := play(t,
		refuse(fault.AgentNotFound, 0), data([]api.Invocation{open}),
		data(api.Invocation{ID: open.ID, Status: api.Completed, AgentID: running.ID}),
		data(running), hangUp, data(running), data(exited))
	exit, err := connect(t, client.Config{RetryFor: -1}, s.URL).WaitExit(t.Context(), "w1")
	if r := s.requests(); err != nil || exit.Reason != events.ExitCrashed || r[len(r)-1].target != "GET /v1/agents/agt_2?wait=15000" {
		t.Errorf("got %+v, %v after %+v", exit, err, r)
	}
}
