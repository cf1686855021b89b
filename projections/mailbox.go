package projections

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// Mailbox is the part of one owner's mailbox that stays in memory. Its entries,
// numbered Cleared+1 to Last, are on disk, and each only points into the log.
//
// No event adds an entry or reports an overflow: both follow from the events
// that are delivered. So an outcome and its delivery are one commit, and a
// mailbox that nobody reads adds nothing to the log.
type Mailbox struct {
	Owner events.MailboxRef `json:"owner"`
	// NodeID is the node that it is pushed to, once its owner has started there.
	NodeID  string `json:"node_id,omitempty"`
	Last    uint64 `json:"last"`
	Cleared uint64 `json:"cleared"`
	// Ahead counts the entries that were acknowledged out of order. The oldest entry is never one of them.
	Ahead uint64 `json:"ahead,omitempty"`
	Gap   Gap    `json:"gap,omitzero"`
}

// Gap is the entries, numbered First to Last, that were dropped and whose loss
// has not been acknowledged. It is zero if there are none.
type Gap struct {
	api.Missed
	First uint64      `json:"first"`
	Last  uint64      `json:"last"`
	At    events.Time `json:"at"`
}

type entry struct {
	// Event is a sequence of the log.
	Event  uint64 `json:"event"`
	UnixMs int64  `json:"ms"`
	Acked  bool   `json:"acked,omitempty"`
}

var mailboxes = define(table[Mailbox]{
	name: "mailbox",
	live: func(*Mailbox) bool { return true },
	stored: func(m *Mailbox) []string {
		if m.Acknowledged() == m.Last {
			return nil
		}
		return []string{key("waiting", m.NodeID, m.id())}
	},
})

var entries = define(table[entry]{name: "entry"})

// KeyedMessage is the direct message that an idempotency key made.
type KeyedMessage struct {
	MessageID   string `json:"message_id"`
	Fingerprint string `json:"fingerprint"`
	// SentMs is when it was sent, in Unix milliseconds. It is 0 in the snapshots of an earlier release.
	SentMs int64 `json:"sent_ms,omitempty"`
}

var messageKeys = define(table[KeyedMessage]{name: "message"})

// mailboxID takes an agent's id, or "" for the workspace key.
func mailboxID(ownerID string) string { return cmp.Or(ownerID, theWorkspace) }

func (m *Mailbox) id() string { return mailboxID(m.Owner.AgentID) }

func (m *Mailbox) entryID(seq uint64) string { return key(m.id()) + padded(seq) }

// Acknowledged is the number up to which the owner has acknowledged everything.
func (m *Mailbox) Acknowledged() uint64 {
	if m.Gap.First != 0 {
		return m.Gap.First - 1
	}
	return m.Cleared
}

// Waiting counts the entries that have not been acknowledged.
func (m *Mailbox) Waiting() uint64 { return m.Last - m.Cleared - m.Ahead }

// Full reports whether one more entry would push out the oldest.
func (m *Mailbox) Full() bool { return m.Last-m.Cleared >= api.MailboxSize }

// Mailbox returns the mailbox of a roster entry, or for "" that of the workspace
// key. It is nil for one that is not on the roster.
func (s *State) Mailbox(ownerID string) *Mailbox {
	if m := mailboxes.getLive(s, mailboxID(ownerID)); m != nil {
		return m
	}
	// A mailbox has no row until it has an entry.
	if ownerID == "" {
		return new(Mailbox)
	}
	a := agents.getLive(s, ownerID)
	if a == nil {
		return nil
	}
	m := &Mailbox{Owner: events.MailboxRef{AgentID: a.ID, AgentName: a.Name}}
	if a.Started != 0 || a.SpawnID == "" {
		m.NodeID = a.NodeID
	}
	return m
}

// Mailboxes returns every mailbox that has had an entry.
func (s *State) Mailboxes() []*Mailbox { return mailboxes.allLive(s) }

// MessageKeyed returns the message that a hashed idempotency key made, or nil.
func (s *State) MessageKeyed(hashedKey string) *KeyedMessage { return messageKeys.get(s, hashedKey) }

// Acknowledges reports whether `ack` would change the mailbox. Its number must not be beyond the mailbox's last
// entry.
func (s *State) Acknowledges(m *Mailbox, ack *events.MailboxAcknowledged) bool {
	switch {
	case ack.Seq <= m.Acknowledged():
		return false
	case ack.Cumulative || ack.Seq <= m.Gap.Last:
		return true
	}
	return ack.Seq > m.Cleared && !s.entry(m, ack.Seq).Acked
}

// LastBefore returns the number of the mailbox's last entry that is older than `t`, or 0 if none is.
func (s *State) LastBefore(m *Mailbox, t time.Time) uint64 {
	young := func(i int) bool { return s.entry(m, m.Cleared+1+uint64(i)).UnixMs >= t.UnixMilli() }
	if m.Waiting() == 0 || young(0) {
		return 0
	}
	return m.Cleared + uint64(sort.Search(int(m.Last-m.Cleared), young))
}

func (s *State) entry(m *Mailbox, seq uint64) entry {
	found := entries.get(s, m.entryID(seq))
	if found == nil {
		s.fail(m.lacks(seq))
		return entry{}
	}
	return *found
}

func (m *Mailbox) lacks(seq uint64) error {
	return fmt.Errorf("entry %d of mailbox %s is missing", seq, m.id())
}

// foldMailbox must run after foldAgent, so that an agent which exits is not sent news of its own exit.
func (s *State) foldMailbox(e events.Event) {
	switch d := e.Data.(type) {
	case *events.InvocationCompleted:
		if d.Action != events.ActionAnswer && d.Action != events.ActionInterrupt { // that these worked is not worth waking an agent
			s.postOutcome(e, d.InvocationRef)
		}
	case *events.InvocationFailed:
		s.postOutcome(e, d.InvocationRef)
	case *events.DMSent:
		s.post(e, d.AgentID)
		if d.IdempotencyKey != "" {
			messageKeys.put(s, d.IdempotencyKey, &KeyedMessage{d.MessageID, d.Fingerprint, e.Time.UnixMilli()})
		}

	case *events.AgentRegistered:
		if spawn := s.OpenInvocation(d.InvocationID); spawn != nil && !isAttempt(spawn) {
			s.addCaller(d.AgentID, spawn.CallerID)
		}
	case *events.InvocationRequested:
		if d.Release != nil {
			s.addCaller(d.AgentID, d.CallerID)
		} else if d.Spawn == nil && d.Steer == nil && d.AgentID != "" {
			s.post(e, d.AgentID) // the handler of a custom action
		}
	case *events.AgentStarted:
		if mailboxes.getLive(s, d.AgentID) != nil {
			mailboxes.edit(s, d.AgentID, func(m *Mailbox) { m.NodeID = d.NodeID })
		}
	case *events.AgentExited:
		if a := s.Agent(d.AgentID); a != nil {
			for _, caller := range a.Callers {
				s.post(e, caller)
			}
		}
		s.removeMailbox(d.AgentID)
	case *events.IdentityRemoved:
		s.removeMailbox(d.AgentID)

	case *events.MailboxAcknowledged:
		mailboxes.edit(s, mailboxID(d.AgentID), func(m *Mailbox) { s.acknowledge(m, d) })
	case *events.MailboxExpired:
		mailboxes.edit(s, mailboxID(d.AgentID), func(m *Mailbox) { s.drop(e, m, d.UpToSeq, &m.Gap.Expired) })
	}
}

// addCaller notes that a caller is to be told of an agent's exit.
func (s *State) addCaller(agentID, callerID string) {
	if a := agents.getLive(s, agentID); a != nil && !slices.Contains(a.Callers, callerID) {
		agents.edit(s, agentID, func(a *Agent) { a.Callers = append(slices.Clip(a.Callers), callerID) })
	}
}

// post adds an entry for e, unless the owner has left the roster.
func (s *State) post(e events.Event, ownerID string) {
	old := s.Mailbox(ownerID)
	if old == nil {
		return
	}
	m := *old
	if m.Full() {
		s.drop(e, &m, m.Cleared+1, &m.Gap.Overflowed)
	}
	m.Last++
	entries.put(s, m.entryID(m.Last), &entry{Event: e.Sequence, UnixMs: e.Time.UnixMilli()})
	mailboxes.put(s, m.id(), &m)
}

// drop moves the entries up to seq into the gap, and adds their number to count.
func (s *State) drop(e events.Event, m *Mailbox, seq uint64, count *uint64) {
	if m.Gap.First == 0 {
		m.Gap.First, m.Gap.After = m.Cleared+1, s.entry(m, m.Cleared+1).Event-1
	}
	waiting := m.Waiting()
	s.clear(m, seq)
	*count += waiting - m.Waiting()
	m.Gap.Last, m.Gap.At = seq, e.Time
}

func (s *State) acknowledge(m *Mailbox, ack *events.MailboxAcknowledged) {
	switch gap := &m.Gap; {
	case ack.Seq < gap.Last:
		// The gap has grown since it was read. The rest of it has yet to be reported.
		rest := gap.Last - ack.Seq
		gap.First, gap.Overflowed = ack.Seq+1, min(gap.Overflowed, rest)
		gap.Expired = min(gap.Expired, rest-gap.Overflowed)
	case ack.Cumulative || ack.Seq == gap.Last:
		*gap = Gap{}
		s.clear(m, ack.Seq)
	case ack.Seq == m.Cleared+1:
		s.clear(m, ack.Seq)
	default:
		entries.edit(s, m.entryID(ack.Seq), func(e *entry) { e.Acked = true })
		m.Ahead++
	}
}

// clear removes the entries up to seq, and the acknowledged ones that come next.
func (s *State) clear(m *Mailbox, seq uint64) {
	for next := m.Cleared + 1; m.Ahead > 0; next++ {
		if s.entry(m, next).Acked {
			m.Ahead, seq = m.Ahead-1, max(seq, next)
		} else if next > seq {
			break
		}
	}
	if seq > m.Cleared {
		s.open.rows = append(s.open.rows, entrySweep{m, m.Cleared + 1, seq})
		m.Cleared = seq
	}
}

func (s *State) removeMailbox(ownerID string) {
	if m := mailboxes.getLive(s, ownerID); m != nil {
		s.open.rows = append(s.open.rows, entrySweep{m, m.Cleared + 1, m.Last})
		mailboxes.remove(s, ownerID)
	}
}

// entrySweep deletes a run of entries when the batch is written, so that the writer's step does not pay for each.
// It deletes key by key, because a range tombstone for each acknowledgement would slow every read.
type entrySweep struct {
	mailbox     *Mailbox
	first, last uint64
}

func (c entrySweep) write(b *batch) {
	for seq := c.first; seq <= c.last; seq++ {
		b.key = entries.appendKey(b.key[:0], 'r', c.mailbox.entryID(seq))
		b.delete()
	}
}

func (c entrySweep) mergeInto(l *layer) { l.changes = append(l.changes, c) }
func (entrySweep) vacate(*batch)        {}
func (entrySweep) settle(*State)        {}

// Mailboxes returns the mailboxes that were changed or removed.
func (c *Changes) Mailboxes() (changed []*Mailbox) {
	for _, change := range c.rows {
		if change, ok := change.(*rowChange[Mailbox]); ok {
			if m := cmp.Or(change.row, change.old); m != nil {
				changed = append(changed, m)
			}
		}
	}
	return changed
}
