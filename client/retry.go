package client

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/fault"
)

// forever is the retryFor of a call that only its context ends.
const forever = time.Duration(math.MaxInt64)

// do makes r, resending it while its failures are transient and time remains.
func (c *Client) do(ctx context.Context, r request) ([]byte, error) {
	r, err := c.inThePast(r)
	if err != nil {
		return nil, err
	}
	target, body, err := r.encode()
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var (
		pause   = backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second}
		started = time.Now()
		server  = int(c.current.Load())
		untried = len(c.urls) // in this round
		unsure  bool          // some try may have changed something
	)
	for {
		reply, f := c.try(ctx, r, c.urls[server], target, body)
		if f == nil {
			return reply, nil
		}
		unsure = unsure || f.unsure && r.method != http.MethodGet
		if ctx.Err() != nil {
			return nil, giveUp(ctx.Err(), unsure)
		}
		if !f.transient {
			return nil, giveUp(f.err, unsure)
		}

		untried--
		if errors.Is(f.err, fault.WorkspaceBusy) {
			untried = 0 // every server feeds the same queue
		} else {
			server = (server + 1) % len(c.urls)
			c.current.Store(int32(server))
		}
		if unsure && r.once {
			return nil, giveUp(f.err, true)
		}
		var delay time.Duration
		if untried == 0 {
			untried = len(c.urls)
			delay = max(f.delay, 0) + pause.NextBackOff()
			if time.Since(started)+delay > cmp.Or(r.retryFor, c.retryFor) {
				return nil, giveUp(f.err, unsure)
			}
		}
		if c.onRetry != nil {
			c.onRetry(f.err, delay)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, giveUp(ctx.Err(), unsure)
		}
	}
}

// giveUp keeps a call that may have taken effect from looking like a refusal.
//
// A refusal speaks for its own try alone. An earlier one may still wait in a
// paused server, or may be what revoked the token or reached the limit.
func giveUp(err error, unsure bool) error {
	if !unsure || errors.Is(err, fault.OutcomeUnknown) {
		return err
	}
	return because(err, fault.OutcomeUnknown, "the request may have taken effect (%v)", err)
}
