package lifecycle_test

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

func TestACompletedReleaseLeavesNoProcess(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a shim adopt every descendant")
	}
	w := rig.Start(t)
	w.Node("alpha")
	w.Node("beta")
	// All of them ignore TERM. The last has its own session, no parent and no environment.
	spawned := w.Spawn("w1", `
		trap '' TERM
		sleep 600 & echo $! >>"$HOME/pids"
		setsid sh -c 'echo $$ >>"$HOME/pids"; exec sleep 600' &
		(setsid sh -c 'echo $$ >>"$HOME/pids"; exec env -i sleep 600' &)
		exec sleep 600`)
	var children []string
	w.Eventually("three children", func() bool {
		pids, _ := os.ReadFile(w.Path("pids"))
		children = strings.Fields(string(pids))
		return len(children) == 3
	})
	pids := []int{spawned.PID}
	for _, child := range children {
		pid, _ := strconv.Atoi(child)
		if pids = append(pids, pid); !rig.Alive(pid) {
			t.Fatalf("the child %q is not running", child)
		}
	}

	proof, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "w1", Reason: "done", GraceMs: new(int64(100))}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, pid := range pids {
		if rig.Alive(pid) {
			t.Errorf("the release completed, and pid %d lives", pid)
		}
	}
	if !proof.Confirmed || !proof.ProcessAbsent || !proof.RosterAbsent || proof.AttestedBy == nil || *proof.AttestedBy != spawned.NodeID {
		t.Errorf("got %+v", proof.ReleaseOutput)
	}
	wantRoster(t, w)
	if exit := w.AwaitExit(spawned.AgentID); exit.Reason != events.ExitReleased || exit.ReleaseReason != "done" {
		t.Errorf("got %+v", exit)
	}
}
