package relaycast_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

// broker plays one of version 11: it sends an inventory at each change, and no
// heartbeat lists its agents. Its agent "stillborn" dies at once, and "stubborn" outlives a release.
type broker struct {
	*servertest.Node
	t    *testing.T
	mu   sync.Mutex
	held map[string]wire.Held
}

func startBroker(t *testing.T, w *servertest.Workspace) {
	b := &broker{Node: w.Enrol("box"), t: t, held: map[string]wire.Held{}}
	b.Profile = events.NodeProfile{Version: "relay-broker/11.8.2", Capabilities: []events.Capability{{Name: "spawn:claude"}, {Name: wire.CapRelease}}}
	b.Link()
	b.Granted(&wire.Inventory{Request: servertest.Request(), Agents: []wire.Held{}})
	go func() {
		for f, err := b.Read(); err == nil; f, err = b.Read() {
			b.take(f)
		}
	}()
}

func (b *broker) take(f wire.Frame) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var named struct {
		Name    string `json:"name"`
		AgentID string `json:"agent_id"`
	}
	switch f := f.(type) {
	case *wire.Invoke:
		_ = json.Unmarshal(f.Input, &named)
		if f.Action != wire.ActionRelease {
			b.say(&wire.AgentRegister{Request: wire.Request{ID: f.InvocationID}, Name: named.Name, InvocationID: f.InvocationID})
			return
		}
		if named.Name != "stubborn" {
			b.drop(named.Name)
		}
		b.say(&wire.Result{InvocationID: f.InvocationID, Output: []byte(`{"released":true}`)})
	case *wire.Reply:
		_ = json.Unmarshal(f.Data, &named)
		b.held[named.Name] = wire.Held{AgentID: named.AgentID, Name: named.Name, InvocationID: f.ID}
		b.list()
		if named.Name == "stillborn" {
			b.drop(named.Name)
		}
		b.say(&wire.Result{InvocationID: f.ID, Output: []byte(`{"spawned":true}`)})
	}
}

func (b *broker) drop(name string) {
	if _, held := b.held[name]; held {
		delete(b.held, name)
		b.list()
	}
}

func (b *broker) list() {
	b.say(&wire.Inventory{Agents: slices.SortedFunc(maps.Values(b.held), func(x, y wire.Held) int { return cmp.Compare(x.Name, y.Name) })})
}

func (b *broker) say(f wire.Frame) {
	_ = b.Socket.Write(b.t.Context(), websocket.MessageText, wire.Encode(f)) // the next read finds a failure
}

// outcome waits for the end of the invocation that a reply acknowledges.
func outcome(c servertest.Caller, ack servertest.Reply) api.Invocation {
	v := servertest.Data[api.Invocation](ack)
	return servertest.Data[api.Invocation](c.Get("/v1/actions/" + v.Action + "/invocations/" + v.ID + "?wait=60000"))
}

func asBroker(c servertest.Caller) servertest.Caller {
	return c.With("X-Relaycast-Origin-Client", "@relaycast/sdk-rust").With("X-Relaycast-Origin-Actor", "agent-relay-cli/cli")
}
