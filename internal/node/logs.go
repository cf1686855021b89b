package node

import (
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/wire"
)

// maxLogReads bounds the requests for logs that wait at one time.
const maxLogReads = 1024

func (n *node) readLog(f *wire.LogsRequest) {
	link := n.link
	if n.logReads >= maxLogReads {
		link.send(&wire.LogsChunk{ReadID: f.ReadID, Failure: fault.New(fault.Unavailable, "the node is already serving %d readers of logs", maxLogReads)})
		return
	}
	var held *supervisor.Agent
	if l := n.launches[f.AgentID]; l != nil {
		held = l.Agent
	}
	n.logReads++
	n.background.Go(func() {
		link.send(n.sup.ReadLog(link.ctx, *f, held))
		n.onLoop(func() { n.logReads-- })
	})
}
