package webhooks

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// replayTry is the number of the one try that a replay gets.
const replayTry = 0

// verdict is what is to become of an event after a try. Its zero value says
// that the event is settled: delivered, or recorded as a dead letter.
type verdict struct {
	// retryIn is the wait before its next try.
	retryIn time.Duration
	// interrupted says that the subscription has stopped, and the event waits for it.
	interrupted bool
}

// deliver makes one try at sending an event, and returns whether and when to retry. It records lasting results in
// the log: a dead letter, the end of one, or a disabled subscription. An error is muster's own and not the
// endpoint's, and leaves the event unsettled.
func (s *subscription) deliver(ctx context.Context, sequence uint64, try int) (verdict, error) {
	if awaitCommit(ctx, s.w, sequence) != nil || !s.awaitTurn(ctx) {
		return verdict{interrupted: true}, nil // ctx has ended
	}
	ctx, cancel := linger(ctx, stopGrace)
	defer cancel()
	row, err := s.row() // read afresh, so that the try respects any rotation or disabling that came before it
	if err != nil || row.Deleted || row.Disabled != "" {
		return verdict{interrupted: true}, err
	}

	attempt := api.WebhookAttempt{At: events.At(time.Now()), Sequence: sequence, Try: try}
	var a answer
	switch page, err := s.w.Events(ctx, sequence-1, 1); {
	case errors.Is(err, fault.LogDamaged), errors.Is(err, fault.CursorTrimmed):
		a.err = err
	case err != nil:
		return verdict{}, err
	default:
		attempt.EventID, attempt.EventType = page[0].ID, page[0].Type()
		a = s.send(ctx, row, page[0])
	}
	if a.err != nil && ctx.Err() != nil {
		return verdict{interrupted: true}, nil
	}

	v := s.cfg.judge(a, try)
	if a.retryAfter > 0 && (a.status == http.StatusTooManyRequests || a.status == http.StatusServiceUnavailable) {
		s.pause(time.Now().Add(a.retryAfter)) // these two statuses concern the whole endpoint, so all its events wait
	}
	s.note(&attempt, a, v)
	switch {
	case a.err == nil:
		return v, s.clear(ctx, row, sequence)
	case v.interrupted:
		return v, s.disable(ctx)
	case v.retryIn > 0:
		return v, nil
	}
	s.Counters.DeadLetters.Add(1)
	return v, s.do(ctx, dispatcher.FailWebhookDelivery{
		SubscriptionID: s.id, EventSequence: sequence, FailedEventID: attempt.EventID, FailedType: attempt.EventType,
		Tries: max(try, 1), Status: a.status, Error: attempt.Error,
	})
}

// judge decides from an endpoint's answer whether the event is retried, and after how long.
func (p Policy) judge(a answer, try int) verdict {
	switch {
	case a.status == http.StatusGone:
		return verdict{interrupted: true}
	case a.err == nil, try == replayTry, try > len(p.Retries):
		return verdict{}
	}
	// Vary the wait by up to a fifth either way, so that events which failed together are not retried together.
	wait := time.Duration(float64(p.Retries[try-1]) * (0.8 + 0.4*rand.Float64())) //nolint:gosec // it is only jitter
	return verdict{retryIn: max(wait, a.retryAfter, time.Millisecond)}
}

// send posts the messages of one event in order, as far as the first that fails.
func (s *subscription) send(ctx context.Context, row *projections.Webhook, e events.Event) (a answer) {
	messages, err := s.cfg.Formats[row.Format].Render(s.w.Store(), e)
	if err != nil {
		return answer{err: err}
	}
	for _, m := range messages {
		if a.err == nil && fits(m.Type, row.Events) {
			a = s.post(ctx, row, m)
		}
	}
	return a
}

// note completes an attempt, and adds it to the history and the counters.
func (s *subscription) note(attempt *api.WebhookAttempt, a answer, v verdict) {
	attempt.DurationMs, attempt.Status, attempt.Response = time.Since(attempt.At.Time).Milliseconds(), a.status, a.excerpt
	if v.retryIn > 0 {
		attempt.NextTryAt = events.At(time.Now().Add(v.retryIn))
	}
	if _, refused := errors.AsType[refusedError](a.err); refused {
		s.Counters.Refused.Add(1)
	}
	switch {
	case a.err != nil:
		attempt.Error = excerpt(a.err.Error())
		s.Counters.Failed.Add(1)
		s.log.Debug().Err(a.err).Uint64("sequence", attempt.Sequence).Int("try", attempt.Try).Msg("a webhook was not delivered")
	case a.status == 0: // the format had nothing to send
		return
	default:
		attempt.Delivered = true
		s.Counters.Delivered.Add(1)
	}
	s.attempts.add(*attempt)
}

// clear ends the dead letter or the replay of an event that has now been delivered. Most have neither.
func (s *subscription) clear(ctx context.Context, row *projections.Webhook, sequence uint64) error {
	if !slices.Contains(row.Replays, sequence) {
		if dead, err := s.w.Store().IsDeadLetter(s.id, sequence); !dead {
			return err
		}
	}
	return s.do(ctx, dispatcher.ClearWebhookDelivery{SubscriptionID: s.id, EventSequence: sequence, Delivered: true})
}

// pause keeps the endpoint from being called before a time. It never shortens a pause.
func (s *subscription) pause(until time.Time) {
	for {
		if old := s.quietUntil.Load(); old.After(until) || s.quietUntil.CompareAndSwap(old, &until) {
			return
		}
	}
}

// awaitTurn waits out a pause, and returns false if ctx ends first.
func (s *subscription) awaitTurn(ctx context.Context) bool {
	for ctx.Err() == nil && time.Now().Before(*s.quietUntil.Load()) {
		select {
		case <-time.After(time.Until(*s.quietUntil.Load())):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
