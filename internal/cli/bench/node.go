package bench

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/goccy/go-json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/wire/cork"
)

const (
	harnessName = "bench"
	// These are the paces of muster's own node.
	heartbeatEvery = 5 * time.Second
	inventoryEvery = time.Minute

	registerID = "register"
	// A request for a grant has this before its invocation's id.
	grantPrefix = "grant:"
)

var profile = events.NodeProfile{
	Version: "muster-bench", Protocol: wire.Protocol, HeartbeatMs: heartbeatEvery.Milliseconds(),
	Capabilities: []events.Capability{
		{Name: wire.CapSpawn + harnessName}, {Name: wire.CapRelease}, {Name: wire.CapAccept}, {Name: wire.CapExits}, {Name: wire.CapProbe},
	},
}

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
	held   map[string]wire.Held // by agent id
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
	header := http.Header{"Authorization": {"Bearer " + n.Token}}
	conn := &flushOnRead{cork.Conn{Timeout: patience}}
	dialer := &http.Client{Transport: &http.Transport{TLSClientConfig: n.fleet.Server.TLS, DialContext: conn.dial}}
	//nolint:bodyclose // The library owns the body.
	socket, _, err := websocket.Dial(ctx, n.fleet.url+wire.Path, &websocket.DialOptions{HTTPClient: dialer, HTTPHeader: header})
	if err != nil {
		return err
	}
	defer socket.CloseNow()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { socket.CloseNow() })
	socket.SetReadLimit(wire.MaxFrameBytes)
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
			n.sendInventory()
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

func (n *simulatedNode) sendInventory() {
	n.send(&wire.Inventory{Request: wire.Request{ID: "inventory"}, Agents: n.holdings()})
}

func (n *simulatedNode) holdings() []wire.Held {
	all := make([]wire.Held, 0, len(n.held))
	for _, h := range n.held {
		all = append(all, h)
	}
	return all
}

func (n *simulatedNode) receive(message []byte) error {
	frame, bad := wire.Decode(message)
	if bad != nil {
		return bad
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch f := frame.(type) {
	case *wire.Invoke:
		return n.invoke(f)
	case *wire.Reply:
		return n.granted(f)
	case *wire.Refusal:
		if f.ID == registerID {
			return fmt.Errorf("the registration was refused: %w", fault.New(f.Code, "%s", f.Message))
		}
	}
	return nil
}

func (n *simulatedNode) invoke(f *wire.Invoke) error {
	if f.Action == wire.ActionProbe {
		n.send(&wire.Result{InvocationID: f.InvocationID, Output: wire.JSON(wire.Probed{Agents: n.holdings()})})
		return nil
	}
	var about wire.Stop // a launch has its name in the same field
	if err := json.Unmarshal(f.Input, &about); err != nil {
		return err
	}
	if f.Action != wire.ActionRelease {
		n.send(&wire.AgentRegister{Request: wire.Request{ID: grantPrefix + f.InvocationID}, Name: about.Name, InvocationID: f.InvocationID})
		return nil
	}
	delete(n.held, about.AgentID)
	n.send(&wire.Accept{InvocationID: f.InvocationID})
	n.report(f.InvocationID, wire.JSON(wire.Released{Released: true, ProcessAbsent: true, Exit: &wire.Exit{Signal: "SIGTERM", Stable: true, Stopped: true}}))
	return nil
}

func (n *simulatedNode) granted(f *wire.Reply) error {
	if invocationID, isGrant := strings.CutPrefix(f.ID, grantPrefix); isGrant {
		var grant wire.Grant
		if err := json.Unmarshal(f.Data, &grant); err != nil {
			return err
		}
		n.held[grant.AgentID] = wire.Held{AgentID: grant.AgentID, Name: grant.Name, InvocationID: invocationID}
		n.report(invocationID, wire.JSON(wire.Spawned{Spawned: true, Stable: true}))
	} else if f.ID == registerID {
		var shown api.Node
		if err := json.Unmarshal(f.Data, &shown); err != nil {
			return err
		}
		n.onlineSince.CompareAndSwap(nil, &shown.StatusSince.Time)
		n.sendInventory()
		select {
		case n.linked <- struct{}{}:
		default:
		}
	}
	return nil
}

// report need not repeat a result that is lost: the server asks again on a new link.
func (n *simulatedNode) report(invocationID string, output []byte) {
	n.send(&wire.Result{Request: wire.Request{ID: "result"}, InvocationID: invocationID, Output: output})
}
