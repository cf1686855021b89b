package sim

import (
	"fmt"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
)

// call is one request on its way through a server. It wraps the command, to see what deciding it did.
type call struct {
	w       *world
	id      string
	command decide.Command
	reply   func(machine.Reply)
	// before and after are the writer's head around the last decision.
	before, after events.Cursor
}

// Decide implements [decide.Command].
func (c *call) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if c.before != c.after && c.w.log.holds(c.after) {
		c.w.failf("%s is decided again, and its first decision is in the log", c.id)
	}
	c.before = tx.Head()
	defer func() { c.after = tx.Head() }()
	return c.command.Decide(tx)
}

// request sends a command to the owner and returns its request id. reply, which may be nil, is called at most once.
func (w *world) request(command decide.Command, reply func(machine.Reply)) string {
	w.requests++
	c, s := &call{w: w, id: fmt.Sprint("req_", w.requests), command: command, reply: reply}, w.owner
	s.after(w.between(0, w.netLatency), func() {
		s.lastTicket++
		s.calls[s.lastTicket] = c
		if s.serving {
			s.decide(s.lastTicket)
		}
	})
	return c.id
}

func (s *server) decide(ticket uint64) {
	c := s.calls[ticket]
	s.step(machine.Request{Ticket: ticket, Command: c, Cause: events.Cause{RequestID: c.id}})
}

func (s *server) answer(replies []machine.Reply) {
	w := s.w
	for _, r := range replies {
		c := s.calls[r.Ticket]
		switch {
		case c == nil:
			w.failf("ticket %d was answered twice", r.Ticket)
		case !w.log.holds(c.after):
			w.failf("%s was answered before event %d, on which the answer rests, was in the log", c.id, c.after.Sequence)
		case (r.Refusal != nil || r.Outcome.Replayed) && c.before != c.after:
			w.failf("%s was refused or replayed, and changed something", c.id)
		case r.Refusal != nil:
			w.reach("refused: " + string(r.Refusal.Code))
		}
		w.tracef("%s answers %s: %s %v", s.name, c.id, r.Outcome.ID, r.Refusal)
		delete(s.calls, r.Ticket)
		if c.reply != nil {
			w.after(w.between(0, w.netLatency), func() { c.reply(r) })
		}
	}
}
