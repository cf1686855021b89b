package httpapi

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/nodelink"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/wire"
)

// viewer joins one WebSocket to an agent's terminal.
//
// Nothing queues here. Output is asked for only once the last has been written to the
// socket, and input is read only once the last has reached the agent. So a slow viewer
// or a deaf agent holds up its own direction, and never the agent or the node's link.
type viewer struct {
	*Call
	id       string
	readOnly bool
	terminal workspace.Terminal
	socket   *websocket.Conn
}

// errAgentEnded is the usual end of a viewer that did not leave first.
var errAgentEnded = errors.New("the agent exited")

// A browser cannot set a header on a WebSocket, and a token in the address would reach the logs of proxies. So it
// offers two subprotocols: browserProtocol, which the server accepts, and its token after tokenProtocol.
const browserProtocol, tokenProtocol = "muster", "bearer."

// offeredToken returns the token among the subprotocols that the caller offers, or "".
func (c *Call) offeredToken() string {
	for protocol := range strings.SplitSeq(c.Request.Header.Get("Sec-WebSocket-Protocol"), ",") {
		if token, found := strings.CutPrefix(strings.TrimSpace(protocol), tokenProtocol); found {
			return token
		}
	}
	return ""
}

func attach(c *Call) error {
	if !strings.EqualFold(c.Request.Header.Get("Upgrade"), "websocket") {
		return fault.New(fault.InvalidRequest, "this route opens a WebSocket: for the screen as text, GET …/screen")
	}
	t, agentID, err := c.terminal()
	if err != nil {
		return err
	}
	v := &viewer{Call: c, id: rand.Text(), readOnly: c.Flag("read_only"), terminal: t}
	size, mode := usable(api.Size{Cols: c.Number("cols", api.MaxCols), Rows: c.Number("rows", api.MaxRows)}), events.AttachInteractive
	if v.readOnly {
		mode = events.AttachReadOnly
	}
	defer t.Detach(v.id)
	if _, err := c.ask(t, wire.TerminalRequest{Op: wire.OpAttach, Viewer: v.id, ReadOnly: v.readOnly, Size: size}); err != nil {
		return err
	}
	if err := c.recordAttach(agentID, mode); err != nil {
		return err
	}
	if c.offeredToken() != "" {
		c.Writer.Header().Set("Sec-WebSocket-Protocol", browserProtocol)
	}
	if v.socket, err = nodelink.Upgrade(c.Writer, c.Request); err != nil {
		return err
	}
	v.run()
	return nil
}

// usable clamps a size to the limits. It returns nil if the viewer's terminal does not know its own size.
func usable(size api.Size) *api.Size {
	if size.Cols <= 0 || size.Rows <= 0 {
		return nil
	}
	return &api.Size{Cols: min(size.Cols, api.MaxCols), Rows: min(size.Rows, api.MaxRows)}
}

// run returns when the viewer, its token, the agent, the link or the server has ended.
func (v *viewer) run() {
	v.socket.SetReadLimit(-1) // a paste is read in pieces, however long it is
	ctx, end := context.WithCancelCause(v.Context())
	defer context.AfterFunc(v.api.cfg.Stopping, func() { end(fault.New(fault.Unavailable, "the server is stopping")) })()
	v.watchToken(ctx, end)
	var helpers sync.WaitGroup
	helpers.Go(func() { end(v.takeInput(ctx)) })
	helpers.Go(func() { end(v.keepAlive(ctx)) })
	end(v.showOutput(ctx))

	status, cause := websocket.StatusGoingAway, context.Cause(ctx)
	if errors.Is(cause, errAgentEnded) {
		status = websocket.StatusNormalClosure
	} else if why, ours := errors.AsType[*fault.Error](cause); ours {
		_ = v.send(websocket.MessageText, wire.JSON(api.Envelope[struct{}]{Error: why})) // a viewer that has gone cannot be told
	}
	_ = v.socket.Close(status, "") // it ends the same way if the viewer does not answer
	helpers.Wait()
}

func (v *viewer) showOutput(ctx context.Context) error {
	for {
		reply, err := v.terminal.Call(ctx, wire.TerminalRequest{Op: wire.OpRead, Viewer: v.id})
		if errors.Is(err, fault.AgentGone) {
			return errAgentEnded
		} else if err != nil {
			return err
		}
		if err := v.Recheck(); err != nil {
			return err
		}
		if len(reply.Data) > 0 {
			if err := v.send(websocket.MessageBinary, reply.Data); err != nil {
				return err
			}
		}
		if reply.Ended {
			return errAgentEnded
		}
	}
}

func (v *viewer) send(kind websocket.MessageType, message []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), v.api.cfg.WriteTimeout)
	defer cancel()
	return v.socket.Write(ctx, kind, message)
}

// takeInput passes on the viewer's keys, which are binary messages, and its sizes, which are text.
func (v *viewer) takeInput(ctx context.Context) error {
	for {
		kind, message, err := v.socket.Reader(context.WithoutCancel(ctx)) // ending its context would close the socket with no farewell
		for more := true; more && err == nil; {
			var piece []byte
			if piece, err = io.ReadAll(io.LimitReader(message, wire.MaxTerminalBytes)); err == nil && len(piece) > 0 {
				err = v.pass(ctx, kind, piece)
			}
			more = len(piece) == wire.MaxTerminalBytes
		}
		if err != nil {
			return err
		}
	}
}

func (v *viewer) pass(ctx context.Context, kind websocket.MessageType, piece []byte) error {
	if v.readOnly && kind == websocket.MessageBinary {
		return nil
	}
	request := wire.TerminalRequest{Op: wire.OpInput, Viewer: v.id, Data: piece}
	if kind == websocket.MessageText {
		var size api.Size
		if json.Unmarshal(piece, &size) != nil {
			return fault.New(fault.InvalidRequest, `a text message is a size, such as {"cols":80,"rows":24}: send keys in binary messages`)
		}
		request.Data, request.Size = nil, usable(size)
	}
	if err := v.Recheck(); err != nil {
		return err
	}
	if _, err := v.terminal.Call(ctx, request); !errors.Is(err, fault.AgentGone) {
		return err
	}
	return nil // showOutput ends the viewer, once the agent's last output is sent
}

// keepAlive keeps proxies from closing a quiet socket, and has TCP find a viewer that has vanished.
func (v *viewer) keepAlive(ctx context.Context) error {
	ticks := time.NewTicker(keepAliveEvery)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
		if err := v.Recheck(); err != nil {
			return err
		}
		wait, cancel := context.WithTimeout(ctx, v.api.cfg.WriteTimeout)
		_ = v.socket.Ping(wait) // the pong is not read while input waits for the agent
		cancel()
	}
}
