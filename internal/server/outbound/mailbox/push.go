package mailbox

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

const (
	// Window is how many of an agent's deliveries may be sent and not acknowledged.
	Window = 32
	// resendAfter is how long deliveries may go unacknowledged before they are sent again. A peer may drop them,
	// as Relay's brokers do for an agent that they do not know yet.
	resendAfter = 30 * time.Second
	// TypeDM is the payload type of a pushed direct message. Its data is an api.Message.
	// Other payloads are an event's type and data, or api.ReasonMissed and an api.Missed.
	TypeDM = "dm.received"
)

// Send writes a frame to a link, and may block.
//
// Each agent's Seq counts from 1, and on a new link resumes after the number that
// Store.Mail(agentID, 0, 0) gives as Acknowledged. It skips numbers in two cases
// only: up to a frame of type api.ReasonMissed, and over deliveries that were
// acknowledged by HTTP.
type Send func(*wire.Deliver) error

// PushToNode sends a node's agents their deliveries until all are acknowledged, ctx
// or the writer ends, or something fails. One call at a time serves a link that has registered.
func PushToNode(ctx context.Context, w *workspace.Workspace, nodeID string, send Send) error {
	return push(ctx, w, nodeID, send, func() ([]*projections.Mailbox, error) { return w.Store().MailboxesOn(nodeID) })
}

// PushToOwner is like [PushToNode], for an identity that has a link of its own, except that it goes on waiting for
// more deliveries. The caller must turn that link's acknowledgements into a cumulative dispatcher.Acknowledge,
// with projections.DeliveryID(ownerID, seq).
func PushToOwner(ctx context.Context, w *workspace.Workspace, ownerID string, send Send) error {
	return push(ctx, w, ownerID, send, func() ([]*projections.Mailbox, error) {
		mail, err := w.Store().Mail(ownerID, 0, 0)
		return []*projections.Mailbox{&mail.Mailbox}, err
	})
}

// progress is how far one mailbox has been pushed on this link.
type progress struct {
	// unanswered are the numbers sent and not acknowledged, in order.
	unanswered []uint64
	// since is when the peer last acknowledged one, or was sent the first.
	since time.Time
}

func push(ctx context.Context, w *workspace.Workspace, watched string, send Send, waiting func() ([]*projections.Mailbox, error)) (err error) {
	var pushed map[string]progress
	look := func() (over bool) {
		var boxes []*projections.Mailbox
		boxes, err = waiting()
		next := make(map[string]progress, len(boxes)) // so that agents that have gone are forgotten
		for _, m := range boxes {
			if err == nil {
				next[m.Owner.AgentID], err = pushed[m.Owner.AgentID].advance(ctx, w, m, send)
			}
		}
		pushed = next
		return err != nil || len(boxes) == 0
	}
	for {
		round, cancel := context.WithTimeout(ctx, resendAfter)
		over := w.AwaitMail(round, watched, look)
		timeUp := round.Err() != nil && ctx.Err() == nil
		cancel()
		if over || !timeUp {
			return err
		}
	}
}

// advance sends a mailbox's next deliveries, until [Window] of them are unacknowledged.
func (p progress) advance(ctx context.Context, w *workspace.Workspace, m *projections.Mailbox, send Send) (progress, error) {
	after := m.Acknowledged()
	for len(p.unanswered) > 0 && p.unanswered[0] <= after {
		p.unanswered, p.since = p.unanswered[1:], time.Now()
	}
	if len(p.unanswered) == 0 || time.Since(p.since) >= resendAfter {
		p = progress{since: time.Now()}
	} else {
		after = p.unanswered[len(p.unanswered)-1]
	}
	if after == m.Last || len(p.unanswered) == Window {
		return p, nil
	}
	page, err := read(ctx, w, Query{OwnerID: m.Owner.AgentID, After: after, Limit: Window - len(p.unanswered)})
	if errors.Is(err, fault.AgentNotFound) {
		return p, nil // it has just exited
	} else if err != nil {
		return p, err
	}
	for _, d := range page.Items {
		if err := send(frame(m, d)); err != nil {
			return p, err
		}
		p.unanswered = append(p.unanswered, d.Seq)
	}
	return p, nil
}

func frame(m *projections.Mailbox, d api.Delivery) *wire.Deliver {
	f := &wire.Deliver{Agent: m.Owner.AgentName, AgentID: d.AgentID, DeliveryID: d.ID, MsgID: d.MessageID, Seq: d.Seq, Mode: d.Mode, Text: d.Text}
	switch {
	case d.Message != nil:
		f.Payload = wire.Delivery{Type: TypeDM, Data: wire.JSON(d.Message)}
	case d.Missed != nil:
		f.Payload = wire.Delivery{Type: d.Reason, Data: wire.JSON(d.Missed)}
	default:
		f.Payload = wire.Delivery{Type: d.Reason, Data: wire.JSON(d.Event.Data)}
	}
	return f
}
