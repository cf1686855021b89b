package api

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/events"
)

// The bounds of a mailbox.
const (
	// MailboxSize is how far a mailbox reaches, from its oldest waiting delivery to its newest.
	MailboxSize = 10_000
	// MailboxAge is how long a delivery waits before it may be dropped.
	MailboxAge = 7 * 24 * time.Hour
	// MaxDeliveries bounds a page of deliveries.
	MaxDeliveries = 200
	// MaxMessageBytes bounds a direct message's text and metadata together.
	MaxMessageBytes = 64 << 10
)

// WorkspaceSender is the name on a message that was sent with the workspace key. No agent can have it.
const WorkspaceSender = "muster:workspace"

// DeliveryStatus is where a delivery stands.
type DeliveryStatus string

// The statuses of a delivery.
const (
	DeliveryQueued DeliveryStatus = "queued"
	DeliveryAcked  DeliveryStatus = "acked"
)

// Modes of a delivery. muster's node treats them alike.
const (
	ModeWait  = "wait"
	ModeSteer = "steer"
)

// ReasonMissed is the reason of a delivery that stands for those that were dropped.
const ReasonMissed = "mailbox.missed"

// Delivery is an entry of a mailbox. One that is queued has either Event or
// Missed. The answer to an acknowledgement has only ID, Status, Seq and AgentID.
type Delivery struct {
	ID     string         `json:"id"`
	Status DeliveryStatus `json:"status"`
	// Seq counts a mailbox's deliveries from 1.
	Seq uint64 `json:"seq"`
	// AgentID is the mailbox's owner. It is absent for the workspace key.
	AgentID string `json:"agent_id,omitempty"`
	// MessageID is a direct message's id, or else the event's.
	MessageID string `json:"message_id,omitempty"`
	Mode      string `json:"mode,omitempty"`
	// Reason is the event's type, or ReasonMissed.
	Reason string `json:"reason,omitempty"`
	// Text is the delivery in words, as a hosted agent gets it on its input.
	Text      string      `json:"text,omitempty"`
	CreatedAt events.Time `json:"created_at,omitzero"`

	Event *events.Event `json:"event,omitempty"`
	// Message is set for a direct message.
	Message *Message `json:"message"`
	Missed  *Missed  `json:"missed,omitempty"`
}

// Missed counts the deliveries that were dropped before anyone acknowledged them.
type Missed struct {
	// Overflowed were pushed out of a full mailbox, and Expired waited too long.
	Overflowed uint64 `json:"overflowed"`
	Expired    uint64 `json:"expired"`
	// After is the sequence of the log after which the feed has them all.
	After uint64 `json:"after"`
}

// Message is a direct message as its recipient sees it.
type Message struct {
	ID string `json:"id"`
	// AgentID and AgentName are the sender's.
	AgentID   string                     `json:"agent_id,omitempty"`
	AgentName string                     `json:"agent_name"`
	Text      string                     `json:"text"`
	Metadata  map[string]json.RawMessage `json:"metadata,omitempty"`
	CreatedAt events.Time                `json:"created_at"`
}

// NewMessage is the body of POST /v1/dm.
type NewMessage struct {
	// To is the name or id of an agent or an identity.
	To   string `json:"to"`
	Text string `json:"text"`
	// Mode is ModeWait, the default, or ModeSteer.
	Mode     string                     `json:"mode,omitempty"`
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
}

// SentMessage says that a direct message is in its recipient's mailbox.
type SentMessage struct {
	ID string `json:"id"`
	// RecipientID and Seq identify the mailbox.acknowledged that shows its arrival.
	RecipientID string `json:"recipient_id"`
	Seq         uint64 `json:"seq"`
}

// Inbox is the answer to GET /v1/inbox.
type Inbox struct {
	// Waiting is the number of deliveries that have not been acknowledged.
	Waiting uint64  `json:"waiting"`
	Missed  *Missed `json:"missed,omitempty"`

	// These are the lists of Relaycast's chat, and are always empty.
	UnreadChannels  [0]string `json:"unread_channels"`
	Mentions        [0]string `json:"mentions"`
	UnreadDMs       [0]string `json:"unread_dms"`
	RecentReactions [0]string `json:"recent_reactions"`
}
