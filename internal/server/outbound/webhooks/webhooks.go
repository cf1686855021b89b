// Package webhooks sends a workspace's events to HTTP endpoints.
//
// The log is the outbox. Each subscription has one cursor on it (position.go), and
// a JetStream durable consumer as its queue of tries (sender.go). When a try fails,
// deliver.go chooses the wait, and the consumer hands the event out again after it.
//
// Invariants:
//  1. An event is acknowledged only once its endpoint has answered 2xx, or its
//     dead letter is in the log. A crash can repeat a delivery, never lose one.
//  2. The consumer only names sequences. What is sent is read from the writer's
//     committed tail, so no endpoint hears of an event that a reader cannot see.
//  3. A consumer is disposable. webhook.progressed saves the cursor now and then,
//     and one that is lost or stalls is made again from there.
//  4. Nothing that a delivery writes to the log is itself delivered, except
//     webhook.disabled, which happens once until a caller undoes it.
//  5. Subscriptions share no queue and no worker.
package webhooks

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/server/workspace"
)

// Policy is what an operator chooses about deliveries. A zero field has its default.
type Policy struct {
	// Allow lists networks that may be dialled though they are not public.
	Allow []netip.Prefix
	// Retries are the waits between an event's tries, before jitter.
	Retries []time.Duration
	// Timeout bounds one request, from the dial to the answer's status.
	Timeout time.Duration
	// StallAfter is how long a consumer may withhold an event before it is made again.
	StallAfter time.Duration
}

// DefaultPolicy tries an event 12 times in about a day, at public addresses only.
func DefaultPolicy() Policy {
	const s, m, h = time.Second, time.Minute, time.Hour
	return Policy{
		Retries: []time.Duration{s, 5 * s, 30 * s, 2 * m, 10 * m, 30 * m, h, 2 * h, 4 * h, 8 * h, 8 * h},
		Timeout: 10 * s, StallAfter: 30 * s,
	}
}

// Config is what a Service runs on.
type Config struct {
	Policy
	JetStream jetstream.JetStream
	Key       *seal.Key
	// Formats are those that a subscription may name.
	Formats map[string]Format
	Version string
	Log     zerolog.Logger
}

// Counters only rise. They cover every workspace, since the server started.
type Counters struct {
	// Delivered and Failed count attempts.
	Delivered, Failed atomic.Uint64
	// Refused counts the failed attempts whose address was not allowed.
	Refused atomic.Uint64
	// DeadLetters counts the events that ran out of tries.
	DeadLetters atomic.Uint64
	// Stalls counts the consumers that were replaced because they withheld events.
	Stalls atomic.Uint64
}

// Service delivers the webhooks of the workspaces that this server writes.
type Service struct {
	Counters Counters

	cfg  Config
	http *http.Client
	// served has each *subscription that this server delivers, by its id.
	served sync.Map
}

// New returns a Service that sends nothing until it is run.
func New(cfg Config) *Service {
	usual := DefaultPolicy()
	cfg.Timeout, cfg.StallAfter = cmp.Or(cfg.Timeout, usual.Timeout), cmp.Or(cfg.StallAfter, usual.StallAfter)
	if len(cfg.Retries) == 0 {
		cfg.Retries = usual.Retries
	}
	return &Service{cfg: cfg, http: newClient(cfg.Allow)}
}

// Close drops the connections that are kept to endpoints.
func (s *Service) Close() { s.http.CloseIdleConnections() }

// Run delivers one workspace's webhooks until ctx ends.
func (s *Service) Run(ctx context.Context, w *workspace.Workspace) {
	log := s.cfg.Log.With().Str("workspace", w.ID()).Logger()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		persist(ctx, log, "removing old webhook consumers", func() error { return s.sweep(ctx, w) })
	})
	known := map[string]*subscription{}
	for ctx.Err() == nil {
		seen, _ := w.Tail()
		persist(ctx, log, "listing the webhooks", func() error {
			rows, err := w.Store().Webhooks()
			if err != nil {
				return err
			}
			present := map[string]*subscription{}
			for _, row := range rows.Items {
				id := row.SubscriptionID
				if present[id] = known[id]; present[id] == nil {
					sub := s.newSubscription(w, row, log)
					present[id] = sub
					running.Go(func() { sub.run(ctx) })
				}
			}
			for _, sub := range known {
				nudge(sub.changed)
			}
			known = present
			return nil
		})
		awaitChange(ctx, w, seen.Sequence)
	}
}

// awaitChange returns once an event after the given sequence may have changed a subscription, or when ctx ends.
func awaitChange(ctx context.Context, w *workspace.Workspace, after uint64) {
	for awaitCommit(ctx, w, after+1) == nil {
		page, err := w.Events(ctx, after, api.MaxPage)
		if err != nil || slices.ContainsFunc(page, isInstruction) {
			return
		}
		after += uint64(len(page))
	}
}

func isInstruction(e events.Event) bool {
	switch e.Data.(type) {
	case *events.WebhookCreated, *events.WebhookDeleted, *events.WebhookDisabled, *events.WebhookEnabled, *events.WebhookReplayRequested:
		return true
	}
	return false
}
