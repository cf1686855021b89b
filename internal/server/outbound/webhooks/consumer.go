package webhooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

const (
	// ackWait is how soon NATS hands out again an event that a dead server was sending. A live server extends it
	// for as long as the try takes.
	ackWait = 5 * time.Second
	// maxUnsettled events of one subscription may wait for another try before new
	// ones wait behind them. NATS rewrites the whole set when it changes.
	maxUnsettled = 10_000
)

// consumerName includes the generation, because a consumer's start cannot be changed, so a replay that moves back
// needs a new consumer.
func consumerName(row *projections.Webhook) string {
	return fmt.Sprintf("%s-%d", row.SubscriptionID, row.Generation)
}

func (s *Service) consumer(ctx context.Context, w *workspace.Workspace, row *projections.Webhook) (jetstream.Consumer, error) {
	return s.cfg.JetStream.Consumer(ctx, journal.StreamName(w.ID()), consumerName(row))
}

func (s *Service) deleteConsumer(ctx context.Context, w *workspace.Workspace, name string) error {
	if err := s.cfg.JetStream.DeleteConsumer(ctx, journal.StreamName(w.ID()), name); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	return nil
}

// open returns the sender's consumer. If there is none, it makes one that starts after what is settled.
func (c *sender) open(ctx context.Context) (jetstream.Consumer, error) {
	var subjects []string
	for _, t := range c.types {
		subjects = append(subjects, events.Subject(c.w.ID(), t))
	}
	stream := journal.StreamName(c.w.ID())
	consumer, err := c.consumer(ctx, c.w, c.began)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config := jetstream.ConsumerConfig{
			Durable:        consumerName(c.began),
			Description:    "The queue of a muster webhook",
			FilterSubjects: subjects,
			DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:    c.advance(ctx, c.began, 0).through + 1,
			HeadersOnly:    true,
			AckPolicy:      jetstream.AckExplicitPolicy,
			AckWait:        ackWait,
			MaxDeliver:     -1, // NATS would give up without a record
			MaxAckPending:  maxUnsettled,
		}
		if c.began.Ordered {
			config.MaxAckPending = 1
		}
		return c.cfg.JetStream.CreateConsumer(ctx, stream, config)
	} else if err != nil {
		return nil, err
	}
	if config := consumer.CachedInfo().Config; !slices.Equal(config.FilterSubjects, subjects) { // this release has other types
		config.FilterSubjects = subjects
		return c.cfg.JetStream.UpdateConsumer(ctx, stream, config)
	}
	return consumer, nil
}

// sweep deletes the consumers of subscriptions that the log shows as deleted or moved back. It never deletes one
// merely for having no row, so a server that is behind does no harm.
func (s *Service) sweep(ctx context.Context, w *workspace.Workspace) error {
	stream, err := s.cfg.JetStream.Stream(ctx, journal.StreamName(w.ID()))
	if err != nil {
		return err
	}
	var finished []string
	names := stream.ConsumerNames(ctx)
	for name := range names.Name() {
		id, suffix, _ := strings.Cut(name, "-")
		generation, _ := strconv.ParseUint(suffix, 10, 64) // a consumer that is not a webhook's has no row, and is left alone
		row, readErr := w.Store().Webhook(id)
		if err = errors.Join(err, readErr); row != nil && (row.Deleted || generation < row.Generation) {
			finished = append(finished, name)
		}
	}
	for _, name := range finished {
		err = errors.Join(err, s.deleteConsumer(ctx, w, name))
	}
	return errors.Join(err, names.Err())
}
