package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
)

// shim is what a process of muster's own node is really doing, and what its shim
// keeps about that. It outlives the daemon. Its zero value is a program that says nothing.
type shim struct {
	state events.ActivityState
	// dialogs counts its questions. While it is blocked, the last is open.
	dialogs uint64
	// turn is the prompt that it is working on, and waiting those that it has yet to be given.
	turn    waitingPrompt
	waiting []waitingPrompt
	// observations are numbered from 1, and the server has answered for the first acknowledged of them.
	observations []wire.Observation
	acknowledged int
	// outcomes has what each invocation came to. That of a prompt which was queued is nil.
	outcomes map[string]*wire.Result
	// answers has the dialog that each answer was typed into, by invocation.
	answers map[string]uint64
}

type waitingPrompt struct {
	id, text string
	until    time.Duration
}

// dialogText and resultOf make each question and result different from all others, so that a check can tell whose it is.
func (p *process) dialogText(number uint64) string { return fmt.Sprint(p.AgentID, " asks ", number) }
func resultOf(prompt string) string                { return "the reply to " + prompt }

func (p *process) observe(seen wire.Observation) {
	s := &p.shim
	seen.Seq, seen.Source, s.state = uint64(len(s.observations)+1), events.SourceTerminal, seen.State
	s.observations = append(s.observations, seen)
	p.sendObservations()
}

// sendObservations sends all that the server has not answered for, so many go more than once.
func (p *process) sendObservations() {
	h, s := p.host, &p.shim
	if !h.ready || p.forgotten {
		return
	}
	for some := range slices.Chunk(s.observations[s.acknowledged:], wire.MaxObservations) {
		f := &wire.Observed{AgentID: p.AgentID, Observations: some}
		h.ask(f, &f.Request, func(*wire.Reply) { s.acknowledged = max(s.acknowledged, int(some[len(some)-1].Seq)) })
	}
}

// proceed has the program take its next step by itself, or at the word of someone at its terminal.
func (p *process) proceed() {
	w, s := p.host.w, &p.shim
	switch {
	case s.state == events.ActivityWorking && w.oneIn(2):
		p.endTurn(pick(w, events.TurnCompleted, events.TurnCompleted, events.TurnFailed))
	case s.state == events.ActivityWorking, s.state == events.ActivityBlocked && w.oneIn(2):
		s.dialogs++
		p.observe(wire.Observation{State: events.ActivityBlocked, Dialog: &wire.Dialog{Number: s.dialogs, Kind: events.KindPermission, Text: p.dialogText(s.dialogs)}})
	default:
		p.observe(wire.Observation{State: events.ActivityWorking})
	}
}

func (p *process) endTurn(outcome events.TurnOutcome) {
	s := &p.shim
	p.observe(wire.Observation{State: events.ActivityIdle, PromptID: s.turn.id, Turn: &events.Turn{Outcome: outcome, Result: resultOf(s.turn.text)}})
	s.turn = waitingPrompt{}
	p.typePrompt()
}

func (p *process) typePrompt() {
	w, s := p.host.w, &p.shim
	s.waiting = slices.DeleteFunc(s.waiting, func(next waitingPrompt) bool { return w.now > next.until })
	if s.state == events.ActivityIdle && len(s.waiting) > 0 {
		s.turn, s.waiting = s.waiting[0], s.waiting[1:]
		p.observe(wire.Observation{State: events.ActivityWorking})
	}
}

// steer acts once on a prompt, an answer or an interrupt, and gives a repeat the same outcome.
func (d *exactDaemon) steer(f *wire.Invoke) {
	in := decode[wire.Steer](d.w, f.Input)
	l := d.find(func(l *held) bool { return l.AgentID == in.AgentID })
	if l == nil {
		return // its exit ends the invocation
	}
	s := &l.shim
	if s.outcomes == nil {
		s.outcomes, s.answers = map[string]*wire.Result{}, map[string]uint64{}
	}
	if _, repeated := s.outcomes[f.InvocationID]; repeated {
		d.w.reach("steering: a repeat was not acted on")
	} else if l.alive() {
		s.outcomes[f.InvocationID] = l.take(f.InvocationID, f.Action, in)
	}
	if outcome := s.outcomes[f.InvocationID]; outcome != nil {
		d.reportResult(outcome, nil)
	}
}

func (p *process) take(id, action string, in wire.Steer) *wire.Result {
	w, s := p.host.w, &p.shim
	switch {
	case s.state == "":
		return failed(id, fault.CannotSteer)
	case action == events.ActionPrompt:
		s.waiting = append(s.waiting, waitingPrompt{id, in.Text, w.now + decide.Ms(in.WithinMs)})
		p.typePrompt()
		return nil
	case action == events.ActionInterrupt:
		busy := s.state != events.ActivityIdle
		if busy {
			p.endTurn(events.TurnInterrupted)
		}
		return succeeded(id, api.InterruptOutput{Interrupted: busy})
	case s.state != events.ActivityBlocked || s.dialogs != in.Dialog:
		return failed(id, fault.QuestionGone)
	}
	s.answers[id] = s.dialogs
	for _, check := range w.onAnswer {
		check(p, id)
	}
	p.observe(wire.Observation{State: events.ActivityWorking})
	return &wire.Result{InvocationID: id}
}
