package faults_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/wire"
)

func TestAnAgentAtALoginPromptIsNotReadyAndItsScreenIsShown(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	script := w.WriteFile("agent.sh", notesPID+`printf '\033[1mPlease log in:\033[0m '; read -r never`)
	w.Node("alpha", "--config", w.WriteFile("node.toml", `
		[harness.tui]
		command = ["sh", "`+script+`"]
		terminal = true
		ready = 'what shall I do'`))

	// It has 6 s to be ready. The window that it never reaches is time for the node's account to arrive.
	_, err := w.Client.Spawn(w.Context(), api.SpawnInput{Name: "w1", Harness: "tui", StableMs: new(int64(60_000)), DeadlineMs: 68_000}, nil)
	if why := wantFailure(t, err, fault.SpawnNotReady); !strings.Contains(why.LogTail, "Please log in:") || strings.Contains(why.LogTail, "\033") {
		t.Errorf("got %+v", why)
	}
	if exit := w.AwaitExit("w1"); exit.Reason != events.ExitSpawnFailed || !exit.Confirmed || rig.Alive(awaitPID(w, "w1")) {
		t.Errorf("got %+v", exit)
	}
	wantCount(t, w, 0, events.TypeNodeQuarantined)
}

func TestQueuedSpawnsTakeASlotInTurnOrTimeOut(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha", "--max-agents", "1")
	holder := w.Spawn("holder", forever)
	queued := func(name string, deadlineMs int64) api.SpawnInput {
		in := rig.Script(name, forever)
		in.Queue, in.DeadlineMs = true, deadlineMs
		return in
	}

	_, err := w.Client.Spawn(w.Context(), queued("impatient", 100), nil)
	if why := wantFailure(t, err, fault.QueueTimeout); len(why.PassedOver) != 1 || why.PassedOver[0].Reason != api.ReasonFull {
		t.Errorf("got %+v", why)
	}
	first := must(w.Client.StartSpawn(w.Context(), queued("first", 0), nil))(t)
	second := must(w.Client.StartSpawn(w.Context(), queued("second", 0), nil))(t)

	w.KillPID(holder.PID)
	must(w.Client.WaitInvocation(w.Context(), first.ID, nil))(t)
	if waiting := must(w.Client.Invocation(w.Context(), second.ID))(t); waiting.Status != api.Pending || waiting.WaitingFor == "" {
		t.Errorf("got %+v", waiting)
	}
	w.Node("beta")
	if placed := must(w.Client.WaitInvocation(w.Context(), second.ID, nil))(t); placed.NodeName != "beta" {
		t.Errorf("got %+v", placed)
	}
}

func TestADrainedNodeKeepsItsAgentsAndARemovedOneLosesThem(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--offline-after", "100ms", "--lost-after", "never")
	alpha := w.Node("alpha")
	resident := w.Spawn("resident", forever)
	must(w.Client.DrainNode(w.Context(), "alpha"))(t)
	w.Node("beta")
	for _, name := range []string{"w1", "w2"} {
		if placed := w.Spawn(name, forever); placed.NodeID == resident.NodeID {
			t.Errorf("%s went to the drained node", name)
		}
	}
	wantStatus(t, w, "resident", api.AgentActive)
	must(w.Client.UndrainNode(w.Context(), "alpha"))(t)
	if placed := w.Spawn("w3", forever); placed.NodeID != resident.NodeID {
		t.Error("the undrained node, which has the least load, was passed over")
	}

	before := w.Now()
	alpha.Kill()
	w.Await(client.EventQuery{Types: []events.Type{events.TypeNodeOffline}, Node: "alpha", After: before})
	must(w.Client.RemoveNode(w.Context(), "alpha", nil))(t)
	if exit := w.AwaitExit("resident"); exit.Reason != events.ExitNodeLost || exit.Confirmed {
		t.Errorf("got %+v", exit)
	}
	if out := must(w.Client.Release(w.Context(), api.ReleaseInput{Name: "resident"}, nil))(t); out.Confirmed {
		t.Errorf("a process that still runs was proved gone: %+v", out.ReleaseOutput)
	}

	// The name is not burnt, and what the machine still runs is stopped when it joins again.
	w.Node("alpha")
	w.Eventually("the stray to be stopped", func() bool { return !rig.Alive(resident.PID) })
}

func TestANodeOfTheWrongVersionIsListedAndGivenNoWork(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--min-node-version", "muster/2.0.0")
	claiming := func(version string, protocol int) string {
		return w.Server.Tamper(func(f wire.Frame, _ func(wire.Frame)) bool {
			if register, ok := f.(*wire.Register); ok {
				register.Version, register.Protocol = version, protocol
			}
			return true
		})
	}
	for name, c := range map[string]struct{ url, advice string }{
		"old":    {claiming("muster/1.10.0", wire.Protocol), "upgrade the node"},
		"future": {claiming("muster/3.0.0", wire.Protocol+1), "upgrade the server"},
	} {
		node := w.NewNode(name)
		node.Env = append(node.Env, "MUSTER_URL="+c.url)
		node.Start()
		w.Await(client.EventQuery{Types: []events.Type{events.TypeNodeOnline}, Node: name})
		if n := must(w.Client.Node(w.Context(), name))(t); n.Ready || n.Reason != api.ReasonUnsupported || !strings.Contains(n.ReasonDetail, c.advice) {
			t.Errorf("got %+v", n)
		}
	}
	_, err := w.Client.Spawn(w.Context(), rig.Script("w1", forever), nil)
	if why := wantFailure(t, err, fault.HandlerUnavailable); len(why.PassedOver) != 2 {
		t.Errorf("got %+v", why)
	}
	w.NodeVia(claiming("muster/2.0.0", wire.Protocol), "right")
	w.Spawn("w1", forever)
}
