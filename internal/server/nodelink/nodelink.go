// Package nodelink is the server's end of each node's WebSocket.
//
// A link has one goroutine that reads. Those that write and that push its agents'
// mail run only while there is something to send, so an idle link is small.
// Frames keep their order in both directions. The workspace never waits for a
// node: one that does not read is dropped, and links again.
package nodelink

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/quota"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/wire/cork"
)

// Translator stands between the socket and the workspace, for a node that speaks
// a dialect of package wire. Its methods may run at the same time, and must not block.
type Translator interface {
	// Decode returns the frames that a node's message means. With an error, the message is refused.
	// It must not keep message.
	Decode(message []byte) ([]wire.Frame, *fault.Error)
	// Encode returns the messages that say a frame to the node.
	Encode(wire.Frame) [][]byte
}

// Config is common to all links.
type Config struct {
	// Translate, if set, sees the first message on each link before it is decoded.
	// It returns nil for a node that speaks package wire.
	Translate func(l *Link, first []byte) Translator
	// Connections bounds the links of each workspace.
	Connections *quota.Connections
	// WriteTimeout is how long a node may leave one write to its socket unread.
	WriteTimeout time.Duration
	Log          zerolog.Logger
}

// Hub holds a server's links.
type Hub struct {
	cfg   Config
	ctx   context.Context
	cut   context.CancelFunc
	links sync.WaitGroup
}

// NewHub returns a Hub with no links.
func NewHub(cfg Config) *Hub {
	h := &Hub{cfg: cfg}
	h.ctx, h.cut = context.WithCancel(context.Background())
	return h
}

// Accept turns a node's request into a link, and returns while that runs on.
// With an error, nothing has been written.
func (h *Hub) Accept(w http.ResponseWriter, r *http.Request, node tenants.Caller) error {
	receipt := r.Header.Get(wire.ReceiptHeader)
	if err := node.Workspace.CheckReceipt(r.Context(), receipt); err != nil {
		return err
	}
	release, err := h.cfg.Connections.Take(node.Workspace.ID(), quota.Link)
	if err != nil {
		return err
	}
	h.links.Add(1) // while the HTTP server still waits for this request, and so before Close
	conn := &cork.Conn{Timeout: h.cfg.WriteTimeout}
	socket, err := Upgrade(corking{w, conn}, r)
	if err != nil {
		release()
		h.links.Done()
		return err
	}
	socket.SetReadLimit(-1) // the library's limit would close the link before the node is told why
	l := &Link{Node: node, hub: h, socket: socket, conn: conn, translator: plain{}, wantsReceipts: receipt != "", drained: make(chan struct{}, 1)}
	l.ctx, l.cut = context.WithCancel(h.ctx)
	go func() {
		defer h.links.Done()
		defer release()
		l.contain(l.run)
	}()
	return nil
}

// Close gives the links, which their workspaces have closed, a moment to say so. It then cuts the rest.
func (h *Hub) Close() {
	defer h.cut()
	defer time.AfterFunc(time.Second, h.cut).Stop()
	h.links.Wait()
}

// Upgrade turns a request that carried a token into a WebSocket. With an error, nothing has been written.
func Upgrade(w http.ResponseWriter, r *http.Request) (*websocket.Conn, error) {
	// Skipping the origin check is safe: no cookie authenticates this socket, so a page of another origin gains
	// nothing.
	socket, err := websocket.Accept(upgradeOnly{w}, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "%.300s", err)
	}
	return socket, nil
}

// upgradeOnly drops the library's plain-text refusals, so that the caller can write its own.
type upgradeOnly struct{ http.ResponseWriter }

func (u upgradeOnly) Unwrap() http.ResponseWriter { return u.ResponseWriter }
func (upgradeOnly) Write(b []byte) (int, error)   { return len(b), nil }

func (u upgradeOnly) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		u.ResponseWriter.WriteHeader(status)
	}
}

// corking puts a cork.Conn under the WebSocket that a reply becomes.
type corking struct {
	http.ResponseWriter
	conn *cork.Conn
}

func (c corking) Hijack() (_ net.Conn, both *bufio.ReadWriter, err error) {
	if c.conn.Conn, both, err = http.NewResponseController(c.ResponseWriter).Hijack(); err != nil {
		return nil, nil, err
	}
	// HTTP's buffers would be most of an idle link. The cork gathers writes, and a large frame is read past the buffer.
	const readBytes, writeBytes = 1024, 128
	if both.Reader.Buffered() == 0 {
		both.Reader = bufio.NewReaderSize(c.conn, readBytes)
	}
	return c.conn, bufio.NewReadWriter(both.Reader, bufio.NewWriterSize(c.conn, writeBytes)), nil
}

// plain is the Translator of a node that speaks package wire.
type plain struct{}

func (plain) Encode(f wire.Frame) [][]byte { return [][]byte{wire.Encode(f)} }

func (plain) Decode(message []byte) ([]wire.Frame, *fault.Error) {
	f, err := wire.Decode(message)
	return []wire.Frame{f}, err
}
