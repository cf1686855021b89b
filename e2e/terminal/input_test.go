package terminal_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

func TestMailWaitsBehindADialog(t *testing.T) {
	f := start(t)
	f.spawnAgent("ask 1")
	asked := f.question("")
	if asked.Kind != events.KindPermission || asked.Text != "Run the command?" {
		t.Errorf("question = %+v", asked)
	}
	f.mail("No, do not run that")
	f.mail("second")
	f.must(f.answer(asked.ID, api.Deny))
	f.expectDiary("ask 1", "denied", "No, do not run that", "second")
}

func TestADialogBetweenTheTextAndItsEnterIsNotAnswered(t *testing.T) {
	f := start(t)
	f.spawnAgent("ambush 1")
	f.mail("hello")
	f.must(f.answer(f.question("").ID, "No"))
	f.expectDiary("ambush 1", "denied", "hello")
}

func TestAMenuThatNothingReportsGetsNoEnter(t *testing.T) {
	f := start(t)
	f.spawnAgent("menu 1")
	f.awaitScreen("Pick a model")
	_, err := f.Client.Prompt(f.Context(), "w", api.PromptInput{Text: "too late", DeadlineMs: 1500}, nil)
	if err == nil {
		t.Fatal("the prompt was taken at a menu")
	}
	f.must(f.Client.Press(f.Context(), "w", "q"))
	f.mail("hello")
	f.expectDiary("menu 1", "hello")
}

func TestALateAnswerLeavesTheNextQuestionAlone(t *testing.T) {
	f := start(t)
	f.spawnAgent("ask 2")
	first := f.question("")
	f.must(f.Client.Press(f.Context(), "w", "enter"))
	f.refused(f.answer(first.ID, api.Allow), fault.QuestionGone)
	second := f.question(first.ID)
	f.refused(f.answer(first.ID, api.Allow), fault.QuestionGone)
	f.must(f.answer(second.ID, api.Deny))
	f.expectDiary("ask 2", "allowed", "denied")
}

func TestAQuestionOutlivesTheServerAndTheDaemon(t *testing.T) {
	f := start(t)
	f.spawnAgent("ask 1")
	asked := f.question("")
	f.mail("hello")
	f.node.Kill()
	f.Server.Kill()
	f.Server.Start()
	f.node.Start()
	f.Eventually("the agent to be reached", func() bool {
		_, err := f.Client.Screen(f.Context(), "w", nil)
		return err == nil
	})
	open, err := f.Client.Questions(f.Context())
	f.must(err)
	if len(open.Items) != 1 || open.Items[0].ID != asked.ID {
		t.Fatalf("questions = %+v, want only %s", open.Items, asked.ID)
	}
	f.must(f.answer(asked.ID, api.Allow))
	f.expectDiary("ask 1", "allowed", "hello")
	askings := 0
	for _, e := range f.Events(events.TypeAgentActivityChanged) {
		if q := e.Data.(*events.AgentActivityChanged).Question; q != nil && q.ID != asked.ID {
			askings++
		}
	}
	if askings > 0 {
		t.Errorf("the question was asked again under %d other ids", askings)
	}
}

func TestAnInterruptEndsTheTurn(t *testing.T) {
	f := start(t)
	f.spawnAgent("hang 1")
	f.until(events.ActivityWorking)
	_, err := f.Client.Interrupt(f.Context(), "w", api.InterruptInput{}, nil)
	f.must(err)
	if turn := f.AwaitType(events.TypeAgentTurnEnded, events.Cursor{}).Data.(*events.AgentTurnEnded); turn.Outcome != events.TurnInterrupted {
		t.Errorf("turn = %+v", turn)
	}
	if out := f.prompt("/exit"); out.Outcome != events.TurnCompleted {
		t.Errorf("prompt = %+v", out)
	}
	f.expectDiary("hang 1", "Message: /exit")
}

func TestATaskOutlivesAFlushAfterThePrompt(t *testing.T) {
	f := start(t)
	// The longest falls between the text and its Enter, where only the kernel's notice of the flush tells.
	for i, pause := range []string{"0.005", "0.1", "0.42"} {
		name := fmt.Sprint("flush", i)
		script := fmt.Sprintf(`exec %q flush %s`, self(t), pause)
		var tail string
		f.Eventually("a flush that comes before Enter", func() bool {
			_, err := f.Client.Spawn(f.Context(), api.SpawnInput{Name: name, Harness: "prompt", Task: "the task", Args: []string{script}, StableMs: new(int64(0))}, nil)
			if tail = f.AwaitExit(name).LogTail; strings.HasSuffix(tail, tooLate) {
				return false
			}
			f.must(err)
			return true
		})
		if !strings.HasSuffix(tail, `got "the task"`) {
			t.Errorf("after %s s: %q", pause, tail)
		}
	}
}

func TestReadinessAndLogsReadAsTheScreenDid(t *testing.T) {
	f := start(t)
	for name, draw := range map[string]string{
		"erased":  `printf 'loading\r\033[2Ktype here'`,
		"patched": `printf 'tape hare\n\033[1;2Hy\033[1;7He\033[2;1H'`,
	} {
		_, err := f.Client.Spawn(f.Context(), api.SpawnInput{Name: name, Harness: "prompt", Args: []string{draw + "; sleep 600"}, StableMs: new(int64(0))}, nil)
		f.must(err)
		_, err = f.Client.Release(f.Context(), api.ReleaseInput{Name: name}, nil)
		f.must(err)
		if tail, log := f.AwaitExit(name).LogTail, f.Muster("logs", name).Run().Stdout; tail != "type here" || log != "type here\n" {
			t.Errorf("%s: tail = %q, log = %q", name, tail, log)
		}
	}
	f.node.AwaitOutput("no source of activity")
}

func TestPatternsOnTheScreenAreASource(t *testing.T) {
	f := start(t)
	f.spawn("patterns", "", `while printf 'name> ' && read -r name; do
		printf 'Delete %s? [y/n] ' "$name"; read -r answer; echo "$name $answer" >>`+f.Path("diary")+`; done`)
	f.mail("one")
	f.mail("two")
	first := f.question("")
	if activity := f.until(events.ActivityBlocked); activity.Source != events.SourceScreen || !strings.HasSuffix(first.Text, "one?") {
		t.Errorf("activity = %+v, question = %+v", activity, first)
	}
	f.must(f.answer(first.ID, api.Deny))
	f.must(f.answer(f.question(first.ID).ID, api.Allow))
	f.expectDiary("one n", "two y")
}

func TestReportsAreASource(t *testing.T) {
	f := start(t)
	f.spawn("hooks", "", `"$MUSTER_BIN" report idle; read -r task
		"$MUSTER_BIN" report blocked --question 'Which one?' --option red --option blue; read -r answer
		echo '{"event":"stop","last":{"text":"'"$task $answer"'"},"tokens":7}' | "$MUSTER_BIN" report --hook
		read -r _`)
	turn := make(chan events.Turn, 1)
	go func() {
		out, _ := f.Client.Prompt(f.Context(), "w", api.PromptInput{Text: "paint it"}, nil)
		turn <- out.Turn
	}()
	asked := f.question("")
	if asked.Text != "Which one?" || !slices.Equal(asked.Options, []string{"red", "blue"}) {
		t.Errorf("question = %+v", asked)
	}
	f.must(f.answer(asked.ID, "blue"))
	if got := <-turn; got.Result != "paint it blue" || got.Usage.OutputTokens != 7 {
		t.Errorf("turn = %+v", got)
	}
	f.mail("goodbye")
	if exit := f.AwaitExit("w"); exit.Result != "paint it blue" || exit.Usage.OutputTokens != 7 {
		t.Errorf("exit = %+v", exit)
	}
}

func TestMailThatIsOffStaysInTheMailbox(t *testing.T) {
	f := start(t)
	f.spawn("deaf", "")
	f.mail("hello")
	// A prompt is queued behind the mail, so its refusal shows that the mail has had its turn.
	_, err := f.Client.Prompt(f.Context(), "w", api.PromptInput{Text: "anyone?"}, nil)
	f.refused(err, fault.CannotSteer)
	_, err = f.Client.Release(f.Context(), api.ReleaseInput{Name: "w"}, nil)
	f.must(err)
	if tail := f.AwaitExit("w").LogTail; tail != "" {
		t.Errorf("the agent was given %q", tail)
	}
}
