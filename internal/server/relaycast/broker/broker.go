// Package broker translates the link of a node that speaks only Relaycast's
// frames, such as Relay's broker, to and from package wire.
//
// A broker says "spawned" of a child that is already dead, and "released" of any
// name. The translator passes those on as claims, and gives the reconciler the
// one thing that it needs to check them: a probe. A broker deals with dispatches
// in order and lists its agents at each change, so the list that it last sent
// before answering a dispatch is newer than that dispatch. The probe is the
// release of a name that no agent can have.
//
// The translator keeps nothing that matters beyond its link, and decides nothing.
package broker

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Config is what a Translator knows of its link.
type Config struct {
	// Node is the token's node, as it was when the link opened.
	Node *projections.Node
	// IsNode reports whether any node of the workspace has an id.
	IsNode func(id string) bool
	// Send queues a frame for the broker, by way of Encode.
	Send func(wire.Frame)
	Now  func() time.Time
}

// Translator stands between one link and the workspace. Any goroutine may use it.
type Translator struct {
	cfg Config

	mu sync.Mutex
	profile
	evidence
	dispatches
	// positions has the last delivery that each agent was sent, by its name.
	positions map[string]position
	// replies has what to make of the reply to a request, by the request's id.
	replies map[string]func(json.RawMessage) json.RawMessage
}

// Speaks reports whether a link that begins with this message needs a Translator.
func Speaks(first []byte) bool {
	f, _ := wire.Decode(first)
	register, ok := f.(*wire.Register)
	return ok && register.Protocol == 0 &&
		!slices.ContainsFunc(register.Capabilities, func(c events.Capability) bool { return strings.HasPrefix(c.Name, names.Reserved) })
}

// New returns the Translator of a new link.
func New(cfg Config) *Translator {
	return &Translator{
		cfg:        cfg,
		dispatches: dispatches{spawns: map[string]*spawn{}, stops: map[string]bool{}},
		positions:  map[string]position{},
		replies:    map[string]func(json.RawMessage) json.RawMessage{},
	}
}

// Decode returns the frames that a broker's message means.
func (t *Translator) Decode(message []byte) ([]wire.Frame, *fault.Error) {
	f, err := wire.Decode(message)
	if err != nil {
		return nil, err
	}
	if gone, ok := f.(*wire.AgentDeregister); ok && t.delayExit(*gone) {
		if gone.ID != "" {
			t.cfg.Send(&wire.Reply{ID: gone.ID, OK: true, Data: json.RawMessage("{}")})
		}
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	frames, err := t.translate(f, message)
	if err != nil {
		return nil, err
	}
	return append(frames, t.dueExits()...), nil
}

func (t *Translator) translate(f wire.Frame, message []byte) ([]wire.Frame, *fault.Error) {
	switch f := f.(type) {
	case *wire.Register:
		return t.register(f, message)
	case *wire.Heartbeat:
		return t.heartbeat(f, message), nil
	case *wire.Inventory:
		t.listed(f.Agents)
		return append(t.promote(!t.sidecar()), f), nil
	case *wire.AgentRegister:
		t.onReply(f.ID, func(data json.RawMessage) json.RawMessage { return t.grant(f.InvocationID, data) })
	case *wire.AgentDeregister:
		t.unlist(f.AgentID, f.Name)
	case *wire.Result:
		return []wire.Frame{t.result(f)}, nil
	}
	return []wire.Frame{f}, nil
}

func (t *Translator) onReply(id string, reshape func(json.RawMessage) json.RawMessage) {
	if id != "" {
		t.replies[id] = reshape
	}
}

// Encode returns the messages that say a frame to a broker.
func (t *Translator) Encode(f wire.Frame) [][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch f := f.(type) {
	case *wire.Reply:
		if reshape := t.replies[f.ID]; reshape != nil {
			delete(t.replies, f.ID)
			return [][]byte{wire.Encode(&wire.Reply{ID: f.ID, OK: true, Data: reshape(f.Data)})}
		}
	case *wire.Refusal:
		delete(t.replies, f.ID)
	case *wire.Invoke:
		return [][]byte{wire.Encode(t.invoke(f))}
	case *wire.Deliver:
		return t.deliver(f)
	}
	return [][]byte{wire.Encode(f)}
}

// view decodes the fields of T from JSON that is known to be well formed. One of the wrong type stays zero.
func view[T any](message []byte) (v T) {
	_ = json.Unmarshal(message, &v)
	return v
}
