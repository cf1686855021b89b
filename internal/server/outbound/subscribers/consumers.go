package subscribers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsauth"
	"github.com/muster/muster/projections"
)

const (
	// ackWait is how long NATS waits for a pulled event to be acknowledged before it delivers it again.
	ackWait = 30 * time.Second
	// maxUnacknowledged events may be out at once.
	maxUnacknowledged = 1000
	// maxPulls may be waiting at once.
	maxPulls = 512
)

// Address says how a stock client reaches a consumer. It leaves the URLs to the caller.
func Address(workspaceID, consumerID string) api.ConsumerNATS {
	return api.ConsumerNATS{
		InboxPrefix: "_INBOX_" + consumerID, APIPrefix: natsauth.APIPrefix,
		Stream: journal.StreamName(workspaceID), Consumer: consumerID,
	}
}

// Ensure makes a consumer in JetStream if it is not there, and returns its progress.
func Ensure(ctx context.Context, js jetstream.JetStream, workspaceID string, c *projections.Consumer) (*api.ConsumerProgress, error) {
	stream := journal.StreamName(workspaceID)
	consumer, err := js.Consumer(ctx, stream, c.ConsumerID)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
			Durable:        c.ConsumerID,
			Description:    "A subscriber's consumer, made by muster",
			FilterSubjects: filterSubjects(workspaceID, c.EventTypes),
			DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:    c.After + 1,
			AckPolicy:      jetstream.AckExplicitPolicy,
			AckWait:        ackWait,
			MaxDeliver:     -1,
			MaxAckPending:  maxUnacknowledged,
			MaxWaiting:     maxPulls,
		})
	}
	if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	return &api.ConsumerProgress{Pending: info.NumPending, Unacknowledged: info.NumAckPending}, nil
}

// filterSubjects leaves out a pattern that another covers, because NATS refuses filters that overlap.
func filterSubjects(workspaceID string, patterns []string) (subjects []string) {
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	for _, pattern := range patterns {
		covers := func(other string) bool { return other != pattern && events.Type(pattern).Matches(other) }
		if !slices.ContainsFunc(patterns, covers) {
			subjects = append(subjects, events.Subject(workspaceID, events.Type(strings.Replace(pattern, "*", ">", 1))))
		}
	}
	return subjects
}

// syncConsumers makes JetStream's consumers agree with the log. It deletes only
// what the log says is deleted, so a server that is behind does no harm.
func syncConsumers(ctx context.Context, js jetstream.JetStream, w *workspace.Workspace) error {
	wanted, err := w.Store().Consumers()
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, journal.StreamName(w.ID()))
	if err != nil {
		return err
	}
	lister := stream.ConsumerNames(ctx)
	var present []string
	for name := range lister.Name() {
		present = append(present, name)
	}
	if err := lister.Err(); err != nil {
		return err
	}
	for _, c := range wanted.Items {
		if !slices.Contains(present, c.ConsumerID) {
			_, ensureErr := Ensure(ctx, js, w.ID(), c)
			err = errors.Join(err, ensureErr)
		}
	}
	for _, name := range present {
		c, readErr := w.Store().Consumer(name)
		if err = errors.Join(err, readErr); c != nil && c.Deleted {
			err = errors.Join(err, stream.DeleteConsumer(ctx, name))
		}
	}
	return err
}
