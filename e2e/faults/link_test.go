// Package faults_test holds the promises while nodes, links and the server
// misbehave, with the real binary, real processes and shortened timers.
package faults_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/wire"
)

const forever = "exec sleep 600"

// proxied starts a node behind a proxy of its own.
func proxied(w *rig.Workspace, name string, flags ...string) *rig.Proxy {
	proxy := w.Proxy(strings.TrimPrefix(w.Server.URL, "http://"))
	w.NodeVia(proxy.URL, name, flags...)
	return proxy
}

func on(node string, in api.SpawnInput) api.SpawnInput {
	in.Node = node
	return in
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func wantFailure(t *testing.T, err error, code fault.Code) *fault.Error {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
	return fault.From(err)
}

func wantCount(t *testing.T, w *rig.Workspace, want int, of events.Type) {
	t.Helper()
	if got := len(w.Events(of)); got != want {
		t.Errorf("the log has %d %s, want %d", got, of, want)
	}
}

func wantStatus(t *testing.T, w *rig.Workspace, agent string, want api.AgentStatus) {
	t.Helper()
	if got := must(w.Client.Agent(w.Context(), agent, nil))(t); got.Status != want {
		t.Errorf("%s is %s, want %s", agent, got.Status, want)
	}
}

func TestANodeThatIgnoresDispatchesIsPassedOverUntilItAnswersAProbe(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--accept-timeout", "8s") // The sound node must answer within this too.
	var deaf atomic.Bool
	w.NodeVia(w.Server.Tamper(func(f wire.Frame, _ func(wire.Frame)) bool {
		_, dispatch := f.(*wire.Invoke)
		return !dispatch || !deaf.Load()
	}), "alpha")
	w.Node("beta")

	deaf.Store(true)
	if moved := w.Spawn("moved", forever); moved.Invocation.NodeName != "beta" {
		t.Errorf("the spawn ended on %s", moved.Invocation.NodeName)
	}
	if n := must(w.Client.Node(w.Context(), "alpha"))(t); n.Status != api.NodeOnline || n.Ready || n.Reason != api.ReasonQuarantined {
		t.Errorf("got %+v", n)
	}
	_, err := w.Client.Spawn(w.Context(), on("alpha", rig.Script("refused", forever)), nil)
	if why := wantFailure(t, err, fault.HandlerUnavailable); len(why.PassedOver) != 1 || why.PassedOver[0].Reason != api.ReasonQuarantined {
		t.Errorf("got %+v", why)
	}

	deaf.Store(false)
	w.Await(client.EventQuery{Types: []events.Type{events.TypeNodeRecovered}, Node: "alpha"})
	must(w.Client.Spawn(w.Context(), on("alpha", rig.Script("back", forever)), nil))(t)

	deaf.Store(true)
	_, err = w.Client.Spawn(w.Context(), on("alpha", rig.Script("targeted", forever)), nil)
	_ = wantFailure(t, err, fault.NodeTimeout)
	wantCount(t, w, 2, events.TypeAgentRegistered)
	wantCount(t, w, 0, events.TypeNodeOffline)
}

func TestAHalfDeadLinkIsReplacedAndItsAgentsLiveOn(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	proxy := proxied(w, "alpha", "--heartbeat", "1s")
	stayer, victim := w.Spawn("stayer", forever), w.Spawn("victim", forever)

	// The first report of this exit is written to the dead link. Only a new link can bring it.
	proxy.Freeze()
	w.KillPID(victim.PID)
	if exit := w.AwaitExit(victim.AgentID); exit.Signal != "SIGKILL" {
		t.Errorf("got %+v", exit)
	}
	if !rig.Alive(stayer.PID) {
		t.Error("the other agent has died")
	}
	wantCount(t, w, 1, events.TypeAgentExited)

	// The server notices by itself too, when the node cannot come back.
	w.Eventually("the agent to be active", func() bool { return must(w.Client.Agent(w.Context(), "stayer", nil))(t).Status == api.AgentActive })
	before := w.Now()
	proxy.Blackhole()
	if offline := w.AwaitType(events.TypeNodeOffline, before).Data.(*events.NodeOffline); offline.Reason != events.OfflineSilent {
		t.Errorf("got %+v", offline)
	}
	wantStatus(t, w, "stayer", api.AgentUnreachable)
}

func TestALostNodeReturnsAndOnlyItsOldAgentIsStopped(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--offline-after", "100ms")
	proxy := proxied(w, "alpha", "--lost-after", "200ms")
	old := w.Spawn("w1", forever)
	w.Node("beta")

	proxy.Cut()
	if exit := w.AwaitExit(old.AgentID); exit.Reason != events.ExitNodeLost || exit.Confirmed || !rig.Alive(old.PID) {
		t.Errorf("got %+v", exit)
	}
	successor := w.Spawn("w1", forever)

	proxy.Heal()
	stopped := w.AwaitType(events.TypeAgentStopCompleted, events.Cursor{}).Data.(*events.AgentStopCompleted)
	if stopped.AgentID != old.AgentID || !stopped.Confirmed || rig.Alive(old.PID) || !rig.Alive(successor.PID) {
		t.Errorf("got %+v; the old one lives: %t, its successor: %t", stopped, rig.Alive(old.PID), rig.Alive(successor.PID))
	}
	wantCount(t, w, 1, events.TypeAgentExited)
}

func TestACutOffNodeStopsItsOwnAgentsAndSaysWhy(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--offline-after", "100ms", "--lost-after", "100ms")
	proxy := proxied(w, "alpha", "--stop-after", "3s")
	spawned := w.Spawn("w1", forever)

	before := w.Now()
	proxy.Cut()
	w.AwaitType(events.TypeNodeOffline, before)
	w.Eventually("the node to stop its agent", func() bool { return !rig.Alive(spawned.PID) })
	// --lost-after is long past. The server waits, so that no replacement runs beside the agent.
	wantStatus(t, w, "w1", api.AgentUnreachable)

	proxy.Heal()
	if exit := w.AwaitExit(spawned.AgentID); !exit.Confirmed || !strings.Contains(exit.Detail, "stop_after") {
		t.Errorf("got %+v", exit)
	}
}
