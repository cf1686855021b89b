package nodelink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/text/portable"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/wire/cork"
)

const (
	// maxQueuedBytes bounds what waits to be sent to one node.
	maxQueuedBytes = 32 << 20
	// maxReasonBytes is all that a WebSocket's close frame holds.
	maxReasonBytes = 123
)

// Link is one connection of a node. It is the workspace's [workspace.Conn].
type Link struct {
	Node tenants.Caller

	hub    *Hub
	socket *websocket.Conn
	conn   *cork.Conn // under socket
	// Ending ctx closes the socket without a close frame.
	ctx context.Context
	cut context.CancelFunc
	// wantsReceipts says that the node keeps the receipt of each reply.
	wantsReceipts bool
	// drained is signalled when the queue has shrunk.
	drained chan struct{}

	mu         sync.Mutex
	translator Translator
	queue      [][]byte
	queued     int // bytes, those being written too
	writing    bool
	mail       mailState
	// farewell is the close frame to send after the queue. Once it is set, no more frames are queued.
	farewell *websocket.CloseError
}

// contain runs one of the link's goroutines. A panic in it costs only the link.
func (l *Link) contain(work func()) {
	if err := contain.Panic(func() error { work(); return nil }); err != nil {
		l.log(zerolog.ErrorLevel).Err(err).Msg("dropping a link")
		l.cut()
	}
}

// run reads until the socket is closed.
func (l *Link) run() {
	defer l.socket.CloseNow()
	defer l.cut()
	// Reads and writes get a context that never ends, because the library would set up a watch on it for every
	// frame. Closing the connection ends them instead.
	context.AfterFunc(l.ctx, func() { l.conn.Close() })
	attached, err := l.Node.Workspace.Attach(l.ctx, l.Node.Principal.ID, l.Node.Principal.TokenHash, l)
	if err == nil {
		err = l.read(attached)
	}
	l.log(zerolog.DebugLevel).Err(err).Msg("a link ended")
	if refusal, ours := errors.AsType[*fault.Error](err); ours {
		status := websocket.StatusGoingAway
		if refusal.Code == fault.TooLarge {
			status = websocket.StatusMessageTooBig
		}
		l.end(status, refusal.Message)
		<-l.ctx.Done()
	}
}

func (l *Link) read(attached *workspace.Link) error {
	defer attached.Detach()
	for first := true; ; first = false {
		frames, err := l.next(first)
		if err != nil {
			return err
		}
		for _, f := range frames {
			if err := attached.Receive(l.ctx, f); err != nil {
				return err
			}
			if register, ok := f.(*wire.Register); ok && register.ID == "" { // it waits for no reply
				l.mu.Lock()
				l.openMail()
				l.mu.Unlock()
			}
		}
	}
}

// buffers are borrowed by a link only once a message has begun to arrive.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// next waits for a message, and returns its frames.
func (l *Link) next(first bool) ([]wire.Frame, error) {
	kind, reader, err := l.socket.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	message := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(message)
	message.Reset()
	if _, err := message.ReadFrom(io.LimitReader(reader, wire.MaxFrameBytes+1)); err != nil {
		return nil, err
	}
	if message.Len() > wire.MaxFrameBytes {
		refusal := fault.New(fault.TooLarge, "a frame is at most %d bytes", wire.MaxFrameBytes)
		l.Send(wire.Refuse("", refusal))
		return nil, refusal
	}
	if first {
		l.chooseTranslator(message.Bytes())
	}
	return l.decode(kind, message.Bytes()), nil
}

func (l *Link) chooseTranslator(first []byte) {
	if l.hub.cfg.Translate == nil {
		return
	}
	if t := l.hub.cfg.Translate(l, first); t != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.translator = t
	}
}

// decode returns a message's frames, or refuses it and returns none.
func (l *Link) decode(kind websocket.MessageType, message []byte) (frames []wire.Frame) {
	message, _ = portable.JSON(message)
	var refusal *fault.Error
	if kind != websocket.MessageText || !utf8.Valid(message) {
		refusal = fault.New(fault.InvalidMessage, "a frame is JSON in a text message, as UTF-8")
	} else if wire.FrameTooDeep(message) {
		refusal = fault.New(fault.InvalidMessage, "the frame is nested more than %d deep", wire.MaxFrameDepth)
	} else if frames, refusal = l.translator.Decode(message); refusal == nil {
		return frames
	}
	unread, _ := wire.Decode(message) // for its id, if that much can be made out
	l.Send(wire.Refuse(wire.RequestID(unread), refusal))
	return nil
}

// Send queues a frame for the node.
func (l *Link) Send(f wire.Frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.farewell != nil || l.ctx.Err() != nil {
		return
	}
	if reply, ok := f.(*wire.Reply); ok && l.wantsReceipts {
		stamped := *reply
		stamped.Receipt, f = l.Node.Workspace.Receipt(), &stamped
	}
	for _, message := range l.translator.Encode(f) {
		l.queue, l.queued = append(l.queue, message), l.queued+len(message)
	}
	if l.queued > maxQueuedBytes {
		l.log(zerolog.WarnLevel).Int("queued_bytes", l.queued).Msg("dropping a node that does not read its link")
		l.queue = nil
		l.cut()
		return
	}
	l.wake()
	if _, granted := f.(*wire.Reply); granted { // any reply shows that the node has registered
		l.openMail()
	}
}

// Close ends the link after what has been queued.
func (l *Link) Close(why string) { l.end(websocket.StatusGoingAway, why) }

func (l *Link) end(status websocket.StatusCode, why string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.farewell == nil {
		l.farewell = &websocket.CloseError{Code: status, Reason: clip.Head(why, maxReasonBytes)}
		l.wake()
	}
}

// wake starts the writer if it is not running. The caller holds mu.
func (l *Link) wake() {
	if !l.writing {
		l.writing = true
		go l.contain(l.write)
	}
}

func (l *Link) write() {
	for sent := 0; ; {
		l.mu.Lock()
		messages, farewell := l.queue, l.farewell
		l.queue, l.queued = nil, l.queued-sent
		l.writing = len(messages) > 0
		l.mu.Unlock()
		select {
		case l.drained <- struct{}{}:
		default:
		}
		if len(messages) == 0 {
			if farewell != nil {
				_ = l.socket.Close(farewell.Code, farewell.Reason) // it ends the same way if the node does not answer
				l.cut()
			}
			return
		}
		var err error
		if sent, err = l.writeAll(messages); err != nil {
			if errors.Is(err, os.ErrDeadlineExceeded) {
				l.log(zerolog.WarnLevel).Msg("dropping a node that does not read its link")
			}
			l.cut()
			return
		}
	}
}

// writeAll sends a batch of messages, corked so that they usually travel in one packet.
func (l *Link) writeAll(messages [][]byte) (sent int, err error) {
	l.conn.Cork()
	for i := 0; i < len(messages) && err == nil; i++ {
		sent, err = sent+len(messages[i]), l.socket.Write(context.Background(), websocket.MessageText, messages[i])
	}
	return sent, cmp.Or(l.conn.Uncork(), err)
}

func (l *Link) log(level zerolog.Level) *zerolog.Event {
	return l.hub.cfg.Log.WithLevel(level).Str("workspace", l.Node.Workspace.ID()).Str("node", l.Node.Principal.ID)
}
