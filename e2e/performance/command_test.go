package performance_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/testing/rig"
)

func command(s *rig.Server, flags ...string) *rig.Process {
	p := s.Rig().Command(append([]string{"bench", "--url", s.URL}, flags...)...)
	p.Env = append(p.Env, "MUSTER_ADMIN_TOKEN="+s.AdminToken)
	return p
}

// run returns the result of a `muster bench` that has no error.
func run[T any](tb testing.TB, s *rig.Server, flags ...string) (result T) {
	tb.Helper()
	out := command(s, append(flags, "--json")...).Run()
	if out.Status != 0 {
		tb.Fatalf("muster bench %v: %+v", flags, out)
	}
	must(tb, json.Unmarshal([]byte(out.Stdout), &result))
	return result
}

// These tests hold what muster bench counts. None asserts a speed.

func TestLifecyclesAreThoseThatTheServerCompleted(t *testing.T) {
	t.Parallel()
	s := rig.New(t).Serve("--webhook-allow", "127.0.0.0/8")
	got := run[bench.Lifecycles](t, s, "--nodes", "3", "--agents", "5", "--callers", "8", "--for", "500ms", "--feeds", "2", "--webhook")
	if got.Count < 8 || got.PerSecond <= 0 || got.P50Ms <= 0 || got.P99Ms < got.P50Ms || got.FeedEvents > 2*int64(got.Count) {
		t.Errorf("got %+v", got)
	}
	for name, want := range map[string]int{
		`muster_invocations_total{action="spawn",outcome="completed"}`:   got.Count + 5,
		`muster_invocations_total{action="release",outcome="completed"}`: got.Count,
		`muster_agents{node_status="online"}`:                            0,
		`muster_nodes{readiness="ready",status="online"}`:                0,
		`muster_workspaces`: 0,
	} {
		if counted := metric(t, s, name); counted != float64(want) {
			t.Errorf("%s is %v, want %d", name, counted, want)
		}
	}
}

func TestRefusalsAreErrorsAndNotLifecycles(t *testing.T) {
	t.Parallel()
	s := rig.New(t).Serve("--workspace-connections", "2")
	out := command(s, "--nodes", "1", "--callers", "40", "--for", "300ms").Run()
	if out.Status != 1 || !strings.Contains(out.Stderr, "workspace_busy") || !strings.HasPrefix(out.Stdout, "lifecycles_per_s=") || strings.Contains(out.Stdout, "errors=0") {
		t.Errorf("got %+v", out)
	}
}

func TestSubscribersThatHearNothingAreAnError(t *testing.T) {
	t.Parallel()
	s := rig.New(t).Serve()
	for watch, want := range map[string]string{"agent.exited": "--webhook-allow", "workspace.created": "no event of the run fits"} {
		if out := command(s, "--nodes", "1", "--callers", "1", "--for", "1ms", "--webhook", "--watch", watch).Run(); out.Status != 1 || !strings.Contains(out.Stderr, want) {
			t.Errorf("%s: %+v", watch, out)
		}
	}
}

func TestAnIdleFleetOutlastsTheLossOfAllItsLinks(t *testing.T) {
	t.Parallel()
	got := run[bench.Idle](t, rig.New(t).Serve("--offline-after", "1m"), "--mode", "idle", "--nodes", "20", "--agents", "50", "--for", "2ms")
	if got.Nodes != 20 || got.Agents != 50 || got.FalseOffline != 0 || got.RelinkMs <= 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAnIdleFleetThatFlapsIsReported(t *testing.T) {
	t.Parallel()
	out := command(rig.New(t).Serve("--offline-after", "0s"), "--mode", "idle", "--nodes", "20", "--for", "2ms").Run()
	if out.Status != 1 || !strings.Contains(out.Stderr, "was marked offline") {
		t.Errorf("got %+v", out)
	}
}

func TestExitsAreThoseOfRealProcesses(t *testing.T) {
	t.Parallel()
	s := rig.New(t).Serve()
	got := run[bench.Exits](t, s, "--mode", "exit", "--for", "300ms")
	if crashed := metric(t, s, `muster_agent_exits_total{reason="crashed"}`); got.Count == 0 || crashed != float64(got.Count) || got.P50Ms <= 0 {
		t.Errorf("got %+v, and the server saw %v crash", got, crashed)
	}
	if left := metric(t, s, "muster_workspaces"); left != 0 {
		t.Errorf("%v workspaces are left", left)
	}
}

func TestBadFlagsAreRefusedBeforeAWorkspaceIsMade(t *testing.T) {
	t.Parallel()
	s := rig.New(t).Serve()
	for flags, want := range map[string]string{
		"--nodes 0": "--nodes is 0", "--callers -1": "--callers is -1", "--for 0s": "--for must", "--for 10": "with its unit",
		"--mode exit --nodes 5": "no meaning", "--mode fast": "lifecycle, exit, idle", "--watch bogus": "--watch",
		"--url " + s.URL + "," + s.URL: "one URL",
	} {
		if out := command(s, strings.Fields(flags)...).Run(); out.Status != 2 || !strings.Contains(out.Stderr, want) {
			t.Errorf("%s: %+v", flags, out)
		}
	}
	if made := metric(t, s, "muster_workspaces"); made != 0 {
		t.Errorf("%v workspaces were made", made)
	}
}
