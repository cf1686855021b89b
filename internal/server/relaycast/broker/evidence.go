package broker

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

const (
	// nobody is a name that no agent can have, so its release stops nothing.
	nobody = names.Reserved + "probe"
	// probePrefix begins the id under which a probe is sent.
	probePrefix = nobody + ":"
)

// evidence is what the broker last said that it runs.
type evidence struct {
	held []wire.Held
	// known says that it has sent a list on this link.
	known bool
	// idle says that its last heartbeat counted no agent. Some brokers send no list while that is so.
	idle bool
}

func (e *evidence) listed(held []wire.Held) { e.held, e.known = held, true }

func (e *evidence) unlist(agentID, name string) {
	// The slice is shared with a frame that the workspace may be reading.
	e.held = slices.DeleteFunc(slices.Clone(e.held), func(h wire.Held) bool {
		return h.AgentID == "" && h.Name == name || h.AgentID != "" && h.AgentID == agentID
	})
}

func (t *Translator) heartbeat(f *wire.Heartbeat, message []byte) []wire.Frame {
	f.NodeID = t.ownID(f.NodeID)
	beat := view[struct {
		ActiveAgents *int `json:"active_agents"`
		Capabilities []struct {
			Name     string
			Metadata struct{ Names []string }
		}
	}](message)
	t.idle = beat.ActiveAgents != nil && *beat.ActiveAgents == 0
	for _, c := range beat.Capabilities {
		if c.Name != capLiveAgents || c.Metadata.Names == nil {
			continue
		}
		frames, live := append(t.promote(true), f), make([]wire.Held, len(c.Metadata.Names))
		for i, name := range c.Metadata.Names {
			live[i].Name = name
		}
		if !t.known || !maps.Equal(nameSet(live), nameSet(t.held)) {
			t.listed(live)
			frames = append(frames, &wire.Inventory{Agents: live})
		}
		return frames
	}
	return []wire.Frame{f}
}

func nameSet(held []wire.Held) map[string]bool {
	set := make(map[string]bool, len(held))
	for _, h := range held {
		set[h.Name] = true
	}
	return set
}

// roundTrip is a dispatch that changes nothing, and that every broker answers.
func roundTrip(id string) *wire.Invoke { return release(id, nobody) }

// probed answers a probe, once the broker has answered its round trip in any way.
func (e *evidence) probed(id string) *wire.Result {
	if !e.known && !e.idle {
		return &wire.Result{InvocationID: id, Error: "the broker has not listed its agents"}
	}
	return &wire.Result{InvocationID: id, Output: wire.JSON(wire.Probed{Agents: e.held})}
}
