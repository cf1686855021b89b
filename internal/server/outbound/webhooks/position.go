package webhooks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// position is a subscription's one cursor: how far in the log everything is settled.
// The API shows it, webhook.progressed saves it, and a new consumer starts from it.
type position struct {
	// generation is the row's Generation that this position belongs to. A replay that moves the subscription back
	// begins a new one.
	generation uint64
	// through is the sequence up to which no event is left to try.
	through uint64
	// waiting says that the event after `through` is wanted and not yet acknowledged.
	waiting bool
	// lastSent is the last wanted event that is settled.
	lastSent uint64
	// unreadable says that the log cannot be read past `through`.
	unreadable bool
}

// bookmark guards a position, which the auditor and the API's requests both move on.
type bookmark struct {
	sync.Mutex
	position
}

// advance moves the position past the events that the subscription does not want, and past wanted ones up to the
// sequence `acknowledged`. It reads the log instead of trusting the consumer alone, because NATS silently skips a
// damaged message. It stops at the first unacknowledged event, so an endpoint that is dead for a day costs no
// reading meanwhile.
func (s *subscription) advance(ctx context.Context, row *projections.Webhook, acknowledged uint64) position {
	s.bookmark.Lock()
	defer s.bookmark.Unlock()
	p := &s.bookmark.position
	if saved := (position{generation: row.Generation, through: row.Through}); row.Generation < p.generation {
		return saved // The caller read its row before the subscription was moved back.
	} else if row.Generation > p.generation {
		*p = saved
	}
	p.waiting = p.waiting && acknowledged <= p.through
	for tail, _ := s.w.Tail(); !p.waiting && !p.unreadable && p.through < tail.Sequence; {
		page, err := s.w.Events(ctx, p.through, api.MaxPage)
		if p.unreadable = errors.Is(err, fault.LogDamaged) || errors.Is(err, fault.CursorTrimmed); p.unreadable {
			s.log.Error().Err(err).Msg("a webhook may have missed events")
			s.attempts.add(api.WebhookAttempt{At: events.At(time.Now()), Sequence: p.through + 1, Error: excerpt(err.Error())})
		}
		if err != nil {
			break
		}
		for _, e := range page {
			if s.wants(e) {
				if p.waiting = e.Sequence > acknowledged; p.waiting {
					break
				}
				p.lastSent = e.Sequence
			}
			p.through = e.Sequence
		}
	}
	return *p
}
