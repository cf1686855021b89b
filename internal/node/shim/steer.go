package shim

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/wire"
)

// This file is the shim's side of prompts, answers, interrupts, reports and the terminal.

const (
	// rememberedActs is how many prompts, answers and interrupts can be told from their repeats.
	rememberedActs = 1024
	// interruptWait is how long an agent has to end its turn once it is interrupted.
	interruptWait = 15 * time.Second
	// keysWait bounds the wait for the keyboard, which an agent that does not read can hold up.
	keysWait = 10 * time.Second
)

// acts remembers the latest prompts, answers and interrupts, so that each runs once, even if the daemon that asked
// for it restarts.
type acts struct {
	mu    sync.Mutex
	byID  map[string]*act
	order []string
}

type act struct {
	// done is closed once outcome is set.
	done    chan struct{}
	outcome Outcome
}

// once starts an act by calling `begin`, unless its invocation is already known. `begin` must not block: it
// returns the part of the work that does.
func (a *acts) once(invocationID string, begin func() (finish func() Outcome)) *act {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.byID[invocationID]; known != nil {
		return known
	}
	if a.byID == nil {
		a.byID = map[string]*act{}
	}
	if len(a.order) >= rememberedActs {
		delete(a.byID, a.order[0])
		a.order = a.order[1:]
	}
	started, finish := &act{done: make(chan struct{})}, begin()
	a.byID[invocationID], a.order = started, append(a.order, invocationID)
	go func() {
		started.outcome = finish()
		close(started.done)
	}()
	return started
}

// steer serves a steering request, once the agent is connected. It calls `reply` once, or twice for an act.
func (s *shim) steer(ctx context.Context, req steering, reply func(Outcome)) {
	select {
	case <-s.connected:
	case <-ctx.Done():
		return
	}
	switch {
	case req.ObserveAfter != nil:
		if entries, err := s.tracker.Entries(ctx, *req.ObserveAfter); err == nil {
			reply(Outcome{Entries: entries})
		}
	case req.Act != nil:
		act := s.acts.once(req.Act.InvocationID, func() func() Outcome { return s.begin(*req.Act) })
		reply(Outcome{Begun: true})
		select {
		case <-act.done:
			reply(act.outcome)
		case <-ctx.Done():
		}
	case req.Hook != nil:
		report, err := s.spec.Rules.FromHook(req.Hook)
		if err != nil {
			reply(Outcome{Failure: fault.New(fault.InvalidRequest, "%v", err)})
			return
		}
		reply(outcomeOf(s.report(report)))
	case req.Terminal != nil:
		reply(s.useTerminal(ctx, *req.Terminal))
	default:
		reply(Outcome{Failure: fault.New(fault.CannotSteer, "the agent's shim is too old for this")})
	}
}

func outcomeOf(err error) Outcome {
	var failure *fault.Error
	switch {
	case err == nil, errors.As(err, &failure):
	case errors.Is(err, context.DeadlineExceeded):
		failure = fault.New(fault.InputNotTaken, "the agent did not take the input in time")
	case errors.Is(err, driver.ErrNoInput):
		failure = fault.New(fault.CannotSteer, "%v", err)
	default:
		failure = fault.New(fault.InputNotTaken, "%v", err)
	}
	return Outcome{Failure: failure}
}

// begin puts a prompt in the queue at once, so that prompts keep their order.
func (s *shim) begin(a Act) (finish func() Outcome) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(a.WithinMs)*time.Millisecond)
	var queued <-chan error
	if a.Action == events.ActionPrompt && !s.spec.CloseStdin {
		queued = s.input.add(&text{body: a.Text, promptID: a.InvocationID, wanted: ctx})
	}
	return func() Outcome {
		defer cancel()
		switch {
		case queued != nil:
			err := <-queued
			if errors.Is(err, context.DeadlineExceeded) {
				return Outcome{} // The server ends the invocation at its own deadline, and says so.
			}
			return outcomeOf(err)
		case s.spec.CloseStdin:
			return outcomeOf(fault.New(fault.CannotSteer, "the agent's input was closed after its task"))
		case a.Action == events.ActionAnswer:
			return outcomeOf(s.answerQuestion(ctx, a.Dialog, a.Text))
		}
		interrupted, err := s.interrupt(ctx)
		outcome := outcomeOf(err)
		outcome.Interrupted = interrupted
		return outcome
	}
}

func (s *shim) answerQuestion(ctx context.Context, number uint64, answer string) error {
	asked, release := s.tracker.Claim(number)
	if release == nil {
		return fault.New(fault.QuestionGone, "the agent is no longer asking that")
	}
	if asked.OnlyReported && (s.spec.Protocol != "" || s.tracker.View().Speaks) {
		// The agent has no dialog open, so what it asked in words is answered by its next prompt.
		release(true)
		return <-s.input.add(&text{body: answer, wanted: ctx})
	}
	err := s.input.driver.Answer(ctx, asked.Question, answer)
	var refusal *fault.Error
	release(!errors.As(err, &refusal) || refusal.Code == fault.InputNotTaken)
	return err
}

func (s *shim) interrupt(ctx context.Context) (interrupted bool, err error) {
	before := s.tracker.View()
	if before.State == events.ActivityIdle && (before.Turn == 0 || before.Begun) {
		return false, nil
	}
	if err := s.input.driver.Interrupt(ctx); err != nil || !before.TellsIdle {
		return err == nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, interruptWait)
	defer cancel()
	// Waiting mail may begin the next turn at once, so it is this turn's end that counts.
	_, err = s.tracker.Await(ctx, func(v activity.View) bool {
		return before.Turn != 0 && v.Turn != before.Turn || before.Turn == 0 && v.State != before.State
	})
	return err == nil, err
}

func (s *shim) report(report api.Report) error {
	if err := driver.CheckReport(report); err != nil {
		return fault.New(fault.InvalidRequest, "%v", err)
	}
	s.tracker.Report(report)
	return nil
}

func (s *shim) useTerminal(ctx context.Context, req wire.TerminalRequest) Outcome {
	term := s.terminal
	if req.Op == wire.OpReport && req.Report != nil {
		return outcomeOf(s.report(*req.Report))
	} else if term == nil {
		return outcomeOf(fault.New(fault.CannotSteer, "the agent has no terminal: read its logs"))
	}
	soon, cancel := context.WithTimeout(ctx, keysWait)
	defer cancel()
	switch req.Op {
	case wire.OpScreen:
		return Outcome{Screen: term.Snapshot(req.Styled)}
	case wire.OpPress:
		return outcomeOf(term.Press(soon, req.Keys))
	case wire.OpAttach:
		return outcomeOf(term.Attach(req.Viewer, req.ReadOnly, req.Size))
	case wire.OpRead:
		data, ended, err := term.Read(ctx, req.Viewer)
		return Outcome{Data: data, Ended: ended, Failure: outcomeOf(err).Failure}
	case wire.OpInput:
		return outcomeOf(term.Input(soon, req.Viewer, req.Data, req.Size))
	case wire.OpDetach:
		term.Detach(req.Viewer)
		return Outcome{}
	}
	return outcomeOf(fault.New(fault.CannotSteer, "the agent's shim does not know %.64q", req.Op))
}
