package reconciler

import (
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// expireEvery is long so that a mailbox that nobody reads adds at most one event in that time.
const expireEvery = time.Hour

// expiryTask drops the deliveries that are older than api.MailboxAge. Only the
// wall clock spans that long. If it jumps, their readers are told as usual.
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
