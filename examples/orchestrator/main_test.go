package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

// orchestrate runs the example behind a proxy, and returns what gives the lists that it has asked for.
func orchestrate(t *testing.T, w *rig.Workspace, worker api.SpawnInput, count int) (lists func() []string) {
	server, err := url.Parse(w.Server.URL)
	if err != nil {
		t.Fatal(err)
	}
	var (
		mu    sync.Mutex
		asked []string
	)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(server)
			// Any read but the feed and the outcome of one invocation counts as a list.
			if path := r.In.URL.Path; r.In.Method == http.MethodGet && path != "/v1/events" && !strings.Contains(path, "/inv_") {
				mu.Lock()
				defer mu.Unlock()
				asked = append(asked, path)
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- run(ctx, client.Config{URLs: []string{proxy.URL}, Token: w.Key}, worker, count) }()
	t.Cleanup(func() {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("the orchestrator ended with %v", err)
		}
		proxy.Close()
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(asked)
	}
}

func awaitStart(w *rig.Workspace, name string, after events.Cursor) *events.AgentStarted {
	for {
		e := w.AwaitType(events.TypeAgentStarted, after)
		if started, ok := e.Data.(*events.AgentStarted); ok && started.AgentName == name {
			return started
		}
		after = e.Cursor()
	}
}

func TestKilledWorkerIsReplacedWithoutAListCall(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	adopted := w.Spawn("worker-1", "exec sleep 600")
	lists := orchestrate(t, w, rig.Script("worker", "exec sleep 600"), 2)
	victim := awaitStart(w, "worker-2", events.Cursor{})

	replace := func(meanwhile func()) {
		before := w.Now()
		if victim.PID <= 1 {
			t.Fatalf("the worker has pid %d", victim.PID)
		}
		if err := syscall.Kill(victim.PID, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		meanwhile()
		victim = awaitStart(w, "worker-2", before)
	}
	replace(func() {})
	replace(func() { w.Server.Kill(); w.Server.Start() })

	if got := lists(); !slices.Equal(got, []string{"/v1/agents"}) {
		t.Errorf("it listed %q, want the roster once", got)
	}
	if kept, err := w.Client.Agent(w.Context(), "worker-1", nil); err != nil || kept.ID != adopted.AgentID {
		t.Errorf("worker-1 is %s (%v), want the one that ran before the orchestrator", kept.ID, err)
	}
}

func TestFailingSpawnsBackOff(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	worker := rig.Script("worker", "exit 3")
	worker.StableMs = new(int64(60_000))
	orchestrate(t, w, worker, 1)

	var failed events.Event
	// The pauses start at 500 ms and grow by half, each with a jitter of up to half of itself.
	for _, leastMs := range []int64{0, 250, 375} {
		asked := w.AwaitType(events.TypeInvocationRequested, failed.Cursor())
		if pause := asked.Time.UnixMilli() - failed.Time.UnixMilli(); pause < leastMs {
			t.Errorf("it tried again after %d ms, want at least %d", pause, leastMs)
		}
		failed = w.AwaitType(events.TypeInvocationFailed, asked.Cursor())
	}
}
