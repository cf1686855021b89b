package relaycast_test

import (
	"errors"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func TestBrokerIsPassedOverForLimitsAndEndsWhatIsOwned(t *testing.T) {
	f := start(t)
	f.broker(12, "box")
	for field, in := range map[string]api.SpawnInput{
		"max_run_ms": {MaxRunMs: 1000}, "max_idle_ms": {MaxIdleMs: 1000}, "max_memory_mb": {MaxMemoryMB: 64},
		"worktree": {Worktree: &events.Worktree{Repo: "app", Name: "fix"}},
	} {
		in.Name, in.Harness = "w1", "stub"
		_, err := f.Client.Spawn(f.Context(), in, nil)
		if !errors.Is(err, fault.CapabilityMismatch) || fault.From(err).PassedOver[0].Reason != api.ReasonUnsupportedInput {
			t.Errorf("%s: %v", field, err)
		}
	}

	boss, err := f.Client.CreateIdentity(f.Context(), api.NewIdentity{Name: "boss"})
	f.check(err)
	in := stub("w1")
	in.Owned, in.Labels = true, events.Labels{"ticket": "T1"}
	_, err = f.Server.Client(boss.Token).Spawn(f.Context(), in, nil)
	f.check(err)
	pid := f.pid("w1")
	_, err = f.Client.Release(f.Context(), api.ReleaseInput{Name: "boss", DeleteAgent: true}, nil)
	f.check(err)
	if exit := f.AwaitExit("w1"); exit.Reason != events.ExitOwnerExited || !exit.Confirmed || exit.Labels.Get("ticket") != "T1" {
		t.Errorf("exit %+v", exit)
	}
	f.Eventually("w1's process to be gone", func() bool { return !rig.Alive(pid) })
}
