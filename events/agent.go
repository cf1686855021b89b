package events

import "encoding/json"

// Types of event about the roster.
const (
	TypeAgentRegistered    Type = "agent.registered"
	TypeAgentStarted       Type = "agent.started"
	TypeAgentStopRequested Type = "agent.stop.requested"
	TypeAgentStopCompleted Type = "agent.stop.completed"
	TypeAgentExited        Type = "agent.exited"
	TypeIdentityRegistered Type = "identity.registered"
	TypeIdentityRemoved    Type = "identity.removed"
)

func agentPayloads() []Payload {
	return []Payload{
		new(AgentRegistered),
		new(AgentStarted),
		new(AgentStopRequested),
		new(AgentStopCompleted),
		new(AgentExited),
		new(IdentityRegistered),
		new(IdentityRemoved),
	}
}

// AgentRef names the agent that an event is about.
type AgentRef struct {
	// AgentID names one launch, and is never used again.
	AgentID   string `json:"agent_id"`
	AgentName string `json:"agent_name"`
	NodeID    string `json:"node_id"`
	// InvocationID is the spawn's. An agent that its node started unasked has none.
	InvocationID string `json:"invocation_id,omitempty"`
}

func (r AgentRef) refs() Refs { return Refs(r) }

// AgentRegistered puts an agent on the roster, before its process starts.
// Exactly one agent.exited follows.
type AgentRegistered struct {
	AgentRef
	// TokenHash is the SHA-256 of the agent's token, in hex.
	TokenHash  string `json:"token_hash"`
	Harness    string `json:"harness,omitempty"`
	SessionRef string `json:"session_ref,omitempty"`
	// Rights are those of its token, for as long as it lives.
	Rights Rights `json:"rights,omitempty"`
}

// AgentStarted says that the process was ready, and alive after the stability window.
type AgentStarted struct {
	AgentRef
	// Confirmed is false when the caller allowed a node that cannot prove it.
	Confirmed bool   `json:"confirmed"`
	PID       int    `json:"pid,omitempty"`
	LogPath   string `json:"log_path,omitempty"`
}

// StopReason says why a process must be stopped.
type StopReason string

// The reasons to stop a process.
const (
	// StopRelease: a caller released the agent.
	StopRelease StopReason = "release"
	// StopSpawnFailed: its spawn failed or moved to another node.
	StopSpawnFailed StopReason = "spawn_failed"
	// StopNodeLost: it was given up with its node, which may yet return.
	StopNodeLost StopReason = "node_lost"
	// StopOwnerExited: the agent or identity that owns it has left the roster.
	StopOwnerExited StopReason = "owner_exited"
	// StopStray: the node runs it, and the roster does not know of it there.
	StopStray StopReason = "stray"
)

// AgentStopRequested records that a node owes a stop. The debt outlives any
// invocation, link or server, and ends with a confirmed agent.exited or an
// agent.stop.completed. agent_id is empty for a launch that never registered.
type AgentStopRequested struct {
	AgentRef
	Reason StopReason `json:"reason"`
	// GraceMs is the time between TERM and KILL.
	GraceMs       int64  `json:"grace_ms"`
	ReleaseReason string `json:"release_reason,omitempty"`
}

// AgentStopCompleted ends the stop of a process whose agent had already left
// the roster, or was never on it.
type AgentStopCompleted struct {
	AgentRef
	// Confirmed is false when the node cannot prove that the process is gone.
	Confirmed bool `json:"confirmed"`
	// Unproved says why the node's word that the process is gone is no proof.
	Unproved string `json:"unproved,omitempty"`
	// ExitCode and Signal are set when the node had the process and knows how it ended.
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
}

// ExitReason says how an agent ended.
type ExitReason string

// The ways to end.
const (
	// ExitCompleted: the process ended with status 0.
	ExitCompleted ExitReason = "completed"
	// ExitCrashed: it ended with another status, or by a signal.
	ExitCrashed ExitReason = "crashed"
	// ExitReleased: a caller released it.
	ExitReleased ExitReason = "released"
	// ExitSpawnFailed: it never became a confirmed agent.
	ExitSpawnFailed ExitReason = "spawn_failed"
	// ExitDeregistered: its node said that it ended, with no details.
	ExitDeregistered ExitReason = "deregistered"
	// ExitMissing: its node's inventory no longer lists it.
	ExitMissing ExitReason = "missing_from_inventory"
	// ExitOwnerExited: it was stopped because the agent or identity that owned it had left the roster.
	ExitOwnerExited ExitReason = "owner_exited"
	// ExitNodeLost: its node stayed offline too long, or was removed.
	ExitNodeLost ExitReason = "node_lost"
	// ExitTimedOut: its node stopped it for passing max_run_ms or max_idle_ms.
	ExitTimedOut ExitReason = "timed_out"
	// ExitOutOfMemory: its node stopped it for passing max_memory_mb.
	ExitOutOfMemory ExitReason = "out_of_memory"
)

// AgentExited takes an agent off the roster, frees its name and ends its token.
type AgentExited struct {
	AgentRef
	Reason ExitReason `json:"reason"`
	// Confirmed is false when the process may still be running. It is then stopped if it turns up.
	Confirmed bool `json:"confirmed"`
	// Unproved says why the node's word that the process is gone is no proof.
	Unproved string `json:"unproved,omitempty"`
	// ExitCode is set when the process ended by itself, Signal when it was killed.
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// Detail is the node's explanation, where the status does not tell.
	Detail string `json:"detail,omitempty"`
	RanMs  int64  `json:"ran_ms"`
	// LogPath is on the node's disk.
	LogPath       string       `json:"log_path,omitempty"`
	LogTail       string       `json:"log_tail,omitempty"`
	ReleaseReason string       `json:"release_reason,omitempty"`
	Metadata      ExitMetadata `json:"metadata"`
	// Result is what the agent wrote to the file $MUSTER_RESULT, or else the result of its last turn.
	Result string `json:"result,omitempty"`
	// ResultCut says that Result is only the first 64 KiB.
	ResultCut bool `json:"result_cut,omitempty"`
	// ResultProblem says why the file was not read, or not taken as it was.
	ResultProblem string `json:"result_problem,omitempty"`
	// Usage is what the agent and its descendants used, as far as its node knows.
	Usage Usage `json:"usage,omitzero"`
	// ParentID is the agent or identity that spawned it.
	ParentID string `json:"parent_id,omitempty"`
	// Labels are those of its spawn.
	Labels *Labels `json:"labels,omitempty"` // A pointer keeps this struct comparable.
}

// ExitMetadata correlates an exit with its spawn.
type ExitMetadata struct {
	Fleet Fleet `json:"fleet"`
}

// Fleet says where an agent was placed, and by which spawn.
type Fleet struct {
	NodeID       string `json:"node_id"`
	InvocationID string `json:"invocation_id,omitempty"`
}

// IdentityRef names a roster entry that has no process, such as an orchestrator.
type IdentityRef struct {
	AgentID   string `json:"agent_id"`
	AgentName string `json:"agent_name"`
}

func (r IdentityRef) refs() Refs { return Refs{AgentID: r.AgentID, AgentName: r.AgentName} }

// IdentityRegistered puts an entry with no process on the roster.
type IdentityRegistered struct {
	IdentityRef
	// TokenHash is the SHA-256 of the identity's token, in hex.
	TokenHash string `json:"token_hash"`
	// Kind is "agent", "human" or "system".
	Kind     string                     `json:"kind"`
	Persona  string                     `json:"persona,omitempty"`
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
	// Rights are those of its token.
	Rights Rights `json:"rights,omitempty"`
}

// IdentityRemoved takes an identity off the roster, frees its name and ends its token.
type IdentityRemoved struct {
	IdentityRef
}

// EventType implements [Payload].
func (*AgentRegistered) EventType() Type { return TypeAgentRegistered }

// EventType implements [Payload].
func (*AgentStarted) EventType() Type { return TypeAgentStarted }

// EventType implements [Payload].
func (*AgentStopRequested) EventType() Type { return TypeAgentStopRequested }

// EventType implements [Payload].
func (*AgentStopCompleted) EventType() Type { return TypeAgentStopCompleted }

// EventType implements [Payload].
func (*AgentExited) EventType() Type { return TypeAgentExited }

// EventType implements [Payload].
func (*IdentityRegistered) EventType() Type { return TypeIdentityRegistered }

// EventType implements [Payload].
func (*IdentityRemoved) EventType() Type { return TypeIdentityRemoved }
