package channels_test

import (
	"slices"
	"sync"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/wire/puppet"
)

// puppetNode is a node with no processes, so that a test can have a thousand agents
// and say when and how each one ends.
type puppetNode struct {
	w    *rig.Workspace
	node api.Node

	mu     sync.Mutex
	socket *websocket.Conn
	held   puppet.Agents
}

func newPuppet(w *rig.Workspace, name string) *puppetNode {
	node, err := w.Client.EnrolNode(w.Context(), api.NewNode{Name: name})
	must(w.T, err)
	p := &puppetNode{w: w, node: node, held: puppet.Agents{}}
	p.link()
	w.Eventually(name+" to be ready", func() bool {
		node, err := w.Client.Node(w.Context(), name)
		return err == nil && node.Ready
	})
	return p
}

// link connects, and repeats the exits that were not acknowledged.
func (p *puppetNode) link() {
	socket, err := puppet.Dial(p.w.Context(), nil, p.w.Server.URL, p.node.Token)
	must(p.w.T, err)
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
	profile := puppet.Profile("puppet")
	profile.Capabilities = slices.DeleteFunc(profile.Capabilities, func(c events.Capability) bool { return c.Name == wire.CapAccept })
	p.send(&wire.Register{Request: wire.Request{ID: "hello"}, Name: p.node.Name, NodeID: p.node.ID, NodeProfile: profile})
	for id, agent := range p.held {
		if agent.Exited {
			p.send(p.held.Exit(id))
		}
	}
}

// send loses the frame if the server has been killed.
func (p *puppetNode) send(f wire.Frame) {
	_ = p.socket.Write(p.w.T.Context(), websocket.MessageText, wire.Encode(f))
}

func (p *puppetNode) answer(f wire.Frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, answer := range p.held.Answer(f) {
		p.send(answer)
	}
}

// exit deregisters an agent, with no details.
func (p *puppetNode) exit(agentID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.send(p.held.Exit(agentID))
}

// forget drops an agent without a word, and sends an inventory that lacks it.
func (p *puppetNode) forget(agentID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, agentID)
	p.send(p.held.Inventory())
}

func puppetSpawn(name string) api.SpawnInput {
	return api.SpawnInput{Name: name, Harness: "puppet", StableMs: new(int64(0))}
}
