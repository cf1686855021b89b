package events

// Types of event about webhooks. Of these, only webhook.disabled is ever sent to
// a webhook, so neither a delivery nor its failure can cause another.
const (
	TypeWebhookCreated         Type = "webhook.created"
	TypeWebhookDeleted         Type = "webhook.deleted"
	TypeWebhookDisabled        Type = "webhook.disabled"
	TypeWebhookEnabled         Type = "webhook.enabled"
	TypeWebhookSecretRotated   Type = "webhook.secret.rotated" //nolint:gosec // a name, not a secret
	TypeWebhookProgressed      Type = "webhook.progressed"
	TypeWebhookDeliveryFailed  Type = "webhook.delivery.failed"
	TypeWebhookDeliveryCleared Type = "webhook.delivery.cleared"
	TypeWebhookReplayRequested Type = "webhook.replay.requested"
)

func webhookPayloads() []Payload {
	return []Payload{
		new(WebhookCreated),
		new(WebhookDeleted),
		new(WebhookDisabled),
		new(WebhookEnabled),
		new(WebhookSecretRotated),
		new(WebhookProgressed),
		new(WebhookDeliveryFailed),
		new(WebhookDeliveryCleared),
		new(WebhookReplayRequested),
	}
}

// WebhookCreated records a subscription. It is sent the events that follow this one.
type WebhookCreated struct {
	SubscriptionID string `json:"subscription_id"`
	URL            string `json:"url"`
	// Events are types, prefixes such as "node.*", or "*".
	Events []string `json:"events"`
	// Format is "cloudevents" or "relaycast".
	Format string `json:"format"`
	// Ordered says that an event waits until the one before it is settled.
	Ordered bool `json:"ordered,omitempty"`
	// Filter is kept as a label.
	Filter WebhookFilter `json:"filter,omitzero"`
	// SealedSecret is the signing secret, sealed with the server's key.
	SealedSecret string `json:"sealed_secret,omitempty"`
	// SealedHeaders are added to each request. Their values are sealed too.
	SealedHeaders map[string]string `json:"sealed_headers,omitempty"`
}

// WebhookFilter narrows Relaycast's chat events, which muster does not have.
type WebhookFilter struct {
	Channel  string `json:"channel,omitempty"`
	Mentions string `json:"mentions,omitempty"`
}

// WebhookDeleted ends a subscription.
type WebhookDeleted struct {
	SubscriptionID string `json:"subscription_id"`
}

// Why a subscription was disabled.
const (
	// DisabledGone means that its endpoint answered 410.
	DisabledGone = "gone"
	// DisabledRequested means that a caller asked.
	DisabledRequested = "requested"
)

// WebhookDisabled stops a subscription's deliveries. It keeps its place in the log.
type WebhookDisabled struct {
	SubscriptionID string `json:"subscription_id"`
	// Reason is "gone" if the endpoint answered 410, or "requested".
	Reason string `json:"reason"`
}

// WebhookEnabled lets a subscription go on from where it was disabled.
type WebhookEnabled struct {
	SubscriptionID string `json:"subscription_id"`
}

// WebhookSecretRotated gives a subscription a new signing secret.
type WebhookSecretRotated struct {
	SubscriptionID string `json:"subscription_id"`
	SealedSecret   string `json:"sealed_secret"`
	// OverlapUntil is when every earlier secret has stopped signing.
	OverlapUntil Time `json:"overlap_until"`
}

// WebhookProgressed notes how far a subscription has come, so that the log alone
// can resume it. It is written now and then, not for each delivery.
type WebhookProgressed struct {
	SubscriptionID string `json:"subscription_id"`
	// Through is a sequence up to which each event was delivered, was not wanted, or is a dead letter.
	Through uint64 `json:"through"`
}

// WebhookDeliveryFailed makes a dead letter of an event that ran out of tries, or whose replay failed.
type WebhookDeliveryFailed struct {
	SubscriptionID string `json:"subscription_id"`
	// EventSequence, FailedEventID and FailedType name the event that was not delivered.
	EventSequence uint64 `json:"event_sequence"`
	FailedEventID string `json:"event_id,omitempty"`
	FailedType    Type   `json:"event_type,omitempty"`
	// Tries counts those since the event was last recorded as failed.
	Tries int `json:"tries"`
	// Status is the last answer's, if there was one.
	Status int    `json:"status,omitempty"`
	Error  string `json:"error"`
}

// WebhookDeliveryCleared ends a dead letter, or the replay of one event.
type WebhookDeliveryCleared struct {
	SubscriptionID string `json:"subscription_id"`
	EventSequence  uint64 `json:"event_sequence"`
	// Delivered is false if the event was discarded.
	Delivered bool `json:"delivered"`
}

// WebhookReplayRequested asks for events to be sent again. It has one of its three choices.
type WebhookReplayRequested struct {
	SubscriptionID string `json:"subscription_id"`
	// EventSequence asks for one try of one event.
	EventSequence uint64 `json:"event_sequence,omitempty"`
	// DeadLetters asks for one try of each dead letter.
	DeadLetters bool `json:"dead_letters,omitempty"`
	// From moves the subscription back, so that it starts again at this sequence.
	From uint64 `json:"from,omitempty"`
}

// EventType implements [Payload].
func (*WebhookCreated) EventType() Type { return TypeWebhookCreated }

// EventType implements [Payload].
func (*WebhookDeleted) EventType() Type { return TypeWebhookDeleted }

// EventType implements [Payload].
func (*WebhookDisabled) EventType() Type { return TypeWebhookDisabled }

// EventType implements [Payload].
func (*WebhookEnabled) EventType() Type { return TypeWebhookEnabled }

// EventType implements [Payload].
func (*WebhookSecretRotated) EventType() Type { return TypeWebhookSecretRotated }

// EventType implements [Payload].
func (*WebhookProgressed) EventType() Type { return TypeWebhookProgressed }

// EventType implements [Payload].
func (*WebhookDeliveryFailed) EventType() Type { return TypeWebhookDeliveryFailed }

// EventType implements [Payload].
func (*WebhookDeliveryCleared) EventType() Type { return TypeWebhookDeliveryCleared }

// EventType implements [Payload].
func (*WebhookReplayRequested) EventType() Type { return TypeWebhookReplayRequested }
