package sim

import (
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/projections"
)

// mail reads the workspace key's mailbox while faults go on. Every outcome and
// exit of its requests must be read in order, and none again once acknowledged.
type mail struct {
	*world
	workspaceID string
	// owed are the sequences of the events that it must have had, by number less one.
	owed []uint64
	// acked are the numbers that the log has taken out.
	acked map[uint64]bool
	// asked are the agents that it spawned or released, and the jobs that it submitted by themselves.
	asked map[string]bool
	// told has the questions, and the agents whose first turn, it has been owed. stopping has the agents that it hears no more from.
	told, stopping map[string]bool
}

func init() {
	extend(func(w *world) {
		c := &mail{world: w, acked: map[uint64]bool{}, asked: map[string]bool{}, told: map[string]bool{}, stopping: map[string]bool{}}
		w.onEvent = append(w.onEvent, c.event)
		w.always("caller: reads its mailbox", 20, c.readAndAck)
		w.atEnd = append(w.atEnd, c.checkAll)
	})
}

func (c *mail) event(e entry) {
	c.workspaceID = e.Workspace
	byKey := func() bool {
		v := c.ledger.invocations[e.Refs().InvocationID]
		return v != nil && v.CallerID == "" && !c.ledger.isAttempt(v.InvocationID)
	}
	switch d := e.Data.(type) {
	case *events.JobSubmitted:
		c.asked[d.JobID] = d.CallerID == "" && d.WorkflowID == ""
	case *events.JobEnded:
		if c.asked[d.JobID] {
			c.owed = append(c.owed, e.Sequence)
		}
	case *events.WorkflowEnded:
		c.owed = append(c.owed, e.Sequence)
	case *events.InvocationCompleted:
		if byKey() && d.Action != events.ActionAnswer && d.Action != events.ActionInterrupt {
			c.owed = append(c.owed, e.Sequence)
		}
	case *events.InvocationFailed:
		if byKey() {
			c.owed = append(c.owed, e.Sequence)
		}
	case *events.AgentStopRequested:
		if a := c.ledger.agents[d.AgentID]; a != nil && a.NodeID == d.NodeID {
			c.stopping[d.AgentID] = true
		}
	case *events.AgentActivityChanged:
		if d.Question != nil {
			c.oweNews(e, !c.told[d.Question.ID])
			c.told[d.Question.ID] = true
		}
	case *events.AgentTurnEnded:
		c.oweNews(e, d.PromptID == "" && (!c.told[d.AgentID] || d.Outcome == events.TurnFailed))
		c.told[d.AgentID] = true
	case *events.AgentRegistered:
		c.asked[d.AgentID] = byKey()
	case *events.InvocationRequested:
		if d.Release != nil && d.CallerID == "" {
			c.asked[d.AgentID] = true
		}
	case *events.AgentExited:
		if c.asked[d.AgentID] {
			c.owed = append(c.owed, e.Sequence)
		}
	case *events.MailboxAcknowledged:
		if d.AgentID == "" {
			c.acknowledged(d)
		}
	}
}

func (c *mail) oweNews(e entry, isNews bool) {
	if id := e.Refs().AgentID; isNews && c.asked[id] && !c.stopping[id] {
		c.owed = append(c.owed, e.Sequence)
	}
}

func (c *mail) acknowledged(d *events.MailboxAcknowledged) {
	before := len(c.acked)
	c.acked[d.Seq] = true
	for seq := uint64(1); d.Cumulative && seq < d.Seq; seq++ {
		c.acked[seq] = true
	}
	if len(c.acked) == before {
		c.failf("the acknowledgement of delivery %d is in the log, and took nothing out", d.Seq)
	}
	c.reach("mail: acknowledged")
}

func (c *mail) read(limit int) []projections.MailEntry {
	got, err := c.owner.store.Mail("", 0, limit)
	c.must(err)
	for _, e := range got.Entries {
		if e.Seq > uint64(len(c.owed)) || c.owed[e.Seq-1] != e.Event {
			c.failf("delivery %d is event %d, and the log owes the events %v", e.Seq, e.Event, c.owed)
		}
	}
	return got.Entries
}

// readAndAck acknowledges one of the first few deliveries, and now and then does so twice.
func (c *mail) readAndAck() {
	if c.owner.store == nil {
		return
	}
	page := c.read(8)
	if len(page) == 0 {
		return
	}
	seq := pick(c.world, page...).Seq
	ack := dispatcher.Acknowledge{DeliveryID: projections.DeliveryID(c.workspaceID, seq), Cumulative: c.oneIn(2)}
	for range pick(c.world, 1, 1, 2) {
		c.request(ack, func(r machine.Reply) {
			if r.Refusal != nil || !c.acked[seq] {
				c.failf("the acknowledgement of delivery %d was answered %v, and the log has %v", seq, r.Refusal, slices.Sorted(maps.Keys(c.acked)))
			}
		})
	}
}

func (c *mail) checkAll() {
	var want []projections.MailEntry
	for i, event := range c.owed {
		if seq := uint64(i + 1); !c.acked[seq] {
			want = append(want, projections.MailEntry{Seq: seq, Event: event})
		}
	}
	// A run long enough to overflow the mailbox keeps the latest.
	want = slices.DeleteFunc(want, func(e projections.MailEntry) bool { return e.Seq+api.MailboxSize <= uint64(len(c.owed)) })
	if got := c.read(api.MailboxSize); !slices.Equal(got, want) {
		c.failf("the mailbox holds %v, and should hold %v", got, want)
	}
}
