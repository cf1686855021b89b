package workspace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

// Conn is the writer's end of a node's connection. No method may block.
type Conn interface {
	Send(wire.Frame)
	// MailChanged tells the connection that the mailbox of one of the node's agents has changed.
	MailChanged()
	// Close ends the connection after what has been sent.
	Close(why string)
}

// Link is the handle through which a node's connection talks to the writer. [Conn] is the other direction.
type Link struct {
	w     *Workspace
	id    decide.LinkID
	heard *atomic.Int64

	nodeID   string
	conn     Conn
	logReads sync.Map // id of a ReadLog → chan *wire.LogsChunk
	detached chan struct{}

	terminalCalls sync.Map // id of a Terminal's Call → chan *wire.TerminalReply
	measurement   atomic.Pointer[measurement]
}

// arrival is an input from a link. A LinkOpened comes with its connection.
type arrival struct {
	input machine.Input
	conn  Conn
}

// Attach tells the writer of a node's new connection.
func (w *Workspace) Attach(ctx context.Context, nodeID, tokenHash string, conn Conn) (*Link, error) {
	heard, _ := w.heard.LoadOrStore(nodeID, new(atomic.Int64))
	l := &Link{w: w, id: decide.LinkID(w.lastLink.Add(1)), heard: heard.(*atomic.Int64), nodeID: nodeID, conn: conn, detached: make(chan struct{})}
	if err := w.arrive(ctx, arrival{machine.LinkOpened{Link: l.id, NodeID: nodeID, TokenHash: tokenHash}, conn}); err != nil {
		return nil, err
	}
	w.links.Store(nodeID, l)
	return l, nil
}

// Receive hands the writer a frame. It blocks while the writer is behind, which slows the node through TCP.
func (l *Link) Receive(ctx context.Context, f wire.Frame) error {
	l.heard.Store(time.Now().UnixMilli())
	if chunk, ok := f.(*wire.LogsChunk); ok {
		l.deliverLog(chunk)
		return nil
	}
	if reply, ok := f.(*wire.TerminalReply); ok {
		l.deliverTerminal(reply)
		return nil
	}
	if _, beats := f.(*wire.Heartbeat); beats {
		l.w.links.LoadOrStore(l.nodeID, l) // A second daemon may have taken this entry, been refused and removed it.
	}
	if l.measured(f) {
		return nil
	}
	l.w.overhear(f)
	return l.w.arrive(ctx, arrival{input: machine.Received{Link: l.id, Frame: f}})
}

// Detach tells the writer that the connection has ended.
func (l *Link) Detach() {
	l.w.links.CompareAndDelete(l.nodeID, l)
	close(l.detached)
	_ = l.w.arrive(context.Background(), arrival{input: machine.LinkClosed{Link: l.id}})
}

// Hint asks the reconciler to probe a node. It never blocks: if the hint is dropped under load, the node's next
// inventory makes up for it.
func (w *Workspace) Hint(nodeID string) {
	select {
	case w.frames <- arrival{input: machine.Hint{NodeID: nodeID}}:
	default:
	}
}

// LastHeard is when this server last had a frame from a node, or the zero time.
func (w *Workspace) LastHeard(nodeID string) time.Time {
	if heard, ok := w.heard.Load(nodeID); ok {
		if ms := heard.(*atomic.Int64).Load(); ms != 0 {
			return time.UnixMilli(ms)
		}
	}
	return time.Time{}
}

func (w *Workspace) arrive(ctx context.Context, a arrival) error {
	select {
	case <-w.stopping:
		return errUnavailable()
	default:
	}
	select {
	case w.frames <- a:
		return nil
	case <-w.stopping:
		return errUnavailable()
	case <-ctx.Done():
		return ctx.Err()
	}
}
