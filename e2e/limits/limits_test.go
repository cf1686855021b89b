// Package limits_test checks an agent's limits, result and use of resources, through the real binary.
package limits_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// TestMain lets the test binary be an agent that takes memory.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "allocate" {
		allocate(os.Args[2])
	}
	os.Exit(m.Run())
}

// allocate takes so many megabytes and holds them. It is bounded in size and time, in case no limit stops it.
func allocate(megabytes string) {
	var most int
	_, _ = fmt.Sscan(megabytes, &most)
	held := make([][]byte, most)
	for i := range held {
		held[i] = []byte(strings.Repeat("x", 1<<20))
		time.Sleep(time.Millisecond)
	}
	time.Sleep(rig.Patience)
	os.Exit(len(held) - most)
}

func allocator(t *testing.T, megabytes int) string {
	self, err := os.Executable()
	must(t, err)
	return fmt.Sprintf("'%s' allocate %d", self, megabytes)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func spawn(t *testing.T, w *rig.Workspace, name, script string, limit func(*api.SpawnInput)) (pid int) {
	t.Helper()
	in := rig.Script(name, script)
	limit(&in)
	spawned, err := w.Client.Spawn(w.Context(), in, nil)
	must(t, err)
	return spawned.PID
}

func wantExit(t *testing.T, w *rig.Workspace, name string, reason events.ExitReason, detail string) events.AgentExited {
	t.Helper()
	exit := w.AwaitExit(name)
	if exit.Reason != reason || !exit.Confirmed || !strings.Contains(exit.Detail, detail) {
		t.Errorf("got %+v, want %s with %q", exit, reason, detail)
	}
	return exit
}

func wantActive(t *testing.T, w *rig.Workspace, name string) {
	t.Helper()
	if agent, err := w.Client.Agent(w.Context(), name, nil); err != nil || agent.Status != api.AgentActive || !rig.Alive(agent.PID) {
		t.Errorf("%s: %+v, %v", name, agent, err)
	}
}

func TestMaxRunHoldsWithNoServerAndNoDaemon(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	node := w.Node("alpha")
	// The agent notes TERM, and then waits, so that it is still there to be stopped however slow the two kills are.
	script := `sleep 600 & echo $! >"$HOME/child"; trap 'echo out of time >"$MUSTER_RESULT"; until test -e "$HOME/alone"; do sleep 0.05; done; exit 0' TERM; wait`
	pid := spawn(t, w, "w", script, func(in *api.SpawnInput) { in.MaxRunMs = 3000 })
	node.Kill()
	w.Server.Kill()
	w.WriteFile("alone", "")
	w.Eventually("the agent and its child to end", func() bool {
		var child int
		text, _ := os.ReadFile(w.Path("child"))
		_, err := fmt.Sscan(string(text), &child)
		return err == nil && !rig.Alive(pid) && !rig.Alive(child)
	})
	w.Server.Start()
	node.Start()
	if exit := wantExit(t, w, "w", events.ExitTimedOut, "max_run_ms"); exit.RanMs < 3000 || exit.Result != "out of time\n" {
		t.Errorf("got %+v", exit)
	}
	if got := w.Muster("wait", "w").Run(); got.Status != 1 || !strings.Contains(got.Stdout, "timed_out") {
		t.Errorf("got %+v", got)
	}
}

func TestARunawayIsStoppedAndItsNeighboursLive(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	limited := func(in *api.SpawnInput) { in.MaxMemoryMB = 200 }
	spawn(t, w, "modest", "exec "+allocator(t, 40), limited)
	w.Spawn("unlimited", "exec sleep 600")
	spawn(t, w, "runaway", "exec "+allocator(t, 800), limited)
	// None of these is over the limit alone, and one has left its parent.
	spawn(t, w, "family", fmt.Sprintf("(%s &); %[1]s & %[1]s; wait", allocator(t, 90)), limited)
	for _, name := range []string{"runaway", "family"} {
		if exit := wantExit(t, w, name, events.ExitOutOfMemory, "max_memory_mb"); exit.Usage.PeakMemoryMB < 200 {
			t.Errorf("%s: %+v", name, exit.Usage)
		}
	}
	wantActive(t, w, "modest")
	wantActive(t, w, "unlimited")
	if got := w.Muster("wait", "runaway").Run(); got.Status != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAHarnessHasDefaultAndHighestLimits(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha", "--config", w.WriteFile("node.toml", "[harness.brief]\ncommand = 'sleep 600'\nmax_run = '200ms'\nhighest_run = '1h'\n"))
	brief := func(name string, maxRunMs int64) error {
		_, err := w.Client.Spawn(w.Context(), api.SpawnInput{Name: name, Harness: "brief", MaxRunMs: maxRunMs, StableMs: new(int64(0))}, nil)
		return err
	}
	if err := brief("greedy", 3_600_001); !errors.Is(err, fault.InputNotAllowed) || !strings.Contains(err.Error(), "max_run_ms above 3600000") {
		t.Errorf("got %v", err)
	}
	must(t, brief("longer", 3_600_000))
	must(t, brief("usual", 0))
	wantExit(t, w, "usual", events.ExitTimedOut, "200ms")
	wantActive(t, w, "longer")
}

func TestALimitThatIsPassedBeforeTheSpawnIsConfirmed(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	in := rig.Script("w", "exec sleep 600")
	in.MaxRunMs, in.StableMs = 100, new(int64(30_000))
	if _, err := w.Client.Spawn(w.Context(), in, nil); !errors.Is(err, fault.SpawnFailed) || !strings.Contains(err.Error(), "max_run_ms") {
		t.Errorf("got %v", err)
	}
	wantExit(t, w, "w", events.ExitTimedOut, "max_run_ms")
}

func TestLiveUseIsServedAndIsNoEvent(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha", "--config", w.WriteFile("node.toml", "heartbeat = '2s'\n"))
	w.Spawn("busy", allocator(t, 60)+` & until test -e "$HOME/rest"; do :; done`)
	before := w.Now()
	w.Eventually("the agent's use to show", func() bool {
		agent, err := w.Client.Agent(w.Context(), "busy", nil)
		return err == nil && agent.Resources != nil && agent.Resources.MemoryMB >= 60 && agent.Resources.CPUPercent > 0
	})
	if got := w.Muster("agents").Run(); !strings.Contains(got.Stdout, "%") || !strings.Contains(got.Stdout, "MB") {
		t.Errorf("got %+v", got)
	}
	if after := w.Now(); after != before {
		t.Errorf("the log grew from %v to %v", before, after)
	}
	w.WriteFile("rest", "")
	if usage := w.AwaitExit("busy").Usage; usage.CPUMs <= 0 || usage.PeakMemoryMB < 60 {
		t.Errorf("got %+v", usage)
	}
}

func TestAnAgentWithLimitsDoesNotOutliveItsShim(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	spawn(t, w, "w", `echo $PPID >"$HOME/shim"; exec sleep 600`, func(in *api.SpawnInput) { in.MaxRunMs = 3_600_000 })
	var shim int
	w.Eventually("the agent to name its shim", func() bool {
		text, _ := os.ReadFile(w.Path("shim"))
		_, err := fmt.Sscanln(string(text), &shim)
		return err == nil
	})
	w.KillPID(shim)
	if exit := w.AwaitExit("w"); !strings.Contains(exit.Detail, "hold its limits") {
		t.Errorf("got %+v", exit)
	}
}

func TestOnlyAnAgentThatIsSilentAndAsksNothingIsIdle(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	idle := func(ms int64) func(*api.SpawnInput) { return func(in *api.SpawnInput) { in.MaxIdleMs = ms } }
	const chatter = `while :; do echo .; sleep 0.05; done`
	spawn(t, w, "chatty", chatter, idle(5000))
	spawn(t, w, "asking", chatter+` & "$MUSTER_BIN" report blocked --question 'May I?'; kill $!
		until test -e "$HOME/answered"; do sleep 0.05; done; "$MUSTER_BIN" report idle; exec sleep 600`, idle(5000))
	_, err := w.Client.WaitUntil(w.Context(), "asking", events.ActivityBlocked)
	must(t, err)
	// This one outlasts the others' limit twice over.
	spawn(t, w, "silent", "exec sleep 600", idle(10_000))
	wantExit(t, w, "silent", events.ExitTimedOut, "max_idle_ms")
	wantActive(t, w, "chatty")
	wantActive(t, w, "asking")
	w.WriteFile("answered", "")
	wantExit(t, w, "asking", events.ExitTimedOut, "max_idle_ms")
}
