package broker

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

const (
	// capCursor asks for delivery_ack_seq in each grant. The brokers that have it all keep an inventory.
	capCursor = "relay:delivery-cursor-v1"
	// capLiveAgents, in a heartbeat, carries the names of the agents that run.
	capLiveAgents = "relay:live-agents:v1"
	kindCapacity  = "capacity"
	// brokerProvider is the provider's name in a broker's own frames, and brokerProduct begins its version.
	brokerProvider = "broker"
	brokerProduct  = "relay-broker/"
)

// profile is what the node has said and shown of itself.
type profile struct {
	said events.NodeProfile
	// alias is the id by which it knows itself. A broker makes up its own, and
	// keeps to it even when it enrols under the name of a node that has another.
	alias string
	// confirms says that its lists can be taken as evidence.
	confirms bool
}

func (p *profile) has(capability string) bool {
	return slices.ContainsFunc(p.said.Capabilities, func(c events.Capability) bool { return c.Name == capability })
}

// sidecar reports whether the harnesses are those of a second process beside an
// old broker. Such a pair sends inventories, and leaves dead agents in them.
func (p *profile) sidecar() bool {
	return !p.has(wire.CapRelease) && slices.ContainsFunc(p.said.Capabilities, func(c events.Capability) bool {
		return strings.HasPrefix(c.Name, wire.CapSpawn) && c.Kind == wire.KindAction
	})
}

func (t *Translator) register(f *wire.Register, message []byte) ([]wire.Frame, *fault.Error) {
	node := t.cfg.Node
	provider := view[struct{ Provider struct{ Name string } }](message).Provider.Name
	if provider != "" && provider != brokerProvider && node.Described && strings.HasPrefix(node.Profile.Version, brokerProduct) {
		// Each would replace the other's link, for ever.
		return nil, fault.New(fault.NotSupported, "node %s is a broker's, and a node has one link: enrol the provider %.128q as a node of its own", node.Name, provider)
	}
	if names.Normal(f.Name) == node.Name && !t.cfg.IsNode(f.NodeID) {
		t.alias = f.NodeID
	}
	t.said = f.NodeProfile
	t.said.Capabilities = nil
	for _, c := range f.Capabilities {
		// Without metadata, placement refuses args and env, which a broker would ignore.
		t.said.Capabilities = append(t.said.Capabilities, events.Capability{Name: c.Name, Kind: kindOf(c)})
	}
	// What it showed on an earlier link still counts, or each reconnection would begin with a spell of doubt.
	shown := node.CanConfirm() && !node.Exact() && node.Profile.Version == f.Version
	t.confirms = t.confirms || !t.sidecar() && (shown || t.has(capCursor))

	said := t.said.Capabilities
	t.onReply(f.ID, func(data json.RawMessage) json.RawMessage { return acceptAll(said, data) })
	registration := t.registration()
	registration.Request, registration.NodeID = f.Request, t.ownID(f.NodeID)
	return []wire.Frame{registration}, nil
}

func kindOf(c events.Capability) string {
	switch {
	case c.Kind != "":
		return c.Kind
	case c.Name == wire.CapRelease || strings.HasPrefix(c.Name, wire.CapSpawn) || strings.HasPrefix(c.Name, "relay:"):
		return kindCapacity
	}
	return wire.KindAction
}

func (t *Translator) ownID(claimed string) string {
	if claimed == t.alias {
		return t.cfg.Node.ID
	}
	return claimed
}

func (t *Translator) registration() *wire.Register {
	f := &wire.Register{Name: t.cfg.Node.Name, NodeProfile: t.said}
	if t.confirms {
		f.Capabilities = append(slices.Clip(f.Capabilities), events.Capability{Name: wire.CapProbe})
	}
	return f
}

// promote registers the node again if it has just shown, for the first time, that it can give evidence.
func (t *Translator) promote(shown bool) []wire.Frame {
	if !shown || t.confirms {
		return nil
	}
	t.confirms = true
	return []wire.Frame{t.registration()}
}

// acceptAll adds to a node's record the list without which the SDK's provider gives up.
func acceptAll(capabilities []events.Capability, node json.RawMessage) json.RawMessage {
	type acceptance struct {
		events.Capability
		Accepted bool `json:"accepted"`
	}
	accepted := make([]acceptance, len(capabilities))
	for i, c := range capabilities {
		accepted[i] = acceptance{c, true}
	}
	return wire.JSON(struct {
		api.Node
		Accepted []acceptance `json:"accepted_capabilities"`
	}{view[api.Node](node), accepted})
}
