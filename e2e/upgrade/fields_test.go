package upgrade_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// firstRelease is the binary from before limits, worktrees, labels and owners, whose read models have format 3.
func firstRelease(t *testing.T) string { return rig.ReleaseBinary(t, "bb82d9f") }

func TestAnOldNodeIsPassedOverForWhatItWouldIgnore(t *testing.T) {
	older, w := firstRelease(t), rig.Start(t)
	node := w.NewNode("old")
	node.Program = older
	node.Start()
	w.AwaitReady(node)

	for _, flag := range []string{"--max-run=1m", "--max-idle=1m", "--max-memory=1G", "--worktree=app/fix"} {
		if got := w.Muster("spawn", "sh", "--name=w1", flag).Run(); got.Status != 1 || !strings.Contains(got.Stderr, "it does not advertise muster:") {
			t.Errorf("%s: %+v", flag, got)
		}
	}
	labelled := rig.Script("w1", "sleep 600")
	labelled.Labels = events.Labels{"ticket": "T1"}
	_, err := w.Client.Spawn(w.Context(), labelled, nil)
	must(t, err)

	w.Node("new")
	limited := rig.Script("w2", "sleep 600")
	limited.MaxRunMs, limited.Node = 600_000, "old"
	if _, err = w.Client.Spawn(w.Context(), limited, nil); !errors.Is(err, fault.CapabilityMismatch) || fault.From(err).PassedOver[0].Reason != api.ReasonUnsupportedInput {
		t.Errorf("naming the old node gave %v", err)
	}
	limited.Node = ""
	if spawned, err := w.Client.Spawn(w.Context(), limited, nil); err != nil || spawned.Invocation.NodeName != "new" {
		t.Errorf("the spawn went to %q: %v", spawned.Invocation.NodeName, err)
	}
}

func TestAnOldServerIsNotTakenAtItsWordAndItsDataOpensWhole(t *testing.T) {
	older, r := firstRelease(t), rig.New(t)
	server := r.NewServer("--retain", "1s")
	server.Program = older
	server.Start()
	w := server.Workspace("test")
	node := w.Node("alpha")
	boss, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: "boss"})
	must(t, err)
	asBoss := server.Client(boss.Token)
	spawn := func(name string) client.Spawned {
		in := rig.Script(name, "sleep 600")
		in.MaxRunMs = 600_000
		spawned, err := asBoss.Spawn(w.Context(), in, nil)
		must(t, err)
		return spawned
	}
	if warnings := spawn("lives").Invocation.Warnings; !strings.Contains(fmt.Sprint(warnings), "upgrade it") {
		t.Errorf("a limit that the server ignores drew the warnings %q", warnings)
	}
	if got := w.Muster("release", "--label", "ticket=T1").Run(); got.Status != 1 || !strings.Contains(got.Stderr, "not_supported") {
		t.Errorf("a selection that the server ignores gave %+v", got)
	}
	_, err = asBoss.Release(w.Context(), api.ReleaseInput{AgentID: spawn("gone").AgentID}, nil)
	must(t, err)

	// A log is trimmed only of what no mailbox holds. Both spawns are then in the snapshot alone.
	mail, err := asBoss.Deliveries(w.Context(), client.DeliveryQuery{})
	must(t, err)
	must(t, asBoss.AckThrough(w.Context(), mail[len(mail)-1].ID))
	end := w.Now()
	_, err = w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: "marker"})
	must(t, err)
	w.Eventually("the log to be trimmed", func() bool {
		start, err := w.Client.Earliest(w.Context())
		return err == nil && start.Sequence >= end.Sequence
	})

	server.Stop()
	server.Program, server.Args = rig.Binary(t), append(server.Args, "--retain", "0")
	server.Start()
	w.AwaitReady(node)
	for name, status := range map[string]api.AgentStatus{"lives": api.AgentActive, "gone": api.AgentExited} {
		agent, err := w.Client.Agent(w.Context(), name, &client.AgentOptions{IncludeExited: true})
		if err != nil || agent.Status != status || agent.ParentID != boss.ID {
			t.Errorf("after the upgrade %s is %+v: %v", name, agent, err)
		}
	}
	if past, err := w.Client.Invocations(w.Context(), client.InvocationQuery{}); err != nil || len(past.Items) != 3 {
		t.Errorf("%d of 3 invocations are left: %v", len(past.Items), err)
	}
	if sum, err := w.Client.Usage(w.Context(), client.UsageQuery{}); err != nil || len(sum.Items) != 1 || sum.Items[0].Launches != 2 {
		t.Errorf("the usage is %+v: %v", sum.Items, err)
	}
}
