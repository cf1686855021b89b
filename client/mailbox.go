package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// DeliveryQuery chooses deliveries. Its zero value asks for the oldest that wait.
type DeliveryQuery struct {
	// After is the Seq of the last delivery that is not wanted.
	After uint64
	Limit int
	// Wait is how long to wait for a delivery if there is none.
	Wait time.Duration
}

func (q DeliveryQuery) request() request {
	r := get("deliveries")
	r.query, r.wait = url.Values{"after": {strconv.FormatUint(q.After, 10)}, "limit": number(q.Limit)}, q.Wait
	return r
}

// Deliveries returns what waits in the mailbox of the client's token, oldest
// first. A delivery stays there until it is acknowledged.
func (c *Client) Deliveries(ctx context.Context, q DeliveryQuery) ([]api.Delivery, error) {
	return call[[]api.Delivery](ctx, c, q.request())
}

// FollowDeliveries yields each delivery that waits, once and in order, and waits
// for more. It acknowledges nothing, so the next call starts at the first that
// was not handled. It outlasts any outage, and ends with ctx's error or a refusal.
func (c *Client) FollowDeliveries(ctx context.Context) iter.Seq2[api.Delivery, error] {
	return func(yield func(api.Delivery, error) bool) {
		for q := (DeliveryQuery{Limit: api.MaxDeliveries, Wait: c.timeout}); ; {
			r := q.request()
			r.retryFor = forever
			page, err := call[[]api.Delivery](ctx, c, r)
			if err != nil {
				yield(api.Delivery{}, err)
				return
			}
			for _, d := range page {
				if q.After = d.Seq; !yield(d, nil) {
					return
				}
			}
		}
	}
}

// Ack takes one delivery out of the mailbox. Repeating it is safe.
func (c *Client) Ack(ctx context.Context, deliveryID string) error {
	_, err := c.do(ctx, post("deliveries", deliveryID, "ack"))
	return err
}

// AckThrough is [Client.Ack] for a delivery and all before it.
func (c *Client) AckThrough(ctx context.Context, deliveryID string) error {
	r := post("deliveries", deliveryID, "ack")
	r.query = url.Values{"cumulative": {"true"}}
	_, err := c.do(ctx, r)
	return err
}

// Inbox counts what waits in the mailbox.
func (c *Client) Inbox(ctx context.Context) (api.Inbox, error) {
	return call[api.Inbox](ctx, c, get("inbox"))
}

// MessageOptions are the choices for [Client.SendMessage]. nil gives the defaults.
type MessageOptions struct {
	// IdempotencyKey makes separate calls one message. Without it each call has a
	// random key for its own retries.
	IdempotencyKey string
}

// SendMessage puts a direct message in the mailbox of an agent or an identity.
// It returns once that is on disk. An agent then gets it on its input.
func (c *Client) SendMessage(ctx context.Context, in api.NewMessage, opts *MessageOptions) (api.SentMessage, error) {
	key := cmp.Or(orZero(opts).IdempotencyKey, rand.Text())
	if strings.ContainsFunc(key, notPrintableASCII) {
		return api.SentMessage{}, fault.New(fault.InvalidIdempotencyKey, "an idempotency key is 1 to 255 visible ASCII characters")
	}
	if !utf8.ValidString(in.Text) {
		return api.SentMessage{}, fault.New(fault.InvalidRequest, "the text holds bytes that are not UTF-8")
	}
	r := post("dm")
	r.body, r.header = in, http.Header{"Idempotency-Key": {key}}
	return call[api.SentMessage](ctx, c, r)
}
