package machine

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Effects are what one Step asks of the world.
type Effects struct {
	// Commit is a group to append to the log and then write to the Store. No other is handed out until the Machine
	// is given [Committed].
	Commit *Group
	// Events have just been committed.
	Events []events.Event
	Answers
}

// Answers are what is said to callers and nodes, in order.
type Answers struct {
	Replies []Reply
	Frames  []Outgoing
}

// Reply answers a Request.
type Reply struct {
	Ticket  uint64
	Outcome decide.Outcome
	Refusal *fault.Error
}

// Outgoing is a frame to send on a link. If Frame is nil, the link is to be closed, and Why gives the reason.
type Outgoing struct {
	Link  decide.LinkID
	Frame wire.Frame
	Why   string
}

// Group is one atomic commit: the events of every decision that was waiting.
type Group struct {
	Events  []events.Event
	Changes *projections.Changes
	// Held is what may be said once the group is stored. A refusal waits here too:
	// it may rest on an event that is not stored yet.
	Held Answers

	weight int
}

// groupWeight is the weight at which a group is closed. The rest of a batch's 1,000 events
// is room for the largest decision, an exit with all the invocations that it ends.
const groupWeight = 600

// pipeline gathers decisions into groups, and keeps one group in flight. It is the Machine's decide.Output.
type pipeline struct {
	state *projections.State
	react func(events.Event)

	// closed are the groups that wait, oldest first. If inFlight, the first is being committed.
	closed   []*Group
	inFlight bool
	open     *Group
	backlog  int
	due      Effects
}

func (p *pipeline) Emitted(e events.Event) {
	w := Weight(e)
	p.open.Events, p.open.weight, p.backlog = append(p.open.Events, e), p.open.weight+w, p.backlog+w
	if p.state.Err() == nil {
		p.react(e)
	}
}

func (p *pipeline) Send(link decide.LinkID, f wire.Frame) {
	p.send(Outgoing{Link: link, Frame: f})
}

func (p *pipeline) Close(link decide.LinkID, why string) { p.send(Outgoing{Link: link, Why: why}) }

func (p *pipeline) send(out Outgoing) {
	held := p.hold()
	held.Frames = append(held.Frames, out)
}

func (p *pipeline) reply(r Reply) {
	held := p.hold()
	held.Replies = append(held.Replies, r)
}

// hold returns where to queue the next answer, so that it is released only once every event emitted so far is
// stored.
func (p *pipeline) hold() *Answers {
	switch {
	case len(p.open.Events) > 0:
		p.backlog++
		return &p.open.Held
	case len(p.closed) > 0:
		p.backlog++
		return &p.closed[len(p.closed)-1].Held
	}
	return &p.due.Answers
}

func (p *pipeline) Boundary() {
	if p.open.weight >= groupWeight {
		p.close()
	}
}

func (p *pipeline) Reserve(events int) {
	if len(p.open.Events) > 0 && p.open.weight+events > groupWeight {
		p.close()
	}
}

func (p *pipeline) close() {
	g := p.open
	for i := range g.Events {
		g.Events[i].CommitEnd = p.state.Head().Sequence
	}
	g.Changes = p.state.Cut()
	p.closed, p.open = append(p.closed, g), new(Group)
}

func (p *pipeline) committed() {
	g := p.closed[0]
	p.closed[0], p.closed, p.inFlight = nil, p.closed[1:], false
	p.state.Settle(g.Changes)
	p.backlog -= g.weight + len(g.Held.Replies) + len(g.Held.Frames)
	p.due.Events, p.due.Answers = g.Events, g.Held
}

// effects ends a step. If no commit is in flight, whatever has been decided is committed at once. So a lone
// request never waits, and under load groups grow while the previous one is stored.
func (p *pipeline) effects() Effects {
	if !p.inFlight && len(p.closed) == 0 && len(p.open.Events) > 0 {
		p.close()
	}
	if !p.inFlight && len(p.closed) > 0 {
		p.due.Commit, p.inFlight = p.closed[0], true
	}
	due := p.due
	p.due = Effects{}
	return due
}
