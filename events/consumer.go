package events

// Types of event about durable NATS consumers.
const (
	TypeConsumerCreated Type = "consumer.created"
	TypeConsumerDeleted Type = "consumer.deleted"
)

func consumerPayloads() []Payload {
	return []Payload{
		new(ConsumerCreated),
		new(ConsumerDeleted),
	}
}

// ConsumerCreated records a durable NATS consumer. Its credential is the token
// that has the consumer's id.
type ConsumerCreated struct {
	ConsumerID string `json:"consumer_id"`
	Name       string `json:"name"`
	// EventTypes are types, or prefixes such as "node.*". With none, it gets every event.
	EventTypes []string `json:"event_types,omitempty"`
	// After is the sequence after which it starts.
	After uint64 `json:"after"`
}

// ConsumerDeleted ends a durable NATS consumer and the connections that use it.
type ConsumerDeleted struct {
	ConsumerID string `json:"consumer_id"`
}

// EventType implements [Payload].
func (*ConsumerCreated) EventType() Type { return TypeConsumerCreated }

// EventType implements [Payload].
func (*ConsumerDeleted) EventType() Type { return TypeConsumerDeleted }
