package client

import (
	"context"

	"github.com/muster/muster/api"
)

// CreateObserverToken makes a read-only credential. Its secret is shown only here.
func (c *Client) CreateObserverToken(ctx context.Context, in api.NewObserverToken) (api.ObserverToken, error) {
	r := post("observer-tokens")
	r.body, r.once = in, true
	return call[api.ObserverToken](ctx, c, r)
}

// ObserverTokens lists the observer tokens, without their secrets.
func (c *Client) ObserverTokens(ctx context.Context) (List[api.ObserverToken], error) {
	return list[api.ObserverToken](ctx, c, get("observer-tokens"))
}

// RotateObserverToken gives a token a new secret, and ends the old one.
func (c *Client) RotateObserverToken(ctx context.Context, nameOrID string) (api.ObserverToken, error) {
	r := post("observer-tokens", nameOrID, "rotate")
	r.once = true // a first try that arrived late would end the secret of the second
	return call[api.ObserverToken](ctx, c, r)
}

// RevokeObserverToken ends a token and the connections that use it.
func (c *Client) RevokeObserverToken(ctx context.Context, nameOrID string) error {
	_, err := c.do(ctx, remove("observer-tokens", nameOrID))
	return err
}
