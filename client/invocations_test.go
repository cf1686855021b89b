package client_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
)

func TestSpawnWaitsForTheFailure(t *testing.T) {
	t.Parallel()
	failed := api.Invocation{ID: "inv_1", Status: api.Failed, Failure: &fault.Error{Code: fault.SpawnFailed, ExitCode: new(7)}}
	s := play(t, data(open), hangUp, data(open), data(failed))
	heard := 0
	got, err := connect(t, client.Config{}, s.URL).Spawn(t.Context(), worker, &client.InvokeOptions{Progress: func(api.Invocation) { heard++ }})
	if !errors.Is(err, fault.SpawnFailed) || *fault.From(err).ExitCode != 7 || got.Invocation.Status != api.Failed || heard != 2 {
		t.Errorf("got %+v, %v, and progress %d times", got, err, heard)
	}
}

func TestSpawnThatLosesItsServerNamesTheInvocation(t *testing.T) {
	t.Parallel()
	got, err := connect(t, client.Config{RetryFor: -1}, play(t, data(open), hangUp).URL).Spawn(t.Context(), worker, nil)
	if f := fault.From(err); f.Code != fault.OutcomeUnknown || f.InvocationID != open.ID || got.Invocation.ID != open.ID {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestSpawnSendsLabelsAndTextAsTheyAre(t *testing.T) {
	t.Parallel()
	s := play(t, data(open))
	in := api.SpawnInput{Name: "w1", Harness: "sh", Task: "<é>"}
	opts := &client.InvokeOptions{IdempotencyKey: "k", Node: "a/b", Labels: map[string]string{"ticket": "7"}}
	if _, err := connect(t, client.Config{}, s.URL).StartSpawn(t.Context(), in, opts); err != nil {
		t.Fatal(err)
	}
	want := seen{"POST /v1/nodes/a%2Fb/actions/spawn/invoke", "k", `{"input":{"cli":"sh","name":"w1","task":"<é>","ticket":"7"}}`}
	if got := s.requests()[0]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadSpawnsAreNotSent(t *testing.T) {
	t.Parallel()
	s := play(t, data(completed))
	c := connect(t, client.Config{}, s.URL)
	for name, test := range map[string]struct {
		in   api.SpawnInput
		opts client.InvokeOptions
		want fault.Code
	}{
		"a label that is a field":  {worker, client.InvokeOptions{Labels: map[string]string{"cwd": "/"}}, fault.InvalidRequest},
		"a label that is an alias": {worker, client.InvokeOptions{Labels: map[string]string{"target": "prod"}}, fault.InvalidRequest},
		"a key with a line break":  {worker, client.InvokeOptions{IdempotencyKey: "a\nb"}, fault.InvalidIdempotencyKey},
		"a task in Latin-1":        {api.SpawnInput{Task: "caf\xe9"}, client.InvokeOptions{}, fault.InvalidRequest},
		"a task over the limit":    {api.SpawnInput{Task: strings.Repeat("x", api.MaxBodyBytes)}, client.InvokeOptions{}, fault.TooLarge},
	} {
		if _, err := c.Spawn(t.Context(), test.in, &test.opts); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
	if sent := s.requests(); len(sent) > 0 {
		t.Errorf("sent %+v", sent)
	}
}

func TestReleaseBindsToTheAgentBeforeItsFirstTry(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		server *script
		key    string
		want   string
	}{
		"a live agent":        {play(t, data(api.Agent{ID: "agt_1", Name: "w1"}), hangUp, data(completed)), "", `{"input":{"name":"w1","agent_id":"agt_1"}}`},
		"a spawn in progress": {play(t, refuse(fault.AgentNotFound, 0), hangUp, data(completed)), "", `{"input":{"name":"w1"}}`},
		"the caller's key":    {play(t, hangUp, data(completed)), "k", `{"input":{"name":"w1"}}`},
	} {
		got, err := connect(t, client.Config{}, test.server.URL).Release(t.Context(), api.ReleaseInput{Name: "w1"}, &client.InvokeOptions{IdempotencyKey: test.key})
		r := test.server.requests()
		if tries := r[len(r)-2:]; err != nil || !got.Confirmed || tries[0] != tries[1] || tries[0].body != test.want {
			t.Errorf("%s: got %v after %+v", name, err, r)
		}
	}
}
