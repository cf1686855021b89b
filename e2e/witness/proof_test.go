package witness_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

func TestAWipedNodeFindsItsAgentsAgain(t *testing.T) {
	f := newFleet(t)
	kept, released, died := f.spawn("kept"), f.spawn("released"), f.spawn("died")
	f.node.Stop()
	f.must(os.RemoveAll(f.node.Data))
	f.must(died.shim.Signal(syscall.SIGKILL))
	f.must(died.main.Signal(syscall.SIGKILL))
	f.startNode()

	f.releaseWithProof(released)
	if exit := f.AwaitExit(died.AgentID); !exit.Confirmed || exit.Reason != events.ExitMissing || died.anyAlive() {
		t.Errorf("exit = %+v, and a process is left: %t", exit, died.anyAlive())
	}
	f.awaitFile(filepath.Join(kept.dir, "socket"))
	f.wantHealthy(kept)
	f.must(kept.main.Signal(syscall.SIGINT))
	if exit := f.AwaitExit(kept.AgentID); exit.Signal != "SIGINT" || !exit.Confirmed || kept.anyAlive() {
		t.Errorf("the exit of an agent that was found again = %+v", exit)
	}
}

func TestAWipedNodeConfirmsNothingThatTheLastReleaseLaunched(t *testing.T) {
	for name, upgrade := range map[string]bool{"as it is": false, "upgraded": true} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, ofTheRelease)
			a := f.spawn("w")
			f.node.Stop()
			f.must(os.RemoveAll(f.node.Data))
			if upgrade {
				f.node.Program = ""
			}
			f.startNode()
			if exit := f.AwaitExit(a.AgentID); exit.Confirmed || exit.Unproved == "" || f.release(a) {
				t.Errorf("exit = %+v", exit)
			}
		})
	}
}

func TestACloneIsRefusedAndTouchesNothing(t *testing.T) {
	f := newFleet(t)
	before := f.spawn("before")
	copied := f.Path("copy")
	f.must(exec.CommandContext(t.Context(), "cp", "-a", f.node.Data, copied).Run())
	after := f.spawn("after")

	clone := f.Muster(append(slices.Clone(f.node.Args), "--data", copied, "--stop-agents")...).Run()
	if clone.Status != 1 {
		t.Errorf("the clone ended with status %d", clone.Status)
	}
	f.wantText("the clone's last words", clone.Stderr, "is a copy of another node's data directory")
	if cloned, offline := f.Events(events.TypeNodeCloned), f.Events(events.TypeNodeOffline); len(cloned) != 1 || len(offline) != 0 {
		t.Errorf("%d node.cloned and %d offline events", len(cloned), len(offline))
	}
	f.wantHealthy(before, after)
	f.releaseWithProof(before)
	f.releaseWithProof(after)
}

func TestAShimThatCannotAnswerHidesNothing(t *testing.T) {
	harms := map[string]func(agent) error{
		"suspended":      func(a agent) error { return a.shim.Signal(syscall.SIGSTOP) },
		"socket removed": func(a agent) error { return os.Remove(filepath.Join(a.dir, "socket")) },
		"killed":         func(a agent) error { return a.shim.Signal(syscall.SIGKILL) },
	}
	for shims, prepare := range map[string][]func(*fleet){"of today": nil, "of the last release": {ofTheRelease}} {
		t.Run(shims, func(t *testing.T) {
			f := newFleet(t, prepare...)
			dies, released := map[string]agent{}, map[string]agent{}
			for name := range harms {
				dies[name], released[name] = f.spawn("d"+name[:2]), f.spawn("r"+name[:2])
			}
			f.node.Stop()
			f.node.Program = ""
			f.startNode()
			for name, harm := range harms {
				f.must(harm(dies[name]))
				f.must(harm(released[name]))
				f.must(dies[name].main.Signal(syscall.SIGKILL))
			}
			for name := range harms {
				f.releaseWithProof(released[name])
				if exit := f.AwaitExit(released[name].AgentID); exit.Reason != events.ExitReleased {
					t.Errorf("%s: the exit of the released agent = %+v", name, exit)
				}
				exit := f.AwaitExit(dies[name].AgentID)
				if !exit.Confirmed || dies[name].child.Alive() || name != "killed" && exit.Signal != "SIGKILL" {
					t.Errorf("%s: exit = %+v, and its child lives: %t", name, exit, dies[name].child.Alive())
				}
			}
		})
	}
}

func TestOneDamagedLaunchCostsNoAgent(t *testing.T) {
	f := newFleet(t)
	emptied, deleted, sound := f.spawn("emptied"), f.spawn("deleted"), f.spawn("sound")
	f.node.Kill()
	f.must(os.WriteFile(filepath.Join(emptied.dir, "launch.json"), nil, 0o600))
	f.must(os.Remove(filepath.Join(deleted.dir, "launch.json")))
	f.startNode()
	f.releaseWithProof(sound)
	f.wantHealthy(emptied, deleted)
	f.releaseWithProof(emptied)
	f.releaseWithProof(deleted)
}

func TestANodeWithAgentsRefusesToBecomeAnother(t *testing.T) {
	f := newFleet(t)
	a := f.spawn("w")
	f.node.Stop()
	other := f.Server.Workspace("other")
	refused := func(token, want string, args ...string) {
		t.Helper()
		run := f.Command(slices.Concat(f.node.Args, args, []string{"--stop-agents"})...)
		run.Env = append(slices.Clone(f.node.Env), "MUSTER_TOKEN="+token)
		got := run.Run()
		if got.Status != 2 {
			t.Errorf("it ended with status %d", got.Status)
		}
		f.wantText("its last words", got.Stderr, want)
		f.wantHealthy(a)
	}
	refused(other.Key, "agents of another workspace")
	f.must(os.Remove(filepath.Join(f.node.Data, "node.json")))
	refused(other.Key, "agents of another workspace")
	refused(f.Key, `agents of the node "alpha"`, "--name", "beta")

	f.must(os.Remove(filepath.Join(f.node.Data, "node.json")))
	f.startNode()
	f.releaseWithProof(a)
}

func TestMailSentAfterARestoreArrives(t *testing.T) {
	f := newFleet(t)
	heard := f.Path("heard")
	f.Spawn("w", "exec cat >"+heard)
	send := func(texts ...string) {
		for _, text := range texts {
			_, err := f.Client.SendMessage(f.Context(), api.NewMessage{To: "w", Text: text}, nil)
			f.must(err)
			f.awaitText(heard, text)
		}
	}
	run := func(args ...string) {
		if got := f.Muster(args...).Run(); got.Status != 0 {
			t.Fatalf("muster %s: %s", args[0], got.Stderr)
		}
	}
	f.Env = append(f.Env, "MUSTER_ADMIN_TOKEN="+f.Server.AdminToken)
	run("backup", f.Path("backup"))
	send("first-1", "first-2", "first-3")
	f.Server.Stop()
	sealKey, err := os.ReadFile(filepath.Join(f.Server.Data, "seal-key"))
	f.must(err)
	f.Server.Env = append(f.Server.Env, "MUSTER_SEAL_KEY="+strings.TrimSpace(string(sealKey)))
	f.must(os.RemoveAll(f.Server.Data))
	run("restore", f.Path("backup"), "--data", f.Server.Data)
	f.Server.Start()
	send("second-1", "second-2", "second-3", "second-4", "second-5")
}
