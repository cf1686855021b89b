// Package activity works out what one agent is doing, from all that says so.
//
// Each source has a last word: the agent's protocol, its reports, the status that it
// writes to its terminal, and the patterns that match its screen. They combine so:
//
//  1. If any source says blocked, the agent is blocked, and takes no input.
//  2. Otherwise the best source that has spoken decides. Between a report and the
//     terminal's status the later one wins, because hooks miss some changes.
//  3. With no word the state is unknown. Nothing is guessed from silence.
//
// The Tracker numbers questions, follows turns, and keeps a journal of what the server
// is to be told. It lives in the shim, so all of that outlasts the daemon.
package activity

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/driver"
)

const (
	unknown = events.ActivityUnknown
	idle    = events.ActivityIdle
	working = events.ActivityWorking
	blocked = events.ActivityBlocked
)

// Options say what is known of an agent before it runs.
type Options struct {
	// TellsIdle says that some source will say when the agent is idle, so that input waits for it.
	TellsIdle bool
	// ReportsResult says that a report brings each turn's result.
	ReportsResult bool
	// DrawsDialogs says that patterns describe its dialogs, so that a question waits a little for one to match.
	DrawsDialogs bool
	// HasTask says that the agent starts with its task in hand, so that its first idle is not the end of that.
	HasTask bool
}

// word is the last that one source said. The zero word says nothing.
type word struct {
	state    events.ActivityState
	question driver.Question
	// order rises with each word from any source.
	order uint64
}

// Tracker follows one agent. Any goroutine may use it.
type Tracker struct {
	opts Options

	mu sync.Mutex
	// changed is closed and replaced whenever anything below has changed.
	changed chan struct{}
	timer   *time.Timer

	protocol, report, status, screen word
	words                            uint64
	// speaks says that the program has shown that it writes its status to the terminal.
	speaks bool
	// seen is what the screen shows, and sight the same unless that is out of date.
	seen, sight Sight
	// typed says that text waits for its Enter at a prompt, which its pattern may no longer match.
	typed bool
	// outdated is the bottom of a screen whose dialog the program has called over, and outdatedAt when it did.
	outdated   string
	outdatedAt time.Time

	state  events.ActivityState
	source events.ActivitySource
	// since is when the state or the question last changed.
	since time.Time

	dialog  *dialog
	dialogs uint64

	turn       *turn
	turnsEnded uint64
	// promptID names the turn that Begin opens next.
	promptID   string
	lastResult events.Turn
	// resultOwed says that the last turn completed without its result, which may yet come.
	resultOwed bool
	usage      events.Usage

	lastOutput time.Time
	heldUntil  time.Time
	// inputWaits says that text is on its way to the agent.
	inputWaits bool
	journal    journal
}

// New returns a tracker in the state unknown.
func New(opts Options) *Tracker {
	now := time.Now()
	t := &Tracker{opts: opts, changed: make(chan struct{}), state: unknown, since: now, lastOutput: now, journal: newJournal()}
	t.timer = time.AfterFunc(time.Hour, func() { t.change(func(time.Time) {}) })
	t.timer.Stop()
	if opts.HasTask && opts.TellsIdle {
		t.turn = &turn{submitted: now, first: true}
	}
	return t
}

// change applies new evidence, and then does whatever follows from it or has come due.
func (t *Tracker) change(apply func(now time.Time)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	apply(now)
	next := alarm{now: now}
	t.followScreen(&next)
	if state, source := t.merge(); state != t.state || source != t.source {
		if state != t.state {
			t.since = now
		}
		t.state, t.source = state, source
	}
	t.followDialog(&next)
	t.followTurn(&next)
	t.publish(&next)
	next.due(t.heldUntil)
	if t.timer.Stop(); !next.at.IsZero() {
		t.timer.Reset(next.at.Sub(now))
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

// alarm collects the earliest time at which there is more to do.
type alarm struct{ now, at time.Time }

// due reports whether a time has come, and otherwise remembers to look again then.
func (a *alarm) due(at time.Time) bool {
	if at.After(a.now) && (a.at.IsZero() || at.Before(a.at)) {
		a.at = at
	}
	return !at.After(a.now)
}

func (t *Tracker) merge() (events.ActivityState, events.ActivitySource) {
	type said struct {
		word
		source events.ActivitySource
	}
	ranked := []said{{t.protocol, events.SourceProtocol}, {t.report, events.SourceReport}, {t.status, events.SourceTerminal}, {t.screen, events.SourceScreen}}
	for _, s := range ranked {
		if s.state == blocked {
			return blocked, s.source
		}
	}
	if t.status.order > t.report.order {
		ranked[1], ranked[2] = ranked[2], ranked[1]
	}
	for _, s := range ranked {
		if s.state != "" {
			return s.state, s.source
		}
	}
	return unknown, ""
}

// say replaces a source's word.
func (t *Tracker) say(source *word, state events.ActivityState, question driver.Question) {
	// A dialog that has left the terminal is over, even if no hook says so.
	if source != &t.report && source.state == blocked && state != blocked && t.report.state == blocked {
		t.report = word{}
	}
	// A dialog that opens under a reported question may ask something else. Once that question has
	// been recorded someone may be answering it, so the dialog gets a number and a text of its own.
	if asked := t.viewDialog(); source != &t.report && state == blocked && asked != nil && asked.OnlyReported && asked.Recorded {
		t.report, t.dialog = word{}, nil
	}
	t.words++
	*source = word{state, question, t.words}
}

// tellsIdle reports whether some source is known to say when the agent is idle.
func (t *Tracker) tellsIdle() bool { return t.opts.TellsIdle || t.speaks || t.report.state != "" }

// free reports whether text may be given to the agent now.
func (t *Tracker) free(now time.Time) bool {
	if t.turn != nil || t.status.state == working || t.seen.State == blocked || now.Before(t.heldUntil) {
		return false
	}
	return t.state == idle || t.state == unknown && !t.tellsIdle()
}

// Protocol records the word of the agent's protocol. Each question is a new one.
func (t *Tracker) Protocol(state events.ActivityState, question driver.Question) {
	t.change(func(now time.Time) {
		t.endDialog(now)
		t.say(&t.protocol, state, question)
	})
}

// ProtocolTurn records that the protocol has ended a turn.
func (t *Tracker) ProtocolTurn(result events.Turn) {
	t.change(func(now time.Time) {
		t.say(&t.protocol, idle, driver.Question{})
		t.learnResult(result, now)
		t.turn.certain = true
	})
}

// Report records what the agent or its hook said through `muster report`.
func (t *Tracker) Report(r api.Report) {
	t.change(func(now time.Time) {
		if r.State != "" {
			question := driver.Question{Kind: r.Kind, Text: r.Text, Options: r.Options}
			if t.report.state == blocked && (t.dialog == nil || t.dialog.touched() || question.Text != t.report.question.Text) {
				t.endDialog(now)
			}
			t.say(&t.report, r.State, question)
			t.opts.TellsIdle = t.opts.TellsIdle || r.State != blocked
			if open := t.turn; open != nil && open.first && !open.begun && r.State == idle && r.Turn == nil {
				t.turn = nil // It may be about to begin its task, or have done it. The next report will tell.
			} else if open != nil {
				open.begun = true
			}
		}
		// Where the terminal marks the turns, a result with none open is late for one that has been recorded.
		if r.Turn != nil && (t.turn != nil || t.status.state == "" || r.State != "") {
			t.learnResult(*r.Turn, now)
		}
	})
}

// Status is the word that a program has written to its terminal.
type Status struct {
	// State is empty if the program has withdrawn its word.
	State    events.ActivityState
	Question driver.Question
	// Outcome and Detail are set if the word says how a turn ended.
	Outcome events.TurnOutcome
	Detail  string
}

// Speaks records that the program is about to write its status to its terminal.
func (t *Tracker) Speaks() { t.change(func(time.Time) { t.speaks = true }) }

// Status records the program's status. Call it for each one, also if it repeats the last.
func (t *Tracker) Status(s Status) {
	t.change(func(now time.Time) {
		was := t.status
		if was.state == blocked && (t.dialog == nil || t.dialog.touched() || s.Question.Text != was.question.Text || s.Question.Kind != was.question.Kind) {
			t.endDialog(now)
			t.outdated, t.outdatedAt = t.seen.Bottom, now
		}
		t.speaks = s.State != ""
		t.say(&t.status, s.State, s.Question)
		if s.Outcome == "" {
			return
		}
		if t.turn == nil && was.state == "" { // A task on the command line can be over before any other word.
			t.turn = &turn{}
		}
		if t.turn != nil {
			t.turn.begun = true
			t.turn.Outcome, t.turn.Detail = cmp.Or(t.turn.Outcome, s.Outcome), cmp.Or(t.turn.Detail, s.Detail)
		}
	})
}

// Sight is what the screen shows.
type Sight struct {
	// State is that of the pattern that matches, if any does.
	State events.ActivityState
	// Question has what a dialog's pattern gives, and any numbered options.
	Question driver.Question
	// Bottom is the last lines, which stand for a question that has no other text.
	Bottom string
}

// drawn reports whether there is a dialog to be seen.
func (s Sight) drawn() bool { return s.State == blocked || len(s.Question.Options) > 0 }

// See records what the screen shows now.
func (t *Tracker) See(sight Sight) { t.change(func(time.Time) { t.seen = sight }) }

// followScreen takes the screen's word. A program writes its status before it redraws,
// so for a moment its screen shows a dialog that is over. That is no new question.
func (t *Tracker) followScreen(next *alarm) {
	t.sight = t.seen
	if t.seen.drawn() && t.seen.Bottom == t.outdated && !next.due(t.outdatedAt.Add(drawWait)) {
		t.sight = Sight{}
	}
	if t.typed && t.sight.State == "" {
		t.sight.State = idle
	}
	if t.sight.State != t.screen.state {
		t.say(&t.screen, t.sight.State, driver.Question{})
	}
}

// Output notes that the agent has written something.
func (t *Tracker) Output() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastOutput = time.Now()
}

// Hold keeps text from the agent until a time, because a person is typing. It replaces any earlier hold.
func (t *Tracker) Hold(until time.Time) { t.change(func(time.Time) { t.heldUntil = until }) }

// InputWaits says whether text is on its way to the agent. The pause before it is typed is not recorded as idle.
func (t *Tracker) InputWaits(waits bool) { t.change(func(time.Time) { t.inputWaits = waits }) }

// QuietSince returns when the agent last wrote or changed its activity, and whether it waits at a question.
func (t *Tracker) QuietSince() (since time.Time, asking bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return latest(t.lastOutput, t.since), t.state == blocked
}

// View is the tracker's state at one moment.
type View struct {
	State events.ActivityState
	// Free says that text may be given to the agent.
	Free bool
	// TellsIdle says that some source says when the agent is idle, so that turns can be followed.
	TellsIdle bool
	// Speaks says that the program writes its status to its terminal.
	Speaks bool
	// Turn is the number of the open turn, or 0. Begun says that the agent has given a sign of it.
	Turn  uint64
	Begun bool
	// Dialog is set while the agent is blocked.
	Dialog *Dialog
	// Changed is closed when the view is out of date.
	Changed <-chan struct{}
}

// View returns the present state.
func (t *Tracker) View() View {
	t.mu.Lock()
	defer t.mu.Unlock()
	view := View{
		State: t.state, Free: t.free(time.Now()), TellsIdle: t.tellsIdle(), Speaks: t.speaks,
		Dialog: t.viewDialog(), Changed: t.changed,
	}
	if t.turn != nil {
		view.Turn, view.Begun = t.turnsEnded+1, t.turn.begun
	}
	return view
}

// Await returns the first view for which done is true, or ctx's error.
func (t *Tracker) Await(ctx context.Context, done func(View) bool) (View, error) {
	for ctx.Err() == nil {
		view := t.View()
		if done(view) {
			return view, nil
		}
		select {
		case <-view.Changed:
		case <-ctx.Done():
		}
	}
	return View{}, ctx.Err()
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
