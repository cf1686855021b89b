package webhooks

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/internal/server/workspace"
)

// awaitCommit returns once readers can see the event with this sequence.
func awaitCommit(ctx context.Context, w *workspace.Workspace, sequence uint64) error {
	for ctx.Err() == nil {
		tail, moved := w.Tail()
		if tail.Sequence >= sequence {
			break
		}
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// persist calls do until it succeeds or ctx ends. A panic counts as a failure, so that it ends no other workspace.
func persist(ctx context.Context, log zerolog.Logger, what string, do func() error) {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 100*time.Millisecond, 5*time.Second
	// The only error is ctx's.
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, contain.Panic(do) },
		backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { log.Warn().Err(err).Msg(what + " failed; trying again") }))
}

// linger returns a context that ends the duration `while` after ctx does.
func linger(ctx context.Context, while time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(while, cancel) })
	return later, func() {
		forget()
		cancel()
	}
}

// nudge signals on a channel with a buffer of one, and never blocks.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
