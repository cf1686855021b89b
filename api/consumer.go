package api

import "github.com/muster/muster/events"

// MaxConsumers bounds the durable NATS consumers of a workspace.
const MaxConsumers = 100

// NewConsumer is the body of POST /v1/consumers.
type NewConsumer struct {
	Name string `json:"name"`
	// EventTypes are types, or prefixes such as "node.*". With none, it gets every event.
	EventTypes []string `json:"event_types,omitempty"`
	// After is where it starts. The default is the end of the log.
	After *events.Cursor `json:"after,omitempty"`
}

// Consumer is a durable JetStream pull consumer of a workspace's events.
type Consumer struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	EventTypes []string `json:"event_types,omitempty"`
	// StartedAfter is the sequence after which it started.
	StartedAfter uint64       `json:"started_after"`
	CreatedAt    events.Time  `json:"created_at"`
	NATS         ConsumerNATS `json:"nats"`
	// Progress is missing if NATS did not report it in time.
	Progress *ConsumerProgress `json:"progress,omitempty"`
	// Token is shown only when it is made or rotated.
	Token string `json:"token,omitempty"`
}

// ConsumerNATS is what a stock NATS client needs, beside the token, to use a consumer.
type ConsumerNATS struct {
	URLs []string `json:"urls"`
	// InboxPrefix replaces the client's "_INBOX".
	InboxPrefix string `json:"inbox_prefix"`
	// APIPrefix replaces the client's "$JS.API".
	APIPrefix string `json:"api_prefix"`
	Stream    string `json:"stream"`
	Consumer  string `json:"consumer"`
}

// ConsumerProgress says how far a consumer has come.
type ConsumerProgress struct {
	// Pending events have not been pulled yet.
	Pending uint64 `json:"pending"`
	// Unacknowledged events have been pulled, and will come again unless they are acknowledged.
	Unacknowledged int `json:"unacknowledged"`
}

// NATSAccess answers GET /v1/nats: where the caller's token can subscribe, and to what.
type NATSAccess struct {
	URLs    []string `json:"urls"`
	Subject string   `json:"subject"`
	// Withheld are the types on that subject that this token does not receive.
	Withheld []events.Type `json:"withheld,omitempty"`
}
