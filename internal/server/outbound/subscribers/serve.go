package subscribers

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/journal"
)

const (
	syncTimeout = 10 * time.Second
	retryAfter  = time.Second
)

// Serve keeps NATS in step with the tokens and consumers of a workspace that
// this server writes, until ctx ends. It starts by catching up on all of them,
// for whatever an earlier owner left undone.
func (g *Gate) Serve(ctx context.Context, js jetstream.JetStream, w *workspace.Workspace) {
	at, _ := w.Tail()
	g.requestSweep()
	for after, unsynced := at.Sequence, true; ctx.Err() == nil; {
		_, moved := w.Tail()
		page, err := w.Events(ctx, after, journal.MaxBatch)
		for _, e := range page {
			after = e.Sequence
			switch d := e.Data.(type) {
			case *events.TokenRevoked:
				g.requestSweep()
			case *events.TokenIssued: // it may replace one
				if d.Kind != events.TokenEnrolment {
					g.requestSweep()
				}
				for _, old := range d.OldSecrets { // Its connections were admitted before it had an end.
					time.AfterFunc(time.Until(old.Until.Time), g.requestSweep)
				}
			case *events.ConsumerCreated, *events.ConsumerDeleted:
				unsynced = true
			}
		}
		if len(page) > 0 {
			continue
		}
		if unsynced && err == nil {
			attempt, cancel := context.WithTimeout(ctx, syncTimeout)
			err = syncConsumers(attempt, js, w)
			unsynced = err != nil
			cancel()
		}
		var retry <-chan time.Time
		if err != nil && ctx.Err() == nil {
			g.log.Warn().Err(err).Str("workspace", w.ID()).Msg("cannot bring NATS consumers up to date; trying again")
			moved, retry = nil, time.After(retryAfter)
		}
		select {
		case <-ctx.Done():
		case <-moved:
		case <-retry:
		}
	}
}
