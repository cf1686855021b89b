package bench

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/goccy/go-json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// patience bounds each wait for the server.
const patience = time.Minute

// caller sends what package client would, idempotency keys included, but never
// again. It keeps one connection and uses it from one goroutine: http.Client's
// two more for each connection would take processor time from a server on the same machine.
type caller struct {
	ctx context.Context
	w   *workspace

	// conn is nil before the first request, and after a failure.
	conn    net.Conn
	server  *url.URL
	forget  func() bool
	replies *bufio.Reader
	buffer  bytes.Buffer
}

func newCaller(ctx context.Context, w *workspace) *caller { return &caller{ctx: ctx, w: w} }

func (c *caller) lifecycle(name string) error {
	id, err := c.spawn(name)
	if err == nil {
		_, err = c.invoke(events.ActionRelease, wire.JSON(api.ReleaseInput{Name: name, AgentID: id}))
	}
	return err
}

func (c *caller) spawn(name string) (agentID string, _ error) {
	return c.invoke(events.ActionSpawn, wire.JSON(api.SpawnInput{Name: name, Harness: harnessName, StableMs: new(int64)}))
}

// invoke returns nil only for an invocation that completed, with proof.
func (c *caller) invoke(action string, input []byte) (agentID string, _ error) {
	body, err := c.post("/v1/agents/"+action, input)
	if err != nil {
		c.hangUp()
		return "", fmt.Errorf("%s: %w", action, err)
	}
	var reply api.Envelope[struct {
		Status  api.InvocationStatus `json:"status"`
		Failure *fault.Error         `json:"failure"`
		Output  struct {
			AgentID   string `json:"agent_id"`
			Confirmed bool   `json:"confirmed"`
		} `json:"output"`
	}]
	switch err := json.Unmarshal(body, &reply); {
	case err != nil:
		return "", fmt.Errorf("%s: the answer %.80q is not muster's", action, body)
	case reply.Error != nil:
		return "", fmt.Errorf("%s refused: %w", action, reply.Error)
	case reply.Data.Failure != nil:
		return "", fmt.Errorf("%s failed: %w", action, reply.Data.Failure)
	case reply.Data.Status != api.Completed || !reply.Data.Output.Confirmed:
		return "", fmt.Errorf("%s is %s, and not confirmed", action, reply.Data.Status)
	}
	return reply.Data.Output.AgentID, nil
}

// post returns the reply's body, which lasts until the next request.
func (c *caller) post(path string, body []byte) ([]byte, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	if err := c.conn.SetDeadline(time.Now().Add(2 * patience)); err != nil {
		return nil, err
	}
	c.buffer.Reset()
	fmt.Fprintf(&c.buffer, "POST %s%s?wait=%d HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		c.server.EscapedPath(), path, patience.Milliseconds(), c.server.Host, c.w.key, rand.Text(), len(body), body)
	if _, err := c.buffer.WriteTo(c.conn); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	_, err = c.buffer.ReadFrom(reply.Body)
	if reply.Close {
		c.hangUp()
	}
	return c.buffer.Bytes(), err
}

func (c *caller) connect() (err error) {
	if c.conn != nil {
		return nil
	}
	if c.server, err = url.Parse(c.w.url); err != nil {
		return err
	}
	port := c.server.Port()
	if port == "" {
		port = c.server.Scheme
	}
	dial := (&net.Dialer{Timeout: patience}).DialContext
	if c.server.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: patience}, Config: c.w.Server.TLS}).DialContext
	}
	conn, err := dial(c.ctx, "tcp", net.JoinHostPort(c.server.Hostname(), port))
	if err == nil {
		c.conn, c.replies, c.forget = conn, bufio.NewReader(conn), context.AfterFunc(c.ctx, func() { conn.Close() })
	}
	return err
}

func (c *caller) hangUp() {
	if c.conn != nil {
		c.forget()
		c.conn.Close()
		c.conn = nil
	}
}
