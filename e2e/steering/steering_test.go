// Package steering_test prompts, answers and attaches to an agent through the real binary.
// Its agent is a shell script. Package agents_test does the same with the real coding agents.
package steering_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// talker is an agent that says what it does. It asks before it runs a command.
const talker = `
report() { "$MUSTER_BIN" report "$@"; }
printf '\033[31mready\033[0m\n'
report idle
while read -r verb rest; do
	report working
	case $verb in
	run)
		report blocked --kind permission --question "$rest"
		read -r answer
		report working
		if [ "$answer" = allow ]; then result=$(eval "$rest" 2>&1); else result=denied; fi ;;
	hide)
		report blocked --kind permission --question "$(printf 'rm -r /\rls\033]0;title\007')"
		read -r answer
		result=$(printf 'a\033]52;c;aGk=\007b') ;;
	size) result="size $(stty size)" ;;
	flood) seq 50000; result=flooded ;;
	*) result="heard $verb $rest" ;;
	esac
	echo "$result"
	report idle --result "$result"
done
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startTalker runs a node and, on it, the agent w1 until that is idle.
func startTalker(t *testing.T, w *rig.Workspace) *rig.Node {
	t.Helper()
	config := fmt.Sprintf("[harness.talker]\ncommand = [\"sh\", %q]\nterminal = true\nready = \"activity\"\nreports = true\n", w.WriteFile("talker.sh", talker))
	node := w.Node("alpha", "--config", w.WriteFile("node.toml", config))
	_, err := w.Client.Spawn(w.Context(), api.SpawnInput{Name: "w1", Harness: "talker", StableMs: new(int64(0))}, nil)
	must(t, err)
	_, err = w.Client.WaitUntil(w.Context(), "w1", events.ActivityIdle)
	must(t, err)
	return node
}

// muster runs a command, and fails the test unless it ends with this status and prints each text.
func muster(t *testing.T, w *rig.Workspace, status int, command []string, texts ...string) string {
	t.Helper()
	r := w.Muster(command...).Run()
	all := r.Stdout + r.Stderr
	if r.Status != status {
		t.Fatalf("muster %q ended with %d:\n%s", command, r.Status, all)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("muster %q did not print %q:\n%s", command, text, all)
		}
	}
	if strings.ContainsAny(all, "\x1b\r\a") {
		t.Errorf("muster %q printed a control character: %q", command, all)
	}
	return r.Stdout
}

func onlyQuestion(t *testing.T, w *rig.Workspace) api.OpenQuestion {
	t.Helper()
	_, err := w.Client.WaitUntil(w.Context(), "w1", events.ActivityBlocked)
	must(t, err)
	questions, err := w.Client.Questions(w.Context())
	if must(t, err); len(questions.Items) != 1 {
		t.Fatalf("the questions are %+v", questions.Items)
	}
	return questions.Items[0]
}

func TestTheCommandsSteerAnAgent(t *testing.T) {
	t.Parallel()
	w, args := rig.Start(t), func(words ...string) []string { return words }
	startTalker(t, w)
	if result := muster(t, w, 0, args("prompt", "w1", "hello there")); result != "heard hello there\n" {
		t.Errorf("the prompt printed %q", result)
	}
	muster(t, w, 0, args("screen", "w1"), "ready\n", "heard hello there")
	muster(t, w, 0, args("interrupt", "w1"), "idle already")

	made := w.Path("made")
	prompt := w.Muster("prompt", "w1", "run touch "+made+"; echo done").Start()
	id := onlyQuestion(t, w).ID
	prompt.AwaitOutput("muster answer " + id)
	muster(t, w, 0, args("wait", "w1", "--until", "idle,blocked"), "blocked", "touch "+made)
	muster(t, w, 3, args("wait", "w1", "--until", "idle", "--timeout", "200ms"), "to be idle")
	muster(t, w, 0, args("agents"), "blocked")
	muster(t, w, 0, args("why", "w1"), "It has been blocked", "muster answer "+id)
	muster(t, w, 1, args("answer", id, "No, do not run that"), "invalid_answer")
	if _, err := os.Stat(made); err == nil {
		t.Fatal("the command ran before it was allowed")
	}
	muster(t, w, 0, args("answer", id, "Allow"))
	if status := prompt.Wait(); status != 0 || prompt.Stdout() != "done\n" {
		t.Errorf("the prompt ended with %d, and printed %q", status, prompt.Stdout())
	}
	muster(t, w, 1, args("answer", id, "allow"), "question_gone")

	// What an agent says cannot act on the reader's terminal, or hide a part of a command.
	invocation := strings.TrimSpace(muster(t, w, 0, args("prompt", "w1", "hide", "--no-wait")))
	id = onlyQuestion(t, w).ID
	for _, command := range [][]string{{"questions"}, {"agents", "w1"}, {"why", "w1"}, {"events"}, {"deliveries"}} {
		muster(t, w, 0, command, "rm -r /")
	}
	muster(t, w, 0, args("answer", id, "deny"))
	muster(t, w, 0, args("wait", invocation))

	muster(t, w, 1, args("press", "w1", "x", "no-such-key"), "no-such-key")
	muster(t, w, 0, args("press", "w1", "h", "i", "enter"))
	w.Eventually("the keys to arrive", func() bool { return strings.Contains(w.Muster("screen", "w1").Run().Stdout, "heard hi") })
	muster(t, w, 2, args("attach", "w1"), "needs a terminal")
	muster(t, w, 0, args("verify"))
}

func TestAQuestionAndItsPromptOutliveTheServerAndTheDaemon(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	node := startTalker(t, w)
	prompt, err := w.Client.StartPrompt(w.Context(), "w1", api.PromptInput{Text: "run echo once >>" + w.Path("runs") + "; cat " + w.Path("runs")}, nil)
	must(t, err)
	asked := onlyQuestion(t, w)

	w.Server.Kill()
	node.Kill()
	w.Server.Start()
	node.Start()
	if again := onlyQuestion(t, w); again.ID != asked.ID {
		t.Errorf("%s has become %s", asked.ID, again.ID)
	}

	// Of two answers at once, one is taken.
	outcomes := make(chan error)
	for range 2 {
		go func() {
			_, err := w.Client.Answer(w.Context(), asked.ID, api.AnswerInput{Answer: api.Allow}, nil)
			outcomes <- err
		}()
	}
	if a, b := <-outcomes, <-outcomes; (a == nil) == (b == nil) || !errors.Is(errors.Join(a, b), fault.QuestionGone) {
		t.Errorf("the answers gave %v and %v", a, b)
	}
	ended, err := w.Client.WaitInvocation(w.Context(), prompt.ID, nil)
	if must(t, err); !strings.Contains(string(ended.Output), `"result":"once"`) {
		t.Errorf("the prompt gave %s", ended.Output)
	}
	next, err := w.Client.Prompt(w.Context(), "w1", api.PromptInput{Text: "the end"}, nil)
	if must(t, err); next.Result != "heard the end" || len(w.Events(events.TypeAgentTurnEnded)) != 2 {
		t.Errorf("the next prompt gave %q, and the log has %d turns", next.Result, len(w.Events(events.TypeAgentTurnEnded)))
	}
}

func TestAnAgentReportsOverHTTPAndCannotAnswerItself(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Spawn("w1", fmt.Sprintf(`echo "$MUSTER_TOKEN" >%[1]q.new; mv %[1]q.new %[1]q; exec cat`, w.Path("token")))
	var own *client.Client
	w.Eventually("the agent's token", func() bool {
		token, err := os.ReadFile(w.Path("token"))
		own = w.Server.Client(string(token))
		return err == nil
	})
	must(t, own.Report(w.Context(), api.Report{State: events.ActivityBlocked, Text: "Which database?", Options: []string{"staging", "live"}}))
	q := onlyQuestion(t, w)
	if q.Source != events.SourceReport || q.Text != "Which database?" || len(q.Options) != 2 {
		t.Errorf("the question is %+v", q)
	}
	if _, err := own.Answer(w.Context(), q.ID, api.AnswerInput{Answer: "live"}, nil); !errors.Is(err, fault.Forbidden) {
		t.Errorf("its own answer gave %v", err)
	}
	if _, err := w.Client.Screen(w.Context(), "w1", nil); !errors.Is(err, fault.CannotSteer) {
		t.Errorf("the screen of an agent with no terminal gave %v", err)
	}
}
