package activity

import (
	"cmp"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/wire"
)

const (
	// resultWait is how long the end of a turn waits for the report of its result, which another process brings.
	resultWait = 5 * time.Second
	// wordlessWait ends a turn that was submitted and never announced, once the agent is idle and has
	// been silent for this long. Claude Code says nothing of a turn that is over between two of its frames.
	wordlessWait = 3 * time.Second
)

// turn is the work on one prompt, from Begin or the first sign of work until it is in the journal.
type turn struct {
	events.Turn
	promptID string
	// submitted is when the shim gave the prompt, and zero if someone else did.
	submitted time.Time
	// first says that the prompt is the task, which the agent was started with.
	first bool
	// begun says that a source has shown the turn, so that idle now means its end.
	begun bool
	// hasResult says that a report or the protocol has described it, and certain that the protocol has ended it.
	hasResult, certain bool
	// interrupted says that the agent was asked to stop, and touched that it got keys which may have stopped it.
	interrupted, touched bool
}

// Next names the prompt whose text is given next. Mail and the task have no name.
func (t *Tracker) Next(promptID string) { t.change(func(time.Time) { t.promptID = promptID }) }

// Typing notes that text is being typed at the prompt.
func (t *Tracker) Typing() { t.change(func(time.Time) { t.typed = t.screen.state == idle }) }

// Begin is the last look before text is submitted. It reports whether the agent is
// free, and if so opens a turn, so that nothing else is given until that has ended.
func (t *Tracker) Begin() (free bool) {
	t.change(func(now time.Time) {
		if free = t.free(now); free && t.tellsIdle() {
			t.turn = &turn{promptID: t.promptID, submitted: now}
			t.typed = false
		}
	})
	return free
}

// Abandon forgets the turn of the last Begin, whose text the agent did not take.
// It reports false if the agent has taken it after all.
func (t *Tracker) Abandon() (abandoned bool) {
	t.change(func(time.Time) {
		if abandoned = t.turn != nil && !t.turn.begun; abandoned {
			t.turn = nil
		}
	})
	return abandoned
}

// Interrupting notes that the agent is being asked to give up its turn.
func (t *Tracker) Interrupting() {
	t.change(func(now time.Time) {
		if t.turn != nil {
			t.turn.interrupted = true
		}
		if t.dialog != nil {
			t.dialog.keysAt = now
		}
		// No hook may tell of an interrupt, so a report gives way to whatever else can.
		if t.status.state != "" || t.screen.state != "" {
			t.report = word{}
		}
	})
}

// Denying notes that a permission is being refused, at which some agents end their turn.
func (t *Tracker) Denying() {
	t.change(func(time.Time) {
		if t.turn != nil {
			t.turn.touched = true
		}
	})
}

func (t *Tracker) learnResult(result events.Turn, now time.Time) {
	if t.turn == nil {
		t.turn, t.since = &turn{}, now
	}
	open := t.turn
	// Where the terminal marks the turns, a result that comes before any sign of this one may be the last one's.
	open.begun, open.hasResult = open.begun || t.status.state == "", true
	if result.Result != "" {
		open.Result, open.ResultCut = cut(result.Result, api.MaxResultBytes)
		open.ResultCut = open.ResultCut || result.ResultCut
	}
	open.Detail, _ = cut(cmp.Or(result.Detail, open.Detail), wire.MaxTextBytes)
	open.Outcome = cmp.Or(result.Outcome, open.Outcome)
	open.Usage = open.Usage.Plus(events.Usage{InputTokens: result.Usage.InputTokens, OutputTokens: result.Usage.OutputTokens, CostUSD: result.Usage.CostUSD})
}

func (t *Tracker) followTurn(next *alarm) {
	if t.turn != nil && t.state != idle && t.turn.Outcome != "" && t.since.Equal(next.now) && t.mayEnd(next) {
		t.endTurn(next.now) // The next turn began while this one waited to be recorded.
	}
	if t.turn == nil && t.state == working {
		t.turn = &turn{}
	}
	open := t.turn
	switch {
	case open == nil:
	case t.state == blocked && t.dialog.described.Kind == events.KindAuth:
		// No answer can mend a login, so whoever waits for the turn is told now.
		if next.due(t.knownAt(t.dialog)) && t.mayEnd(next) {
			open.Outcome, open.Detail = events.TurnFailed, t.dialog.described.Text
			t.endTurn(next.now)
		}
	case t.state == working || t.state == blocked:
		// A hook is another process, so a quick turn's result can overtake the sign that it began.
		// That result is kept, unless it may be the last turn's.
		if !open.begun && (t.resultOwed || !t.opts.ReportsResult) {
			open.Turn, open.hasResult = events.Turn{}, false
		}
		open.begun = true
	case t.state == unknown && !t.tellsIdle():
		t.turn = nil // The source that showed it has gone, and nothing will show its end.
	case t.state == idle && t.status.state != working && t.turnIsOver(next) && t.mayEnd(next):
		t.endTurn(next.now)
	}
}

func (t *Tracker) turnIsOver(next *alarm) bool {
	open := t.turn
	switch {
	case open.certain:
		return true
	case !open.begun && t.source == events.SourceScreen && t.since.After(open.submitted):
		return next.due(latest(t.since, t.lastOutput).Add(afterKeys)) // The prompt has gone and come back.
	case !open.begun && (t.source == events.SourceTerminal || t.source == events.SourceScreen):
		if !t.lastOutput.After(open.submitted) {
			next.due(next.now.Add(wordlessWait))
			return false
		}
		if open.hasResult {
			return next.due(t.lastOutput.Add(wordlessWait / 3))
		}
		return next.due(t.lastOutput.Add(wordlessWait))
	case !open.begun:
		return false
	case t.opts.ReportsResult && !open.hasResult && t.outcome() == events.TurnCompleted:
		return next.due(latest(t.since, open.submitted).Add(resultWait))
	}
	return next.due(t.since.Add(settle))
}

// mayEnd holds turns that nobody asked for to the journal's rate. Those beyond it merge into one.
func (t *Tracker) mayEnd(next *alarm) bool {
	return !t.turn.submitted.IsZero() || t.journal.changes.allow(next)
}

func (t *Tracker) outcome() events.TurnOutcome {
	switch open := t.turn; {
	case open.Outcome != "":
		return open.Outcome
	case open.interrupted || open.touched && t.source == events.SourceTerminal && !open.hasResult:
		return events.TurnInterrupted // A turn that runs to its end says done, not idle.
	}
	return events.TurnCompleted
}

func (t *Tracker) endTurn(now time.Time) {
	ended := t.turn.Turn
	ended.Outcome = t.outcome()
	ended.Detail, _ = cut(ended.Detail, wire.MaxTextBytes)
	t.resultOwed = !t.turn.hasResult && ended.Outcome == events.TurnCompleted
	t.lastResult, t.usage = ended, t.usage.Plus(ended.Usage)
	seen := wire.Observation{Turn: &ended, PromptID: t.turn.promptID}
	t.turnsEnded++
	if t.state == idle && (!t.inputWaits || t.journal.told.state == blocked) {
		seen.State, seen.Source = idle, t.source
	}
	t.turn = nil
	t.journal.add(seen, now)
}

// Finish records what is still open when the agent's output has ended.
func (t *Tracker) Finish() {
	t.change(func(now time.Time) {
		if open := t.turn; open != nil && (open.hasResult || open.Outcome != "" || open.begun && t.state == idle) {
			t.endTurn(now)
		}
		t.endDialog(now)
		t.journal.finished = true
	})
}

// Totals returns the last turn, and the usage of all turns together.
func (t *Tracker) Totals() (last events.Turn, usage events.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastResult, t.usage
}

// Listener returns the tracker as a protocol's driver sees it. failed is told if the agent cannot work at all.
func (t *Tracker) Listener(failed func(cause error)) driver.Listener { return listener{t, failed} }

type listener struct {
	tracker *Tracker
	failed  func(error)
}

func (l listener) Idle()                      { l.tracker.Protocol(idle, driver.Question{}) }
func (l listener) Working()                   { l.tracker.Protocol(working, driver.Question{}) }
func (l listener) Asks(q driver.Question)     { l.tracker.Protocol(blocked, q) }
func (l listener) TurnEnded(turn events.Turn) { l.tracker.ProtocolTurn(turn) }
func (l listener) Failed(cause error)         { l.failed(cause) }
