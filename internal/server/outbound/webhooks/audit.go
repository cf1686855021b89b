package webhooks

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
)

const (
	auditEvery = time.Second
	// Progress is saved in the log this often while events are delivered. That bounds what is sent twice after a
	// restore, which keeps the log but not the consumers.
	noteEvery = time.Minute
	// A subscription with nothing to send saves its progress after this many events, so that it does not keep the
	// log from being trimmed. Each save is itself an event, so the number is far above the number of
	// subscriptions: otherwise their saves would trigger each other for ever.
	noteAfterEvents = 100 * api.MaxSubscriptions
)

// auditor keeps a subscription's position moving, saves it in the log now and then,
// and replaces a consumer that has stalled, which NATS does not report.
type auditor struct {
	*sender
	// saved is the position that was last saved in the log, and savedAt is when.
	saved   uint64
	savedAt time.Time
	// owedSince is when the consumer was first seen to withhold an event, or zero.
	owedSince time.Time
}

func newAuditor(s *sender) *auditor {
	return &auditor{sender: s, saved: s.began.Through, savedAt: time.Now()}
}

func (a *auditor) run(ctx context.Context) {
	for tick := time.Tick(min(auditEvery, a.cfg.StallAfter)); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		at, owed := a.audit(ctx)
		a.checkStall(ctx, owed)
		if at.lastSent > a.saved && time.Since(a.savedAt) >= noteEvery || at.through >= a.saved+noteAfterEvents {
			a.save(ctx, at)
		}
	}
}

// finish saves the last position, so that a log copied after a clean stop repeats nothing.
func (a *auditor) finish(ctx context.Context) {
	if at, _ := a.audit(ctx); at.lastSent > a.saved {
		a.save(ctx, at)
	}
}

func (a *auditor) save(ctx context.Context, at position) {
	if a.do(ctx, dispatcher.NoteWebhookProgress{ID: a.id, Generation: at.generation, Through: at.through}) == nil {
		a.saved, a.savedAt = at.through, time.Now()
	}
}

// audit brings the position up to date, and reports whether the consumer should be handing an event out now.
func (a *auditor) audit(ctx context.Context) (at position, owed bool) {
	if at = a.advance(ctx, a.began, 0); !at.waiting {
		return at, false
	}
	consumer, err := a.consumer(ctx, a.w, a.began)
	if err != nil {
		return at, !errors.Is(err, jetstream.ErrConsumerNotFound) // The next pull makes it.
	}
	info := consumer.CachedInfo()
	room := info.NumAckPending < info.Config.MaxAckPending
	at = a.advance(ctx, a.began, info.AckFloor.Stream)
	return at, at.waiting && (info.NumAckPending == 0 || room && info.NumPending > 0)
}

// checkStall deletes a consumer that has withheld an event for too long while the sender was asking for one. The
// next pull makes a new consumer.
func (a *auditor) checkStall(ctx context.Context, owed bool) {
	switch hungry := a.hungrySince.Load(); {
	case !owed:
		a.owedSince = time.Time{}
	case a.owedSince.IsZero():
		a.owedSince = time.Now()
	case hungry != nil && min(time.Since(*hungry), time.Since(a.owedSince)) >= a.cfg.StallAfter:
		if a.deleteConsumer(ctx, a.w, consumerName(a.began)) == nil {
			a.log.Warn().Msg("a webhook's consumer had stalled, and is made again")
			a.Counters.Stalls.Add(1)
			a.owedSince = time.Time{}
		}
	}
}
