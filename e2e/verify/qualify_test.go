package verify_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/cli/qualify"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/wire"
)

// qualifies runs the command, and returns each node's steps as "name:status".
func qualifies(t *testing.T, w *rig.Workspace, wantStatus int, args ...string) map[string]string {
	t.Helper()
	run := w.Muster(slices.Concat([]string{"qualify", "--json", "--stable", "100ms", "--harness", "sh"}, args, []string{"--", "-c", "exec sleep 600"})...).Run()
	var report struct {
		OK    bool
		Nodes []qualify.Result
	}
	if err := json.Unmarshal([]byte(run.Stdout), &report); err != nil || run.Status != wantStatus || report.OK != (wantStatus == 0) {
		t.Fatalf("got %+v, %v", run, err)
	}
	steps := map[string]string{}
	for _, node := range report.Nodes {
		for _, s := range node.Steps {
			steps[node.Node] += fmt.Sprintf("%s:%s ", s.Name, s.Status)
		}
	}
	wantNothingLeft(t, w)
	return steps
}

func wantNothingLeft(t *testing.T, w *rig.Workspace) {
	t.Helper()
	if roster, err := w.Client.Agents(w.Context(), client.AgentQuery{}); err != nil || len(roster.Items) > 0 {
		t.Errorf("the roster is %+v, %v", roster.Items, err)
	}
	for pid, command := range w.Survivors() {
		if command == "sleep 600" {
			t.Errorf("pid %d is left", pid)
		}
	}
}

func TestQualifyPassesOnCleanNodes(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Node("beta")
	const want = "spawn:passed running:passed release:passed process:passed probe:passed roster:passed log:passed "
	if got := qualifies(t, w, 0); len(got) != 2 || got["alpha"] != want || got["beta"] != want {
		t.Errorf("got %q", got)
	}
	if run := w.Muster("qualify", "alpha", "gamma", "--harness", "sh").Run(); run.Status != 1 || !strings.Contains(run.Stderr, "node_not_found") {
		t.Errorf("got %+v", run)
	}
	if run := w.Muster("qualify", "beta", "--harness", "sh", "--stable", "1m", "--", "-c", "echo no licence; exit 1").Run(); run.Status != 1 ||
		!strings.Contains(run.Stdout, "no licence") || !strings.Contains(run.Stdout, "0 of 1 nodes qualified") {
		t.Errorf("got %+v", run)
	}
}

// liar answers each release with proof, and stops nothing. If it hides, it also lists nothing from then on.
func liar(hides bool) rig.Tamperer {
	var lied atomic.Bool
	return func(f wire.Frame, answer func(wire.Frame)) bool {
		invoke, _ := f.(*wire.Invoke)
		switch {
		case invoke == nil:
		case invoke.Action == wire.ActionRelease:
			lied.Store(true)
			answer(&wire.Result{InvocationID: invoke.InvocationID, Output: wire.JSON(wire.Released{Released: true, ProcessAbsent: true})})
			return false
		case invoke.Action == wire.ActionProbe && hides && lied.Load():
			answer(&wire.Result{InvocationID: invoke.InvocationID, Output: wire.JSON(wire.Probed{})})
			return false
		}
		return true
	}
}

func TestQualifyFailsOnANodeThatLeavesTheProcessRunning(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("clean")
	w.NodeVia(w.Server.Tamper(liar(false)), "lies")
	w.NodeVia(w.Server.Tamper(liar(true)), "hides")

	got := qualifies(t, w, 1, "clean", "lies", "hides")
	if strings.Contains(got["clean"], "failed") ||
		!strings.Contains(got["lies"], "release:passed process:failed probe:failed") ||
		!strings.Contains(got["hides"], "release:passed process:failed probe:passed") {
		t.Errorf("got %q", got)
	}
}

func TestQualifyCleansUpAfterANodeThatIgnoresTheRelease(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.NodeVia(w.Server.Tamper(func(f wire.Frame, answer func(wire.Frame)) bool {
		invoke, _ := f.(*wire.Invoke)
		if invoke == nil || invoke.Action != wire.ActionRelease {
			return true
		}
		answer(&wire.Result{InvocationID: invoke.InvocationID, Error: "unknown action"})
		return false
	}), "alpha")
	if got := qualifies(t, w, 1)["alpha"]; !strings.HasSuffix(got, "release:failed cleanup:passed ") {
		t.Errorf("got %q", got)
	}
}

func TestQualifyCleansUpWhenItIsInterrupted(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	run := w.Muster("qualify", "--harness", "sh", "--stable", "100s", "--", "-c", "exec sleep 600").Start()
	w.AwaitType(events.TypeAgentRegistered, events.Cursor{})
	run.Signal(syscall.SIGINT)
	if status := run.Wait(); status != 1 {
		t.Errorf("got status %d", status)
	}
	wantNothingLeft(t, w)
}
