package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// ScreenOptions are the choices for [Client.Screen]. nil gives the defaults.
type ScreenOptions struct {
	// Styled adds each row's runs of cells, with their colours.
	Styled bool
}

// Screen returns what an agent's terminal shows now.
func (c *Client) Screen(ctx context.Context, nameOrID string, opts *ScreenOptions) (api.Screen, error) {
	r := get("agents", nameOrID, "screen")
	r.query = url.Values{"styled": {strconv.FormatBool(orZero(opts).Styled)}}
	return call[api.Screen](ctx, c, r)
}

// Press presses keys at an agent's terminal, whatever it shows: a key can answer a
// dialog. Keys are single characters, or names such as "enter", "esc" and "ctrl+c".
func (c *Client) Press(ctx context.Context, nameOrID string, keys ...string) error {
	r := post("agents", nameOrID, "press")
	r.body, r.once = api.Press{Keys: keys}, true
	_, err := c.do(ctx, r)
	return err
}

// AttachOptions are the choices for [Client.Attach]. nil gives the defaults.
type AttachOptions struct {
	// ReadOnly only watches. The agent's terminal then keeps its size.
	ReadOnly bool
	// Size is that of the caller's terminal.
	Size api.Size
}

// Terminal is a connection to an agent's terminal. One goroutine may read it while others write.
type Terminal struct {
	socket *websocket.Conn
	// output is the rest of the message being read.
	output io.Reader
}

// Attach connects to an agent's terminal. ctx bounds only the connecting. Close detaches, and the agent runs on.
func (c *Client) Attach(ctx context.Context, nameOrID string, opts *AttachOptions) (*Terminal, error) {
	o, t := orZero(opts), &Terminal{output: http.NoBody}
	r := get("agents", nameOrID, "attach")
	r.query = url.Values{"read_only": {strconv.FormatBool(o.ReadOnly)}, "cols": number(o.Size.Cols), "rows": number(o.Size.Rows)}
	r.socket = &t.socket
	if _, err := c.do(ctx, r); err != nil {
		return nil, err
	}
	t.socket.SetReadLimit(-1) // messages are read as a stream
	return t, nil
}

// dial is try for a request that opens a WebSocket.
func (c *Client) dial(ctx context.Context, r request, server, target string) *failure {
	socket, resp, err := websocket.Dial(ctx, server+target, &websocket.DialOptions{ //nolint:bodyclose // Dial has closed it, or made it the socket
		HTTPClient: c.http, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}},
	})
	switch {
	case err == nil:
		*r.socket = socket
		return nil
	case resp != nil && resp.Body != nil:
		body, _ := io.ReadAll(resp.Body) // Dial has put it in memory
		if f := refusal(server, resp, body); f != nil {
			return f
		}
	}
	return unreachable(server, err, false)
}

// Read returns bytes to be written to a terminal. The first of them draw the whole screen.
// A reader that falls behind skips frames, and never slows the agent.
// The error is io.EOF once the agent has exited.
func (t *Terminal) Read(p []byte) (int, error) {
	for {
		if n, err := t.output.Read(p); n > 0 || err == nil {
			return n, nil
		}
		kind, message, err := t.socket.Reader(context.Background())
		switch {
		case websocket.CloseStatus(err) == websocket.StatusNormalClosure:
			return 0, io.EOF
		case err != nil:
			return 0, because(err, fault.Unavailable, "the connection to the terminal was lost")
		case kind == websocket.MessageText:
			var reply api.Envelope[struct{}]
			if text, _ := io.ReadAll(message); json.Unmarshal(text, &reply) == nil && reply.Error != nil {
				return 0, reply.Error
			}
			t.output = http.NoBody // a message of a later release
		default:
			t.output = message
		}
	}
}

// Write types bytes at the terminal, as they are.
func (t *Terminal) Write(p []byte) (int, error) {
	if err := t.socket.Write(context.Background(), websocket.MessageBinary, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Resize gives the agent's terminal a new size.
func (t *Terminal) Resize(size api.Size) error {
	message, _ := marshal(size) // numbers always encode
	return t.socket.Write(context.Background(), websocket.MessageText, message)
}

// Close detaches. What has been written is passed on first, if the agent takes it within 5 s.
func (t *Terminal) Close() error { return t.socket.Close(websocket.StatusNormalClosure, "") }
