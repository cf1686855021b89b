package servertest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/wire/puppet"
)

// Harness is the one that a Node offers unless its Profile is changed.
const Harness = "stub"

// Node is a node with no processes, which says what its test tells it to. As a
// Caller it has the node's token. It belongs to one goroutine.
type Node struct {
	Caller
	ID, Name string
	// Profile is what Link registers. At first it has all of muster's capabilities.
	Profile events.NodeProfile
	Socket  *websocket.Conn

	// passed are frames that Ask read on its way to an answer.
	passed []wire.Frame
}

// Enrol returns a node that has not linked.
func (w *Workspace) Enrol(name string) *Node {
	w.t.Helper()
	enrolled := Data[api.Node](w.Post("/v1/nodes", api.NewNode{Name: name}))
	return &Node{Caller: w.server.As(enrolled.Token), ID: enrolled.ID, Name: enrolled.Name, Profile: puppet.Profile(Harness)}
}

// Node returns a node that is online.
func (w *Workspace) Node(name string) *Node {
	w.t.Helper()
	n := w.Enrol(name)
	n.Link()
	return n
}

// Dial opens a link and sends nothing.
func (n *Node) Dial() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
	defer cancel()
	socket, err := puppet.Dial(ctx, nil, n.server.URL(), n.Token)
	check(n.t, err)
	n.t.Cleanup(func() { socket.CloseNow() })
	n.Socket, n.passed = socket, nil
}

// Link dials and registers.
func (n *Node) Link() {
	n.t.Helper()
	n.Dial()
	n.Granted(&wire.Register{Request: Request(), Name: n.Name, NodeID: n.ID, NodeProfile: n.Profile})
}

// Request returns a new id for a frame that wants an answer.
func Request() wire.Request { return wire.Request{ID: rand.Text()} }

// Send writes a frame.
func (n *Node) Send(f wire.Frame) {
	n.t.Helper()
	check(n.t, n.Socket.Write(n.t.Context(), websocket.MessageText, wire.Encode(f)))
}

// Read returns the next frame, or why the link has ended.
func (n *Node) Read() (wire.Frame, error) {
	if len(n.passed) > 0 {
		f := n.passed[0]
		n.passed = n.passed[1:]
		return f, nil
	}
	return n.read(Patience)
}

func (n *Node) read(within time.Duration) (wire.Frame, error) {
	ctx, cancel := context.WithTimeout(n.t.Context(), within)
	defer cancel()
	_, message, err := n.Socket.Read(ctx)
	if err != nil {
		return nil, err
	}
	f, refusal := wire.Decode(message)
	if refusal != nil {
		return nil, refusal
	}
	return f, nil
}

// Next returns the node's next frame, which must be of this type.
func Next[F wire.Frame](n *Node) F {
	n.t.Helper()
	f, err := n.Read()
	check(n.t, err)
	wanted, ok := f.(F)
	if !ok {
		n.t.Fatalf("%s expected a %T, and got %.500s", n.Name, wanted, wire.Encode(f))
	}
	return wanted
}

// Ask sends a frame that has an id, and returns its reply's data or its refusal.
func (n *Node) Ask(request wire.Frame) (json.RawMessage, *wire.Refusal) {
	n.t.Helper()
	n.Send(request)
	for id := wire.RequestID(request); ; {
		f, err := n.read(Patience)
		check(n.t, err)
		if reply, ok := f.(*wire.Reply); ok && reply.ID == id {
			return reply.Data, nil
		} else if refusal, ok := f.(*wire.Refusal); ok && refusal.ID == id {
			return nil, refusal
		}
		n.passed = append(n.passed, f)
	}
}

// Granted is Ask for a frame that must not be refused.
func (n *Node) Granted(request wire.Frame) json.RawMessage {
	n.t.Helper()
	data, refusal := n.Ask(request)
	if refusal != nil {
		n.t.Fatalf("%s was refused %s: %s", wire.Encode(request), refusal.Code, refusal.Message)
	}
	return data
}

// Start takes the next frame, a spawn, and confirms it.
func (n *Node) Start() (launch wire.Launch, grant wire.Grant) {
	n.t.Helper()
	invoke := Next[*wire.Invoke](n)
	check(n.t, json.Unmarshal(invoke.Input, &launch))
	check(n.t, json.Unmarshal(n.Granted(&wire.AgentRegister{Request: Request(), Name: launch.Name, InvocationID: invoke.InvocationID}), &grant))
	n.Granted(&wire.Result{Request: Request(), InvocationID: invoke.InvocationID, Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})})
	return launch, grant
}

// Exit reports that an agent ended with a status.
func (n *Node) Exit(agentID string, code int) {
	n.t.Helper()
	n.Granted(&wire.AgentDeregister{Request: Request(), AgentID: agentID, Exit: &wire.Exit{Code: &code, Stable: true}})
}

// Spawn asks for an agent on a node, and has the node confirm it.
func (c Caller) Spawn(n *Node, name string) wire.Grant {
	c.t.Helper()
	Data[api.Invocation](c.Post("/v1/agents/spawn", api.SpawnInput{Name: name, Harness: Harness, Node: n.ID}))
	_, grant := n.Start()
	return grant
}

// Obey hands the link to a goroutine that confirms every spawn and proves every
// release, until the link ends. The test may still Send, but must not read.
func (n *Node) Obey() {
	obedient := *n
	go obedient.obey()
}

func (n *Node) obey() {
	for agents := (puppet.Agents{}); ; {
		f, err := n.read(time.Hour)
		if err != nil {
			return
		}
		for _, answer := range agents.Answer(f) {
			if n.Socket.Write(n.t.Context(), websocket.MessageText, wire.Encode(answer)) != nil {
				return
			}
		}
	}
}
