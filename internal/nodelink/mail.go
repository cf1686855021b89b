package nodelink

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/mailbox"
	"github.com/muster/muster/internal/wire"
)

// mailQueuedBytes is how full the queue may be when a delivery is added. It keeps
// a backlog of mail from delaying a release, or from having the node dropped.
const mailQueuedBytes = 256 << 10

const mailRetryAfter = 5 * time.Second

func (l *Link) startMail() { l.mail.Do(func() { go l.pushMail() }) }

// pushMail sends the node its agents' deliveries for as long as the link lasts.
// A log that cannot be read is no reason to drop a node, so it only tries again.
func (l *Link) pushMail() {
	for {
		err := mailbox.PushToNode(l.ctx, l.Node.Workspace, l.Node.Principal.ID, l.sendMail)
		if err == nil || l.ctx.Err() != nil {
			return
		}
		l.log(zerolog.WarnLevel).Err(err).Msg("deliveries cannot be read; trying again")
		select {
		case <-time.After(mailRetryAfter):
		case <-l.ctx.Done():
			return
		}
	}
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
