package journal

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A NATS leader that has been replaced goes on answering until it finds out. Its successor answers too, and the
// first answer wins. The old leader's events are right, but its log ends early. So with several replicas, an
// answer that lacks an event known to be committed is not yet evidence of loss.
const (
	// deposedFor is longer than a deposed leader can last. A leader checks every 10 s whether it has had no quorum
	// for 10 s.
	deposedFor = 25 * time.Second
	askAgainIn = 50 * time.Millisecond
)

// Reached tells the Log that the event at seq was committed.
func (l *Log) Reached(seq uint64) {
	for known := l.reached.Load(); known < seq && !l.reached.CompareAndSwap(known, seq); {
		known = l.reached.Load()
	}
}

// outlastDeposed repeats `ask` for as long as its answer may come from a deposed leader.
func (l *Log) outlastDeposed(ctx context.Context, ask func() (doubtful bool, _ error)) error {
	for began := time.Now(); ; {
		doubtful, err := ask()
		if err != nil || !doubtful || l.replicas <= 1 || time.Since(began) > deposedFor {
			return err
		}
		select {
		case <-time.After(askAgainIn):
		case <-ctx.Done():
			return streamError(l.workspace, ctx.Err())
		}
	}
}

func (l *Log) state(ctx context.Context) (jetstream.StreamState, error) {
	info, err := l.info(ctx)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return info.State, nil
}

func (l *Log) info(ctx context.Context) (info *jetstream.StreamInfo, err error) {
	known := l.reached.Load()
	err = l.outlastDeposed(ctx, func() (bool, error) {
		if info, err = l.stream.Info(ctx); err != nil {
			return false, streamError(l.workspace, err)
		}
		return info.State.LastSeq < known, nil
	})
	if err != nil {
		return nil, err
	}
	if info.State.LastSeq < known { // the loss is real, so spare the next reader the same wait
		l.reached.CompareAndSwap(known, info.State.LastSeq)
	}
	l.Reached(info.State.LastSeq)
	return info, nil
}

// isOutage reports whether NATS failed for want of a leader or a connection, so that asking again may help.
func isOutage(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	return refused && refusal.Code == http.StatusServiceUnavailable ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrConnectionReconnecting)
}
