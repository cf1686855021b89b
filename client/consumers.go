package client

import (
	"context"

	"github.com/muster/muster/api"
)

// NATSAccess says where this client's token can subscribe with a stock NATS
// client. If NATS would refuse the token, the error says why.
func (c *Client) NATSAccess(ctx context.Context) (api.NATSAccess, error) {
	return call[api.NATSAccess](ctx, c, get("nats"))
}

// CreateConsumer makes a durable JetStream pull consumer. Its token is shown only here.
func (c *Client) CreateConsumer(ctx context.Context, in api.NewConsumer) (api.Consumer, error) {
	r := post("consumers")
	r.body, r.once = in, true
	return call[api.Consumer](ctx, c, r)
}

// Consumers lists the consumers, without their tokens.
func (c *Client) Consumers(ctx context.Context) (List[api.Consumer], error) {
	return list[api.Consumer](ctx, c, get("consumers"))
}

// Consumer returns the consumer with this name or id.
func (c *Client) Consumer(ctx context.Context, nameOrID string) (api.Consumer, error) {
	return call[api.Consumer](ctx, c, get("consumers", nameOrID))
}

// RotateConsumer gives a consumer a new token, and ends the old one and its
// connections. The consumer keeps its position.
func (c *Client) RotateConsumer(ctx context.Context, nameOrID string) (api.Consumer, error) {
	r := post("consumers", nameOrID, "rotate")
	r.once = true // a first try that arrived late would end the token of the second
	return call[api.Consumer](ctx, c, r)
}

// DeleteConsumer ends a consumer and the connections that use it.
func (c *Client) DeleteConsumer(ctx context.Context, nameOrID string) error {
	consumer, err := c.Consumer(ctx, nameOrID) // only a deletion by id is safe to resend
	if err == nil {
		_, err = c.do(ctx, remove("consumers", consumer.ID))
	}
	return err
}
