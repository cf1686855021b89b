package faults_test

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func wantProof(t *testing.T, w *rig.Workspace, name string, pid int) {
	t.Helper()
	out, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: name, GraceMs: new(int64(300))}, nil)
	if err != nil || !out.Confirmed || !out.ProcessAbsent || !out.RosterAbsent || rig.Alive(pid) {
		t.Errorf("release of %s: %+v, %v; its process lives: %t", name, out.ReleaseOutput, err, rig.Alive(pid))
	}
}

// notesPID is the start of a script that awaitPID can wait for.
const notesPID = `echo $$ >"$HOME/$MUSTER_AGENT_NAME.pid"; `

func awaitPID(w *rig.Workspace, name string) (pid int) {
	w.Eventually(name+" to run", func() bool {
		text, _ := os.ReadFile(w.Path(name + ".pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	return pid
}

func TestEveryRepeatOfAReleaseIsProofAndThereIsOneExit(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	// It sits out its grace, so the releases overlap.
	w.Spawn("stubborn", "trap '' TERM; "+notesPID+forever)
	pid := awaitPID(w, "stubborn")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { wantProof(t, w, "stubborn", pid) })
	}
	wg.Wait()
	wantProof(t, w, "stubborn", pid)
	wantCount(t, w, 1, events.TypeAgentExited)

	finished := w.Spawn("finished", "exit 7")
	if exit := w.AwaitExit(finished.AgentID); exit.Reason != events.ExitCrashed || exit.ExitCode == nil || *exit.ExitCode != 7 {
		t.Errorf("got %+v", exit)
	}
	wantProof(t, w, "finished", finished.PID)
	wantCount(t, w, 2, events.TypeAgentExited)

	_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "nobody"}, nil)
	_ = wantFailure(t, err, fault.AgentNotFound)
}

func TestAReleaseOnASilentNodeFailsAndIsCarriedOutWhenItWakes(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	node := w.Node("alpha", "--heartbeat", "1m")
	spawned := w.Spawn("w1", forever)

	node.Signal(syscall.SIGSTOP)
	out, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "w1", Reason: "done", DeadlineMs: 300}, nil)
	if why := wantFailure(t, err, fault.NodeTimeout); why.InvocationID != out.Invocation.ID || why.NodeID != spawned.NodeID || why.RequestID == "" {
		t.Errorf("got %+v", why)
	}
	wantStatus(t, w, "w1", api.AgentStopping)

	node.Signal(syscall.SIGCONT)
	if exit := w.AwaitExit("w1"); exit.Reason != events.ExitReleased || exit.ReleaseReason != "done" || !exit.Confirmed || rig.Alive(spawned.PID) {
		t.Errorf("got %+v", exit)
	}
}

func TestAForcedReleaseFreesTheNameAndTheNodeStillStopsTheProcess(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--offline-after", "100ms")
	node := w.Node("alpha")
	old := w.Spawn("w1", forever)
	node.Kill()
	w.AwaitType(events.TypeNodeOffline, events.Cursor{})

	_, err := w.Client.ProbeNode(w.Context(), "alpha")
	_ = wantFailure(t, err, fault.AgentHostUnavailable)
	_, err = w.Client.Release(w.Context(), api.ReleaseInput{Name: "w1"}, nil)
	if why := wantFailure(t, err, fault.AgentHostUnavailable); why.InvocationID == "" || why.NodeID != old.NodeID || why.RequestID == "" {
		t.Errorf("got %+v", why)
	}
	if forced := w.Muster("release", "w1", "--force").Run(); forced.Status != 3 || !rig.Alive(old.PID) {
		t.Errorf("got %+v", forced)
	}
	if exit := w.AwaitExit(old.AgentID); exit.Confirmed {
		t.Errorf("got %+v", exit)
	}
	// The name is free, but its only node must first prove the old process gone.
	in := rig.Script("w1", forever)
	in.Queue = true
	queued := must(w.Client.StartSpawn(w.Context(), in, nil))(t)

	w.Server.Kill() // the debt is in the log
	w.Server.Start()
	node.Start()
	must(w.Client.WaitInvocation(w.Context(), queued.ID, nil))(t)
	if rig.Alive(old.PID) {
		t.Error("the successor runs beside the released process")
	}
	if proof := must(w.Client.Release(w.Context(), api.ReleaseInput{AgentID: old.AgentID}, nil))(t); !proof.Confirmed {
		t.Errorf("now that the node has answered: %+v", proof.ReleaseOutput)
	}
	wantStatus(t, w, "w1", api.AgentActive)
}

func TestAReleaseCancelsASpawnThatIsNotYetConfirmed(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--accept-timeout", "1m") // or a long pause would quarantine the node
	node := w.Node("alpha")
	start := func(name string) api.Invocation {
		in := rig.Script(name, notesPID+forever)
		in.StableMs = new(int64(100_000))
		return must(w.Client.StartSpawn(w.Context(), in, nil))(t)
	}

	inWindow := start("running")
	wantProof(t, w, "running", awaitPID(w, "running"))
	_, err := w.Client.WaitInvocation(w.Context(), inWindow.ID, nil)
	_ = wantFailure(t, err, fault.SpawnCancelled)

	// This one is in the node's socket when it is released, and must never start.
	node.Signal(syscall.SIGSTOP)
	unread := start("unread")
	if proof := must(w.Client.Release(w.Context(), api.ReleaseInput{Name: "unread"}, nil))(t); !proof.Confirmed {
		t.Errorf("got %+v", proof.ReleaseOutput)
	}
	node.Signal(syscall.SIGCONT)
	_, err = w.Client.WaitInvocation(w.Context(), unread.ID, nil)
	_ = wantFailure(t, err, fault.SpawnCancelled)
	w.Spawn("marker", forever) // the node takes frames in order
	if probe := must(w.Client.ProbeNode(w.Context(), "alpha"))(t); len(probe.Agents) != 1 {
		t.Errorf("the node holds %+v", probe.Agents)
	}
	if _, err := os.Stat(w.Path("unread.pid")); err == nil {
		t.Error("the cancelled spawn ran")
	}
	if roster := must(w.Client.Agents(w.Context(), client.AgentQuery{}))(t); len(roster.Items) != 1 {
		t.Errorf("the roster is %+v", roster.Items)
	}
}
