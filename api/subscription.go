package api

import "github.com/muster/muster/events"

// The formats of a webhook's body and signature.
const (
	// FormatCloudEvents is the event as the log holds it, signed as Standard Webhooks says.
	FormatCloudEvents = "cloudevents"
	// FormatRelaycast is Relaycast's body, names and signature. It is the default.
	FormatRelaycast = "relaycast"
)

// Limits on webhooks.
const (
	// MaxSubscriptions bounds the webhooks of a workspace.
	MaxSubscriptions = 100
	// MaxReplays bounds the single events that may wait to be sent again to one webhook.
	MaxReplays = 1000
	// MaxOverlapMs bounds how long a secret signs after it is rotated.
	MaxOverlapMs = 30 * DefaultOverlapMs
	// DefaultOverlapMs is a day.
	DefaultOverlapMs int64 = 24 * 60 * 60 * 1000
)

// NewSubscription is the body of POST /v1/subscriptions.
type NewSubscription struct {
	URL string `json:"url"`
	// Events are types, prefixes such as "node.*", or "*".
	Events []string `json:"events,omitempty"`
	// Event is added to Events.
	Event string `json:"event,omitempty"`
	// Format is "cloudevents" or "relaycast", which is the default.
	Format string `json:"format,omitempty"`
	// Secret signs the requests. For "cloudevents", one is generated if none is given.
	Secret string `json:"secret,omitempty"`
	// Headers are added to each request. Their values are never shown.
	Headers map[string]string `json:"headers,omitempty"`
	// Ordered holds each event until the one before it is delivered or is a dead letter.
	Ordered bool `json:"ordered,omitempty"`
	// Filter is kept as a label.
	Filter events.WebhookFilter `json:"filter,omitzero"`
}

// Subscription is a webhook.
type Subscription struct {
	ID     string   `json:"id"`
	URL    string   `json:"url"`
	Events []string `json:"events"`
	// NeverSent are those of Events that fit nothing that muster sends.
	NeverSent []string              `json:"never_sent,omitempty"`
	Format    string                `json:"format"`
	Ordered   bool                  `json:"ordered"`
	Filter    *events.WebhookFilter `json:"filter"`
	// Headers have "[redacted]" for each value.
	Headers map[string]string `json:"headers"`
	Active  bool              `json:"is_active"`
	// DisabledReason is "gone" if the endpoint answered 410, or "requested".
	DisabledReason string      `json:"disabled_reason,omitempty"`
	CreatedAt      events.Time `json:"created_at"`
	// OverlapUntil is when the secret before the last rotation stops, or stopped, signing.
	OverlapUntil events.Time `json:"overlap_until,omitzero"`
	DeadLetters  int         `json:"dead_letters"`
	// Progress is missing if NATS did not report it in time.
	Progress *SubscriptionProgress `json:"progress,omitempty"`
	// LastError is that of the last attempt, if it failed. Until the first attempt
	// after a server starts, it is that of the latest dead letter.
	LastError string `json:"last_error,omitempty"`
	// HeldReplays counts the events whose replay waits because the webhook is disabled.
	HeldReplays int `json:"held_replays,omitempty"`
	// Secret is shown once, and only if muster generated it.
	Secret string `json:"secret,omitempty"`
}

// SubscriptionProgress says how far a webhook has come.
type SubscriptionProgress struct {
	// Through is a sequence up to which nothing is left to try.
	Through uint64 `json:"through"`
	// Pending events have not been tried yet.
	Pending uint64 `json:"pending"`
	// Unsettled events are being sent, or wait for another try.
	Unsettled int `json:"unsettled"`
}

// SecretRotation is the body of POST /v1/subscriptions/{id}/rotate.
type SecretRotation struct {
	// Secret is generated if none is given.
	Secret string `json:"secret,omitempty"`
	// OverlapMs is how long the old secret signs too. The default is a day.
	OverlapMs *int64 `json:"overlap_ms,omitempty"`
}

// Replay is the body of POST /v1/subscriptions/{id}/replay. It takes one of its fields.
type Replay struct {
	// Sequence asks for one try of one event.
	Sequence uint64 `json:"sequence,omitempty"`
	// DeadLetters asks for one try of each dead letter.
	DeadLetters bool `json:"dead_letters,omitempty"`
	// From starts the webhook again at this sequence, with all its retries.
	From uint64 `json:"from,omitempty"`
}

// WebhookAttempt is one try to deliver an event.
type WebhookAttempt struct {
	At        events.Time `json:"at"`
	Sequence  uint64      `json:"sequence"`
	EventID   string      `json:"event_id,omitempty"`
	EventType events.Type `json:"event_type,omitempty"`
	// Try counts from 1. It is 0 for a replay of a single event or a dead letter.
	Try       int  `json:"try"`
	Delivered bool `json:"delivered"`
	// Status is the endpoint's, if it answered.
	Status     int    `json:"status,omitempty"`
	Error      string `json:"error,omitempty"`
	DurationMs int64  `json:"duration_ms"`
	// Response is the start of the body of an answer that was not a success.
	Response string `json:"response,omitempty"`
	// NextTryAt is absent if there will be no other try.
	NextTryAt events.Time `json:"next_try_at,omitzero"`
}

// DeadLetter is an event that a webhook ran out of tries for.
type DeadLetter struct {
	Sequence  uint64      `json:"sequence"`
	EventID   string      `json:"event_id,omitempty"`
	EventType events.Type `json:"event_type,omitempty"`
	Tries     int         `json:"tries"`
	// Status and Error are the last try's.
	Status   int         `json:"status,omitempty"`
	Error    string      `json:"error"`
	FailedAt events.Time `json:"failed_at"`
}
