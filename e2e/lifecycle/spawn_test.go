// Package lifecycle_test follows agents from spawn to exit, with the real
// binary, real processes and kill -9.
package lifecycle_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func TestASpawnThatCannotLiveFailsEveryTime(t *testing.T) {
	t.Parallel()
	const callers, rounds = 4, 25
	w := rig.Start(t)
	for _, name := range []string{"alpha", "beta"} {
		w.Node(name, "--harness", "missing=/no/such/program", "--max-agents", fmt.Sprint(callers))
	}
	for _, test := range []struct {
		in        api.SpawnInput
		explained func(*fault.Error) bool
	}{
		{api.SpawnInput{Harness: "missing"}, func(f *fault.Error) bool { return strings.Contains(f.Message, "/no/such/program") }},
		{
			api.SpawnInput{Harness: "sh", Args: []string{"-c", "echo no licence >&2; exit 7"}, StableMs: new(int64(60_000))},
			func(f *fault.Error) bool { return f.ExitCode != nil && *f.ExitCode == 7 && f.LogTail == "no licence" },
		},
	} {
		var wg sync.WaitGroup
		for caller := range callers {
			wg.Go(func() {
				// Each round has the last one's name, and slots are few: both must be free after a failure.
				in := test.in
				in.Name = fmt.Sprint("w", caller)
				for round := range rounds {
					_, err := w.Client.Spawn(w.Context(), in, nil)
					if !errors.Is(err, fault.SpawnFailed) || !test.explained(fault.From(err)) {
						t.Errorf("%s, round %d: got %#v", in.Harness, round, fault.From(err))
						return
					}
					if _, err := os.Stat(fault.From(err).LogPath); err != nil {
						t.Errorf("%s, round %d: its log: %v", in.Harness, round, err)
					}
				}
			})
		}
		wg.Wait()
	}
	if failed := len(w.Events(events.TypeInvocationFailed)); failed != 2*callers*rounds {
		t.Errorf("%d invocations failed, want %d", failed, 2*callers*rounds)
	}
	if wrong := w.Events(events.TypeAgentStarted, events.TypeNodeQuarantined); len(wrong) > 0 {
		t.Errorf("the log has a %s", wrong[0].Type())
	}
	wantRoster(t, w)
}

func TestAKilledAgentExitsOnceWithItsSignal(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Node("beta")
	victim, bystander := w.Spawn("victim", "exec sleep 600"), w.Spawn("bystander", "exec sleep 600")
	if victim.NodeID == bystander.NodeID {
		t.Error("both agents went to one node while the other was idle")
	}

	w.KillPID(victim.PID)
	exit := w.AwaitExit("victim")
	fleet := events.Fleet{NodeID: victim.NodeID, InvocationID: victim.Invocation.ID}
	if exit.Reason != events.ExitCrashed || exit.Signal != "SIGKILL" || exit.ExitCode != nil || !exit.Confirmed || exit.Metadata.Fleet != fleet {
		t.Errorf("got %+v", exit)
	}

	// A release passes through the same node afterwards, so a second exit would be in the log by then.
	if _, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "victim"}, nil); err != nil {
		t.Fatal(err)
	}
	if exits := w.Events(events.TypeAgentExited); len(exits) != 1 {
		t.Errorf("got %d exits", len(exits))
	}
	wantRoster(t, w, "bystander")
}

func TestATerminalAgentGetsItsTaskOnlyOnceItIsReady(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	// Like a full-screen program that is starting, it throws away what is typed for a second.
	script := w.WriteFile("agent.sh", `
		test -t 0 || exit 9
		stty -icanon min 0 time 10; cat >/dev/null; stty icanon
		echo 'what shall I do?'
		read -r task; echo "working on: $task"; read -r never`)
	w.Node("alpha", "--config", w.WriteFile("node.toml", fmt.Sprintf(`
		[harness.tui]
		command = ["sh", %q]
		terminal = true
		ready = 'shall I do\?'
		task_via = "typed"`, script)))

	spawned, err := w.Client.Spawn(w.Context(), api.SpawnInput{Name: "w1", Harness: "tui", Task: "fix the café", StableMs: new(int64(0))}, nil)
	if err != nil {
		t.Fatal(err)
	}
	w.Eventually("the agent to have its task", func() bool {
		log, _ := os.ReadFile(spawned.LogPath)
		return strings.Contains(string(log), "working on: fix the café")
	})
}

// wantRoster checks that the roster holds these agents, in order, and no others.
func wantRoster(t *testing.T, w *rig.Workspace, names ...string) {
	t.Helper()
	roster, err := w.Client.Agents(w.Context(), client.AgentQuery{})
	var got []string
	for _, agent := range roster.Items {
		got = append(got, agent.Name)
	}
	if err != nil || fmt.Sprint(got) != fmt.Sprint(names) {
		t.Errorf("the roster is %v (%v), want %v", got, err, names)
	}
}
