package lifecycle_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// counted is an agent that notes each launch, and lives on.
const counted = `echo "$MUSTER_AGENT_NAME" >>"$HOME/launches"; exec sleep 600`

func wantLaunches(t *testing.T, w *rig.Workspace, want int) {
	t.Helper()
	var launches []string
	w.Eventually("the agents to note their launches", func() bool {
		text, _ := os.ReadFile(w.Path("launches"))
		launches = strings.Fields(string(text))
		return len(launches) >= want
	})
	if len(launches) != want {
		t.Errorf("want %d launches, got %v", want, launches)
	}
}

// spawnQuitter starts an agent, and returns what makes it exit with status 7.
func spawnQuitter(w *rig.Workspace) (quit func()) {
	spawned := w.Spawn("quitter", `until test -e "$HOME/quit"; do sleep 0.05; done; echo bye; exit 7`)
	return func() {
		w.WriteFile("quit", "")
		w.Eventually("the agent to end", func() bool { return !rig.Alive(spawned.PID) })
	}
}

func wantQuit(t *testing.T, exit events.AgentExited) {
	t.Helper()
	if exit.Reason != events.ExitCrashed || exit.ExitCode == nil || *exit.ExitCode != 7 || exit.LogTail != "bye" || !exit.Confirmed {
		t.Errorf("got %+v", exit)
	}
}

func TestKillingTheServerLosesNothing(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Node("beta")
	stayer, quit := w.Spawn("stayer", "exec sleep 600"), spawnQuitter(w)
	// This watcher is never restarted: it has to ride out the outage.
	var (
		watcher  sync.WaitGroup
		watched  client.Exit
		watchErr error
	)
	exits := w.Client.Exits(w.Context(), events.Cursor{})
	watcher.Go(func() {
		for watched, watchErr = range exits {
			break
		}
	})

	const inFlight = 8
	start := func(i int) api.Invocation {
		name := fmt.Sprint("w", i)
		inv, err := w.Client.StartSpawn(w.Context(), rig.Script(name, counted), &client.InvokeOptions{IdempotencyKey: name})
		if err != nil {
			t.Fatal(err)
		}
		return inv
	}
	var acknowledged []api.Invocation
	for i := range inFlight {
		acknowledged = append(acknowledged, start(i))
	}
	w.Server.Kill()
	quit()
	w.Server.Start()

	for i, inv := range acknowledged {
		if again := start(i); again.ID != inv.ID {
			t.Errorf("its key gave %s before the restart, and %s after", inv.ID, again.ID)
		}
		if _, err := w.Client.WaitInvocation(w.Context(), inv.ID, nil); err != nil {
			t.Errorf("%s: %v", inv.ID, err)
		}
	}
	wantLaunches(t, w, inFlight)
	if watcher.Wait(); watchErr != nil {
		t.Fatal(watchErr)
	}
	wantQuit(t, watched.AgentExited)
	if agent, err := w.Client.Agent(w.Context(), "stayer", nil); agent.Status != api.AgentActive || !rig.Alive(stayer.PID) {
		t.Errorf("got %+v, %v", agent, err)
	}
	if got := w.Events(events.TypeAgentExited, events.TypeNodeOffline); len(got) != 1 {
		t.Errorf("want the one exit and no node offline, got %d such events", len(got))
	}
}

func TestAKilledNodeTakesItsAgentsBack(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--offline-after", "100ms")
	node := w.Node("alpha")
	stayer, quit := w.Spawn("stayer", counted), spawnQuitter(w)

	node.Kill()
	offline := w.AwaitType(events.TypeNodeOffline, events.Cursor{})
	if agent, err := w.Client.Agent(w.Context(), "stayer", nil); agent.Status != api.AgentUnreachable {
		t.Errorf("with its node down: got %+v, %v", agent, err)
	}
	quit()
	node.Start()
	w.AwaitType(events.TypeNodeOnline, offline.Cursor())

	wantQuit(t, w.AwaitExit("quitter"))
	if agent, err := w.Client.Agent(w.Context(), "stayer", nil); agent.Status != api.AgentActive || !rig.Alive(stayer.PID) {
		t.Errorf("with its node back: got %+v, %v", agent, err)
	}
	if proof, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "stayer"}, nil); !proof.Confirmed || rig.Alive(stayer.PID) {
		t.Errorf("the new daemon did not stop the old one's agent: %+v, %v", proof, err)
	}
	wantLaunches(t, w, 1)
}

func TestDeletedReadModelsGiveTheSameAnswersAndStartNothing(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Spawn("running", counted)
	w.Spawn("released", counted)
	w.AwaitExit(w.Spawn("finished", "true").AgentID)
	wantLaunches(t, w, 2)
	if _, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "released"}, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Client.Spawn(w.Context(), api.SpawnInput{Name: "failed", Harness: "sh", Args: []string{"-c", "exit 1"}, StableMs: new(int64(60_000))}, nil); !errors.Is(err, fault.SpawnFailed) {
		t.Fatal(err)
	}
	before, end := answers(t, w), w.Now()

	w.Server.Stop()
	projections := filepath.Join(w.Server.Data, "projections")
	if _, err := os.Stat(projections); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(projections); err != nil {
		t.Fatal(err)
	}
	w.Server.Start()
	w.Eventually("the node to link again", func() bool {
		node, _ := w.Client.Node(w.Context(), "alpha")
		return node.Ready && node.LastHeartbeatAt != nil
	})

	if after := answers(t, w); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	// The node takes frames in order, so anything that the rebuild sent has been acted on when this is confirmed.
	marker := w.Spawn("marker", counted)
	wantLaunches(t, w, 3)
	for _, e := range w.Events()[end.Sequence:] {
		if e.Type() != events.TypeWriterStarted && e.Refs().InvocationID != marker.Invocation.ID {
			t.Errorf("the rebuild led to %s", e.Type())
		}
	}
}

// answers is everything that the read models serve.
func answers(t *testing.T, w *rig.Workspace) string {
	t.Helper()
	ctx := w.Context()
	nodes, err1 := w.Client.Nodes(ctx, client.NodeQuery{})
	roster, err2 := w.Client.Agents(ctx, client.AgentQuery{})
	exited, err3 := w.Client.Agents(ctx, client.AgentQuery{Status: api.AgentExited})
	invocations, err4 := w.Client.Invocations(ctx, client.InvocationQuery{})
	for i := range nodes.Items {
		nodes.Items[i].LastHeartbeatAt = nil // live, and not in the log
	}
	for i := range roster.Items {
		roster.Items[i].Resources = nil // and so are these
	}
	text, err5 := json.MarshalIndent([]any{nodes.Items, roster.Items, exited.Items, invocations.Items}, "", " ")
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(len(nodes.Items), len(roster.Items), len(exited.Items), len(invocations.Items)); got != "1 1 3 5" {
		t.Errorf("nodes, roster, exited agents and invocations number %s", got)
	}
	return string(text)
}
