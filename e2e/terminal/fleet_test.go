package terminal_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

const harnesses = `
[harness.agent]
command = [%q, "agent"]
allow_args = true
terminal = true
task_via = "typed"
ready = "activity"
allow_keys = ["1"]
deny_keys = ["esc"]
interrupt_keys = ["esc"]

[harness.deaf]
command = ["cat"]
mail = "off"

[harness.prompt]
command = ["sh", "-c"]
allow_args = true
terminal = true
task_via = "typed"
ready = '^type here'

[harness.patterns]
command = ["sh", "-c"]
allow_args = true
terminal = true
ready = "activity"
idle = '^name> \z'
working = '^thinking\z'
[[harness.patterns.dialog]]
match = '^(?P<text>Delete .*\?) \[y/n\] \z'
kind = "permission"
allow_keys = ["y", "enter"]
deny_keys = ["n", "enter"]

[harness.hooks]
command = ["sh", "-c"]
allow_args = true
ready = "activity"
[[harness.hooks.hook]]
when = { event = "stop" }
state = "idle"
result = "{last.text}"
output_tokens = "{tokens}"
`

// fleet is a server and one node. Its one agent is called w.
type fleet struct {
	*rig.Workspace
	t    testing.TB
	node *rig.Node
}

func start(t testing.TB) *fleet {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	r := rig.New(t)
	f := &fleet{Workspace: r.Serve().Workspace("terminal"), t: t}
	f.must(os.WriteFile(r.Path("node.toml"), fmt.Appendf(nil, harnesses, self(t)), 0o600))
	f.node = f.Node("n1", "--config", r.Path("node.toml"))
	return f
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		screen, _ := f.Client.Screen(f.Context(), "w", nil)
		f.t.Fatalf("%v\nThe screen:\n%s", err, screen.Text)
	}
}

func (f *fleet) refused(err error, want fault.Code) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Fatalf("got %v, want %s", err, want)
	}
}

func (f *fleet) spawn(harness, task string, args ...string) {
	f.t.Helper()
	in := rig.Script("w", "")
	in.Harness, in.Task, in.Args = harness, task, args
	_, err := f.Client.Spawn(f.Context(), in, nil)
	f.must(err)
}

func (f *fleet) spawnAgent(task string) {
	f.t.Helper()
	f.spawn("agent", task, f.Path("diary"))
}

func (f *fleet) mail(text string) {
	f.t.Helper()
	_, err := f.Client.SendMessage(f.Context(), api.NewMessage{To: "w", Text: text}, nil)
	f.must(err)
}

func (f *fleet) prompt(text string) client.Prompted {
	f.t.Helper()
	out, err := f.Client.Prompt(f.Context(), "w", api.PromptInput{Text: text}, nil)
	f.must(err)
	return out
}

func (f *fleet) until(state events.ActivityState) *events.Activity {
	f.t.Helper()
	agent, err := f.Client.WaitUntil(f.Context(), "w", state)
	f.must(err)
	return agent.Activity
}

// question waits for one that is not the one with the given id.
func (f *fleet) question(not string) (open events.Question) {
	f.t.Helper()
	f.Eventually("a question", func() bool {
		open = *f.until(events.ActivityBlocked).Question
		return open.ID != not
	})
	return open
}

func (f *fleet) answer(id, answer string) error {
	_, err := f.Client.Answer(f.Context(), id, api.AnswerInput{Answer: answer}, nil)
	return err
}

func (f *fleet) diary() []string {
	text, _ := os.ReadFile(f.Path("diary"))
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// expectDiary waits until the agent has noted as many things as are wanted, each ending as given.
func (f *fleet) expectDiary(want ...string) {
	f.t.Helper()
	var got []string
	f.Eventually(fmt.Sprintf("the diary %q", want), func() bool {
		got = slices.DeleteFunc(f.diary(), func(line string) bool { return line == "" || strings.HasPrefix(line, "asked at") })
		return len(got) >= len(want)
	})
	if !slices.EqualFunc(got, want, strings.HasSuffix) {
		f.t.Fatalf("diary = %q, want %q", got, want)
	}
}

func (f *fleet) awaitScreen(want string) {
	f.t.Helper()
	f.Eventually("the screen to show "+want, func() bool {
		screen, err := f.Client.Screen(f.Context(), "w", nil)
		return err == nil && strings.Contains(screen.Text, want)
	})
}
