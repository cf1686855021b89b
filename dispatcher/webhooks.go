package dispatcher

import (
	"cmp"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// CreateWebhook records a subscription that its deliverer has checked. The outcome has its id.
type CreateWebhook api.NewSubscription

// Decide implements [decide.Command].
func (c CreateWebhook) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if len(tx.Webhooks()) >= api.MaxSubscriptions {
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "the workspace has %d subscriptions, which is the limit: delete one", api.MaxSubscriptions)
	}
	id := tx.NewID("sub")
	created := &events.WebhookCreated{SubscriptionID: id, URL: c.URL, Events: c.Events, Format: c.Format, Ordered: c.Ordered, Filter: c.Filter}
	if c.Secret != "" {
		created.SealedSecret = tx.Key.Seal(id, []byte(c.Secret))
	}
	if len(c.Headers) > 0 {
		created.SealedHeaders = map[string]string{}
	}
	for name, value := range c.Headers {
		created.SealedHeaders[name] = tx.Key.Seal(id, []byte(value))
	}
	tx.Emit(tx.Request, created)
	return decide.Outcome{ID: id}, nil
}

// onWebhook applies `change` to a subscription, or fails if there is none. The outcome has the subscription's id.
func onWebhook(tx *decide.Tx, id string, change func(*projections.Webhook) *fault.Error) (decide.Outcome, *fault.Error) {
	h := tx.Webhook(id)
	if h == nil {
		return decide.Outcome{}, fault.New(fault.SubscriptionNotFound, "no subscription has the id %.128q", id)
	}
	return decide.Outcome{ID: id}, change(h)
}

// DeleteWebhook ends the subscription with this id.
type DeleteWebhook string

// Decide implements [decide.Command].
func (c DeleteWebhook) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, string(c), func(h *projections.Webhook) *fault.Error {
		tx.Emit(tx.Request, &events.WebhookDeleted{SubscriptionID: h.SubscriptionID})
		return nil
	})
}

// DisableWebhook stops a subscription's deliveries. Repeating it is safe.
type DisableWebhook events.WebhookDisabled

// Decide implements [decide.Command].
func (c DisableWebhook) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, c.SubscriptionID, func(h *projections.Webhook) *fault.Error {
		if h.Disabled == "" {
			tx.Emit(tx.Request, new(events.WebhookDisabled(c)))
		}
		return nil
	})
}

// EnableWebhook resumes the subscription with this id. Repeating it is safe.
type EnableWebhook string

// Decide implements [decide.Command].
func (c EnableWebhook) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, string(c), func(h *projections.Webhook) *fault.Error {
		if h.Disabled != "" {
			tx.Emit(tx.Request, &events.WebhookEnabled{SubscriptionID: h.SubscriptionID})
		}
		return nil
	})
}

// RotateWebhookSecret gives a subscription a secret that its deliverer has checked.
type RotateWebhookSecret struct {
	ID string
	api.SecretRotation
}

// Decide implements [decide.Command].
func (c RotateWebhookSecret) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, c.ID, func(*projections.Webhook) *fault.Error {
		overlap := *cmp.Or(c.OverlapMs, new(api.DefaultOverlapMs))
		if overlap < 0 || overlap > api.MaxOverlapMs {
			return fault.New(fault.InvalidRequest, "overlap_ms is %d, and must be from 0 to %d (30 days)", overlap, api.MaxOverlapMs)
		}
		tx.Emit(tx.Request, &events.WebhookSecretRotated{
			SubscriptionID: c.ID, SealedSecret: tx.Key.Seal(c.ID, []byte(c.Secret)), OverlapUntil: events.At(tx.Wall.Add(decide.Ms(overlap))),
		})
		return nil
	})
}

// ReplayWebhook asks for events to be sent again. The caller must have checked that the log has them.
type ReplayWebhook struct {
	ID string
	api.Replay
}

// Decide implements [decide.Command].
func (c ReplayWebhook) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, c.ID, func(h *projections.Webhook) *fault.Error {
		switch {
		case slices.Contains(h.Replays, c.Sequence):
		case c.Sequence > 0 && len(h.Replays) >= api.MaxReplays:
			return fault.New(fault.QueueFull, "%d events already wait to be sent again: replay from a sequence, or all dead letters", api.MaxReplays)
		default:
			tx.Emit(tx.Request, &events.WebhookReplayRequested{SubscriptionID: c.ID, EventSequence: c.Sequence, DeadLetters: c.DeadLetters, From: c.From})
		}
		return nil
	})
}

// NoteWebhookProgress records how far one generation of a subscription has come.
// It changes nothing if the subscription has since been moved back.
type NoteWebhookProgress struct {
	ID                  string
	Generation, Through uint64
}

// Decide implements [decide.Command].
func (c NoteWebhookProgress) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, c.ID, func(h *projections.Webhook) *fault.Error {
		if c.Generation == h.Generation && c.Through > h.Through {
			tx.Emit(tx.Request, &events.WebhookProgressed{SubscriptionID: c.ID, Through: c.Through})
		}
		return nil
	})
}

// FailWebhookDelivery records a dead letter.
type FailWebhookDelivery events.WebhookDeliveryFailed

// Decide implements [decide.Command].
func (c FailWebhookDelivery) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, c.SubscriptionID, func(*projections.Webhook) *fault.Error {
		tx.Emit(tx.Request, new(events.WebhookDeliveryFailed(c)))
		return nil
	})
}

// ClearWebhookDelivery ends an event's dead letter and replay, if it has either.
type ClearWebhookDelivery events.WebhookDeliveryCleared

// Decide implements [decide.Command].
func (c ClearWebhookDelivery) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return onWebhook(tx, c.SubscriptionID, func(h *projections.Webhook) *fault.Error {
		if slices.Contains(h.Replays, c.EventSequence) || tx.IsDeadLetter(c.SubscriptionID, c.EventSequence) {
			tx.Emit(tx.Request, new(events.WebhookDeliveryCleared(c)))
		}
		return nil
	})
}
