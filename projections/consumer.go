package projections

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
)

// Consumer is a durable NATS consumer. A deleted one keeps its row, so that a server removes it from NATS only
// when the log says so, and never merely because it finds no row.
type Consumer struct {
	events.ConsumerCreated
	CreatedAt events.Time `json:"created_at"`
	Deleted   bool        `json:"deleted,omitempty"`
}

var consumers = define(table[Consumer]{
	name:  "consumer",
	live:  func(c *Consumer) bool { return !c.Deleted },
	index: func(c *Consumer) paths { return paths{{"name", c.Name}} },
})

func (s *State) foldConsumer(e events.Event) {
	switch d := e.Data.(type) {
	case *events.ConsumerCreated:
		consumers.put(s, d.ConsumerID, &Consumer{ConsumerCreated: *d, CreatedAt: e.Time})
	case *events.ConsumerDeleted:
		consumers.edit(s, d.ConsumerID, func(c *Consumer) { c.Deleted = true })
	}
}

// Consumer returns the consumer with this id, deleted or not, or nil.
func (s *State) Consumer(id string) *Consumer { return consumers.get(s, id) }

// ConsumerNamed returns the consumer that holds this name, or nil.
func (s *State) ConsumerNamed(name string) *Consumer { return consumers.first(s, key("name", name)) }

// Consumers returns those that are not deleted.
func (s *State) Consumers() []*Consumer { return consumers.allLive(s) }

// Consumer returns the consumer with this id, deleted or not, or nil.
func (s *Store) Consumer(id string) (*Consumer, error) {
	return consumers.lookup(s, id)
}

// Consumers lists those that are not deleted, oldest first.
func (s *Store) Consumers() (List[*Consumer], error) {
	return list(s, func(db pebble.Reader, out *List[*Consumer]) error {
		return consumers.scan(db, span{prefix: liveIndex}, func(_ string, c *Consumer) bool {
			out.Items = append(out.Items, c)
			return true
		})
	})
}
