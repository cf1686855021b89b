package nodelink

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/server/outbound/mailbox"
	"github.com/muster/muster/internal/wire"
)

// mailQueuedBytes is how full the queue may be when a delivery is added. It keeps
// a backlog of mail from delaying a release, or from having the node dropped.
const mailQueuedBytes = 256 << 10

const mailRetryAfter = 5 * time.Second

// mailState says whether a link's deliveries are being pushed. Link.mu guards it.
type mailState struct {
	// open says that the node has registered, and due that a mailbox has changed since the last look.
	open, due, pushing bool
}

// openMail sends what was waiting when the node registered. The caller holds mu.
func (l *Link) openMail() {
	if !l.mail.open {
		l.mail.open = true
		l.wakeMail()
	}
}

// MailChanged makes the link check the mailboxes of its node's agents again.
func (l *Link) MailChanged() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wakeMail()
}

func (l *Link) wakeMail() {
	if l.mail.due = true; l.mail.open && !l.mail.pushing {
		l.mail.pushing = true
		go l.contain(l.pushMail)
	}
}

// pushMail sends the node its agents' deliveries for as long as there are any.
// A log that cannot be read is no reason to drop a node, so it only tries again.
func (l *Link) pushMail() {
	for again := false; l.takeMailTurn(again); {
		err := mailbox.PushToNode(l.ctx, l.Node.Workspace, l.Node.Principal.ID, l.sendMail)
		if again = err != nil && l.ctx.Err() == nil; again {
			l.log(zerolog.WarnLevel).Err(err).Msg("deliveries cannot be read; trying again")
			select {
			case <-time.After(mailRetryAfter):
			case <-l.ctx.Done():
			}
		}
	}
}

// takeMailTurn reports whether the pusher is to go on. If not, the next change starts another.
func (l *Link) takeMailTurn(again bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mail.pushing, l.mail.due = (l.mail.due || again) && l.ctx.Err() == nil, false
	return l.mail.pushing
}

func (l *Link) sendMail(f *wire.Deliver) error {
	for l.backlog() > mailQueuedBytes {
		select {
		case <-l.drained:
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
	l.Send(f)
	return nil
}

func (l *Link) backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queued
}
