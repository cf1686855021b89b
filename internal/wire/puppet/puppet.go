// Package puppet plays an honest node that has no processes, so that its agents
// start and stop at once. The load generator and the tests of the server use it.
// It only chooses what to say: its user owns the link.
package puppet

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/goccy/go-json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// grantPrefix comes before an invocation's id in the request for its grant.
const grantPrefix = "grant:"

// Dial opens a node's link, and sends nothing. A nil client means the default one.
func Dial(ctx context.Context, client *http.Client, serverURL, token string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}
	socket, _, err := websocket.Dial(ctx, serverURL+wire.Path, options) //nolint:bodyclose // The library owns the body.
	if err == nil {
		socket.SetReadLimit(wire.MaxFrameBytes)
	}
	return socket, err
}

// Profile is that of a node which offers one harness, and can prove its starts and stops.
func Profile(harness string) events.NodeProfile {
	return events.NodeProfile{Version: "muster/1.0.0", Protocol: wire.Protocol, Capabilities: []events.Capability{
		{Name: wire.CapSpawn + harness, Metadata: events.CapabilityMetadata{AllowArgs: true, AllowEnv: []string{"*"}}},
		{Name: wire.CapRelease}, {Name: wire.CapAccept}, {Name: wire.CapExits}, {Name: wire.CapProbe},
	}}
}

// Agents are those that a node holds, by id. They belong to one goroutine at a time.
type Agents map[string]wire.Held

// Answer returns the frames that muster's own node would send on getting this one.
func (a Agents) Answer(frame wire.Frame) []wire.Frame {
	switch f := frame.(type) {
	case *wire.Invoke:
		return a.invoked(f)
	case *wire.Reply:
		var grant wire.Grant
		if invocationID, isGrant := strings.CutPrefix(f.ID, grantPrefix); isGrant && json.Unmarshal(f.Data, &grant) == nil {
			a[grant.AgentID] = wire.Held{AgentID: grant.AgentID, Name: grant.Name, InvocationID: invocationID}
			return []wire.Frame{result(invocationID, wire.JSON(wire.Spawned{Spawned: true, Stable: true}))}
		}
		delete(a, f.ID) // An exit is reported under its agent's id, and forgotten once acknowledged.
	}
	return nil
}

func (a Agents) invoked(f *wire.Invoke) []wire.Frame {
	var about wire.Stop // A launch has its name in the same field.
	switch {
	case f.Action == wire.ActionProbe:
		return []wire.Frame{&wire.Result{InvocationID: f.InvocationID, Output: wire.JSON(wire.Probed{Agents: a.list()})}}
	case json.Unmarshal(f.Input, &about) != nil:
	case f.Action == wire.ActionRelease:
		delete(a, about.AgentID)
		proof := wire.Released{Released: true, ProcessAbsent: true, Exit: &wire.Exit{Signal: "SIGTERM", Stable: true, Stopped: true}}
		return []wire.Frame{&wire.Accept{InvocationID: f.InvocationID}, result(f.InvocationID, wire.JSON(proof))}
	case strings.HasPrefix(f.Action, wire.CapSpawn):
		return []wire.Frame{&wire.AgentRegister{Request: wire.Request{ID: grantPrefix + f.InvocationID}, Name: about.Name, InvocationID: f.InvocationID}}
	}
	return nil
}

// A result that is lost need not be repeated, because the server asks again on a new link.
func result(invocationID string, output []byte) wire.Frame {
	return &wire.Result{Request: wire.Request{ID: "result"}, InvocationID: invocationID, Output: output}
}

// Exit ends an agent, and returns a report with no details. The agent is held until that is acknowledged.
func (a Agents) Exit(agentID string) wire.Frame {
	agent := a[agentID]
	agent.Exited = true
	a[agentID] = agent
	return &wire.AgentDeregister{Request: wire.Request{ID: agentID}, AgentID: agentID}
}

// Inventory returns the frame that lists all the agents.
func (a Agents) Inventory() wire.Frame {
	return &wire.Inventory{Request: wire.Request{ID: "inventory"}, Agents: a.list()}
}

func (a Agents) list() []wire.Held {
	return slices.AppendSeq(make([]wire.Held, 0, len(a)), maps.Values(a))
}
