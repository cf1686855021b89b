package node

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/internal/wire"
)

const (
	// inboxBytes bounds the text that waits in memory for one agent. The rest stays with the server.
	inboxBytes = 16 << 20
	// redeliverAfter is the wait before trying again an agent whose input could not be written.
	redeliverAfter = time.Second
)

// inbox is the deliveries on their way to one agent, in order.
type inbox struct {
	// queue's first entry is being written.
	queue []delivery
	bytes int
	// accepted is the highest sequence number that has been queued, and `written` the highest that has been given
	// to the agent.
	accepted, written uint64
	// overflowed is true once a delivery has been dropped for lack of room. All later ones on this link are
	// dropped too, because acknowledging one would also acknowledge those before it.
	overflowed bool
}

type delivery struct {
	seq      uint64
	id, text string
	// stale is true if the delivery came on an earlier link, where its number may have meant another message.
	stale bool
}

// startOver resets the inbox for a new link, on which the server repeats all that is unacknowledged. The server
// may have been restored from a backup, so the old sequence numbers are forgotten.
func (in *inbox) startOver() {
	*in = inbox{queue: slices.Clone(in.queue[:min(len(in.queue), 1)])}
	for i := range in.queue {
		in.queue[i].stale, in.bytes = true, len(in.queue[i].text)
	}
}

func (n *node) deliver(f *wire.Deliver) {
	l := n.launches[f.AgentID]
	if l == nil || l.status.Exit != nil {
		return
	}
	switch in := &l.inbox; {
	case f.Seq <= in.written:
		n.acknowledgeDeliveries(l)
	case f.Seq <= in.accepted || in.overflowed:
	case in.bytes+len(f.Text) > inboxBytes:
		in.overflowed = true
	default:
		text := f.Text
		if text == "" {
			text = string(wire.JSON(f.Payload))
		}
		in.queue, in.bytes, in.accepted = append(in.queue, delivery{seq: f.Seq, id: messageID(f), text: text}), in.bytes+len(text), f.Seq
		if len(in.queue) == 1 {
			n.writeNext(l)
		}
	}
}

// messageID returns an id that tells a message from any other with the same sequence number, as after a restore. A
// direct message's own id is made from that number, so the time at which it was sent is added.
func messageID(f *wire.Deliver) string {
	var message struct {
		CreatedAt string `json:"created_at"`
	}
	_ = json.Unmarshal(f.Payload.Data, &message) // Other payloads are events, whose ids are never used again.
	return f.MsgID + message.CreatedAt
}

// writeNext gives the agent its oldest delivery, in the background. The shim drops a delivery that it has already
// written, even one sent by an earlier daemon.
func (n *node) writeNext(l *launch) {
	in := &l.inbox
	next := in.queue[0]
	n.background.Go(func() {
		err := l.Deliver(n.ctx, next.seq, next.id, next.text)
		if err != nil {
			select {
			case <-time.After(redeliverAfter):
			case <-n.ctx.Done():
			}
		}
		n.onLoop(func() {
			stale := in.queue[0].stale
			if err == nil || stale {
				in.queue[0] = delivery{}
				in.queue, in.bytes = in.queue[1:], in.bytes-len(next.text)
			}
			if err == nil && !stale {
				in.written = next.seq
				n.acknowledgeDeliveries(l)
			}
			switch {
			case l.status.Exit != nil:
			case len(in.queue) > 0:
				n.writeNext(l)
			case in.overflowed && n.link != nil:
				n.link.close(errors.New("linking again to get the deliveries that there was no room for"))
			}
		})
	})
}

func (n *node) acknowledgeDeliveries(l *launch) {
	if n.link != nil {
		n.link.send(&wire.DeliveryAck{Agent: l.Name, AgentID: l.AgentID, UpToSeq: l.inbox.written})
	}
}
