package oneshot_test

import (
	"io"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/driver/oneshot"
	"github.com/muster/muster/internal/node/harness"
)

type listener struct {
	driver.Listener
	turn events.Turn
}

func (*listener) Working()                     {}
func (l *listener) TurnEnded(turn events.Turn) { l.turn = turn }

func read(t testing.TB, preset, output string, log io.Writer) events.Turn {
	h, err := harness.Preset(preset)
	if err != nil {
		t.Fatal(err)
	}
	var l listener
	oneshot.New(h.Output, driver.Pipes{Out: strings.NewReader(output), Log: log}, &l).Run()
	return l.turn
}

const (
	denial    = `{"type":"system","subtype":"permission_denied","tool_name":"Bash","message":"no"}` + "\n"
	success   = `{"type":"result","is_error":false,"result":"done","total_cost_usd":0.5,"usage":{"input_tokens":5,"cache_read_input_tokens":95,"output_tokens":10}}`
	refusal   = `{"type":"result","subtype":"success","is_error":true,"result":"401"}`
	lastWords = `{"type":"item.completed","item":{"type":"agent_message","text":"first"}}
{"type":"item.completed","item":{"type":"command_execution","command":"false","exit_code":1,"status":"failed"}}
{"type":"item.completed","item":{"type":"command_execution","command":"rm x","exit_code":null,"status":"failed"}}
{"type":"item.completed","item":{"type":"agent_message","text":"last"}}
`
)

func TestThePresetsReadARunAsOneTurn(t *testing.T) {
	done := events.Turn{Outcome: events.TurnCompleted, Result: "done", Usage: events.Usage{InputTokens: 100, OutputTokens: 10, CostUSD: 0.5}}
	for name, test := range map[string]struct {
		preset, output string
		want           events.Turn
	}{
		"among other text":      {"claude-once", "a warning\r\n[1]\n\n" + success + "\r\n", done},
		"after too long a line": {"claude-once", strings.Repeat("a", 17<<20) + "\n" + success, done},
		"the cause comes first": {"claude-once", strings.Repeat(denial, 12) + refusal, events.Turn{
			Outcome: events.TurnFailed, Detail: "401\n" + strings.Repeat("denied Bash: no\n", 9) + "and 3 more",
		}},
		"the last message": {"codex-once", lastWords + `{"type":"turn.completed"}`, events.Turn{
			Outcome: events.TurnCompleted, Result: "last", Detail: "denied or could not start: rm x",
		}},
		"cut short": {"codex-once", lastWords, events.Turn{}},
	} {
		var log strings.Builder
		if got := read(t, test.preset, test.output, &log); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
		if !strings.HasPrefix(log.String(), test.output) {
			t.Errorf("%s: the log lacks some of the output", name)
		}
	}
}

func FuzzATurnHasSaneUsage(f *testing.F) {
	f.Add(denial + success)
	f.Add(`{"type":"result","total_cost_usd":"NaN","usage":{"input_tokens":-1e99}}`)
	f.Fuzz(func(t *testing.T, output string) {
		if usage := read(t, "claude-once", output, io.Discard).Usage; usage.InputTokens < 0 || usage.OutputTokens < 0 || !(usage.CostUSD >= 0) {
			t.Errorf("got %+v", usage)
		}
	})
}
