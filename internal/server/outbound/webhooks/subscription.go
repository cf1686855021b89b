package webhooks

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/projections"
)

// stopGrace is how long work in progress may take to end once it is told to
// stop. A delivery that is acknowledged within it is not repeated.
const stopGrace = 2 * time.Second

// subscription is the deliverer of one webhook.
type subscription struct {
	*Service
	w   *workspace.Workspace
	id  string
	log zerolog.Logger
	// types are those that it may be sent.
	types    []events.Type
	attempts history
	bookmark bookmark
	// changed is signalled when the subscription's row may have changed.
	changed chan struct{}
	// quietUntil is when an endpoint that asked for a pause may be called again.
	quietUntil atomic.Pointer[time.Time]
}

func (s *Service) newSubscription(w *workspace.Workspace, row *projections.Webhook, log zerolog.Logger) *subscription {
	return &subscription{
		Service: s, w: w, id: row.SubscriptionID, log: log.With().Str("subscription", row.SubscriptionID).Logger(),
		types: s.cfg.Formats[row.Format].selected(row.Events), changed: make(chan struct{}, 1),
	}
}

func (s *subscription) row() (*projections.Webhook, error) { return s.w.Store().Webhook(s.id) }

func (s *subscription) wants(e events.Event) bool { return slices.Contains(s.types, e.Type()) }

func (s *subscription) do(ctx context.Context, command decide.Command) error {
	_, err := s.w.Do(ctx, command, events.Cause{})
	return err
}

// run does what the subscription's row says, until that is deleted or ctx ends.
func (s *subscription) run(ctx context.Context) {
	s.served.Store(s.id, s)
	defer s.served.Delete(s.id)
	var active *shift
	defer func() { active.end() }()
	for generation := uint64(0); ; {
		var row *projections.Webhook
		persist(ctx, s.log, "reading a webhook", func() (err error) {
			row, err = s.row()
			return err
		})
		if ctx.Err() != nil {
			return
		}
		superseded := row.Deleted || generation != 0 && row.Generation != generation
		if superseded || row.Disabled != "" {
			active.end()
			active = nil
		}
		if superseded {
			persist(ctx, s.log, "removing a webhook's consumer", func() error { return s.sweep(ctx, s.w) })
		}
		switch generation = row.Generation; {
		case row.Deleted:
			return
		case active != nil:
			nudge(active.replay)
		case row.Disabled == "":
			active = s.startShift(ctx, row)
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
		}
	}
}

// shift is one period of delivery. It ends when the subscription is disabled, deleted or moved back.
type shift struct {
	stop    context.CancelFunc
	working sync.WaitGroup
	replay  chan struct{}
}

func (s *subscription) startShift(ctx context.Context, row *projections.Webhook) *shift {
	ctx, stop := context.WithCancel(ctx)
	sh := &shift{stop: stop, replay: make(chan struct{}, 1)}
	s.quietUntil.Store(new(time.Time))
	c := newSender(s, row)
	sh.working.Go(func() { c.run(ctx) })
	sh.working.Go(func() { s.keepReplaying(ctx, sh.replay) })
	return sh
}

func (sh *shift) end() {
	if sh != nil {
		sh.stop()
		sh.working.Wait()
	}
}

// keepReplaying gives one try to each event whose replay is asked for, one at a time.
func (s *subscription) keepReplaying(ctx context.Context, asked <-chan struct{}) {
	var retried uint64 // the last request for all dead letters that has been carried out
	for ctx.Err() == nil {
		persist(ctx, s.log, "replaying to a webhook", func() error {
			row, err := s.row()
			if err != nil {
				return err
			}
			var due []uint64
			if row.RetryBefore > retried {
				if due, err = s.w.Store().DueDeadLetters(row); err != nil {
					return err
				}
			}
			for _, sequence := range slices.Compact(slices.Sorted(slices.Values(append(due, row.Replays...)))) {
				if v, err := s.deliver(ctx, sequence, replayTry); err != nil || v.interrupted {
					return err
				}
			}
			retried = row.RetryBefore
			return nil
		})
		select {
		case <-asked:
		case <-ctx.Done():
		}
	}
}

// disable records that the endpoint is gone.
func (s *subscription) disable(ctx context.Context) error {
	s.log.Warn().Msg("a webhook's endpoint answered 410, so it is disabled")
	return s.do(ctx, dispatcher.DisableWebhook{SubscriptionID: s.id, Reason: events.DisabledGone})
}
