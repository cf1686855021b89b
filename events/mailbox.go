package events

import "encoding/json"

// Types of event about mailboxes.
const (
	TypeDMSent              Type = "dm.sent"
	TypeMailboxAcknowledged Type = "mailbox.acknowledged"
	TypeMailboxExpired      Type = "mailbox.expired"
)

func mailboxPayloads() []Payload {
	return []Payload{
		new(DMSent),
		new(MailboxAcknowledged),
		new(MailboxExpired),
	}
}

// MailboxRef names the owner of the mailbox that an event is about.
type MailboxRef struct {
	// AgentID is the mailbox's owner. It is absent for the mailbox of the workspace key.
	AgentID   string `json:"agent_id,omitempty"`
	AgentName string `json:"agent_name,omitempty"`
}

func (r MailboxRef) refs() Refs { return Refs{AgentID: r.AgentID, AgentName: r.AgentName} }

// DMSent puts a direct message in the mailbox of an agent or an identity.
type DMSent struct {
	MailboxRef
	// MessageID is also the id of the message's delivery.
	MessageID string `json:"message_id"`
	// SenderID is absent for the workspace key, whose name is "muster:workspace".
	SenderID   string `json:"sender_id,omitempty"`
	SenderName string `json:"sender_name"`
	Text       string `json:"text"`
	// Mode is "wait" or "steer". It is passed on to the recipient's node.
	Mode     string                     `json:"mode"`
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
	// IdempotencyKey and Fingerprint are keyed hashes of the sender's key and message.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	Fingerprint    string `json:"fingerprint,omitempty"`
}

// MailboxAcknowledged takes deliveries out of a mailbox, because its owner has them.
type MailboxAcknowledged struct {
	MailboxRef
	// Seq is a delivery's number in its mailbox, not a sequence of the log.
	Seq uint64 `json:"seq"`
	// Cumulative says that every earlier delivery goes too.
	Cumulative bool `json:"cumulative,omitempty"`
}

// MailboxExpired drops the deliveries that have waited too long. The mailbox's
// reader is told how many.
type MailboxExpired struct {
	MailboxRef
	// UpToSeq is the number, in its mailbox, of the last delivery dropped.
	UpToSeq uint64 `json:"up_to_seq"`
}

// EventType implements [Payload].
func (*DMSent) EventType() Type { return TypeDMSent }

// EventType implements [Payload].
func (*MailboxAcknowledged) EventType() Type { return TypeMailboxAcknowledged }

// EventType implements [Payload].
func (*MailboxExpired) EventType() Type { return TypeMailboxExpired }
