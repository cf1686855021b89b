package channels_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/webhooktest"
)

func TestEveryKindOfExitReachesEveryChannelOnce(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, allowLoopback)
	made, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: "boss"})
	must(t, err)
	boss := w.Server.Client(made.Token)
	broadcast := []*channel{subjects(w), feed(w), webhook(w, "agent.exited", "node.status.*")}
	mail := mailbox(w, boss)
	daemon, scripted := w.Node("alpha", "--lost-after", "200ms"), newPuppet(w, "beta")

	end := func(in api.SpawnInput, want events.ExitReason, cause func(agentID string)) {
		t.Helper()
		agent, err := boss.Spawn(w.Context(), in, nil)
		must(t, err)
		cause(agent.AgentID)
		if exit := w.AwaitExit(agent.AgentID); exit.Reason != want || exit.InvocationID != agent.Invocation.ID {
			t.Errorf("want %s, got %+v", want, exit)
		}
	}
	const forever = "exec sleep 600"
	end(rig.Script("crashes", "until [ -e "+w.Path("go")+" ]; do sleep 0.05; done; exit 7"), events.ExitCrashed, func(string) { w.WriteFile("go", "") })
	end(puppetSpawn("deregistered"), events.ExitDeregistered, scripted.exit)
	end(puppetSpawn("swept"), events.ExitMissing, scripted.forget)
	end(rig.Script("released", forever), events.ExitReleased, func(id string) {
		_, err := boss.Release(w.Context(), api.ReleaseInput{AgentID: id}, nil)
		must(t, err)
	})
	end(rig.Script("lost", forever), events.ExitNodeLost, func(string) { daemon.Kill() })

	wantOnce := func(typ events.Type, count int, channels ...*channel) {
		t.Helper()
		logged := w.Events(typ)
		if len(logged) != count {
			t.Fatalf("the log has %d of %s, want %d", len(logged), typ, count)
		}
		for _, c := range channels {
			if got := slices.Sorted(slices.Values(c.await(logged))); !slices.Equal(got, idsOf(logged)) {
				t.Errorf("of %s, %s gave %q, and the log has %q", typ, c.name, got, idsOf(logged))
			}
		}
	}
	wantOnce(events.TypeAgentExited, 5, append(broadcast, mail)...)
	wantOnce(events.TypeNodeOnline, 2, broadcast...)
	wantOnce(events.TypeNodeOffline, 1, broadcast...)
}

func TestAKillBetweenCommitAndDeliveryKeepsTheID(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, allowLoopback, "--webhook-timeout=1h")
	var answering atomic.Bool
	endpoint := webhooktest.Start(t, func(_ http.ResponseWriter, r *http.Request, _ webhooktest.Request) {
		if !answering.Swap(true) {
			<-r.Context().Done()
		}
	})
	hook, err := w.Client.CreateSubscription(w.Context(), api.NewSubscription{URL: endpoint.URL, Event: "agent.exited", Format: api.FormatCloudEvents})
	must(t, err)
	node := newPuppet(w, "alpha")
	agent, err := w.Client.Spawn(w.Context(), puppetSpawn("w1"), nil)
	must(t, err)
	node.exit(agent.AgentID)
	endpoint.Await(1)
	w.Server.Kill()
	w.Server.Start()

	exits := w.Events(events.TypeAgentExited)
	for _, r := range endpoint.Await(2) {
		if must(t, r.Verify(hook.Secret)); r.Header.Get("Webhook-Id") != exits[0].ID {
			t.Errorf("the webhook has the id %s, and the exit %s", r.Header.Get("Webhook-Id"), exits[0].ID)
		}
	}
	mailbox(w, w.Client).await(exits)
}

func TestNoChannelMissesAnExitAcrossKillsOfTheServer(t *testing.T) {
	t.Parallel()
	const kills, exitsPerKill = 10, 100
	w := rig.Start(t, allowLoopback, "--accept-timeout=1m")
	exact := []*channel{feed(w), mailbox(w, w.Client)}
	atLeastOnce := []*channel{durableConsumer(w), webhook(w, "agent.exited")}
	node := newPuppet(w, "alpha")

	var agents [kills][exitsPerKill]string
	for round := range agents {
		var spawning sync.WaitGroup
		for i := range exitsPerKill {
			spawning.Go(func() {
				agent, err := w.Client.Spawn(t.Context(), puppetSpawn(fmt.Sprint("w", round, "-", i)), nil)
				if agents[round][i] = agent.AgentID; err != nil {
					t.Error(err)
				}
			})
		}
		if spawning.Wait(); t.Failed() {
			return
		}
	}
	for round, ids := range agents {
		for _, id := range ids {
			node.exit(id)
		}
		w.AwaitExit(ids[round*exitsPerKill/kills]) // each kill falls at another point of a burst
		w.Server.Kill()
		w.Server.Start()
		node.link()
	}
	var exits []events.Event
	for e, err := range w.Client.Follow(w.Context(), client.EventQuery{Types: []events.Type{events.TypeAgentExited}}) {
		must(t, err)
		if exits = append(exits, e); len(exits) == kills*exitsPerKill {
			break
		}
	}

	for _, c := range exact {
		if got := c.await(exits); !slices.Equal(got, idsOf(exits)) {
			t.Errorf("%s gave %d exits, with repeats or out of order", c.name, len(got))
		}
	}
	for _, c := range atLeastOnce {
		t.Logf("%s gave all %d exits, and repeated %d", c.name, len(exits), len(c.await(exits))-len(exits))
	}
}
