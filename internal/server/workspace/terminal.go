package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Terminal reaches one agent's shim over the link that its node has now. No decision depends on a screen or a
// keystroke, so these calls bypass the Machine, as reads of logs do.
type Terminal struct {
	link          *Link
	agentID, node string
}

// Terminal returns a handle on an agent's shim, or an error that says why it cannot be reached.
func (w *Workspace) Terminal(agent *projections.Agent) (t Terminal, err error) {
	var n *projections.Node
	if agent.OnRoster() && agent.NodeID != "" {
		if n, err = w.Store().Node(agent.NodeID); err != nil {
			return t, err
		}
	}
	if refusal := agent.Steerable(n); refusal != nil {
		return t, refusal
	}
	link, linked := w.links.Load(agent.NodeID)
	if !linked {
		return t, fault.New(fault.Unavailable, "node %s has lost its link", n.Name)
	}
	return Terminal{link.(*Link), agent.ID, n.Name}, nil
}

// terminalRefusals are the codes with which a node may refuse a call. Each means that nothing was done.
var terminalRefusals = []fault.Code{fault.CannotSteer, fault.InvalidRequest, fault.TooLarge, fault.AgentGone, fault.QueueFull, fault.Unavailable}

// Call makes one request, and waits for its reply. If the link ends or the
// deadline passes first, the node may or may not have acted on it.
func (t Terminal) Call(ctx context.Context, request wire.TerminalRequest) (*wire.TerminalReply, error) {
	answer := make(chan *wire.TerminalReply, 1)
	request.CallID, request.AgentID = rand.Text(), t.agentID
	t.link.terminalCalls.Store(request.CallID, answer)
	defer t.link.terminalCalls.Delete(request.CallID)
	t.link.conn.Send(&request)
	select {
	case reply := <-answer:
		switch {
		case reply.Failure == nil:
			return reply, nil
		case slices.Contains(terminalRefusals, reply.Failure.Code):
			return nil, fault.New(reply.Failure.Code, "%.1000s", reply.Failure.Message)
		}
		return nil, fault.New(fault.InputNotTaken, "node %s: %.1000s", t.node, reply.Failure.Message)
	case <-t.link.detached:
		return nil, fault.New(fault.NodeTimeout, "node %s lost its link", t.node)
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return nil, fault.New(fault.NodeTimeout, "node %s did not answer in time", t.node)
		}
		return nil, fault.New(fault.OutcomeUnknown, "the request ended before node %s answered", t.node)
	}
}

// Detach removes a viewer. It does not wait: a node also drops its viewers with its link.
func (t Terminal) Detach(viewer string) {
	t.link.conn.Send(&wire.TerminalRequest{CallID: rand.Text(), AgentID: t.agentID, Op: wire.OpDetach, Viewer: viewer})
}

// deliverTerminal hands a reply to the Call that waits for it, if one still does.
func (l *Link) deliverTerminal(reply *wire.TerminalReply) {
	if answer, awaited := l.terminalCalls.LoadAndDelete(reply.CallID); awaited {
		answer.(chan *wire.TerminalReply) <- reply
	}
}
