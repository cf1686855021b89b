package terminal

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/driver"
)

const (
	// drawWait is how long an answer waits for its dialog to be drawn.
	drawWait = 3 * time.Second
	// takeWait is how long the agent has to show that it took an answer. If it asks the very
	// same again, a change in the screen's words counts for that after twinWait. A blinking mark does not.
	takeWait = 10 * time.Second
	twinWait = 2 * time.Second
)

// reply is how to give one answer: some keys, and then perhaps text with Enter.
type reply struct {
	keys driver.Keys
	text string
}

// Answer implements driver.Driver. The caller has claimed the dialog, and question is as the tracker gave it.
func (t *Terminal) Answer(ctx context.Context, question driver.Question, answer string) error {
	asked := t.tracker.View().Dialog
	still := func(v activity.View) bool {
		return v.Dialog != nil && v.Dialog.Number == question.Number && !v.Dialog.Keyed
	}
	gone := fault.New(fault.QuestionGone, "the agent is no longer asking that")
	if asked == nil {
		return gone
	}
	// Until a dialog is drawn, keys would go to whatever has the focus.
	var read reading
	drawn, err := t.await(ctx, drawWait, func(activity.View) bool {
		read = t.look()
		return !still(t.tracker.View()) || asked.OnlyReported || len(t.reader.dialogs) == 0 || read.State == events.ActivityBlocked || len(read.Question.Options) > 0
	})
	if delay := time.Duration(t.rules.AnswerDelayMs) * time.Millisecond; err == nil && drawn && delay > 0 {
		_, err = t.await(ctx, delay, func(v activity.View) bool { return !still(v) })
	}
	switch {
	case err != nil:
		return err
	case !still(t.tracker.View()):
		return gone
	case !drawn:
		return fault.New(fault.CannotSteer, "the screen shows no dialog that the harness knows: look at it, and use press or attach")
	}
	how, err := t.replyFor(read, asked, answer)
	if err != nil {
		return err
	}
	if answer != api.Allow && question.Kind != events.KindQuestion {
		t.tracker.Denying()
	}
	var before string
	err = t.withKeyboard(ctx, func() error {
		// Text in the input box would take the keys that are meant for the dialog.
		if err := t.clear(ctx, still); err != nil {
			return err
		}
		t.mu.Lock()
		t.look()
		open := still(t.tracker.View())
		before = legible(t.screen.Text())
		t.disturbances++
		t.mu.Unlock()
		if !open {
			return gone
		}
		return t.press(how.keys)
	})
	if err == nil && how.text != "" {
		err = t.replyInText(ctx, how, asked)
	}
	if err != nil || asked.OnlyReported {
		return err
	}
	pressed := time.Now()
	taken, err := t.await(ctx, takeWait, func(v activity.View) bool {
		return v.Dialog == nil || v.Dialog.Number != question.Number || t.ended || time.Since(pressed) > twinWait && legible(t.screen.Text()) != before
	})
	if err == nil && !taken {
		return fault.New(fault.InputNotTaken, "the keys were pressed, and the agent still shows the same dialog after %s", takeWait)
	}
	return err
}

func (t *Terminal) replyFor(read reading, asked *activity.Dialog, answer string) (reply, error) {
	dialog, options := read.dialog, read.Question.Options
	if answer == api.Allow || answer == api.Deny {
		own, general := dialog.AllowKeys, t.rules.AllowKeys
		if answer == api.Deny {
			own, general = dialog.DenyKeys, t.rules.DenyKeys
		}
		switch {
		case len(own) > 0:
			return reply{keys: own}, nil
		// A harness that has patterns for its dialogs shows none here, so the question is one that the agent asked in words.
		case asked.OnlyReported && (len(general) == 0 || len(t.reader.dialogs) > 0 || asked.Kind == events.KindQuestion):
			return reply{text: answer}, nil
		case len(general) > 0 && (asked.Kind == events.KindPermission || dialog.Kind == "" && dialog.match != nil):
			return reply{keys: general}, nil
		case asked.Kind != events.KindQuestion:
			return reply{}, fault.New(fault.CannotSteer, "the harness has no %s_keys for this dialog: give one of its options %q, or use press", answer, options)
		}
	}
	chosen := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, strings.TrimSpace(answer)) })
	if n, err := strconv.Atoi(answer); chosen < 0 && err == nil && n >= 1 && n <= len(options) {
		chosen = n - 1
	}
	forText := slices.IndexFunc(options, func(option string) bool { return dialog.textOption != nil && dialog.textOption.MatchString(option) })
	switch {
	case asked.OnlyReported && len(options) == 0:
		return reply{text: answer}, nil
	case chosen >= 0 && t.editsLines():
		return reply{text: strconv.Itoa(chosen + 1)}, nil
	case chosen >= 0 && chosen != forText:
		return reply{keys: driver.Keys{strconv.Itoa(chosen + 1)}}, nil
	case forText >= 0 && answer != api.Allow && answer != api.Deny:
		return reply{keys: driver.Keys{strconv.Itoa(forText + 1)}, text: answer}, nil
	case dialog.TakesText || asked.Kind == events.KindQuestion && len(options) == 0:
		return reply{text: answer}, nil
	}
	return reply{}, fault.New(fault.InvalidAnswer, "the dialog takes one of %q, or its number", options)
}

// replyInText types an answer, and presses Enter once it shows and the agent is still asking.
func (t *Terminal) replyInText(ctx context.Context, how reply, asked *activity.Dialog) error {
	// Text in a dialog's field changes its options, and so its number. The agent's own word does not change.
	asking := func(v activity.View) bool {
		return v.Dialog != nil && v.Dialog.Asking == asked.Asking && v.Dialog.OnlyReported == asked.OnlyReported
	}
	if len(how.keys) > 0 {
		time.Sleep(enterDelay)
	}
	notTaken := fault.New(fault.InputNotTaken, "the answer did not appear in the agent's dialog, so Enter was not pressed")
	typed, err := t.typeText(ctx, how.text, asking)
	if err != nil {
		return err
	} else if typed == nil {
		return notTaken
	}
	time.Sleep(enterDelay)
	if _, err := t.await(ctx, echoWait, func(v activity.View) bool { return t.shows(typed) || !asking(v) }); err != nil {
		return err
	}
	return t.withKeyboard(ctx, func() error {
		t.mu.Lock()
		t.look()
		safe := t.shows(typed) && !t.lost(typed) && asking(t.tracker.View())
		t.littered = !safe
		t.mu.Unlock()
		if !safe {
			return notTaken
		}
		return t.enter()
	})
}

// Interrupt implements driver.Driver.
func (t *Terminal) Interrupt(ctx context.Context) error {
	if len(t.rules.InterruptKeys) == 0 {
		return fault.New(fault.CannotSteer, "the harness has no interrupt_keys: use press")
	}
	return t.withKeyboard(ctx, func() error {
		t.tracker.Interrupting()
		t.disturb() // An agent that is interrupted may put its prompt back in the input box.
		return t.press(t.rules.InterruptKeys)
	})
}

// disturb notes that keys are about to leave the input box in a state that is not known.
func (t *Terminal) disturb() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.littered = true
	t.disturbances++
}
