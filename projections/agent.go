package projections

import (
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/steering"
)

// Agent is a present or past roster entry: either one launch of a process, or an identity, which has no node.
type Agent struct {
	ID        string                     `json:"id"`
	Name      string                     `json:"name"`
	TokenHash string                     `json:"token_hash"`
	Kind      string                     `json:"kind"`
	Persona   string                     `json:"persona,omitempty"`
	Metadata  map[string]json.RawMessage `json:"metadata,omitempty"`
	Channels  []api.Membership           `json:"channels,omitempty"`

	NodeID string `json:"node_id,omitempty"`
	// SpawnID is the invocation that launched it, if any did.
	SpawnID    string `json:"spawn_id,omitempty"`
	Harness    string `json:"harness,omitempty"`
	SessionRef string `json:"session_ref,omitempty"`
	PID        int    `json:"pid,omitempty"`
	LogPath    string `json:"log_path,omitempty"`
	// ParentID is the entry that spawned the agent. Owned is true if the agent must end when that entry does.
	ParentID string        `json:"parent_id,omitempty"`
	Owned    bool          `json:"owned,omitempty"`
	Labels   events.Labels `json:"labels,omitempty"`
	Rights   events.Rights `json:"rights,omitempty"`
	// KeyID is the narrow key that the entry descends from, if any. Its token has that key's scopes and limits.
	KeyID string `json:"key_id,omitempty"`
	// Witness identifies the installation of the node that registered the agent, if it was known.
	Witness  *events.Witness  `json:"witness,omitempty"`
	Worktree *events.Worktree `json:"worktree,omitempty"`
	// Callers are told of its exit: those who spawned or released it. "" is the workspace key.
	Callers []string `json:"callers,omitempty"`

	// Activity is nil until there is evidence, or someone has steered it.
	Activity *steering.Activity `json:"activity,omitempty"`

	// Deferred is set while the entry is only a name reserved for a pool's agent, with no process yet.
	Deferred *events.AgentDeferred `json:"deferred,omitempty"`

	// Started and Left are the sequences at which it was confirmed and left the roster, or 0.
	Started  uint64              `json:"started,omitempty"`
	Left     uint64              `json:"left,omitempty"`
	Stopping bool                `json:"stopping,omitempty"`
	Exit     *events.AgentExited `json:"exit,omitempty"`
	// Absent says that its node has proved the process gone, at the exit or later.
	Absent bool `json:"absent,omitempty"`

	// The fields below are not tagged omitzero, because the encoder's check costs more than writing them does.
	CreatedAt events.Time  `json:"created_at"`
	UpdatedAt events.Time  `json:"updated_at"`
	LeftAt    events.Time  `json:"left_at"`
	Cause     events.Cause `json:"cause"`
	Trail     Trail        `json:"trail"`
}

var agents = define(table[Agent]{
	name:    "agent",
	live:    (*Agent).OnRoster,
	bulk:    (*Agent).bulk,
	dormant: func(a *Agent) bool { return a.Started != 0 && !a.Stopping },
	index:   func(a *Agent) paths { return paths{{"name", a.Name}, {"node", a.NodeID, a.ID}, a.ownerPath()} },
	upgrade: (*Agent).findParent,
	tally:   (*Agent).tally,
	stored: func(a *Agent) []string {
		if a.OnRoster() {
			return append(append(a.channelKeys(), labelKeys(labelIndex, a.Labels, a.ID)...), key("node", a.NodeID, a.ID))
		}
		return append(labelKeys(leftLabelIndex, a.Labels, padded(a.Left)), key("left", padded(a.Left)))
	},
})

// lastUses holds, for every name that has not been forgotten, the latest launch or identity that had it.
var lastUses = define(table[events.AgentRef]{name: "name"})

// OnRoster reports whether the entry still holds its name.
func (a *Agent) OnRoster() bool { return a.Left == 0 }

func (a *Agent) bulk() (bytes int) {
	for name, value := range a.Metadata {
		bytes += len(name) + len(value)
	}
	if a.Deferred != nil {
		bytes += len(a.Deferred.Input)
	}
	if a.Exit != nil {
		bytes += len(a.Exit.Result)
	}
	return bytes + len(a.Persona)
}

// Ref names the agent in an event.
func (a *Agent) Ref() events.AgentRef {
	return events.AgentRef{AgentID: a.ID, AgentName: a.Name, NodeID: a.NodeID, InvocationID: a.SpawnID}
}

// Agent returns the entry with this id, on the roster or not, or nil.
func (s *State) Agent(id string) *Agent { return agents.get(s, id) }

// AgentNamed returns the roster entry with this name, or nil.
func (s *State) AgentNamed(name string) *Agent { return agents.first(s, key("name", name)) }

// AgentsOn returns a node's agents, oldest first.
func (s *State) AgentsOn(nodeID string) []*Agent { return agents.all(s, key("node", nodeID)) }

// AgentsInDoubt is like [State.AgentsOn], but may leave out running agents for which `vouched` returns true. That
// saves unpacking their rows.
func (s *State) AgentsInDoubt(nodeID string, vouched func(agentID string) bool) (doubted []*Agent) {
	for id := range agents.ids(s, key("node", nodeID)) {
		if agents.cache(s).rows[id].packed == nil || !vouched(id) {
			doubted = append(doubted, agents.getLive(s, id))
		}
	}
	return doubted
}

// LastUse returns the latest entry that had this name, or nil. If the latest use
// was a spawn that was cancelled before it registered, there is no agent id.
func (s *State) LastUse(name string) *events.AgentRef { return lastUses.get(s, name) }

func (s *State) foldAgent(e events.Event) {
	switch d := e.Data.(type) {
	case *events.AgentRegistered:
		a := &Agent{
			ID: d.AgentID, Name: d.AgentName, TokenHash: d.TokenHash, Kind: "agent",
			NodeID: d.NodeID, SpawnID: d.InvocationID, Harness: d.Harness, SessionRef: d.SessionRef, Rights: d.Rights, Cause: e.Cause,
		}
		if spawn := invocations.getLive(s, d.InvocationID); spawn != nil && spawn.Spawn != nil {
			a.Metadata, a.Labels, a.ParentID, a.Owned = spawn.Spawn.Metadata, spawn.Spawn.Labels, spawn.CallerID, spawn.Spawn.Owned
			a.KeyID = spawn.Spawn.KeyID
		}
		if n := nodes.get(s, d.NodeID); n != nil {
			a.Witness = n.Witness()
		}
		s.joinRoster(e, a)
		s.takeSlots(d.NodeID, +1, 0)
	case *events.IdentityRegistered:
		a := &Agent{ID: d.AgentID, Name: d.AgentName, TokenHash: d.TokenHash, Kind: d.Kind, Persona: d.Persona, Metadata: d.Metadata, Rights: d.Rights}
		s.joinRoster(e, s.confine(a, e.Cause.Actor))
	case *events.AgentStarted:
		s.editAgent(e, d.AgentID, func(a *Agent) { a.Started, a.PID, a.LogPath = e.Sequence, d.PID, d.LogPath })
	case *events.AgentStopRequested:
		if s.isOwn(d.AgentRef) {
			s.editAgent(e, d.AgentID, func(a *Agent) { a.Stopping, a.Absent = true, false })
		}
	case *events.AgentStopCompleted:
		if s.isOwn(d.AgentRef) {
			s.editAgent(e, d.AgentID, func(a *Agent) { a.Absent = d.Confirmed })
		}
	case *events.AgentExited:
		s.editAgent(e, d.AgentID, func(a *Agent) {
			a.Exit, a.Absent = d, d.Confirmed
			s.leaveRoster(e, a)
		})
		s.takeSlots(d.NodeID, -1, 0)
	case *events.IdentityRemoved:
		s.editAgent(e, d.AgentID, func(a *Agent) { s.leaveRoster(e, a) })
	case *events.InvocationFailed:
		// Remembered so that the release which cancelled it can be repeated.
		if d.Failure.Code == fault.SpawnCancelled && d.AgentID == "" && s.AgentNamed(d.AgentName) == nil {
			lastUses.put(s, d.AgentName, &events.AgentRef{AgentName: d.AgentName, NodeID: d.NodeID, InvocationID: d.InvocationID})
		}
	}
}

// isOwn reports whether a stop is for an agent of the node that owes it. A stray process may belong to another
// node's agent, or to no agent at all.
func (s *State) isOwn(stop events.AgentRef) bool {
	a := agents.get(s, stop.AgentID)
	return a != nil && a.NodeID == stop.NodeID
}

func (s *State) joinRoster(e events.Event, a *Agent) {
	a.CreatedAt, a.UpdatedAt, a.Trail = e.Time, e.Time, Trail{e.Sequence}
	if deferred := agents.getLive(s, a.ID); deferred != nil {
		a.Trail = deferred.Trail.with(e)
	}
	agents.put(s, a.ID, a)
	lastUses.put(s, a.Name, new(a.Ref()))
	if a.TokenHash != "" {
		bearers.put(s, a.TokenHash, &bearer{events.TokenAgent, a.ID})
	}
}

func (s *State) leaveRoster(e events.Event, a *Agent) {
	a.Left, a.LeftAt = e.Sequence, e.Time
	bearers.remove(s, a.TokenHash)
}

func (s *State) editAgent(e events.Event, id string, change func(*Agent)) {
	agents.edit(s, id, func(a *Agent) {
		change(a)
		a.UpdatedAt, a.Trail = e.Time, a.Trail.with(e)
	})
}
