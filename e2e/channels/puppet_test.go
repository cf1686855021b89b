package channels_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/wire"
)

// puppet is a node with no processes, so that a test can have a thousand agents
// and say when and how each one ends.
type puppet struct {
	w    *rig.Workspace
	node api.Node

	mu     sync.Mutex
	socket *websocket.Conn
	// held has each agent until the server acknowledges its exit.
	held map[string]wire.Held
}

func newPuppet(w *rig.Workspace, name string) *puppet {
	node, err := w.Client.EnrolNode(w.Context(), api.NewNode{Name: name})
	must(w.T, err)
	p := &puppet{w: w, node: node, held: map[string]wire.Held{}}
	p.link()
	w.Eventually(name+" to be ready", func() bool {
		node, err := w.Client.Node(w.Context(), name)
		return err == nil && node.Ready
	})
	return p
}

// link connects, and repeats the exits that were not acknowledged.
func (p *puppet) link() {
	header := http.Header{"Authorization": {"Bearer " + p.node.Token}}
	socket, _, err := websocket.Dial(p.w.Context(), p.w.Server.URL+wire.Path, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // the library closes it
	must(p.w.T, err)
	socket.SetReadLimit(wire.MaxFrameBytes)
	p.w.T.Cleanup(func() { socket.CloseNow() })
	go func() {
		for {
			_, message, err := socket.Read(p.w.T.Context())
			if err != nil {
				return
			}
			if f, refusal := wire.Decode(message); refusal == nil {
				p.answer(f)
			}
		}
	}()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.socket = socket
	p.send(&wire.Register{Request: wire.Request{ID: "hello"}, Name: p.node.Name, NodeID: p.node.ID, NodeProfile: events.NodeProfile{
		Version: "muster/1.0.0", Protocol: wire.Protocol,
		Capabilities: []events.Capability{{Name: wire.CapSpawn + "puppet"}, {Name: wire.CapRelease}, {Name: wire.CapExits}, {Name: wire.CapProbe}},
	}})
	for id, agent := range p.held {
		if agent.Exited {
			p.deregister(id)
		}
	}
}

// send loses the frame if the server has been killed.
func (p *puppet) send(f wire.Frame) {
	_ = p.socket.Write(p.w.T.Context(), websocket.MessageText, wire.Encode(f))
}

func (p *puppet) deregister(agentID string) {
	p.send(&wire.AgentDeregister{Request: wire.Request{ID: agentID}, AgentID: agentID})
}

func (p *puppet) list() []wire.Held { return slices.AppendSeq([]wire.Held{}, maps.Values(p.held)) }

// answer gives each request the id of what it is about: an invocation, or an agent that has ended.
func (p *puppet) answer(f wire.Frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch f := f.(type) {
	case *wire.Invoke:
		var launch wire.Launch
		if f.Action == wire.ActionProbe {
			p.send(&wire.Result{InvocationID: f.InvocationID, Output: wire.JSON(wire.Probed{Agents: p.list()})})
		} else if strings.HasPrefix(f.Action, wire.CapSpawn) && json.Unmarshal(f.Input, &launch) == nil {
			p.send(&wire.AgentRegister{Request: wire.Request{ID: f.InvocationID}, Name: launch.Name, InvocationID: f.InvocationID})
		}
	case *wire.Reply:
		var grant wire.Grant
		if delete(p.held, f.ID); strings.HasPrefix(f.ID, "inv_") && json.Unmarshal(f.Data, &grant) == nil {
			p.held[grant.AgentID] = wire.Held{AgentID: grant.AgentID, Name: grant.Name, InvocationID: f.ID}
			p.send(&wire.Result{InvocationID: f.ID, Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})})
		}
	}
}

// exit deregisters an agent, with no details.
func (p *puppet) exit(agentID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	agent := p.held[agentID]
	agent.Exited = true
	p.held[agentID] = agent
	p.deregister(agentID)
}

// forget drops an agent without a word, and sends an inventory that lacks it.
func (p *puppet) forget(agentID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, agentID)
	p.send(&wire.Inventory{Request: wire.Request{ID: "inventory"}, Agents: p.list()})
}

func puppetSpawn(name string) api.SpawnInput {
	return api.SpawnInput{Name: name, Harness: "puppet", StableMs: new(int64(0))}
}
