package activity

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/wire"
)

const (
	// drawWait is how long a question waits for its dialog to be drawn. Codex says
	// that it is blocked at once, and draws up to a second after the last key.
	drawWait = 2 * time.Second
	// afterKeys is the pause after raw keys before a dialog that is still there gets a new
	// number. A program that has not reacted to them is given deafWait.
	afterKeys = 300 * time.Millisecond
	deafWait  = 2 * time.Second
)

// dialog is one asking of a question. Its number is what makes a late answer safe, so it
// ends on any doubt: when a source asks something else, when the screen shows other text,
// and when keys have been pressed, since they may have answered it and raised its twin.
type dialog struct {
	number uint64
	since  time.Time
	// shown is what the screen had once the dialog was drawn, and bottom its last lines then.
	shown  *driver.Question
	bottom string
	// answering says that an answer is on its way, and keysAt when raw keys were last pressed.
	answering bool
	keysAt    time.Time
	// echo says that it may be only the last question, with the answer's text typed into one of its options.
	echo bool
	// described is the question as it was last known.
	described wire.Dialog
	source    events.ActivitySource
}

func (d *dialog) touched() bool { return d.answering || !d.keysAt.IsZero() }

// Dialog is the question that an agent waits at.
type Dialog struct {
	driver.Question
	// Keyed says that raw keys have reached it, so that it may have been answered.
	Keyed bool
	// Asking changes when a source says blocked anew. Unlike Number, it outlasts a change on the screen.
	Asking uint64
	// OnlyReported says that the agent asked through a report, and that its terminal shows no dialog.
	OnlyReported bool
	// Recorded says that it has lasted long enough to be in the journal.
	Recorded bool
}

func (t *Tracker) viewDialog() *Dialog {
	d := t.dialog
	if d == nil {
		return nil
	}
	return &Dialog{
		Question: driver.Question{Number: d.number, Kind: d.described.Kind, Text: d.described.Text, Options: d.described.Options},
		Keyed:    !d.keysAt.IsZero(), Asking: t.asking(), Recorded: t.journal.told.dialog.Number == d.number,
		OnlyReported: t.protocol.state != blocked && t.status.state != blocked && t.screen.state != blocked,
	}
}

func (t *Tracker) asking() (order uint64) {
	for _, w := range []word{t.screen, t.status, t.report, t.protocol} {
		if w.state == blocked {
			order = w.order
		}
	}
	return order
}

// followDialog keeps a dialog open exactly while the agent is blocked.
func (t *Tracker) followDialog(next *alarm) {
	echo := false
	if d := t.dialog; d != nil && (t.state != blocked || t.showsAnother(d) || t.keysSettled(d, next)) {
		echo = d.answering && d.described.Kind == events.KindQuestion && d.shown != nil && d.shown.Text == t.sight.Question.Text
		t.endDialog(next.now)
	}
	if t.state != blocked {
		return
	}
	if t.dialog == nil {
		t.dialogs++
		t.dialog, t.since = &dialog{number: t.dialogs, since: next.now, echo: echo}, next.now
	}
	d := t.dialog
	if d.shown == nil && (t.sight.drawn() || t.journal.told.dialog.Number != d.number) {
		d.bottom = t.sight.Bottom
	}
	if t.sight.drawn() && (d.shown == nil || len(d.shown.Options) == 0) {
		d.shown = new(t.sight.Question)
	}
	d.described, d.source = t.describe(d), t.source
}

func (t *Tracker) showsAnother(d *dialog) bool {
	if d.shown == nil || !t.sight.drawn() {
		return false
	}
	// Blanks are left out, because a resize wraps the same text anew.
	squash := func(text string) string { return strings.Join(strings.Fields(text), "") }
	was, is := d.shown, t.sight.Question
	return squash(was.Text) != squash(is.Text) || len(was.Options) > 0 && len(is.Options) > 0 && !slices.Equal(was.Options, is.Options)
}

func (t *Tracker) keysSettled(d *dialog, next *alarm) bool {
	if d.keysAt.IsZero() || d.answering || !next.due(d.keysAt.Add(afterKeys)) {
		return false
	}
	return t.lastOutput.After(d.keysAt) || next.due(d.keysAt.Add(deafWait))
}

// describe takes each part of the question from the source that knows it best.
func (t *Tracker) describe(d *dialog) wire.Dialog {
	shown := cmp.Or(d.shown, &driver.Question{})
	q := wire.Dialog{Number: d.number}
	// A pattern is written for one dialog, so it knows more than the terminal's status does.
	for _, from := range []driver.Question{t.protocol.question, t.report.question, *shown, t.status.question} {
		q.Kind, q.Text = cmp.Or(q.Kind, from.Kind), cmp.Or(q.Text, from.Text)
		if len(q.Options) == 0 {
			q.Options = slices.Clone(from.Options[:min(len(from.Options), wire.MaxOptions)])
		}
	}
	q.Kind = cmp.Or(q.Kind, events.KindQuestion)
	// A little is left over the limit, so that the server cuts it and says so.
	q.Text, _ = cut(cmp.Or(q.Text, d.bottom), wire.MaxQuestionBytes+utf8.UTFMax)
	for i := range q.Options {
		q.Options[i], _ = cut(q.Options[i], wire.MaxOptionBytes)
	}
	return q
}

// knownAt is when enough is known of a dialog to record it.
func (t *Tracker) knownAt(d *dialog) time.Time {
	// The status may have only a title, where the dialog has the command. A refused login draws none.
	undrawn := t.opts.DrawsDialogs && d.shown == nil && t.source == events.SourceTerminal && d.described.Kind != events.KindAuth
	if undrawn || d.echo {
		return d.since.Add(drawWait)
	}
	return d.since.Add(settle)
}

func (t *Tracker) endDialog(now time.Time) {
	if d := t.dialog; d != nil {
		t.recordBrief(d, now)
		t.dialog = nil
	}
}

// Keys notes that raw keys are about to be pressed. They may answer a dialog, or end a turn.
func (t *Tracker) Keys() {
	t.change(func(now time.Time) {
		t.typed = false
		if t.dialog != nil {
			t.dialog.keysAt = now
		}
		if t.turn != nil {
			t.turn.touched = true
		}
	})
}

// Claim reserves a dialog for one answer. release is nil if that dialog is no longer open.
// Call it once the answer has been taken or has failed. If keys
// were sent and the agent is still blocked, it is then asking a new question.
func (t *Tracker) Claim(number uint64) (asked Dialog, release func(sent bool)) {
	var claimed *dialog
	var report word
	t.change(func(time.Time) {
		if d := t.dialog; d != nil && d.number == number && !d.touched() {
			asked, claimed, report, d.answering = *t.viewDialog(), d, t.report, true
		}
	})
	if claimed == nil {
		return asked, nil
	}
	return asked, func(sent bool) {
		t.change(func(now time.Time) {
			claimed.answering = false
			if sent && t.dialog == claimed {
				t.endDialog(now)
			}
			if sent && t.report.state == blocked && t.report.order == report.order {
				t.report = word{} // No hook says that a question has been answered.
			}
		})
	}
}

// cut shortens text to at most limit bytes of valid UTF-8.
func cut(text string, limit int) (_ string, wasCut bool) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text, false
	}
	return strings.Clone(clip.Head(text, limit)), true
}
