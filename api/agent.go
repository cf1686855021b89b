package api

import (
	"encoding/json"

	"github.com/muster/muster/events"
)

// AgentStatus is where a roster entry stands.
type AgentStatus string

// The statuses of a roster entry.
const (
	// AgentDeferred is a name that a pool holds for a later spawn.
	AgentDeferred AgentStatus = "deferred"
	// AgentStarting is registered and not yet confirmed.
	AgentStarting AgentStatus = "starting"
	// AgentActive is a confirmed process, or an identity.
	AgentActive AgentStatus = "active"
	// AgentStopping has been told to stop.
	AgentStopping AgentStatus = "stopping"
	// AgentUnreachable is on a node that is offline. It may well be running.
	AgentUnreachable AgentStatus = "unreachable"
	// AgentExited has left the roster.
	AgentExited AgentStatus = "exited"
)

// Agent is a roster entry: one launch of a process, or an identity, which has no node.
type Agent struct {
	ID          string      `json:"id"`
	WorkspaceID string      `json:"workspace_id"`
	Name        string      `json:"name"`
	Handle      string      `json:"handle"`
	Type        string      `json:"type"`
	Status      AgentStatus `json:"status"`
	Persona     *string     `json:"persona"`
	// Metadata is the caller's. muster adds "fleet" for an agent that has a node.
	Metadata map[string]json.RawMessage `json:"metadata"`
	Channels []Membership               `json:"channels"`

	NodeID       string `json:"node_id,omitempty"`
	NodeName     string `json:"node_name,omitempty"`
	InvocationID string `json:"invocation_id,omitempty"`
	Harness      string `json:"harness,omitempty"`
	SessionRef   string `json:"session_ref,omitempty"`
	PID          int    `json:"pid,omitempty"`
	LogPath      string `json:"log_path,omitempty"`
	// Worktree is the one that it runs in.
	Worktree  *events.Worktree `json:"worktree,omitempty"`
	Resources *Resources       `json:"resources,omitempty"`

	// Activity is absent for an entry that has no process, or no longer has. It is unknown while the node is offline.
	Activity *events.Activity `json:"activity,omitempty"`
	// OpenPrompts counts the prompts that wait for it, or whose turn has not ended.
	OpenPrompts int `json:"open_prompts,omitempty"`
	// LastTurn is shown only when one agent is asked for.
	LastTurn *events.Turn `json:"last_turn,omitempty"`

	// ParentID is the agent or identity that spawned it. Owned says that it ends with that parent.
	ParentID string `json:"parent_id,omitempty"`
	Owned    bool   `json:"owned,omitempty"`
	// Rights is "own" if its token reaches only itself and its descendants.
	Rights events.Rights `json:"rights,omitempty"`
	// Labels are those of its spawn.
	Labels events.Labels `json:"labels,omitempty"`

	CreatedAt events.Time `json:"created_at"`
	// LastSeen is the time of the last event about this entry.
	LastSeen events.Time `json:"last_seen"`
	ExitedAt events.Time `json:"exited_at,omitzero"`
	// Exit is the data of its agent.exited.
	Exit *events.AgentExited `json:"exit,omitempty"`
	// ProvedGone says that its node has proved the process gone, at the exit or later.
	ProvedGone bool `json:"proved_gone,omitempty"`
	// StopOwed says that it has exited with no such proof, and that its node will be told to stop it.
	StopOwed bool `json:"stop_owed,omitempty"`
	// Token is shown only when an identity is made.
	Token string `json:"token,omitempty"`
}

// NewIdentity is the body of POST /v1/agents.
type NewIdentity struct {
	Name string `json:"name"`
	// Type is "agent" (the default), "human" or "system".
	Type     string                     `json:"type,omitempty"`
	Persona  string                     `json:"persona,omitempty"`
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
}

// NodeAgent is an item of GET /v1/nodes/{node}/agents.
type NodeAgent struct {
	Agent
	AgentID   string `json:"agent_id"`
	AgentName string `json:"agent_name"`
}
