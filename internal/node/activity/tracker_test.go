package activity

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/driver"
)

// run plays steps such as "terminal idle" on a fake clock, and returns the journal in short.
// Each is followed by a pause that lets it settle, unless it ends in "!".
func run(t *testing.T, opts Options, script string) (journal string, last View) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		tr := New(opts)
		for step := range strings.SplitSeq(script, ", ") {
			step, hurry := strings.CutSuffix(step, "!")
			play(t, tr, append(strings.Fields(step), "", ""))
			if time.Sleep(time.Millisecond); !hurry {
				time.Sleep(2 * afterKeys)
			}
		}
		synctest.Wait()
		journal, last = brief(tr.Unacknowledged()), tr.View()
	})
	return journal, last
}

func play(t *testing.T, tr *Tracker, words []string) {
	state, text := events.ActivityState(words[1]), words[2]
	switch words[0] {
	case "protocol":
		tr.Protocol(state, driver.Question{Text: text})
	case "report":
		tr.Report(api.Report{State: state, Text: text})
	case "result":
		tr.Report(api.Report{Turn: &events.Turn{Result: words[1]}})
	case "terminal":
		tr.Status(Status{State: state, Question: driver.Question{Text: text}})
	case "done":
		tr.Status(Status{State: idle, Outcome: events.TurnCompleted})
	case "screen":
		tr.See(Sight{State: state, Question: driver.Question{Text: text}, Bottom: text})
	case "options":
		tr.See(Sight{State: blocked, Question: driver.Question{Options: words[1:3]}, Bottom: words[2]})
	case "answering":
		tr.Claim(tr.View().Dialog.Number)
	case "keys":
		tr.Keys()
	case "output":
		tr.Output()
	case "prompt":
		if tr.Next(words[1]); !tr.Begin() {
			t.Errorf("the agent is not free for %s", words[1])
		}
	case "wait":
		time.Sleep(time.Minute)
	default:
		t.Fatalf("no step %q", words[0])
	}
}

func brief(entries []Entry) string {
	var lines []string
	for _, e := range entries {
		var words []string
		if e.Turn != nil {
			words = append(words, string(e.Turn.Outcome), e.PromptID, e.Turn.Result)
		}
		words = append(words, string(e.State), string(e.Source))
		if e.Dialog != nil {
			words = append(words, fmt.Sprint("#", e.Dialog.Number), e.Dialog.Text)
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(lines, ", ")
}

func TestTheSourcesCombine(t *testing.T) {
	for _, c := range []struct {
		name, script, want string
		opts               Options
		free               bool
	}{
		{name: "no source", script: "output, wait", free: true},
		{name: "a source that has not spoken", opts: Options{TellsIdle: true}, script: "wait"},
		{name: "the better source wins", script: "terminal working, screen idle", want: "working terminal"},
		{name: "the worst source blocks", script: "protocol idle, screen blocked rm", want: "idle protocol, blocked screen #1 rm"},
		{
			name: "a hook misses the end of its dialog", script: "report blocked rm!, terminal blocked, terminal idle",
			want: "blocked report #1 rm, idle terminal", free: true,
		},
		{name: "a question in words outlasts the turn", script: "terminal working, report blocked which, done", want: "working terminal, blocked report #1 which"},
		{
			name: "a dialog does not take the number of a question in words", script: "terminal working, report blocked which, terminal blocked rm",
			want: "working terminal, blocked report #1 which, blocked terminal #2 rm",
		},
		{name: "nor does one on the screen", script: "report blocked which, screen blocked rm", want: "blocked report #1 which, blocked screen #2 rm"},
		{name: "a hook is early", script: "terminal working, report idle", want: "working terminal"},
		{
			name: "the result comes after the end", opts: Options{ReportsResult: true}, script: "terminal idle, prompt p, terminal working, done, result yes",
			want: "idle terminal, working terminal, completed p yes idle terminal", free: true,
		},
		{
			name: "the result never comes", opts: Options{ReportsResult: true}, script: "terminal working, done, wait, result late",
			want: "working terminal, completed idle terminal", free: true,
		},
		{
			name: "the last turn's result is late", opts: Options{ReportsResult: true},
			script: "terminal working, done, wait, prompt p, result old, terminal working, done, wait",
			want:   "working terminal, completed idle terminal, working terminal, completed p idle terminal", free: true,
		},
		{
			name: "the result overtakes the start", opts: Options{ReportsResult: true}, script: "terminal idle, prompt p, result yes, terminal working, done",
			want: "idle terminal, working terminal, completed p yes idle terminal", free: true,
		},
		{name: "an old idle does not end a turn", script: "terminal idle, prompt p, terminal idle, wait", want: "idle terminal"},
		{name: "a turn without a word", script: "terminal idle, prompt p, output, wait", want: "idle terminal, completed p idle terminal", free: true},
		{name: "Esc", script: "terminal working, keys, terminal idle", want: "working terminal, interrupted idle terminal", free: true},
		{name: "idle before the task", opts: Options{TellsIdle: true, HasTask: true}, script: "terminal idle, terminal working", want: "working terminal"},
		{name: "keys may have answered it", script: "terminal blocked rm, keys!, output", want: "blocked terminal #1 rm, blocked terminal #2 rm"},
		{
			name: "a second dialog without a word", opts: Options{DrawsDialogs: true}, script: "terminal blocked, screen blocked a, screen blocked b",
			want: "blocked terminal #1 a, blocked terminal #2 b",
		},
		{
			name: "the screen lags behind the status", script: "terminal blocked a, screen blocked a, terminal working, screen working",
			want: "blocked terminal #1 a, working terminal",
		},
		{
			name: "the dialog says more than the status", opts: Options{DrawsDialogs: true}, script: "terminal blocked title, screen blocked rm",
			want: "blocked terminal #1 rm",
		},
		{
			name: "a typed answer is no new question", script: "terminal blocked which!, options red other, answering, options red green, terminal working",
			want: "blocked terminal #1 which, working terminal",
		},
		{
			name: "but the next of a form is", script: "terminal blocked which!, options red other, answering, options big small, wait",
			want: "blocked terminal #1 which, blocked terminal #2 which",
		},
		{name: "a brief question", script: "terminal idle, terminal blocked rm!, terminal idle", want: "idle terminal, blocked terminal #1 rm, idle terminal", free: true},
	} {
		if got, view := run(t, c.opts, c.script); got != c.want || view.Free != c.free {
			t.Errorf("%s: got %q, free %t\nwant %q, free %t", c.name, got, view.Free, c.want, c.free)
		}
	}
}

func TestEveryQuestionThatLastsIsRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds = 20
		tr, want := New(Options{}), []string{}
		for second := range seconds {
			for i := range 900 {
				tr.Status(Status{State: []events.ActivityState{working, blocked, idle}[i%3]})
				time.Sleep(time.Millisecond)
			}
			want = append(want, fmt.Sprint("question ", second))
			tr.Status(Status{State: blocked, Question: driver.Question{Text: want[second]}})
			time.Sleep(2 * settle)
		}
		var got []string
		entries := tr.Unacknowledged()
		for _, e := range entries {
			if e.Dialog != nil && e.Dialog.Text != "" {
				got = append(got, e.Dialog.Text)
			}
		}
		if most := 2*burst + (perSecond+2)*seconds; !slices.Equal(got, want) || len(entries) > most {
			t.Errorf("%d entries, of at most %d, with the questions %q", len(entries), most, got)
		}
	})
}

func TestTheJournalKeepsWhatMattersWhileTheServerIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := New(Options{TellsIdle: true})
		tr.Protocol(idle, driver.Question{})
		tr.Next("p")
		tr.Begin()
		for range 2 * maxUnacknowledged {
			tr.Protocol(working, driver.Question{})
			time.Sleep(time.Second)
			tr.ProtocolTurn(events.Turn{Outcome: events.TurnCompleted})
			time.Sleep(time.Second)
		}
		entries := tr.Unacknowledged()
		last := entries[len(entries)-1]
		if len(entries) != maxUnacknowledged || entries[0].PromptID != "p" || last.State != idle {
			t.Errorf("%d entries, from %+v to %+v", len(entries), entries[0], last)
		}
		// A new link asks from 0, and gets the present state though it was acknowledged.
		go tr.Entries(t.Context(), last.Seq) //nolint:errcheck // It waits until the test ends.
		synctest.Wait()
		if again, _ := tr.Entries(t.Context(), 0); len(again) != 1 || again[0].Seq != last.Seq {
			t.Errorf("a new link gets %+v", again)
		}
	})
}
