package shim

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/driver"
)

// maxWaitingTexts bounds the prompts that wait for one agent. Its mail comes one at a time.
const maxWaitingTexts = 256

// input gives an agent its task, mail and prompts: in order, and each only when the agent is free.
type input struct {
	driver  driver.Driver
	tracker *activity.Tracker
	// terminal is true if the agent has a terminal. Its driver then checks for itself, just before Enter, that the
	// agent is still free.
	terminal bool
	escapes  []escape

	mu sync.Mutex
	// queue's first text is the one being given.
	queue []*text
	more  chan struct{}
	// delivered is the number of the last mail submitted. Only run uses it.
	delivered uint64
}

// text is a task, a piece of mail or a prompt.
type text struct {
	body     string
	mailSeq  uint64
	promptID string
	// wanted is a context that ends when the text is no longer wanted. Mail that has begun to be typed is finished
	// all the same.
	wanted context.Context
	// outcome gets nil once the agent has the text, or why not.
	outcome chan error
}

func (in *input) add(t *text) <-chan error {
	t.outcome = make(chan error, 1)
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.queue) > 1 {
		waiting := slices.DeleteFunc(in.queue[1:], func(t *text) bool {
			if err := t.wanted.Err(); err != nil {
				t.outcome <- err
				return true
			}
			return false
		})
		in.queue = in.queue[:1+len(waiting)]
	}
	if t.promptID != "" && len(in.queue) >= maxWaitingTexts {
		t.outcome <- fault.New(fault.QueueFull, "%d prompts are already waiting for the agent", maxWaitingTexts)
		return t.outcome
	}
	in.queue = append(in.queue, t)
	in.tracker.InputWaits(true)
	select {
	case in.more <- struct{}{}:
	default:
	}
	return t.outcome
}

// run gives the texts in turn, once the agent is ready. It never returns.
func (in *input) run(ready <-chan struct{}) {
	<-ready
	for {
		in.mu.Lock()
		if len(in.queue) == 0 {
			in.mu.Unlock()
			<-in.more
			continue
		}
		next := in.queue[0]
		in.mu.Unlock()

		err := in.give(next)

		in.mu.Lock()
		in.queue = slices.Delete(in.queue, 0, 1)
		in.tracker.InputWaits(len(in.queue) > 0)
		in.mu.Unlock()
		next.outcome <- err
	}
}

func (in *input) give(t *text) error {
	if t.mailSeq != 0 && t.mailSeq <= in.delivered {
		return nil
	}
	in.tracker.Next(t.promptID)
	view, err := in.tracker.Await(t.wanted, func(v activity.View) bool { return v.Free })
	if err != nil {
		return err
	}
	if t.promptID != "" && !view.TellsIdle {
		return fault.New(fault.CannotSteer, "nothing tells when this agent is idle, so the end of a turn cannot be known: send it mail, or give its harness a source of activity")
	}
	ctx := t.wanted
	if t.mailSeq != 0 {
		ctx = context.WithoutCancel(ctx)
	}
	if !in.terminal && !in.tracker.Begin() {
		return in.give(t)
	}
	if err := in.driver.Submit(ctx, in.escape(t.body, view)); err != nil {
		in.tracker.Abandon()
		return err
	}
	in.delivered = max(in.delivered, t.mailSeq)
	return nil
}

// deliver reports whether the mail has been submitted, now or before. If the agent cannot be given mail, it blocks
// until the daemon hangs up, so that the mail stays in the mailbox.
func (s *shim) deliver(ctx context.Context, d delivery) bool {
	select {
	case <-s.connected:
	case <-ctx.Done():
		return false
	}
	if !s.spec.NoMail && !s.spec.CloseStdin {
		select {
		case err := <-s.input.add(&text{body: d.Text, mailSeq: d.Seq, wanted: ctx}):
			if !errors.Is(err, driver.ErrNoInput) {
				return err == nil
			}
		case <-ctx.Done():
		}
	}
	<-ctx.Done()
	return false
}

type escape struct {
	match   *regexp.Regexp
	replace string
}

func compileEscapes(rules []driver.Escape) ([]escape, error) {
	escapes := make([]escape, len(rules))
	for i, rule := range rules {
		match, err := regexp.Compile(rule.Match)
		if err != nil {
			return nil, err
		}
		escapes[i] = escape{match, rule.Replace}
	}
	return escapes, nil
}

// usualEscapes are for a coding agent whose harness has none. They cover what the input boxes
// of such agents have in common: ! runs a shell command, / and a bare "exit" run one of the
// agent's own, and Enter does not submit after a backslash or a word that it would complete.
var usualEscapes = []driver.Escape{
	{Match: `^[\s\p{Z}\p{Cf}]*([!/]|(?i:exit|quit|:w?q!?)\s*$)`, Replace: "Message: ${0}"},
	{Match: `(\\|(^|\s)[@$/:#]\S*)\s*$`, Replace: "${1} "},
}

func (in *input) escape(body string, view activity.View) string {
	escapes := in.escapes
	if len(escapes) == 0 && view.Speaks {
		escapes, _ = compileEscapes(usualEscapes)
	}
	for _, e := range escapes {
		body = e.match.ReplaceAllString(strings.TrimRight(body, "\r\n"), e.replace)
	}
	return body
}
