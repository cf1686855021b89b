package reconciler

import (
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// expireEvery is how often old deliveries are dropped. It is long because each pass may add an event for every
// mailbox that nobody reads.
const expireEvery = time.Hour

// expiryTask drops the deliveries that are older than [api.MailboxAge]. It uses the wall clock, since that age
// spans restarts. If the clock jumps and deliveries expire early, their readers are told of the loss as usual.
type expiryTask struct{}

func (t expiryTask) run(r *Reconciler) {
	for _, m := range r.tx.Mailboxes() {
		if seq := r.tx.LastBefore(m, r.tx.Wall.Add(-api.MailboxAge)); seq != 0 {
			r.tx.Emit(events.Cause{}, &events.MailboxExpired{MailboxRef: m.Owner, UpToSeq: seq})
			r.tx.Boundary()
		}
	}
	r.agenda.add(t, r.tx.Now+expireEvery)
}
