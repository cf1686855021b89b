package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// ReadLog asks an agent's node for its output from an offset on. If there is none yet, the node waits for some for
// up to `wait`. The node must answer before ctx's deadline. No decision depends on an agent's output, so the
// exchange bypasses the Machine.
func (w *Workspace) ReadLog(ctx context.Context, agent *projections.Agent, offset int64, wait time.Duration) (*wire.LogsChunk, error) {
	link, node, err := w.logKeeper(agent)
	if err != nil {
		return nil, err
	}
	id, answer := rand.Text(), make(chan *wire.LogsChunk, 1)
	link.logReads.Store(id, answer)
	defer link.logReads.Delete(id)
	link.conn.Send(&wire.LogsRequest{ReadID: id, AgentID: agent.ID, Offset: offset, WaitMs: wait.Milliseconds()})
	select {
	case chunk := <-answer:
		switch {
		case chunk.Failure == nil:
			return chunk, nil
		case chunk.Failure.Code != fault.NotFound:
			return nil, fault.New(fault.Unavailable, "node %s could not read the log: %.300s", node, chunk.Failure.Message)
		case agent.OnRoster() && agent.Started == 0:
			return nil, fault.New(fault.Unavailable, "node %s has not started %s yet", node, agent.Name)
		}
		return nil, fault.New(fault.NotFound, "%.300s", chunk.Failure.Message)
	case <-link.detached:
		return nil, errRelinking(node)
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return nil, fault.New(fault.NodeTimeout, "node %s did not answer the request for a log", node)
		}
		return nil, errUnavailable()
	}
}

// logKeeper returns the link on which an agent's log can be asked for, and the node's name.
func (w *Workspace) logKeeper(agent *projections.Agent) (*Link, string, error) {
	if agent.NodeID == "" {
		return nil, "", fault.New(fault.InvalidRequest, "%s has no process, and so no log", agent.Name)
	}
	n, err := w.Store().Node(agent.NodeID)
	link, linked := w.links.Load(agent.NodeID)
	switch {
	case err != nil:
		return nil, "", err
	case n.Capability(wire.CapLogs) == nil:
		return nil, "", fault.New(fault.NotSupported, "node %s does not serve logs: only muster's own node does", n.Name)
	case !n.Online:
		return nil, "", fault.New(fault.AgentHostUnavailable, "the log is on node %s, which is offline", n.Name)
	case !linked:
		return nil, "", errRelinking(n.Name)
	}
	return link.(*Link), n.Name, nil
}

func errRelinking(node string) error {
	return fault.New(fault.Unavailable, "the log is on node %s, which has lost its link", node)
}

// deliverLog hands a chunk to the ReadLog that waits for it, if one still does.
func (l *Link) deliverLog(chunk *wire.LogsChunk) {
	if answer, awaited := l.logReads.LoadAndDelete(chunk.ReadID); awaited {
		answer.(chan *wire.LogsChunk) <- chunk
	}
}
