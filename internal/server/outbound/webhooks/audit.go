package webhooks

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

const (
	auditEvery = time.Second
	// Progress is noted this often while events are delivered. That bounds what is
	// sent twice after a restore, which keeps the log and not the consumers.
	noteEvery = time.Minute
	// A subscription with nothing to send notes progress after this many events, so
	// that it does not keep the log from being trimmed. It is far above the number
	// of subscriptions, so their notes cannot keep each other going.
	noteAfterEvents = 100 * api.MaxSubscriptions
)

// auditor checks a consumer against the log. NATS steps over a damaged message
// without a word, and a consumer can stall as silently, so its word is not enough.
type auditor struct {
	*cursor
	noted   uint64
	notedAt time.Time
	// delivered says that a wanted event has been settled since the last note.
	delivered bool
	// owedSince is when the consumer was first seen to withhold an event, or zero.
	owedSince time.Time
	// unreadable says that the log cannot be read past what is settled.
	unreadable bool
}

func newAuditor(c *cursor) *auditor {
	return &auditor{cursor: c, noted: c.began.Through, notedAt: time.Now()}
}

func (a *auditor) run(ctx context.Context) {
	for tick := time.Tick(min(auditEvery, a.cfg.StallAfter)); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		a.checkStall(ctx, a.advance(ctx))
		if a.delivered && time.Since(a.notedAt) >= noteEvery || a.settled.Load()-a.noted >= noteAfterEvents {
			a.noteProgress(ctx)
		}
	}
}

// finish notes the last progress, so that a log copied after a clean stop repeats nothing.
func (a *auditor) finish(ctx context.Context) {
	if a.advance(ctx); a.delivered {
		a.noteProgress(ctx)
	}
}

func (a *auditor) noteProgress(ctx context.Context) {
	through := a.settled.Load()
	if a.do(ctx, dispatcher.NoteWebhookProgress{ID: a.id, Generation: a.began.Generation, Through: through}) == nil {
		a.noted, a.notedAt, a.delivered = through, time.Now(), false
	}
}

// advance moves settled up to the first wanted event that is not acknowledged,
// and reports whether the consumer should be handing an event out now.
func (a *auditor) advance(ctx context.Context) (owed bool) {
	if !a.walk(ctx, 0) {
		return false
	}
	consumer, err := a.consumer(ctx, a.w, a.began)
	if err != nil {
		return !errors.Is(err, jetstream.ErrConsumerNotFound) // the next pull makes it
	}
	info := consumer.CachedInfo()
	room := info.NumAckPending < info.Config.MaxAckPending
	return a.walk(ctx, info.AckFloor.Stream) && (info.NumAckPending == 0 || room && info.NumPending > 0)
}

// walk settles the events that are acknowledged or not wanted, and reports whether it stopped at another.
func (a *auditor) walk(ctx context.Context, acknowledged uint64) (behind bool) {
	for tail, _ := a.w.Tail(); !a.unreadable && a.settled.Load() < tail.Sequence; {
		page, err := a.w.Events(ctx, a.settled.Load(), api.MaxPage)
		if a.unreadable = errors.Is(err, fault.LogDamaged) || errors.Is(err, fault.CursorTrimmed); a.unreadable {
			a.log.Error().Err(err).Msg("a webhook may have missed events")
			a.attempts.add(api.WebhookAttempt{At: events.At(time.Now()), Sequence: a.settled.Load() + 1, Error: excerpt(err.Error())})
		}
		if err != nil {
			return false
		}
		for _, e := range page {
			if a.wants(e) {
				if e.Sequence > acknowledged {
					return true
				}
				a.delivered = true
			}
			a.settled.Store(e.Sequence)
		}
	}
	return false
}

// checkStall deletes a consumer that has long been asked for an event that it owes. The next pull makes another.
func (a *auditor) checkStall(ctx context.Context, owed bool) {
	switch hungry := a.hungrySince.Load(); {
	case !owed:
		a.owedSince = time.Time{}
	case a.owedSince.IsZero():
		a.owedSince = time.Now()
	case hungry != nil && min(time.Since(*hungry), time.Since(a.owedSince)) >= a.cfg.StallAfter:
		if a.deleteConsumer(ctx, a.w, consumerName(a.began)) == nil {
			a.log.Warn().Uint64("settled", a.settled.Load()).Msg("a webhook's consumer had stalled, and is made again")
			a.Counters.Stalls.Add(1)
			a.owedSince = time.Time{}
		}
	}
}
