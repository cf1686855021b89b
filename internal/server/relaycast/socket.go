package relaycast

import (
	"context"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/server/nodelink"
	"github.com/muster/muster/internal/text/clip"
)

const (
	// pingEvery is inside the minute after which most proxies close a quiet
	// connection. The factory sends nothing, and never reconnects.
	pingEvery = 25 * time.Second
	// maxReasonBytes is all that a WebSocket's close frame holds.
	maxReasonBytes = 123
	forever        = 100 * 365 * 24 * time.Hour
)

// socket is a client's WebSocket.
type socket struct {
	conn         *websocket.Conn
	writeTimeout time.Duration
}

// serveSocket upgrades a call, gives take each message, and runs push until it
// fails or the peer, its token or the server ends. It returns an error only if it has not upgraded.
func (a *adapter) serveSocket(c *httpapi.Call, take func(socket, []byte), push func(context.Context, socket) error) error {
	conn, err := nodelink.Upgrade(c.Writer, c.Request)
	if err != nil {
		return err
	}
	s := socket{conn, a.writeTimeout}
	within, cancel := c.Within(forever)
	defer cancel()
	ctx, end := context.WithCancelCause(within)
	var helpers sync.WaitGroup
	helpers.Go(func() {
		for {
			_, message, err := conn.Read(context.WithoutCancel(ctx)) // ending its context would close the socket with no farewell
			if err != nil {
				end(err)
				return
			}
			take(s, message)
		}
	})
	helpers.Go(func() { end(s.keepAlive(ctx, c)) })
	end(push(ctx, s))

	status, why := websocket.StatusGoingAway, "the server is stopping"
	if refusal := fault.From(context.Cause(ctx)); refusal.Code != fault.Internal {
		why = clip.Head(refusal.Message, maxReasonBytes)
		if !refusal.Retryable {
			status = websocket.StatusPolicyViolation
		}
	}
	_ = conn.Close(status, why) // it ends the same way if the peer has gone
	helpers.Wait()
	return nil
}

func (s socket) keepAlive(ctx context.Context, c *httpapi.Call) error {
	ticks := time.NewTicker(pingEvery)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
		if err := c.Recheck(); err != nil {
			return err
		}
		wait, cancel := context.WithTimeout(ctx, s.writeTimeout)
		_ = s.conn.Ping(wait) // a peer need not answer: only one that stops reading is dropped
		cancel()
	}
}

func (s socket) send(message []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.writeTimeout)
	defer cancel()
	return s.conn.Write(ctx, websocket.MessageText, message)
}
