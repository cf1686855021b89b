package server_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/testing/servertest"
)

type panicking struct{}

func (panicking) Decide(*decide.Tx) (decide.Outcome, *fault.Error) { panic("a bug") }

func TestAPanicRestartsOnlyItsWorkspace(t *testing.T) {
	s := servertest.Start(t)
	unlucky, other := s.Workspace("unlucky"), s.Workspace("other")
	unlucky.Identity("before")
	untouched := other.Writer()
	if _, err := unlucky.Writer().Do(t.Context(), panicking{}, events.Cause{}); err == nil {
		t.Fatal("the command succeeded")
	}
	s.AwaitLog("a bug")
	_, err := backoff.Retry(t.Context(), func() (api.Agent, error) { return unlucky.Client().Agent(t.Context(), "before", nil) }, backoff.WithMaxElapsedTime(time.Minute))
	if err != nil || other.Writer() != untouched {
		t.Errorf("the workspace answers %v, and the other has its writer: %t", err, other.Writer() == untouched)
	}
}

func TestJSONThatOthersCannotReadIsNeverServed(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	w.Post("/v1/agents", `{"name":"huge","metadata":{"n":1e999}}`).Refused(fault.InvalidRequest, "number")
	w.Post("/v1/agents", `{"name":"cut","metadata":{"half":"\ud83d"}}`)
	if body := w.Get("/v1/agents/cut").Body; !strings.Contains(body, `"half":"\ufffd"`) {
		t.Errorf("got %s", body)
	}

	// The writer stores these as an earlier release did, whose read models are folded again at an upgrade.
	stored := dispatcher.RegisterIdentity{Name: "old", Metadata: map[string]json.RawMessage{"v": []byte(`["\ud83d",1e999]`)}}
	if _, err := w.Writer().Do(t.Context(), stored, events.Cause{}); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	if body := w.Get("/v1/events").Body; !strings.Contains(body, `["\ufffd",null]`) {
		t.Errorf("got %s", body)
	}
}

func TestAPageEndsAtAFewMegabytes(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	const spawns = 20
	for i := range spawns {
		in := api.SpawnInput{Name: strings.Repeat("w", i+1), Harness: "sh", Queue: true, Task: strings.Repeat("x", 500_000)}
		if _, err := w.Client().StartSpawn(t.Context(), in, nil); err != nil {
			t.Fatal(err)
		}
	}
	listed := 0
	for q, more := (client.InvocationQuery{Limit: api.MaxPage}), true; more; more = q.Before != "" {
		page, err := w.Client().Invocations(t.Context(), q)
		if err != nil || len(page.Items) > 9 {
			t.Fatalf("a page has %d items (%v)", len(page.Items), err)
		}
		listed, q.Before = listed+len(page.Items), page.Next
	}
	if listed != spawns {
		t.Errorf("the pages have %d of %d", listed, spawns)
	}
}
