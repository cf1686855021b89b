package agents_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/agentrig"
	"github.com/muster/muster/internal/testing/modelstub"
	"github.com/muster/muster/internal/testing/rig"
)

// user does to the agents of a fleet what a person would, and fails the test if that is refused.
type user struct{ *agentrig.Fleet }

func newUser(t *testing.T) user {
	t.Helper()
	t.Parallel()
	return user{agentrig.Start(t)}
}

func (u user) must(err error) {
	u.T.Helper()
	if err != nil {
		u.T.Fatal(err)
	}
}

func (u user) spawn(name, harness, cwd, task string) client.Spawned {
	u.T.Helper()
	spawned, err := u.Client.Spawn(u.Context(), api.SpawnInput{Name: name, Harness: harness, Cwd: cwd, Task: task}, nil)
	u.must(err)
	return spawned
}

func (u user) until(name string, state events.ActivityState) api.Agent {
	u.T.Helper()
	agent, err := u.Client.WaitUntil(u.Context(), name, state)
	u.must(err)
	return agent
}

// answer waits for a request for permission that shows the command.
func (u user) answer(name, command, answer string) {
	u.T.Helper()
	var question events.Question
	u.Eventually("a question about "+command, func() bool { // Its text may come after the question does.
		question = *u.until(name, events.ActivityBlocked).Activity.Question
		return strings.Contains(question.Text, command)
	})
	if question.Kind != events.KindPermission {
		u.T.Errorf("the question is %+v", question)
	}
	_, err := u.Client.Answer(u.Context(), question.ID, api.AnswerInput{Answer: answer}, nil)
	u.must(err)
}

// approve gives a prompt that needs permission, allows that, and returns once the prompt has completed.
func (u user) approve(name, command string) {
	u.T.Helper()
	prompt, err := u.Client.StartPrompt(u.Context(), name, api.PromptInput{Text: "run: " + command}, nil)
	u.must(err)
	u.answer(name, command, api.Allow)
	_, err = u.Client.WaitInvocation(u.Context(), prompt.ID, nil)
	u.must(err)
}

func (u user) prompt(name, text string) events.Turn {
	u.T.Helper()
	out, err := u.Client.Prompt(u.Context(), name, api.PromptInput{Text: text}, nil)
	u.must(err)
	return out.Turn
}

// turns returns an agent's turns so far.
func (u user) turns(name string) (turns []events.Turn) {
	for _, e := range u.Events(events.TypeAgentTurnEnded) {
		if ended := e.Data.(*events.AgentTurnEnded); ended.AgentName == name {
			turns = append(turns, ended.Turn)
		}
	}
	return turns
}

func (u user) release(name string) {
	u.T.Helper()
	released, err := u.Client.Release(u.Context(), api.ReleaseInput{Name: name}, nil)
	u.must(err)
	if exit := u.AwaitExit(name); !released.Confirmed || !exit.Confirmed {
		u.T.Errorf("the release has no proof: %+v", exit)
	}
}

// agentProcesses returns all that the test has running, apart from muster's own.
func (u user) agentProcesses() map[int]string {
	found := u.Survivors()
	for pid, command := range found {
		if strings.HasPrefix(command, rig.Binary(u.T)) || strings.Contains(command, "auth status") {
			delete(found, pid)
		}
	}
	return found
}

// newRepository makes one that no agent has been told to trust.
func (u user) newRepository(name string) string {
	u.T.Helper()
	git := u.Command("init", "-q", name)
	git.Program = "git"
	if result := git.Run(); result.Status != 0 {
		u.T.Fatal(result.Stderr)
	}
	return u.Path(name)
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func TestAPresetIsDeniedThenAllowedThenReleased(t *testing.T) {
	t.Parallel()
	for _, preset := range rig.AgentPrograms {
		t.Run(preset, func(t *testing.T) {
			u, seenWorking := newUser(t), make(chan struct{})
			u.Model.Script(func(r modelstub.Request) modelstub.Reply {
				select {
				case <-seenWorking:
				case <-t.Context().Done():
				}
				if len(r.Said) == 0 && r.Prompt() == "run: touch allowed" {
					return modelstub.Text("I made the file.")
				}
				return modelstub.Obey(r)
			})
			u.Node("alpha", "--harness", preset)
			u.spawn("w", preset, u.Work, "run: touch denied")
			u.until("w", events.ActivityWorking)
			close(seenWorking)

			u.answer("w", "touch denied", api.Deny)
			u.until("w", events.ActivityIdle)
			u.approve("w", "touch allowed")
			if turns := u.turns("w"); len(turns) != 2 || turns[1].Outcome != events.TurnCompleted || turns[1].Result != "I made the file." {
				t.Errorf("the turns are %+v", turns)
			}
			u.release("w")
			if exists(u.Work, "denied") || !exists(u.Work, "allowed") {
				t.Errorf("the denied command ran: %v; the allowed one ran: %v", exists(u.Work, "denied"), exists(u.Work, "allowed"))
			}
			if left := u.agentProcesses(); len(left) > 0 {
				t.Errorf("processes are left: %v", left)
			}
		})
	}
}

func TestGeminiTakesCommandsAsTextAndSurvivesInterruptsAndErrors(t *testing.T) {
	u := newUser(t)
	u.Node("alpha", "--harness", "gemini", "--trust", u.newRepository("listed"))
	u.spawn("w", "gemini", u.Path("listed"), "hang:")
	u.Eventually("the task to reach the model", func() bool { return len(u.Model.Heard()) > 0 })
	_, err := u.Client.Interrupt(u.Context(), "w", api.InterruptInput{}, nil)
	u.must(err)
	u.until("w", events.ActivityIdle)
	if turns := u.turns("w"); len(turns) != 1 || turns[0].Outcome != events.TurnInterrupted {
		t.Errorf("the turns are %+v", turns)
	}
	_, err = u.Client.Prompt(u.Context(), "w", api.PromptInput{Text: "fail: 401"}, nil)
	if !errors.Is(err, fault.TurnFailed) || !strings.Contains(err.Error(), "not logged in") {
		t.Errorf("a refused login gives %v", err)
	}
	for _, text := range []string{"/about", " $about"} {
		turn := u.prompt("w", text)
		if want := (events.Usage{InputTokens: modelstub.InputTokens, OutputTokens: modelstub.OutputTokens}); !strings.HasSuffix(turn.Result, text) || turn.Usage != want {
			t.Errorf("%q gives %+v", text, turn)
		}
	}
}

// runOnce runs a one-shot preset to its end, and returns its only turn.
func (u user) runOnce(name, preset, cwd, task string) (events.Turn, events.AgentExited) {
	u.T.Helper()
	_, err := u.Client.Spawn(u.Context(), api.SpawnInput{Name: name, Harness: preset, Cwd: cwd, Task: task, StableMs: new(int64(0))}, nil)
	u.must(err)
	exit, turns := u.AwaitExit(name), u.turns(name)
	if len(turns) != 1 {
		u.T.Fatalf("%s has the turns %+v, and the exit %+v", name, turns, exit)
	}
	return turns[0], exit
}

func TestAOneShotPresetSaysHowItWent(t *testing.T) {
	t.Parallel()
	for _, preset := range []string{"claude-once", "codex-once"} {
		t.Run(preset, func(t *testing.T) {
			u := newUser(t)
			u.Node("alpha", "--harness", preset)

			turn, exit := u.runOnce("done", preset, u.Work, "/cost say: All done.")
			if turn.Outcome != events.TurnCompleted || turn.Detail != "" || exit.Result != "All done." || exit.Usage.InputTokens != modelstub.InputTokens {
				t.Errorf("a plain task gives %+v and %+v", turn, exit)
			}
			turn, _ = u.runOnce("denied", preset, u.Work, "run: touch made")
			if !strings.Contains(turn.Detail, "denied") || !strings.Contains(turn.Detail, "touch") || exists(u.Work, "made") {
				t.Errorf("a command that needs permission gives %+v", turn)
			}
			turn, exit = u.runOnce("refused", preset, u.Work, "fail: 401")
			if turn.Outcome != events.TurnFailed || !strings.Contains(turn.Detail, "401") || exit.Reason == events.ExitCompleted {
				t.Errorf("a refused login gives %+v and %+v", turn, exit)
			}
		})
	}
}

func TestClaudeOnceRunsTheHooksOfListedFoldersOnly(t *testing.T) {
	u := newUser(t)
	u.Node("alpha", "--harness", "claude-once", "--trust", u.newRepository("listed"))
	for name, want := range map[string]bool{"listed": true, "other": false} {
		u.must(os.MkdirAll(u.Path(name+"/.claude"), 0o700))
		u.WriteFile(name+"/.claude/settings.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hooked"}]}]}}`)
		if u.runOnce(name, "claude-once", u.Path(name), "hello"); exists(u.Path(name), "hooked") != want {
			t.Errorf("in the %s folder, that the hook ran is %v", name, !want)
		}
	}
}

func TestTwoCodexAgentsShareNothing(t *testing.T) {
	u := newUser(t)
	u.Node("alpha", "--harness", "codex")
	u.spawn("first", "codex", u.Work, "")
	ofFirst := u.agentProcesses()
	u.spawn("second", "codex", u.Work, "")

	// The second's command says whose it is, and then runs for as long as it is let.
	const command = "echo $MUSTER_AGENT_NAME $$ >mine; exec sleep 600"
	_, err := u.Client.StartPrompt(u.Context(), "second", api.PromptInput{Text: "run: " + command}, nil)
	u.must(err)
	u.answer("second", "sleep 600", api.Allow)
	var (
		name string
		pid  int
	)
	u.Eventually("the command to run", func() bool {
		text, _ := os.ReadFile(filepath.Join(u.Work, "mine"))
		_, err := fmt.Sscan(string(text), &name, &pid)
		return err == nil
	})
	if _, seen := ofFirst[pid]; name != "second" || seen || !rig.Alive(pid) {
		t.Errorf("the second agent's command runs as %q, with the pid %d", name, pid)
	}
	u.release("second")
	if rig.Alive(pid) {
		t.Error("the command outlived its agent's release")
	}
	if turn := u.prompt("first", "say: still here"); turn.Result != "still here" {
		t.Errorf("the first agent answers %+v", turn)
	}
	u.release("first")
	if left := u.agentProcesses(); len(left) > 0 {
		t.Errorf("processes are left: %v", left)
	}
}

func TestClaudeStartsWhateverItsFooterSays(t *testing.T) {
	u := newUser(t)
	u.Node("alpha", "--config", u.WriteFile("node.toml", `
[harness.planner]
preset = "claude"
command = ["claude", "--permission-mode", "plan"]
`))
	u.must(os.Mkdir(filepath.Join(u.Work, ".claude"), 0o700))
	u.WriteFile("work/.claude/settings.json", `{"statusLine": {"type": "command", "command": "echo a footer of my own"}}`)
	u.spawn("w", "planner", u.Work, "")
	if turn := u.prompt("w", "say: ready"); turn.Result != "ready" {
		t.Errorf("the turn is %+v", turn)
	}
	screen, err := u.Client.Screen(u.Context(), "w", nil)
	u.must(err)
	if !strings.Contains(screen.Text, "plan mode") || strings.Contains(screen.Text, "? for shortcuts") {
		t.Errorf("this footer is not another than the usual one:\n%s", screen.Text)
	}
}

// logOut takes every agent's login away from the nodes that are started from now on.
func (u user) logOut() {
	u.Env = slices.DeleteFunc(u.Env, func(entry string) bool { return strings.HasSuffix(entry, "=dummy") })
	u.must(os.Remove(u.Path(".codex/auth.json")))
	u.WriteFile(".codex/config.toml", "check_for_update_on_startup = false\n")
}

func TestASpawnThatCannotWorkFailsWithItsCause(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		config    string
		loggedOut bool
		cause     string
	}{
		"claude logged out":                  {`preset = "claude"`, true, "not logged in"},
		"claude logged out, past its check":  {`preset = "claude"` + "\ncheck = []", true, "not logged in"},
		"codex logged out":                   {`preset = "codex"`, true, "sign in"},
		"gemini logged out":                  {`preset = "gemini"`, true, "not logged in"},
		"claude in a folder it has not seen": {`preset = "claude"`, false, "trust this folder"},
		"codex in a folder it has not seen":  {`preset = "codex"`, false, "trust this folder"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			cwd := u.Work
			if test.loggedOut {
				u.logOut()
			} else {
				cwd = u.newRepository("other")
			}
			u.Node("alpha", "--config", u.WriteFile("node.toml", "[harness.agent]\n"+test.config))
			// A long window of stability leaves a slow machine time to find the cause.
			_, err := u.Client.Spawn(u.Context(), api.SpawnInput{Name: "w", Harness: "agent", Cwd: cwd, Task: "hello", StableMs: new(int64(30_000))}, nil)
			// One that only timed out would say that it was not ready within its time.
			failure, _ := errors.AsType[*fault.Error](err)
			if failure == nil || !strings.Contains(strings.ToLower(failure.Message), test.cause) || strings.Contains(failure.Message, "within") {
				t.Fatalf("got %v, want %q", err, test.cause)
			}
			if config, _ := os.ReadFile(u.Path(".codex/config.toml")); strings.Contains(string(config), u.Path("other")) {
				t.Errorf("trust was saved:\n%s", config)
			}
		})
	}
}

func TestCodexTrustsAListedFolderForThatLaunchOnly(t *testing.T) {
	u := newUser(t)
	folder := u.newRepository(`listed/it's "mine".v2`)
	u.Node("alpha", "--harness", "codex", "--trust", u.Path("listed"))
	u.spawn("w", "codex", folder, "")
	if turn := u.prompt("w", "say: trusted"); turn.Result != "trusted" {
		t.Errorf("the turn is %+v", turn)
	}
	if config, _ := os.ReadFile(u.Path(".codex/config.toml")); strings.Contains(string(config), "listed") {
		t.Errorf("trust was saved:\n%s", config)
	}
}

func TestAgentsStartInAFreshWorktree(t *testing.T) {
	t.Parallel()
	for _, preset := range []string{"claude", "codex"} {
		t.Run(preset, func(t *testing.T) {
			u := newUser(t)
			// Claude has been told to trust the repository, and Codex has not.
			config, err := os.ReadFile(u.Path(".codex/config.toml"))
			u.must(err)
			untrusting, _, _ := strings.Cut(string(config), "[projects.")
			u.WriteFile(".codex/config.toml", untrusting)
			u.Node("alpha", "--harness", preset, "--config", u.WriteFile("node.toml", "[repo.app]\npath = 'work'\n"))
			_, err = u.Client.Spawn(u.Context(), api.SpawnInput{Name: "w", Harness: preset, Worktree: &events.Worktree{Repo: "app", Name: "fix"}}, nil)
			u.must(err)
			if turn := u.prompt("w", "say: here"); turn.Result != "here" {
				t.Errorf("the turn is %+v", turn)
			}
		})
	}
}

func TestAnyACPAgentTakesAModeAndResumesASession(t *testing.T) {
	u := newUser(t)
	u.Node("alpha", "--config", u.WriteFile("node.toml", `
[harness.reader]
command = ["gemini", "--acp"]
protocol = "acp"
acp_mode = "plan"
pass_env = ["GEMINI_*", "GOOGLE_*"]
`))
	u.spawn("first", "reader", u.Work, "")
	u.prompt("first", "say: remember this")
	u.release("first")
	session := regexp.MustCompile(`\[session (.+)\]`).FindStringSubmatch(u.AwaitExit("first").LogTail)
	if tools := u.Model.Requests()[0].Tools; session == nil || slices.Contains(tools, "run_shell_command") {
		t.Fatalf("the session is %q, and has the tools %q", session, tools)
	}
	_, err := u.Client.Spawn(u.Context(), api.SpawnInput{Name: "second", Harness: "reader", Cwd: u.Work, SessionRef: session[1]}, nil)
	u.must(err)
	turn, requests := u.prompt("second", "say: again"), u.Model.Requests()
	if history := requests[len(requests)-1].History; turn.Result != "again" || !slices.Contains(history, "say: remember this") {
		t.Errorf("the turn is %+v, after %q", turn, history)
	}
}

func TestDoctorKnowsWhoIsLoggedIn(t *testing.T) {
	u := newUser(t)
	doctor := func() rig.Result {
		return u.Command("node", "doctor", "--harness", "claude", "--harness", "codex", "--harness", "gemini").Run()
	}
	if got := doctor(); got.Status != 0 || strings.Count(got.Stdout, "installed and logged in") != 3 {
		t.Errorf("logged in: %+v", got)
	}
	u.logOut()
	if got := doctor(); got.Status != 1 || strings.Count(got.Stdout, ": not logged in\n") != 3 || strings.Count(got.Stdout, "To fix it: ") != 3 {
		t.Errorf("logged out: %+v", got)
	}
}
