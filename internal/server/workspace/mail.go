package workspace

import (
	"context"

	"github.com/muster/muster/projections"
)

// mailTopic returns the key to watch for changes to one owner's mailbox, or to any mailbox on one node.
func mailTopic(ownerOrNodeID string) string { return "mail/" + ownerOrNodeID }

// announceMail wakes those who watch the mailboxes that a commit changed.
func (l *loop) announceMail(changed []*projections.Mailbox) {
	for _, m := range changed {
		l.tail.announce(mailTopic(m.Owner.AgentID))
		if m.NodeID != "" {
			l.tail.announce(mailTopic(m.NodeID))
		}
		if conn := l.conns[l.machine.Link(m.NodeID)]; conn != nil {
			conn.MailChanged()
		}
	}
}

// AwaitMail calls `look` at once, and again after each change to the mailbox of an owner ("" for the workspace
// key) or to any mailbox on a node, until `look` returns true. It returns false if ctx or the writer ends first.
func (w *Workspace) AwaitMail(ctx context.Context, ownerOrNodeID string, look func() bool) (found bool) {
	w.await(ctx, mailTopic(ownerOrNodeID), func() bool {
		found = look()
		return found
	})
	return found
}
