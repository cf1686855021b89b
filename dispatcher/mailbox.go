package dispatcher

import (
	"cmp"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Acknowledge takes a delivery out of a mailbox. Repeating it emits nothing.
type Acknowledge struct {
	// OwnerID is the roster entry that asks. It is empty for the workspace key.
	OwnerID    string
	DeliveryID string
	// Cumulative takes every earlier delivery too.
	Cumulative bool
}

// Decide implements [decide.Command].
func (c Acknowledge) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	m := tx.Mailbox(c.OwnerID)
	if m == nil {
		return decide.Outcome{}, projections.NoMailbox(c.OwnerID)
	}
	holder, seq := projections.ParseDeliveryID(c.DeliveryID)
	if holder != cmp.Or(c.OwnerID, tx.Workspace().ID) || seq > m.Last {
		return decide.Outcome{}, fault.New(fault.DeliveryNotFound, "this token's mailbox has had no delivery %.128q", c.DeliveryID)
	}
	changed := acknowledge(tx, tx.Request, m, seq, c.Cumulative)
	return decide.Outcome{ID: c.DeliveryID, Replayed: !changed}, nil
}

// AcknowledgePushed records a node's report that one of its agents has been given its deliveries. The frame gets
// no reply, so an invalid one is ignored.
func AcknowledgePushed(tx *decide.Tx, n *projections.Node, f *wire.DeliveryAck) {
	a := tx.AgentNamed(f.Agent)
	if f.AgentID != "" {
		a = tx.Agent(f.AgentID)
	}
	if a == nil || a.NodeID != n.ID {
		return
	}
	if m := tx.Mailbox(a.ID); m != nil && f.UpToSeq <= m.Last {
		acknowledge(tx, events.Cause{}, m, f.UpToSeq, true)
	}
}

func acknowledge(tx *decide.Tx, cause events.Cause, m *projections.Mailbox, seq uint64, cumulative bool) (changed bool) {
	ack := &events.MailboxAcknowledged{MailboxRef: m.Owner, Seq: seq, Cumulative: cumulative}
	if changed = tx.Acknowledges(m, ack); changed {
		tx.Emit(cause, ack)
	}
	return changed
}

// SendMessage is a request for a direct message.
type SendMessage struct {
	api.NewMessage
	// SenderID and SenderName are the roster entry that asks. They are empty for the workspace key.
	SenderID       string
	SenderName     string
	IdempotencyKey string
}

// Command checks the request and returns what decides it. The outcome's id is the delivery's.
func (r SendMessage) Command() (decide.Command, *fault.Error) {
	r.To, r.Mode = names.Normal(r.To), cmp.Or(r.Mode, api.ModeWait)
	size := len(r.Text)
	if len(r.Metadata) > 0 {
		size += len(wire.JSON(r.Metadata))
	}
	switch {
	case r.To == "":
		return nil, fault.New(fault.InvalidRequest, "to is required: the name or id of an agent")
	case strings.TrimSpace(r.Text) == "":
		return nil, fault.New(fault.InvalidRequest, "text is required")
	case r.Mode != api.ModeWait && r.Mode != api.ModeSteer:
		return nil, fault.New(fault.InvalidRequest, "mode is %.64q, and must be %s or %s", r.Mode, api.ModeWait, api.ModeSteer)
	case size > api.MaxMessageBytes:
		return nil, fault.New(fault.TooLarge, "text and metadata have %d bytes, and the limit is %d", size, api.MaxMessageBytes)
	}
	if err := checkIdempotencyKey(r.IdempotencyKey); err != nil {
		return nil, err
	}
	return message(r), nil
}

type message SendMessage

// Sheddable keeps a flood of messages from holding up releases.
func (message) Sheddable() {}

func (c message) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	sent := &events.DMSent{SenderID: c.SenderID, SenderName: cmp.Or(c.SenderName, api.WorkspaceSender), Text: c.Text, Mode: c.Mode, Metadata: c.Metadata}
	if c.IdempotencyKey != "" {
		sent.IdempotencyKey = digest(tx, "message key", tx.Asker(c.SenderID), c.IdempotencyKey)
		sent.Fingerprint = digest(tx, "message", string(wire.JSON(c.NewMessage)))
	}
	if earlier := tx.MessageKeyed(sent.IdempotencyKey); earlier != nil && earlier.Fingerprint != sent.Fingerprint {
		return decide.Outcome{}, fault.New(fault.IdempotencyKeyReused, "this idempotency key made %s, with another message", earlier.MessageID)
	} else if earlier != nil {
		return decide.Outcome{ID: earlier.MessageID, Replayed: true}, nil
	}
	m, err := c.recipient(tx)
	if err != nil {
		return decide.Outcome{}, err
	}
	// A full mailbox refuses a message, because its sender can try again. An outcome cannot be refused, so it
	// evicts the oldest entry instead.
	if m.Full() {
		return decide.Outcome{}, fault.New(fault.MailboxFull, "%s has not acknowledged the oldest of its last %d deliveries", m.Owner.AgentName, api.MailboxSize)
	}
	sent.MailboxRef, sent.MessageID = m.Owner, projections.DeliveryID(m.Owner.AgentID, m.Last+1)
	tx.Emit(tx.Request, sent)
	return decide.Outcome{ID: sent.MessageID}, nil
}

// recipient finds the mailbox for a name, a handle such as "@w1", or an id.
func (c message) recipient(tx *decide.Tx) (*projections.Mailbox, *fault.Error) {
	name := strings.TrimPrefix(c.To, "@")
	if a := cmp.Or(tx.AgentNamed(c.To), tx.AgentNamed(name)); a != nil && tx.MayAddress(c.SenderID, a.ID) {
		return tx.Mailbox(a.ID), nil
	}
	if m := tx.Mailbox(c.To); m != nil && m.Owner.AgentID == c.To && tx.MayAddress(c.SenderID, c.To) {
		return m, nil
	}
	switch spawn, last := tx.SpawnNamed(name), tx.LastUse(name); {
	case spawn != nil && tx.ReachesWork(c.SenderID, spawn.CallerID, spawn.Spawn.Labels):
		return nil, fault.New(fault.AgentNotFound, "%s has no process yet: wait for its spawn, %s", name, spawn.InvocationID)
	case last != nil && tx.MayAddress(c.SenderID, last.AgentID), tx.Agent(c.To) != nil && tx.MayAddress(c.SenderID, c.To):
		return nil, projections.NoMailbox(c.To)
	}
	return nil, projections.NoSuchAgent(c.To)
}
