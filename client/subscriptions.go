package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/muster/muster/api"
)

// CreateSubscription makes a webhook. If muster generates its secret, that is shown only here.
func (c *Client) CreateSubscription(ctx context.Context, in api.NewSubscription) (api.Subscription, error) {
	r := post("subscriptions")
	r.body, r.once = in, true
	return call[api.Subscription](ctx, c, r)
}

// Subscriptions lists the webhooks, oldest first.
func (c *Client) Subscriptions(ctx context.Context) (List[api.Subscription], error) {
	return list[api.Subscription](ctx, c, get("subscriptions"))
}

// Subscription returns one webhook.
func (c *Client) Subscription(ctx context.Context, id string) (api.Subscription, error) {
	return call[api.Subscription](ctx, c, get("subscriptions", id))
}

// DeleteSubscription ends a webhook.
func (c *Client) DeleteSubscription(ctx context.Context, id string) error {
	r := remove("subscriptions", id)
	r.once = true
	_, err := c.do(ctx, r)
	return err
}

// DisableSubscription stops a webhook's deliveries. It keeps its place in the log.
func (c *Client) DisableSubscription(ctx context.Context, id string) (api.Subscription, error) {
	return call[api.Subscription](ctx, c, post("subscriptions", id, "disable"))
}

// EnableSubscription lets a webhook go on from where it was disabled.
func (c *Client) EnableSubscription(ctx context.Context, id string) (api.Subscription, error) {
	return call[api.Subscription](ctx, c, post("subscriptions", id, "enable"))
}

// RotateSubscriptionSecret gives a webhook a new secret. If muster generates it, it is shown only here.
func (c *Client) RotateSubscriptionSecret(ctx context.Context, id string, in api.SecretRotation) (api.Subscription, error) {
	r := post("subscriptions", id, "rotate")
	r.body, r.once = in, true
	return call[api.Subscription](ctx, c, r)
}

// ReplaySubscription asks for events to be sent again. It returns once the request is in the log.
func (c *Client) ReplaySubscription(ctx context.Context, id string, in api.Replay) (api.Subscription, error) {
	r := post("subscriptions", id, "replay") // a repeat is one more duplicate, which an endpoint must expect anyway
	r.body = in
	return call[api.Subscription](ctx, c, r)
}

// SubscriptionAttempts lists a webhook's latest attempts, newest first.
func (c *Client) SubscriptionAttempts(ctx context.Context, id string) (List[api.WebhookAttempt], error) {
	return list[api.WebhookAttempt](ctx, c, get("subscriptions", id, "attempts"))
}

// DeadLetterQuery selects a page of dead letters. Its zero value asks for the newest.
type DeadLetterQuery struct {
	Limit int
	// Before is the Next of the page before.
	Before string
}

// DeadLetters lists the events that a webhook ran out of tries for, newest first.
func (c *Client) DeadLetters(ctx context.Context, id string, q DeadLetterQuery) (List[api.DeadLetter], error) {
	r := get("subscriptions", id, "dead-letters")
	r.query = url.Values{"limit": number(q.Limit), "before": {q.Before}}
	return list[api.DeadLetter](ctx, c, r)
}

// DiscardDeadLetter forgets a dead letter without sending it. Repeating it is safe.
func (c *Client) DiscardDeadLetter(ctx context.Context, id string, sequence uint64) error {
	_, err := c.do(ctx, remove("subscriptions", id, "dead-letters", strconv.FormatUint(sequence, 10)))
	return err
}
