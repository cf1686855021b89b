package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

func TestRoutesAnswerAsTheyWouldHaveThen(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("acme")
	n := w.Node("box")
	first := w.Spawn(n, "fixer")
	servertest.Data[api.AgentJob](w.Post("/v1/jobs", api.JobInput{Key: "gate", Approval: true, Spawn: api.SpawnInput{Harness: servertest.Harness}}))
	w.AwaitEvent(client.EventQuery{Types: []events.Type{events.TypeJobApprovalRequested}})
	paths := []string{"agents?counts", "agents/fixer?", "agents?status=exited", "nodes/box/agents?", "invocations?", "jobs?", "jobs/gate?", "workflows?", "questions?", "why/fixer?"}
	then, served := w.Sequence(), map[string]string{}
	for _, path := range paths {
		served[path] = string(servertest.Data[json.RawMessage](w.Get("/v1/" + path)))
	}

	n.Granted(&wire.AgentDeregister{Request: servertest.Request(), AgentID: first.AgentID, Exit: &wire.Exit{Code: new(1), Stable: true, LogTail: "a secret"}})
	exited := w.Sequence()
	w.Spawn(n, "fixer")
	w.Spawn(n, "later")
	servertest.Data[api.AgentJob](w.Post("/v1/jobs/gate/cancel?wait=60000", nil))
	servertest.Data[api.Node](w.Post("/v1/nodes/box/drain", nil))

	at := fmt.Sprint("&at=", then)
	for _, path := range paths {
		if got := string(servertest.Data[json.RawMessage](w.Get("/v1/" + path + at))); got != served[path] {
			t.Errorf("%s is\n%s\nand was\n%s", path, got, served[path])
		}
	}
	past := w.Client().At(api.Moment{Sequence: then})
	if nodes, err := past.Nodes(t.Context(), client.NodeQuery{}); err != nil || nodes.At.Sequence != then || nodes.Sequence != then || !nodes.Items[0].Ready || nodes.Items[0].LastHeartbeatAt != nil {
		t.Errorf("the nodes were %+v (%v)", nodes, err)
	}
	if _, err := past.Agent(t.Context(), "later", nil); !errors.Is(err, fault.AgentNotFound) {
		t.Errorf("an agent that was yet to come gave %v", err)
	}
	if _, err := past.UndrainNode(t.Context(), "box"); !errors.Is(err, fault.InvalidRequest) {
		t.Errorf("a change to the past gave %v", err)
	}
	if now, err := w.Client().At(api.Moment{Time: events.At(time.Now().Add(time.Second))}).Agents(t.Context(), client.AgentQuery{}); err != nil || len(now.Items) != 2 {
		t.Errorf("a clock that is a little ahead was shown %+v (%v)", now, err)
	}

	// A token is judged as it is now, and holds in the past too.
	watcher := w.Observer("watcher", api.ScopeAgents)
	if gone := servertest.Data[api.Agent](watcher.Get(fmt.Sprint("/v1/agents/fixer?include_exited&at=", exited))); gone.Exit.LogTail != withhold.Notice {
		t.Errorf("an observer reads %q in the past", gone.Exit.LogTail)
	}
	watcher.Get("/v1/nodes?" + at).Refused(fault.InsufficientScope)

	w.Get("/v1/agents?at=999999").Refused(fault.CursorAhead, "a bare number is a sequence")
	w.Get("/v1/agents?at=30d").Refused(fault.CursorTrimmed, "before the workspace was made")
	w.Get("/v1/agents?at=2999-01-01T00:00:00Z").Refused(fault.InvalidRequest, "in the future")
	w.Get("/v1/agents?at=2026-01-01+09:00").Refused(fault.InvalidRequest, "names no zone")
	w.Get("/v1/agents/fixer?wait=1000"+at).Refused(fault.InvalidRequest, "?wait=")
	w.Get("/v1/subscriptions?"+at).Refused(fault.InvalidRequest, "only the present")
	w.Post("/v1/nodes/box/undrain?"+at, nil).Refused(fault.InvalidRequest, "only the present")
}

func TestEventsOfAPeriod(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("acme")
	for i := range 6 {
		w.Identity(fmt.Sprint("person", i))
	}
	all := w.Events(client.EventQuery{})
	from, to := all[len(all)-5], all[len(all)-2]
	// Events can share a millisecond, so a period of time may take in their neighbours.
	inTime := slices.DeleteFunc(slices.Clone(all), func(e events.Event) bool { return e.Time.Before(from.Time.Time) || e.Time.After(to.Time.Time) })
	for name, c := range map[string]struct {
		since, until api.Moment
		want         []events.Event
	}{
		"sequences":           {api.Moment{Sequence: from.Sequence}, api.Moment{Sequence: to.Sequence}, all[len(all)-5 : len(all)-1]},
		"times":               {api.Moment{Time: from.Time}, api.Moment{Time: to.Time}, inTime},
		"from before the log": {api.Moment{Time: events.At(from.Time.Add(-time.Hour))}, api.Moment{Sequence: all[len(all)-1].Sequence}, all},
		"from after its end":  {api.Moment{Time: events.At(time.Now().Add(time.Second))}, api.Moment{Sequence: to.Sequence}, nil},
	} {
		var got []events.Event
		for e, err := range w.Client().Follow(t.Context(), client.EventQuery{Since: &c.since, Until: &c.until, Limit: 2}) {
			if got = append(got, e); err != nil {
				t.Fatal(name, err)
			}
		}
		if !slices.EqualFunc(got, c.want, func(a, b events.Event) bool { return a.ID == b.ID }) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}

	stream := w.With("Accept", "text/event-stream").Open("GET", fmt.Sprintf("/v1/events?since=%d&until=%d", to.Sequence, to.Sequence), nil)
	defer stream.Body.Close()
	if body, err := io.ReadAll(stream.Body); err != nil || strings.Count(string(body), "specversion") != 1 || !strings.Contains(string(body), "event: end") {
		t.Errorf("the stream of one event is %s (%v)", body, err)
	}
	w.Get("/v1/events?since=1m&until=1h").Refused(fault.InvalidRequest, "ends before it starts")
	w.Get("/v1/events?since=3&until=2").Refused(fault.InvalidRequest, "ends before it starts")
	w.Get("/v1/events?until=30d").Refused(fault.CursorTrimmed, "before the workspace was made")
}

func TestAPastStoryNamesTheKeyThatAsked(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("acme")
	w.Node("box")
	key := servertest.Data[api.Key](w.Post("/v1/keys", api.NewKey{Name: "deploys"}))
	servertest.Data[api.Node](s.As(key.Token).Post("/v1/nodes/box/drain", nil))
	servertest.Data[api.Node](w.Post("/v1/nodes/box/undrain", nil))
	now := string(servertest.Data[json.RawMessage](w.Get("/v1/why/box")))
	then := string(servertest.Data[json.RawMessage](w.Get(fmt.Sprint("/v1/why/box?at=", w.Sequence()))))
	if then != now || !strings.Contains(then, "key deploys") {
		t.Errorf("the story is\n%s\nand at the same moment in the past\n%s", now, then)
	}
}
