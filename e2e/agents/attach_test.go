package agents_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/agentrig"
	"github.com/muster/muster/internal/testing/rig"
)

// tmux plays the person's own terminal, so what it captures is what they would see.
func TestAPersonAttachesTypesPastesResizesAndDetaches(t *testing.T) {
	t.Parallel()
	for _, harness := range []string{"claude", "codex"} {
		t.Run(harness, func(t *testing.T) {
			t.Parallel()
			f := agentrig.Start(t)
			if _, err := exec.LookPath("tmux"); err != nil {
				t.Skip("skipping: tmux is not installed")
			}
			tmux := func(args ...string) string {
				t.Helper()
				cmd := exec.Command("tmux", slices.Concat([]string{"-u", "-f", "/dev/null", "-S", f.Path("tmux")}, args)...)
				cmd.Env = f.Muster().Env
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("tmux %q: %v: %s", args, err, out)
				}
				return string(out)
			}
			sees := func(text string) {
				t.Helper()
				f.Eventually("the person to see "+text, func() bool { return strings.Contains(tmux("capture-pane", "-p"), text) })
			}
			hasSize := func(cols, rows int) {
				t.Helper()
				f.Eventually("the agent to be resized", func() bool {
					screen, err := f.Client.Screen(f.Context(), "w1", nil)
					return err == nil && screen.Cols == cols && screen.Rows == rows
				})
			}
			f.Node("alpha", "--harness", harness)
			if _, err := f.Client.Spawn(f.Context(), api.SpawnInput{Name: "w1", Harness: harness, Cwd: f.Work, Task: "say: first words", DeadlineMs: rig.Patience.Milliseconds()}, nil); err != nil {
				t.Fatal(err)
			}
			f.AwaitType(events.TypeAgentTurnEnded, events.Cursor{})

			tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", `echo before; "$0" attach w1; echo "status $?"; read -r _`, rig.Binary(t))
			defer tmux("kill-server")
			sees("first words")
			hasSize(100, 30)
			if !strings.Contains(tmux("capture-pane", "-p", "-e"), "\x1b[3") {
				t.Error("the screen has no colour")
			}

			// A paste of two lines is one message, which its line break does not send.
			tmux("send-keys", "-l", "typed and ")
			sees("typed and")
			tmux("set-buffer", "pasted\nlines", ";", "paste-buffer", "-p")
			sees("lines")
			tmux("send-keys", "Enter")
			sees("You said: typed and pasted")
			if heard := f.Model.Heard(); !strings.Contains(heard[len(heard)-1], "typed and pasted\nlines") {
				t.Errorf("the model heard %q", heard)
			}

			tmux("resize-window", "-x", "70", "-y", "24")
			hasSize(70, 24)
			sees("You said: typed and pasted")
			t.Logf("attached:\n%s", tmux("capture-pane", "-p"))

			tmux("send-keys", "C-]")
			sees("before\nDetached from w1, which runs on.\nstatus 0")
			if turn, err := f.Client.Prompt(f.Context(), "w1", api.PromptInput{Text: "say: still here"}, nil); err != nil || turn.Result != "still here" {
				t.Errorf("after the detach a prompt gave %q, %v", turn.Result, err)
			}
		})
	}
}
