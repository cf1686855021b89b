package node

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/wire"
)

// escapee is a script that leaves an orphan in a session of its own, which ignores TERM.
func escapee(t *testing.T, prefix string) string {
	if _, err := exec.LookPath("setsid"); err != nil || runtime.GOOS != "linux" {
		t.Skip("needs Linux and setsid(1)")
	}
	return `(` + prefix + ` setsid sh -c 'trap "" TERM; echo "child $$."; exec sleep 600' &); `
}

func TestReleaseLeavesNoDescendant(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.spawn(script("w", escapee(t, "env -i")+"exec cat"))
	child, state := p.descendant("w"), r.stateOf("w")
	exit := p.release("w", 50)
	equal(t, "any process alive", child.Alive() || state.Agent.Alive() || state.Shim.Alive(), false)
	equal(t, "signal", exit.Signal, "SIGTERM")
	equal(t, "stopped", exit.Stopped, true)
	equal(t, "held", p.probe(), "")
	equal(t, "exit in a second release", p.release("w", 50), nil)
}

func TestNaturalExitLeavesNoDescendant(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.spawn(script("w", escapee(t, "env -i")+"exec cat"))
	child := p.descendant("w")
	must(t, r.stateOf("w").Agent.Signal(syscall.SIGKILL))
	exit := p.exit()
	equal(t, "signal", exit.Signal, "SIGKILL")
	equal(t, "stopped", exit.Stopped, false)
	equal(t, "child alive", child.Alive(), false)
}

func TestSlowStopBlocksNothingAndCanBeHurried(t *testing.T) {
	p := newRig(t, shell()).up()
	p.spawn(script("w", `trap "" TERM; echo armed; exec cat`))
	p.awaitLog("w", "armed")
	p.invokeRelease("w", time.Hour.Milliseconds())
	p.spawn(script("other", "cat"))
	equal(t, "held", p.probe(), "other w")
	equal(t, "signal", p.release("w", 0).Signal, "SIGKILL")
}

func TestAgentMayUseItsGrace(t *testing.T) {
	p := newRig(t, shell()).up()
	p.spawn(script("w", `trap 'echo saved; exit 0' TERM; echo armed; read line`))
	p.awaitLog("w", "armed")
	exit := p.release("w", patience.Milliseconds())
	equal(t, "code", exitCode(exit), 0)
	equal(t, "tail", exit.LogTail, "armed\nsaved")
}

func TestReleaseGoesByIDBeforeName(t *testing.T) {
	p := newRig(t, shell()).up()
	p.spawn(script("w", "cat"))
	for _, c := range []struct{ id, held string }{{"agt_predecessor", "w"}, {"", ""}} {
		p.send(&wire.Invoke{InvocationID: "rel", Action: wire.ActionRelease, Input: wire.JSON(wire.Stop{Name: "w", AgentID: c.id})})
		expect[*wire.Accept](p)
		equal(t, "process_absent", output[wire.Released](p).ProcessAbsent, true)
		equal(t, "held", p.probe(), c.held)
	}
}

func TestReleaseRightAfterTheGrant(t *testing.T) {
	p := newRig(t, shell()).up()
	in := script("w", "cat")
	in.StableMs = patience.Milliseconds()
	p.launch(in)
	exit := p.release("w", 1000)
	equal(t, "stopped and not stable", exit.Stopped && !exit.Stable, true)
}

func TestExitOutlastsARefusedRelease(t *testing.T) {
	p := newRig(t, shell()).up()
	p.spawn(script("w", "cat"))
	p.invokeRelease("w", 0)
	p.send(wire.Refuse(expect[*wire.Result](p).ID, fault.New(fault.InvocationNotFound, "unknown")))
	equal(t, "stopped", p.exit().Stopped, true)
}

// No test can make a process that outlives KILL, so this one hands the node such a status.
func TestSurvivorsFailAReleaseAndKeepTheLaunchHeld(t *testing.T) {
	n := &node{launches: map[string]*launch{}}
	l := n.hold(&supervisor.Agent{Launch: supervisor.Launch{AgentID: "agt_w", Name: "w"}})
	l.releases = []string{"rel"}
	n.observe(l, supervisor.Status{Exit: &wire.Exit{Stopped: true}, Survivors: []int{42}})
	equal(t, "reports", len(n.reports), 1)
	equal(t, "failure", n.reports[0].frame.(*wire.Result).Failure.Code, fault.ReleaseIncomplete)
	equal(t, "held", n.held()[0], wire.Held{AgentID: "agt_w", Name: "w"})

	n.observe(l, supervisor.Status{Exit: &wire.Exit{Stopped: true}})
	equal(t, "exit once they are gone", n.reports[1].frame.(*wire.AgentDeregister).AgentID, "agt_w")
}

func TestAgentOutlivesItsShim(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.spawn(script("w", escapee(t, "")+"exec sleep 600"))
	child, state := p.descendant("w"), r.stateOf("w")
	must(t, state.Shim.Signal(syscall.SIGKILL))
	equal(t, "the log has ended", p.readLog("w", 1<<20).Ended, true)
	equal(t, "held", p.probe(), "w")

	r.stop()
	p = r.up()
	equal(t, "inventory", p.inventory[0], wire.Held{AgentID: "agt_w", Name: "w", InvocationID: "inv_w"})
	equal(t, "agent alive", state.Agent.Alive(), true)
	contains(t, "detail", p.release("w", 50).Detail, "status is lost")
	equal(t, "any process alive", child.Alive() || state.Agent.Alive(), false)
}

func TestExitWithoutAShimIsNoticed(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.spawn(script("w", "exec sleep 600"))
	state := r.stateOf("w")
	must(t, state.Shim.Signal(syscall.SIGKILL))
	awaitEnd(t, state.Shim)
	must(t, state.Agent.Signal(syscall.SIGKILL))
	exit := p.exit()
	contains(t, "detail", exit.Detail, "status is lost")
	equal(t, "code", exitCode(exit), -1)
}

func TestAnotherProcessWithTheAgentsPidIsLeftAlone(t *testing.T) {
	for detail, change := range map[string]func(*proc.ID){
		"machine restarted": func(id *proc.ID) { id.Boot = "an earlier boot" },
		"status is lost":    func(id *proc.ID) { id.Start-- },
	} {
		t.Run(detail, func(t *testing.T) {
			r := newRig(t, shell())
			p := r.up()
			p.spawn(script("w", "exec sleep 600"))
			p.probe()
			r.stop()
			state := r.stateOf("w")
			for _, id := range []proc.ID{state.Shim, state.Agent} {
				must(t, id.Signal(syscall.SIGKILL))
				awaitEnd(t, id)
			}
			bystander := exec.CommandContext(t.Context(), "sleep", "600")
			must(t, bystander.Start())
			go bystander.Wait() //nolint:errcheck // It is killed when the test ends.
			other, err := proc.Identify(bystander.Process.Pid)
			must(t, err)
			state.Agent = other
			change(&state.Agent)
			state.Shim = state.Agent
			must(t, r.shimOf("w").Record(state))

			contains(t, "detail", r.up().exit().Detail, detail)
			equal(t, "bystander alive", other.Alive(), true)
		})
	}
}

func TestCutOffNodeStopsItsAgents(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.spawn(script("w", "cat"))
	p.probe()
	r.stop()

	agent := r.stateOf("w").Shim
	// This server never answers a registration. The node may leave any number of links there.
	silent := &rig{t: t, links: make(chan *peer, 64)}
	server := httptest.NewServer(http.HandlerFunc(silent.serveLink))
	defer server.Close()
	urls := r.cfg.URLs
	r.cfg.URLs, r.cfg.StopAfter = []string{server.URL}, 200*time.Millisecond
	r.start()
	receive(t, silent.links)
	awaitEnd(t, agent)
	r.stop()

	r.cfg.URLs, r.cfg.StopAfter = urls, 0
	r.start()
	exit := r.accept().exit()
	contains(t, "detail", exit.Detail, "stop_after")
	equal(t, "stopped", exit.Stopped, false)
}

func TestStopAgentsOnExit(t *testing.T) {
	r := newRig(t, shell())
	r.cfg.StopAgentsOnExit = true
	p := r.up()
	p.spawn(script("w", "exec cat"))
	state := r.stateOf("w")
	r.cancel()
	equal(t, "signal", p.exit().Signal, "SIGTERM")
	must(t, r.wait())
	equal(t, "any process alive", state.Agent.Alive() || state.Shim.Alive(), false)
	equal(t, "goodbyes", p.goodbyes.Load(), 1)
}
