package bench

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/goccy/go-json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/wire/cork"
	"github.com/muster/muster/internal/wire/puppet"
)

const (
	harnessName = "bench"
	// These are the paces of muster's own node.
	heartbeatEvery = 5 * time.Second
	inventoryEvery = time.Minute

	registerID = "register"
)

// simulatedNode sends the frames that muster's own node would, over a real link.
// It starts no process, so its agents start and stop at once.
type simulatedNode struct {
	api.Node
	fleet *Fleet
	// linked is given a token at each registration.
	linked chan struct{}
	// onlineSince is what the answer to its first registration said.
	onlineSince atomic.Pointer[time.Time]

	mu     sync.Mutex
	socket *websocket.Conn
	held   puppet.Agents
}

// run keeps the node linked until ctx ends.
func (n *simulatedNode) run(ctx context.Context) {
	for {
		n.fleet.lastFailure.Store(new(n.serveLink(ctx)))
		// muster's node first waits as long, so that a fleet does not return in one instant.
		if pause(ctx, 100*time.Millisecond+rand.N(300*time.Millisecond)) != nil {
			return
		}
	}
}

func (n *simulatedNode) serveLink(ctx context.Context) error {
	conn := &flushOnRead{cork.Conn{Timeout: patience}}
	dialer := &http.Client{Transport: &http.Transport{TLSClientConfig: n.fleet.Server.TLS, DialContext: conn.dial}}
	socket, err := puppet.Dial(ctx, dialer, n.fleet.url, n.Token)
	if err != nil {
		return err
	}
	defer socket.CloseNow()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { socket.CloseNow() })
	profile := puppet.Profile(harnessName)
	profile.Version, profile.HeartbeatMs = "muster-bench", heartbeatEvery.Milliseconds()
	n.mu.Lock()
	n.socket = socket
	n.send(&wire.Register{Request: wire.Request{ID: registerID}, Name: n.Name, NodeID: n.ID, NodeProfile: profile})
	n.mu.Unlock()
	go n.beat(ctx)
	for message := new(bytes.Buffer); ; message.Reset() {
		_, reader, err := socket.Reader(context.Background())
		if err == nil {
			_, err = message.ReadFrom(reader)
		}
		if err == nil {
			conn.Cork()
			err = n.receive(message.Bytes())
		}
		if err != nil {
			return err
		}
	}
}

// flushOnRead lets the answers to frames that came together leave together.
type flushOnRead struct{ cork.Conn }

func (c *flushOnRead) dial(ctx context.Context, network, address string) (_ net.Conn, err error) {
	c.Conn.Conn, err = (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address)
	return c, err
}

func (c *flushOnRead) Read(p []byte) (int, error) {
	if err := c.Uncork(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// beat sends heartbeats and inventories until ctx ends.
func (n *simulatedNode) beat(ctx context.Context) {
	// Real nodes start at different times, so their inventories are spread over the minute.
	const beatsPerInventory = int(inventoryEvery / heartbeatEvery)
	for beats := rand.N(beatsPerInventory); pause(ctx, heartbeatEvery) == nil; beats++ {
		n.mu.Lock()
		if n.send(&wire.Heartbeat{Request: wire.Request{ID: "beat"}, NodeID: n.ID}); beats%beatsPerInventory == 0 {
			n.send(n.held.Inventory())
		}
		n.mu.Unlock()
	}
}

// drop ends the link with no farewell, as a failing network or proxy does.
func (n *simulatedNode) drop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.socket.CloseNow()
}

// send needs mu. A failure closes the socket, which ends the link's reader.
func (n *simulatedNode) send(f wire.Frame) {
	_ = n.socket.Write(context.Background(), websocket.MessageText, wire.Encode(f))
}

func (n *simulatedNode) receive(message []byte) error {
	frame, bad := wire.Decode(message)
	if bad != nil {
		return bad
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if refusal, ok := frame.(*wire.Refusal); ok && refusal.ID == registerID {
		return fmt.Errorf("the registration was refused: %w", fault.New(refusal.Code, "%s", refusal.Message))
	}
	if reply, ok := frame.(*wire.Reply); ok && reply.ID == registerID {
		return n.registered(reply)
	}
	for _, answer := range n.held.Answer(frame) {
		n.send(answer)
	}
	return nil
}

func (n *simulatedNode) registered(reply *wire.Reply) error {
	var shown api.Node
	if err := json.Unmarshal(reply.Data, &shown); err != nil {
		return err
	}
	n.onlineSince.CompareAndSwap(nil, &shown.StatusSince.Time)
	n.send(n.held.Inventory())
	select {
	case n.linked <- struct{}{}:
	default:
	}
	return nil
}
