package broker

import (
	"encoding/json"
	"fmt"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/server/outbound/mailbox"
	"github.com/muster/muster/internal/wire"
)

const (
	// typeFiller is a payload type that brokers do not know, and so acknowledge without typing.
	typeFiller = "muster.filler"
	// maxFillers bounds the frames that close one gap.
	maxFillers = 256
	// maxPositions bounds the names that a link remembers. Forgetting one costs only fillers.
	maxPositions = 4096
)

type position struct {
	agentID string
	seq     uint64
}

// deliver makes a direct message of every delivery, since a broker types
// nothing else. It also waits for ever at a gap in the numbers, which a mailbox
// leaves where its owner acknowledged over HTTP, so those are filled. On a new
// link nobody knows where the broker stands, and it ignores a number that it has had.
func (t *Translator) deliver(f *wire.Deliver) (messages [][]byte) {
	last := t.positions[f.Agent]
	if last.agentID != f.AgentID {
		last = position{agentID: f.AgentID}
	}
	out := *f
	out.Text = ""
	for seq := max(last.seq+1, f.Seq-min(f.Seq, maxFillers)); seq < f.Seq; seq++ {
		filler, id := out, fmt.Sprint("filler_", seq, "_", f.AgentID)
		filler.DeliveryID, filler.MsgID, filler.Seq, filler.Payload = id, id, seq, wire.Delivery{Type: typeFiller, Data: json.RawMessage("{}")}
		messages = append(messages, wire.Encode(&filler))
	}
	if len(t.positions) >= maxPositions {
		clear(t.positions)
	}
	t.positions[f.Agent] = position{f.AgentID, max(last.seq, f.Seq)}

	if f.Payload.Type != mailbox.TypeDM {
		out.Payload = wire.Delivery{Type: mailbox.TypeDM, Data: wire.JSON(struct {
			ID     string        `json:"id"`
			Sender string        `json:"agent_name"`
			Text   string        `json:"text"`
			Event  wire.Delivery `json:"event"`
		}{f.MsgID, api.WorkspaceSender, f.Text, f.Payload})}
	}
	return append(messages, wire.Encode(&out))
}
