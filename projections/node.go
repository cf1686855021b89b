package projections

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// Node is a machine that runs agents.
type Node struct {
	ID        string           `json:"id"`
	Name      string           `json:"name"`
	TokenHash string           `json:"token_hash"`
	MachineID string           `json:"machine_id,omitempty"`
	Kind      string           `json:"kind"`
	Role      string           `json:"role"`
	Grant     events.NodeGrant `json:"grant,omitzero"`
	Pool      Membership       `json:"pool,omitzero"`
	// Profile holds only the version until the node first links. Described is true from then on.
	Profile     events.NodeProfile `json:"profile,omitzero"`
	Described   bool               `json:"described,omitempty"`
	Unsupported string             `json:"unsupported,omitempty"`

	Online        bool                 `json:"online,omitempty"`
	StatusSince   events.Time          `json:"status_since"`
	OfflineReason events.OfflineReason `json:"offline_reason,omitempty"`
	// Quarantine says why the node is in quarantine, if it is.
	Quarantine string `json:"quarantine,omitempty"`
	// Failing maps each harness whose spawns keep failing on the node to the reason.
	Failing map[string]string `json:"failing,omitempty"`
	Drained bool              `json:"drained,omitempty"`
	Removed bool              `json:"removed,omitempty"`

	// Agents counts the node's agents on the roster. Reserved counts the slots held by spawns that have no agent
	// yet.
	Agents   int `json:"agents,omitempty"`
	Reserved int `json:"reserved,omitempty"`

	CreatedAt events.Time `json:"created_at"`
	Trail     Trail       `json:"trail"`
}

var nodes = define(table[Node]{
	name: "node",
	// A removed node stays until the reconciler has dealt with what it held.
	live: func(n *Node) bool { return !n.Removed || n.Used() > 0 },
	index: func(n *Node) (found paths) {
		if !n.Removed {
			found = paths{{"name", n.Name}, {"rank", n.rank(), n.Name}}
		}
		if !n.Removed && n.Pool.Name != "" {
			found[2] = path{"pool", n.Pool.Name, n.ID}
		}
		return found
	},
	stored: (*Node).keys,
})

func (n *Node) keys() []string {
	switch {
	case n.Removed:
		return nil
	case n.Pool.Name != "":
		return []string{key("name", n.Name), key("pool", n.Pool.Name, n.ID)}
	}
	return []string{key("name", n.Name)}
}

// rank returns a key that sorts nodes for placement: online first, then by load, then by slots used.
func (n *Node) rank() string {
	k := append(make([]byte, 0, 9), 0)
	if !n.Online {
		k[0] = 1
	}
	k = binary.BigEndian.AppendUint32(k, uint32(min(n.Load(), 1)*1e6))
	return string(binary.BigEndian.AppendUint32(k, uint32(n.Used())))
}

// Node returns the node with this id, removed or not, or nil.
func (s *State) Node(id string) *Node { return nodes.get(s, id) }

// FindNode returns the node with this name, or else this id, or nil.
func (s *State) FindNode(nameOrID string) *Node {
	if n := cmp.Or(nodes.first(s, key("name", nameOrID)), nodes.getLive(s, nameOrID)); n != nil && !n.Removed {
		return n
	}
	return nil
}

// Nodes returns the live nodes by id.
func (s *State) Nodes() []*Node { return nodes.allLive(s) }

// NodesByLoad yields online nodes before offline ones, then by lowest load,
// fewest agents and name. No event may be applied meanwhile.
func (s *State) NodesByLoad() iter.Seq[*Node] { return nodes.walk(s, key("rank")) }

// Ref names the node in an event.
func (n *Node) Ref() events.NodeRef { return events.NodeRef{NodeID: n.ID, NodeName: n.Name} }

// Used is the number of slots that are taken.
func (n *Node) Used() int { return n.Agents + n.Reserved }

// MaxAgents is the lower of the node's own limit and the operator's. 0 is no limit.
func (n *Node) MaxAgents() int {
	own, granted := n.Profile.MaxAgents, n.Grant.MaxAgents
	if own > 0 && granted > 0 {
		return min(own, granted)
	}
	return max(own, granted)
}

// Full reports whether every slot is taken.
func (n *Node) Full() bool { return n.MaxAgents() > 0 && n.Used() >= n.MaxAgents() }

// Load is the share of slots that are taken, and 0 where there is no limit.
func (n *Node) Load() float64 {
	if n.MaxAgents() == 0 {
		return 0
	}
	return float64(n.Used()) / float64(n.MaxAgents())
}

// HasTag reports whether the node or its operator gave it this tag.
func (n *Node) HasTag(tag string) bool {
	return slices.Contains(n.Profile.Tags, tag) || slices.Contains(n.Grant.Tags, tag)
}

// HasRepo reports whether the node has this repository key, as its own or in a tag.
func (n *Node) HasRepo(key string) bool {
	return slices.Contains(n.Profile.RepoKeys, key) || n.HasTag("repo:"+key)
}

// Capabilities are those that the node advertises. If no harness is among them,
// the operator's are added.
func (n *Node) Capabilities() []events.Capability {
	all := n.Profile.Capabilities
	if slices.ContainsFunc(all, isHarness) {
		return all
	}
	for _, name := range n.Grant.Capabilities {
		all = append(slices.Clip(all), events.Capability{Name: name, Kind: "capacity"})
	}
	return all
}

func isHarness(c events.Capability) bool { return strings.HasPrefix(c.Name, wire.CapSpawn) }

// Capability returns the node's capability of this name, or nil.
func (n *Node) Capability(name string) *events.Capability {
	all := n.Capabilities()
	if i := slices.IndexFunc(all, func(c events.Capability) bool { return c.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

// Exact reports whether the node starts a process only once its agent is
// registered, starts it at most once, and stops it by id. Any other node may be
// running whatever it was ever sent, and tells its agents apart only by name.
func (n *Node) Exact() bool { return n.Capability(wire.CapAccept) != nil }

// CanConfirm reports whether the node can give evidence of what it runs.
func (n *Node) CanConfirm() bool { return n.Capability(wire.CapProbe) != nil }

// Witness identifies the installation that speaks for the node now, or returns nil if that is unknown. For a node
// that declares none, it is the machine that enrolled.
func (n *Node) Witness() *events.Witness {
	if w := cmp.Or(n.Profile.Witness, events.Witness{MachineID: n.MachineID}); w.MachineID != "" {
		return &w
	}
	return nil
}

func (s *State) foldNode(e events.Event) {
	switch d := e.Data.(type) {
	case *events.NodeEnrolled:
		if old := nodes.get(s, d.NodeID); old == nil || old.Removed {
			nodes.replace(s, d.NodeID, old, &Node{ID: d.NodeID, CreatedAt: e.Time, StatusSince: e.Time})
		}
		s.editNode(e, d.NodeID, func(n *Node) {
			s.replaceBearer(n.TokenHash, d.TokenHash, bearer{events.TokenNode, n.ID})
			n.Name, n.TokenHash, n.MachineID, n.Kind, n.Role, n.Grant = d.NodeName, d.TokenHash, d.MachineID, d.Kind, d.Role, d.Grant
			n.Profile.Version = cmp.Or(d.Version, n.Profile.Version)
		})
		if d.EnrolmentID != "" {
			tokens.edit(s, d.EnrolmentID, func(t *Token) { t.UsedBy = d.NodeID })
		}
	case *events.NodeUpdated:
		s.editNode(e, d.NodeID, func(n *Node) { n.Profile, n.Unsupported, n.Described = d.Profile, d.Unsupported, true })
	case *events.NodeOnline:
		s.editNode(e, d.NodeID, func(n *Node) { n.Online, n.StatusSince, n.OfflineReason = true, e.Time, "" })
	case *events.NodeOffline:
		s.editNode(e, d.NodeID, func(n *Node) { n.Online, n.StatusSince, n.OfflineReason = false, e.Time, d.Reason })
	case *events.NodeQuarantined:
		s.editNode(e, d.NodeID, func(n *Node) { n.Quarantine = d.Detail })
	case *events.NodeRecovered:
		s.editNode(e, d.NodeID, func(n *Node) { n.Quarantine = "" })
	case *events.HarnessFailing:
		s.editNode(e, d.NodeID, func(n *Node) {
			failing := map[string]string{}
			maps.Copy(failing, n.Failing)
			failing[d.Capability], n.Failing = d.Detail, failing
		})
	case *events.HarnessRecovered:
		s.editNode(e, d.NodeID, func(n *Node) {
			n.Failing = maps.Clone(n.Failing)
			delete(n.Failing, d.Capability)
		})
	case *events.NodeDrained:
		s.editNode(e, d.NodeID, func(n *Node) { n.Drained = true })
	case *events.NodeUndrained:
		s.editNode(e, d.NodeID, func(n *Node) { n.Drained = false })
	case *events.NodeRemoved:
		s.editNode(e, d.NodeID, func(n *Node) {
			n.Removed = true
			bearers.remove(s, n.TokenHash)
		})
	}
}

func (s *State) editNode(e events.Event, id string, change func(*Node)) {
	nodes.edit(s, id, func(n *Node) {
		change(n)
		n.Trail = n.Trail.with(e)
	})
}

// takeSlots changes the counts of a node's agents and reservations.
func (s *State) takeSlots(nodeID string, agents, reserved int) {
	nodes.edit(s, nodeID, func(n *Node) { n.Agents, n.Reserved = n.Agents+agents, n.Reserved+reserved })
}
