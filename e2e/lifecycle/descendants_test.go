package lifecycle_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func TestAFamilyOfAgentsIsBoundedInDepthAndNumber(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--max-depth=2", "--max-descendants=3")
	w.Node("alpha")
	owned := func(name string) api.SpawnInput {
		in := rig.Script(name, `echo "$MUSTER_TOKEN" >`+w.Path(name)+"; exec sleep 600")
		in.Owned = true
		return in
	}
	as := func(name string) *client.Client {
		var token []byte
		w.Eventually(name+"'s token", func() bool {
			token, _ = os.ReadFile(w.Path(name))
			return strings.HasSuffix(string(token), "\n")
		})
		return w.Server.Client(string(token))
	}
	spawn := func(by *client.Client, in api.SpawnInput) error {
		_, err := by.Spawn(w.Context(), in, nil)
		return err
	}
	submit := func(by *client.Client, in api.SpawnInput) error {
		in.StableMs = nil
		_, err := by.SubmitJob(w.Context(), api.JobInput{Spawn: in})
		return err
	}
	want := func(what string, got error, refused bool) {
		t.Helper()
		if (got != nil) != refused || refused && !errors.Is(got, fault.TooManyDescendants) {
			t.Fatalf("%s: got %v", what, got)
		}
	}
	boss, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: "boss"})
	want("an identity", err, false)

	want("an identity's agent, which heads the family", spawn(w.Server.Client(boss.Token), owned("head")), false)
	want("a child by way of a job", submit(as("head"), owned("child")), false)
	want("a grandchild", spawn(as("child"), owned("grandchild")), false)
	want("a third generation", spawn(as("grandchild"), owned("deep")), true)
	want("a third generation by way of a job", submit(as("grandchild"), owned("deep")), true)
	want("a third descendant", spawn(as("head"), owned("third")), false)
	want("a fourth", spawn(as("third"), owned("fourth")), true)
	want("one that is not owned", spawn(as("grandchild"), rig.Script("free", "sleep 600")), false)
	_, err = w.Client.Release(w.Context(), api.ReleaseInput{Name: "third"}, nil)
	want("a release", err, false)

	// A workflow needs room only for its owned jobs, and a retry needs room again.
	held, free := api.JobInput{Key: "held", Approval: true, Spawn: owned("")}, api.JobInput{Key: "free", Approval: true, Spawn: rig.Script("", "true")}
	_, err = as("head").SubmitWorkflow(w.Context(), api.WorkflowInput{Key: "flow", Jobs: []api.JobInput{held, free}})
	want("a workflow with one owned job", err, false)
	_, err = as("head").CancelJob(w.Context(), "flow/held", api.CancelInput{})
	want("a cancel", err, false)
	_, _ = as("head").WaitJob(w.Context(), "flow/held") // It ends as cancelled, which is an error.
	want("a fourth in the third's place", spawn(as("head"), owned("fourth")), false)
	_, err = as("head").RetryJob(w.Context(), "flow/held", api.RetryInput{})
	want("a retry with no room", err, true)
}
