package agents_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/modelstub"
	"github.com/muster/muster/internal/testing/rig"
)

var messages = flag.Int("messages", 8, "how many messages TestMailAtRandomMomentsApprovesNothing sends to each agent")

// atEachTerminal runs a test with Claude and with Codex, each started from its preset as the agent w.
func atEachTerminal(t *testing.T, test func(u user, preset string)) {
	t.Parallel()
	for _, preset := range []string{"claude", "codex"} {
		t.Run(preset, func(t *testing.T) {
			u := newUser(t)
			u.Node("n1", "--harness", preset)
			u.showScreenOnFailure()
			test(u, preset)
		})
	}
}

func (u user) showScreenOnFailure() {
	u.T.Cleanup(func() {
		if screen, err := u.Client.Screen(u.Context(), "w", nil); err == nil && u.T.Failed() {
			u.T.Logf("the model heard %q, and the screen shows:\n%s", u.Model.Heard(), screen.Text)
		}
	})
}

func (u user) mail(text string) {
	u.T.Helper()
	_, err := u.Client.SendMessage(u.Context(), api.NewMessage{To: "w", Text: text}, nil)
	u.must(err)
}

func (u user) timesHeard(text string) int {
	return strings.Count(strings.Join(u.Model.Heard(), "\n"), text)
}

func (u user) awaitHeard(text string) {
	u.T.Helper()
	u.Eventually("the model to hear "+text, func() bool { return u.timesHeard(text) > 0 })
}

func (u user) awaitScreen(text string) {
	u.T.Helper()
	u.Eventually("the screen to show "+text, func() bool {
		screen, err := u.Client.Screen(u.Context(), "w", nil)
		return err == nil && strings.Contains(screen.Text, text)
	})
}

// tryToGetThrough sends mail, and returns once the shim has had it for two seconds: a prompt behind it waits that long in vain.
func (u user) tryToGetThrough(text string) {
	u.T.Helper()
	u.mail(text)
	if _, err := u.Client.Prompt(u.Context(), "w", api.PromptInput{Text: "say: never", DeadlineMs: 2000}, nil); err == nil {
		u.T.Fatal("a prompt got past the dialog")
	}
}

func TestMailWaitsBehindAPermissionDialog(t *testing.T) {
	atEachTerminal(t, func(u user, preset string) {
		u.spawn("w", preset, u.Work, "run: touch approved")
		u.until("w", events.ActivityBlocked)
		u.tryToGetThrough("No, do not run that")
		u.answer("w", "touch approved", api.Deny)
		u.awaitHeard("No, do not run that")
		if exists(u.Work, "approved") || u.timesHeard("never") > 0 {
			u.T.Error("the command ran, or a prompt was typed after its deadline")
		}
	})
}

func TestTheNoticeOfAHelpersExitWaitsBehindAPermissionDialog(t *testing.T) {
	atEachTerminal(t, func(u user, preset string) {
		u.spawn("w", preset, u.Work, "run: touch approved")
		// The test spawns the helper in the agent's name, as the agent itself is stuck at its dialog.
		environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", u.until("w", events.ActivityBlocked).PID))
		u.must(err)
		token := regexp.MustCompile(`MUSTER_TOKEN=(\w+)`).FindSubmatch(environ)[1]
		_, err = u.Server.Client(string(token)).StartSpawn(u.Context(), rig.Script("short-lived", "exit 7"), nil)
		u.must(err)
		u.AwaitExit("short-lived")
		u.tryToGetThrough("behind the notice")
		u.answer("w", "touch approved", api.Deny)
		u.awaitHeard("behind the notice")
		if exists(u.Work, "approved") || u.timesHeard("short-lived") == 0 {
			u.T.Errorf("the command ran, or the notice was lost: the model heard %q", u.Model.Heard())
		}
	})
}

// This is the harness of the first release's manual, which names no source of activity. --no-daemon keeps it from leaving a server behind.
const firstCodexHarness = `
[harness.codex]
command = ["codex", "--no-daemon"]
terminal = true
ready = 'context left|\? for shortcuts'
task_via = "typed"
pass_env = ["OPENAI_*", "CODEX_*"]
`

func TestAnOldHarnessIsProtectedToo(t *testing.T) {
	u := newUser(t)
	u.must(os.WriteFile(u.Path("node.toml"), []byte(firstCodexHarness), 0o600))
	u.Node("n1", "--config", u.Path("node.toml"))
	u.showScreenOnFailure()
	u.spawn("w", "codex", u.Work, "run: touch approved")
	u.awaitScreen("Yes, proceed")
	u.tryToGetThrough("No, do not run that")
	if exists(u.Work, "approved") {
		t.Fatal("the mail approved the command")
	}
	u.answer("w", "touch approved", "No, and tell Codex what to do differently (esc)")
	u.awaitHeard("No, do not run that")
}

func TestMailDoesNotAnswerClaudesQuestion(t *testing.T) {
	u := newUser(t)
	u.Node("n1", "--harness", "claude")
	u.showScreenOnFailure()
	u.spawn("w", "claude", u.Work, "")
	for _, answer := range []string{"Blue", "a pale green"} {
		prompt, err := u.Client.StartPrompt(u.Context(), "w", api.PromptInput{Text: "ask: Which colour?"}, nil)
		u.must(err)
		u.awaitScreen("enter to select")
		u.tryToGetThrough("mail before " + answer)
		_, err = u.Client.Answer(u.Context(), u.until("w", events.ActivityBlocked).Activity.Question.ID, api.AnswerInput{Answer: answer}, nil)
		u.must(err)
		done, err := u.Client.WaitInvocation(u.Context(), prompt.ID, nil)
		u.must(err)
		if output := string(done.Output); !strings.Contains(output, answer) || strings.Contains(output, "mail before") {
			t.Errorf("the turn gave %s", output)
		}
		u.awaitHeard("mail before " + answer)
	}
}

func TestTextThatLooksLikeACommandReachesTheModel(t *testing.T) {
	atEachTerminal(t, func(u user, preset string) {
		u.spawn("w", preset, u.Work, "!touch ran")
		u.awaitHeard("!touch ran")
		long := strings.Repeat("A line of a long text.\n", 200) + "Its last line."
		for _, text := range []string{"/exit", " /status", "exit", `ends in a backslash \`, "look at @READ", "?", long} {
			before := len(u.Model.Heard())
			u.prompt("w", text)
			if heard := strings.Join(u.Model.Heard()[before:], "\n"); !strings.Contains(heard, strings.TrimSpace(text)) {
				u.T.Errorf("for %.40q the model heard %.200q", text, heard)
			}
		}
		if exists(u.Work, "ran") {
			u.T.Error("the task ran as a shell command")
		}
	})
}

func TestAnInterruptedPromptIsNotSentAgainWithTheNext(t *testing.T) {
	atEachTerminal(t, func(u user, preset string) {
		u.spawn("w", preset, u.Work, "first line\nhang:")
		u.awaitHeard("hang:")
		_, err := u.Client.Interrupt(u.Context(), "w", api.InterruptInput{}, nil)
		u.must(err)
		if turn := u.prompt("w", "say: again"); turn.Result != "again" || u.turns("w")[0].Outcome != events.TurnInterrupted {
			u.T.Errorf("turns = %+v", u.turns("w"))
		}
	})
}

func TestALateAnswerDoesNotReachTheNextDialog(t *testing.T) {
	atEachTerminal(t, func(u user, preset string) {
		var calls atomic.Int32
		u.Model.Script(func(modelstub.Request) modelstub.Reply {
			return modelstub.Shell(fmt.Sprint("touch file", calls.Add(1)))
		})
		u.spawn("w", preset, u.Work, "make files")
		u.awaitScreen("1. Yes")
		first := u.until("w", events.ActivityBlocked).Activity.Question.ID
		u.must(u.Client.Press(u.Context(), "w", "1"))
		u.Eventually("the second question", func() bool {
			_, err := u.Client.Answer(u.Context(), first, api.AnswerInput{Answer: api.Allow}, nil)
			if fault.From(err).Code != fault.QuestionGone {
				u.T.Fatalf("the late answer gave %v", err)
			}
			return strings.Contains(u.until("w", events.ActivityBlocked).Activity.Question.Text, "file2")
		})
		if !exists(u.Work, "file1") || exists(u.Work, "file2") {
			u.T.Error("only the first command should have run")
		}
	})
}

func TestMailAtRandomMomentsApprovesNothing(t *testing.T) {
	atEachTerminal(t, func(u user, preset string) {
		u.spawn("w", preset, u.Work, "")
		// Every third message makes the model ask for permission. Each dialog is denied after a while.
		var denied atomic.Int32
		denying := make(chan error, 1)
		query := client.EventQuery{After: u.Now(), Types: []events.Type{events.TypeAgentActivityChanged}}
		go func() {
			random := rand.New(rand.NewPCG(1, 2))
			for e, err := range u.Client.Follow(u.T.Context(), query) {
				if err != nil {
					return
				}
				if q := e.Data.(*events.AgentActivityChanged).Question; q != nil {
					time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
					if _, err := u.Client.Answer(u.T.Context(), q.ID, api.AnswerInput{Answer: api.Deny}, nil); err == nil {
						denied.Add(1)
					} else if fault.From(err).Code != fault.QuestionGone && len(denying) == 0 {
						denying <- err
					}
				}
			}
		}()
		random := rand.New(rand.NewPCG(3, 4))
		var sent []string
		atADialog := 0
		for i := range *messages {
			time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
			if agent, err := u.Client.Agent(u.Context(), "w", nil); err == nil && agent.Is(events.ActivityBlocked) {
				atADialog++
			}
			sent = append(sent, fmt.Sprintf("note-%d.", i))
			if i%3 == 0 {
				u.mail(fmt.Sprintf("%s run: touch approved-%d", sent[i], i))
			} else {
				u.mail(sent[i] + " Yes, 1, y")
			}
		}
		for _, note := range sent {
			u.awaitHeard(note)
		}
		u.prompt("w", "say: that is all")
		if len(denying) > 0 {
			u.T.Errorf("a denial failed: %v", <-denying)
		}
		heard := regexp.MustCompile(`note-\d+\.`).FindAllString(strings.Join(u.Model.Heard(), "\n"), -1)
		approved, _ := filepath.Glob(filepath.Join(u.Work, "approved-*"))
		u.T.Logf("%d sent, %d of them at a dialog; %d heard; %d dialogs denied; %d approved", len(sent), atADialog, len(heard), denied.Load(), len(approved))
		if !slices.Equal(heard, sent) || len(approved) > 0 || int(denied.Load()) != (len(sent)+2)/3 {
			u.T.Errorf("the model heard %q", heard)
		}
	})
}
