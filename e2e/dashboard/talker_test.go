package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/browser"
	"github.com/muster/muster/internal/testing/rig"
)

// talker is an agent at a terminal that says what it does. "run" and "ask" make it ask, and printf expands what follows them.
const talker = `
report() { "$MUSTER_BIN" report "$@"; }
printf '\033[38;2;255;128;0mready\033[0m\n'
report idle
while read -r verb rest; do
	report working
	case $verb in
	run)
		printf "$rest\n"
		report blocked --kind permission --question "$(printf "$rest")"
		read -r result ;;
	ask)
		report blocked --question "$rest" --option staging --option live
		read -r result ;;
	spawn) result=$("$MUSTER_BIN" spawn sh --name "$rest" --stable 0s -- -c 'exec sleep 600') ;;
	*) result="heard $verb $rest" ;;
	esac
	echo "$result"
	report idle --result "$result" --input-tokens 1200 --output-tokens 34
done
`

// talkers is a workspace whose node alpha runs talker.
type talkers struct {
	*rig.Workspace
	node *rig.Node
}

// openTalkers starts an idle agent for each name, and signs in.
func openTalkers(t *testing.T, names ...string) (talkers, *browser.Page) {
	t.Helper()
	w, p := open(t)
	config := fmt.Sprintf("[harness.talker]\ncommand = [\"sh\", %q]\nterminal = true\nready = \"activity\"\nreports = true\n", w.WriteFile("talker.sh", talker))
	f := talkers{w, w.Node("alpha", "--config", w.WriteFile("node.toml", config))}
	for _, name := range names {
		_, err := w.Client.Spawn(w.Context(), api.SpawnInput{Name: name, Harness: "talker", StableMs: new(int64(0)), Labels: events.Labels{"team": "web"}}, nil)
		f.check(err)
	}
	p.SignIn(w.Key)
	return f, p
}

func (f talkers) check(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// block gives an agent a prompt that makes it ask, and returns the question's id once it has.
func (f talkers) block(name, prompt string) string {
	f.T.Helper()
	_, err := f.Client.StartPrompt(f.Context(), name, api.PromptInput{Text: prompt}, nil)
	f.check(err)
	agent, err := f.Client.WaitUntil(f.Context(), name, events.ActivityBlocked)
	f.check(err)
	return agent.Activity.Question.ID
}

// lastResult waits until an agent is idle, and returns what its last turn gave.
func (f talkers) lastResult(name string) string {
	f.T.Helper()
	agent, err := f.Client.WaitUntil(f.Context(), name, events.ActivityIdle)
	f.check(err)
	return agent.LastTurn.Result
}

// onlyQuestion returns the id of the one open question.
func (f talkers) onlyQuestion() string {
	f.T.Helper()
	open, err := f.Client.Questions(f.Context())
	if f.check(err); len(open.Items) != 1 {
		f.T.Fatalf("the open questions are %+v", open.Items)
	}
	return open.Items[0].ID
}

// cardOf is the selector of a question's card.
func cardOf(questionID string) string {
	return fmt.Sprintf(".question[aria-labelledby=asks-%s]", questionID)
}

// ready is the selector of a card's button, once that takes a press.
func ready(questionID, key string) string {
	return fmt.Sprintf("%s [data-key=%q][aria-disabled=false]:not([inert] *)", cardOf(questionID), key)
}

// pressOn clicks a card's button, and again if the card refused the click because the page had just moved.
func pressOn(p *browser.Page, questionID, key string) {
	offered := fmt.Sprintf("!!document.querySelector('%s [data-key=%s]:not([inert] *)')", cardOf(questionID), key)
	for again := true; again; again = p.Eval(offered) == "true" {
		p.Click(ready(questionID, key))
	}
}
