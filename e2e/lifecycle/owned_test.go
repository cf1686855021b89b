package lifecycle_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func TestOwnedAgentsThreeDeepEndWithTheirKilledParent(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Node("beta")
	// Each agent spawns the next with its own token, and keeps a process of its own in the background.
	spawn := func(name, flags, script string) string {
		return fmt.Sprintf("'%s' spawn sh --name %s --stable 0 %s -- '%s'\n", rig.Binary(t), name, flags, w.WriteFile(name+".sh", script+"sleep 600 &\nwait\n"))
	}
	third := spawn("third", "--owned --node beta", "") + spawn("queued", "--owned --queue --tag gpu --no-wait", "")
	second := spawn("second", "--owned --node alpha", third)
	parent := w.Spawn("parent", spawn("first", "--owned --node beta", second)+spawn("unowned", "", "")+"exec sleep 600")

	var roster client.List[api.Agent]
	var queued client.List[api.Invocation]
	w.Eventually("the whole family to be spawned", func() bool {
		roster, _ = w.Client.Agents(w.Context(), client.AgentQuery{Status: api.AgentActive})
		queued, _ = w.Client.Invocations(w.Context(), client.InvocationQuery{Agent: "queued"})
		return len(roster.Items) == 5 && len(queued.Items) == 1
	})
	tree := regexp.MustCompile(`(?m)^parent .*\n├─ first \(owned\) .*\n│  └─ second \(owned\) .*\n│     └─ third \(owned\) .*\n└─ unowned `)
	if shown := w.Muster("agents", "--tree").Run().Stdout; !tree.MatchString(shown) {
		t.Errorf("the tree is\n%s", shown)
	}

	family := func() map[int]string {
		found := w.Survivors()
		maps.DeleteFunc(found, func(_ int, command string) bool { return command != "sleep 600" && !strings.HasSuffix(command, ".sh") })
		return found
	}
	w.Eventually("the parent, and two processes for each of the others", func() bool { return len(family()) == 9 })

	w.KillPID(parent.PID)
	owner := parent.AgentID
	for _, name := range []string{"first", "second", "third"} {
		exit := w.AwaitExit(name)
		if exit.Reason != events.ExitOwnerExited || !exit.Confirmed || exit.ParentID != owner {
			t.Errorf("%s, a child of %s, exited with %+v", name, owner, exit)
		}
		owner = exit.AgentID
	}
	if _, err := w.Client.WaitInvocation(w.Context(), queued.Items[0].ID, nil); !errors.Is(err, fault.SpawnCancelled) {
		t.Errorf("the queued spawn ended with %v", err)
	}
	if released, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "unowned"}, nil); err != nil || w.AwaitExit("unowned").Reason != events.ExitReleased {
		t.Errorf("the child that was not owned did not live to be released: %+v, %v", released, err)
	}

	var exits []string
	for _, e := range w.Events(events.TypeAgentExited) {
		exits = append(exits, e.Refs().AgentName)
	}
	if want := []string{"parent", "first", "second", "third", "unowned"}; !slices.Equal(exits, want) {
		t.Errorf("the exits are %q, want %q", exits, want)
	}
	if left := family(); len(left) > 0 {
		t.Errorf("these processes are left: %v", left)
	}
}
