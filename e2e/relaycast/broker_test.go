package relaycast_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func stub(name string) api.SpawnInput {
	return api.SpawnInput{Name: name, Harness: "stub", StableMs: new(int64(200))}
}

func TestBrokerRunsAgentsThroughRestartsOfEitherSide(t *testing.T) {
	f := start(t)
	broker := f.broker(12, "box")
	spawned := f.spawn(api.SpawnInput{Name: "w1", Harness: "stub"})
	agent, err := f.Client.Agent(f.Context(), "w1", nil)
	f.check(err)
	if !spawned.Confirmed || len(agent.Channels) != 2 {
		t.Fatalf("spawned %+v, in the channels %v", spawned.SpawnOutput, agent.Channels)
	}
	_, err = f.Client.SendMessage(f.Context(), api.NewMessage{To: "w1", Text: "first-message"}, nil)
	f.check(err)
	f.awaitTyped("w1", "first-message")
	f.AwaitType(events.TypeMailboxAcknowledged, events.Cursor{})

	f.Server.Kill()
	f.Server.Start()
	_, err = f.Client.SendMessage(f.Context(), api.NewMessage{To: "w1", Text: "second-message"}, nil)
	f.check(err)
	f.awaitTyped("w1", "second-message")
	pid := f.pid("w1")
	released, err := f.Client.Release(f.Context(), api.ReleaseInput{Name: "w1"}, nil)
	f.check(err)
	f.Eventually("w1's process to be gone", func() bool { return !rig.Alive(pid) })
	if !released.Confirmed {
		t.Fatalf("released %+v", released.ReleaseOutput)
	}
	if changes := f.Events(events.TypeNodeUpdated, events.TypeNodeOffline); len(changes) != 1 {
		t.Errorf("the server's restart changed the node: %d events", len(changes))
	}

	f.spawn(stub("dying"))
	f.KillPID(f.pid("dying"))
	if exit := f.AwaitExit("dying"); !exit.Confirmed {
		t.Errorf("exit %+v", exit)
	}

	f.spawn(stub("orphan"))
	broker.Stop()
	broker.Start()
	f.AwaitExit("orphan")
	after := stub("w1")
	after.Queue = true
	f.spawn(after)
	want := map[string][]events.ExitReason{"w1": {events.ExitReleased}, "dying": {events.ExitMissing}, "orphan": {events.ExitMissing}}
	if got := f.exits(); !reflect.DeepEqual(got, want) {
		t.Errorf("exits %v, want %v", got, want)
	}
	if enrolments := f.Events(events.TypeNodeEnrolled); len(enrolments) != 1 {
		t.Errorf("the broker enrolled %d times", len(enrolments))
	}
}

func TestBrokerIsBelievedOnlyOfLivingChildren(t *testing.T) {
	const children = 40
	for harness, want := range map[string]int{"dies": 0, "stub": children} {
		t.Run(harness, func(t *testing.T) {
			f := start(t)
			f.broker(12, "box")
			var spawns []api.Invocation
			for i := range children {
				v, err := f.Client.StartSpawn(f.Context(), api.SpawnInput{Name: fmt.Sprint("w", i), Harness: harness}, nil)
				f.check(err)
				spawns = append(spawns, v)
			}
			spawned, claimed := 0, 0
			for _, v := range spawns {
				v, err := f.Client.WaitInvocation(f.Context(), v.ID, nil)
				switch {
				case v.Status == api.Completed:
					spawned++
				case !errors.Is(err, fault.SpawnFailed):
					t.Errorf("%s: %v", v.AgentName, err)
				case strings.Contains(err.Error(), "no longer on its node"):
					claimed++
				}
			}
			t.Logf("muster reported %d of %d as spawned, and the broker %d", spawned, children, spawned+claimed)
			if spawned != want {
				t.Errorf("%d were spawned, want %d", spawned, want)
			}
			f.Eventually("one exit for each child that died", func() bool { return len(f.Events(events.TypeAgentExited)) == children-want })
		})
	}
}

func TestBrokerRunsOnlyWhatItAdvertises(t *testing.T) {
	f := start(t)
	f.broker(12, "box", "AGENT_RELAY_NODE_MAX_AGENTS=1")
	f.check(os.WriteFile(f.Path("stubs/other"), []byte("#!/bin/sh\ntouch \"$HOME/other.ran\"; exec cat\n"), 0o700))
	spawn := func(fields string) error {
		_, err := f.Client.Invoke(f.Context(), events.ActionSpawn, json.RawMessage(`{"node":"box","stable_ms":0,`+fields+`}`), nil)
		return err
	}
	for _, refused := range []struct {
		fields string
		code   fault.Code
	}{
		{`"name":"a","cli":"other"`, fault.CapabilityMismatch},
		{`"name":"b","cli":"stub --flag"`, fault.CapabilityMismatch},
		{`"name":"c","cli":"stub","args":["x"]`, fault.InputNotAllowed},
		{`"name":"d","cli":"stub","env":{"X":"1"}`, fault.InputNotAllowed},
		{`"name":"e","cli":"stub","model":"--flag"`, fault.InputNotAllowed},
		{`"name":"f","cli":"brief","verify_ready":true`, fault.SpawnNotReady},
	} {
		if err := spawn(refused.fields); !errors.Is(err, refused.code) {
			t.Errorf("%s: got %v, want %s", refused.fields, err, refused.code)
		}
	}
	f.AwaitExit("f")

	f.check(spawn(`"name":"w1","cli":"stub","verify_ready":true,"command":"other","provider":"other","harnessConfig":{"runtime":"pty","command":"other"}`))
	f.pid("w1")
	if _, err := os.Stat(f.Path("other.ran")); err == nil {
		t.Error("a label chose the program")
	}
	impatient, err := client.New(client.Config{URLs: []string{f.Server.URL}, Token: f.Key, RetryFor: -1})
	f.check(err)
	defer impatient.Close()
	if _, err := impatient.Spawn(f.Context(), stub("w2"), nil); !errors.Is(err, fault.HandlerUnavailable) {
		t.Errorf("a spawn above max_agents: %v", err)
	}
}

func TestCallerOnABrokerIsTypedItsExits(t *testing.T) {
	f := start(t)
	f.check(os.WriteFile(f.Path("stubs/stub"), []byte("#!/bin/sh\necho $RELAY_AGENT_TOKEN >\"$HOME/token\"; "+healthy+"\n"), 0o700))
	f.broker(12, "box")
	f.Node("alpha")
	f.spawn(stub("boss"))
	f.pid("boss")
	token, err := os.ReadFile(f.Path("token"))
	f.check(err)
	_, err = f.Server.Client(strings.TrimSpace(string(token))).Spawn(f.Context(), rig.Script("job", "exit 7"), nil)
	f.check(err)
	f.awaitTyped("boss", "job exited: crashed, status 7")
}

func TestOldBrokerRunsOnlyUnconfirmed(t *testing.T) {
	f := start(t)
	_, err := f.Client.EnrolNode(f.Context(), api.NewNode{Name: "old", NodeGrant: events.NodeGrant{Capabilities: []string{"spawn:stub"}}})
	f.check(err)
	broker := f.broker(9, "old")
	node, err := f.Client.Node(f.Context(), "old")
	f.check(err)
	if !node.Live || node.Ready || node.Reason != api.ReasonCannotConfirm {
		t.Fatalf("listed as %+v", node)
	}
	in := stub("w1")
	in.Node = "old"
	if _, err := f.Client.Spawn(f.Context(), in, nil); !errors.Is(err, fault.NodeCannotConfirm) {
		t.Fatalf("without allow_unconfirmed: %v", err)
	}

	in.AllowUnconfirmed = true
	if spawned := f.spawn(in); spawned.Confirmed || !rig.Alive(f.pid("w1")) {
		t.Fatalf("spawned %+v", spawned.SpawnOutput)
	}
	_, err = f.Client.SendMessage(f.Context(), api.NewMessage{To: "w1", Text: "a-message"}, nil)
	f.check(err)
	f.awaitTyped("w1", "a-message")
	released, err := f.Client.Release(f.Context(), api.ReleaseInput{Name: "w1"}, nil)
	f.check(err)
	f.Eventually("w1's process to be gone", func() bool { return !rig.Alive(f.pid("w1")) })
	if released.Confirmed {
		t.Errorf("released %+v", released.ReleaseOutput)
	}

	// As it stops, it reports each of its agents on the route by which callers release them.
	in.Name = "w2"
	f.spawn(in)
	before := f.Now()
	broker.Stop()
	broker.Start()
	f.AwaitType(events.TypeAgentTokenRotated, before)
	if invocations := f.Events(events.TypeInvocationRequested); len(invocations) != 3 {
		t.Errorf("%d invocations, want the two spawns and the release", len(invocations))
	}
}
