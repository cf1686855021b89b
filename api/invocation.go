package api

import (
	"encoding/json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// InvocationStatus is where an invocation stands. There will be no others:
// Relaycast's clients throw on a status that they do not know.
type InvocationStatus string

// The statuses of an invocation.
const (
	Pending    InvocationStatus = "pending"
	Dispatched InvocationStatus = "dispatched"
	Completed  InvocationStatus = "completed"
	Failed     InvocationStatus = "failed"
)

// Ended reports whether the status is final.
func (s InvocationStatus) Ended() bool { return s == Completed || s == Failed }

// Invocation is one request for an action.
type Invocation struct {
	ID     string           `json:"invocation_id"`
	Action string           `json:"action_name"`
	Status InvocationStatus `json:"status"`
	// Path says how a pool served a spawn.
	Path events.Path `json:"path,omitempty"`
	// WaitingFor says what an open invocation waits for.
	WaitingFor string             `json:"waiting_for,omitempty"`
	PassedOver []fault.PassedOver `json:"passed_over,omitempty"`
	// CallerID and CallerName are null for the workspace key.
	CallerID   *string `json:"caller_id"`
	CallerName *string `json:"caller_name"`
	// Input is the caller's, with the values of env redacted.
	Input json.RawMessage `json:"input"`
	// Labels, Limits, Worktree and Owned are what the server took from a spawn's input.
	Labels   events.Labels    `json:"labels,omitempty"`
	Limits   events.Limits    `json:"limits,omitzero"`
	Worktree *events.Worktree `json:"worktree,omitempty"`
	Owned    bool             `json:"owned,omitempty"`
	// Warnings name fields of the input that muster does not act on, though the caller may expect it to.
	Warnings []string `json:"warnings,omitempty"`
	// Output is a SpawnOutput or a ReleaseOutput for the built-in actions.
	Output json.RawMessage `json:"output"`
	// Error is Failure as one line, for clients that expect a string.
	Error   *string      `json:"error"`
	Failure *fault.Error `json:"failure,omitempty"`

	AgentID          string  `json:"agent_id,omitempty"`
	AgentName        string  `json:"agent_name,omitempty"`
	NodeName         string  `json:"node_name,omitempty"`
	HandlerAgentID   *string `json:"handler_agent_id"`
	HandlerNodeID    *string `json:"handler_node_id"`
	DispatchedNodeID *string `json:"dispatched_node_id"`

	RequestID    string       `json:"request_id,omitempty"`
	CreatedAt    events.Time  `json:"created_at"`
	DeadlineAt   events.Time  `json:"deadline_at"`
	DispatchedAt *events.Time `json:"dispatched_at"`
	CompletedAt  *events.Time `json:"completed_at"`
	DurationMs   *int64       `json:"duration_ms"`
}

// Invoke is the body of POST /v1/actions/{action}/invoke.
type Invoke struct {
	Input json.RawMessage `json:"input,omitempty"`
}

// Defaults for the fields of SpawnInput and ReleaseInput.
const (
	DefaultStableMs          = 2_000
	DefaultSpawnDeadlineMs   = 120_000
	DefaultGraceMs           = 10_000
	DefaultReleaseDeadlineMs = 30_000
)

// Bounds on the labels of one spawn. A label's name is bounded by MaxNameBytes.
const (
	MaxLabels     = 32
	MaxLabelBytes = 256
)

// SpawnInput is the input of a spawn. Other fields in the same object are
// kept, and passed to the agent.
type SpawnInput struct {
	// Name is the agent's. It must be free.
	Name string `json:"name"`
	// Harness is one that a node advertises. The caller never chooses the program.
	Harness string            `json:"cli"`
	Task    string            `json:"task,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	Model   string            `json:"model,omitempty"`
	// SessionRef resumes an earlier session of the harness.
	SessionRef string `json:"session_ref,omitempty"`
	// Node is a node's name or id, or "self" for the caller's own.
	Node string `json:"node,omitempty"`
	// Tags must all be on the node.
	Tags []string `json:"tags,omitempty"`
	// StableMs is how long the process must live, once ready. Use 0 for a short job.
	StableMs   *int64 `json:"stable_ms,omitempty"`
	DeadlineMs int64  `json:"deadline_ms,omitempty"`
	// Queue waits for a node until the deadline, where the spawn would be refused.
	Queue bool `json:"queue,omitempty"`
	// AllowUnconfirmed accepts a node that cannot prove a start or report an exit.
	AllowUnconfirmed bool `json:"allow_unconfirmed,omitempty"`
	// Metadata is copied to the roster entry.
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
	// MaxRunMs stops the agent, as timed_out, this long after its start.
	MaxRunMs int64 `json:"max_run_ms,omitempty"`
	// MaxIdleMs stops it, as timed_out, after this long with no output and no activity.
	MaxIdleMs int64 `json:"max_idle_ms,omitempty"`
	// MaxMemoryMB stops it, as out_of_memory, when it and its descendants use more.
	MaxMemoryMB int64 `json:"max_memory_mb,omitempty"`
	// Worktree runs it in a git worktree.
	Worktree *events.Worktree `json:"worktree,omitempty"`
	// Labels are shown on the roster, the invocation and the exit, and lists select by them.
	Labels events.Labels `json:"labels,omitempty"`
	// Owned ends the agent when the caller, an agent or an identity, leaves the roster.
	Owned bool `json:"owned,omitempty"`
	PoolInput
}

// SpawnOutput is the output of a completed spawn.
type SpawnOutput struct {
	Spawned bool   `json:"spawned"`
	Name    string `json:"name"`
	AgentID string `json:"agent_id"`
	NodeID  string `json:"node_id"`
	// Confirmed is false only with allow_unconfirmed.
	Confirmed  bool   `json:"confirmed"`
	PID        int    `json:"pid,omitempty"`
	SessionRef string `json:"session_ref,omitempty"`
	LogPath    string `json:"log_path,omitempty"`
}

// ReleaseInput is the input of a release. It needs a name or an agent id.
type ReleaseInput struct {
	Name string `json:"name,omitempty"`
	// AgentID pins one launch, so that a late retry cannot hit its successor.
	AgentID string `json:"agent_id,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// GraceMs is the time between TERM and KILL.
	GraceMs    *int64 `json:"grace_ms,omitempty"`
	DeadlineMs int64  `json:"deadline_ms,omitempty"`
	// Force frees the name now, without proof. The process is still stopped when its node can be told.
	Force bool `json:"force,omitempty"`
	// DeleteAgent allows the removal of an identity, which has no process to stop.
	DeleteAgent bool `json:"delete_agent,omitempty"`
	// SpawnID pins a launch by its spawn's invocation, for one that may have no agent yet.
	SpawnID string `json:"spawn_id,omitempty"`
}

// AttestedByServer is the attester of a release that no node took part in,
// because the log shows that no process was ever started.
const AttestedByServer = "server"

// ReleaseOutput is the proof that a completed release gives.
type ReleaseOutput struct {
	Released      bool   `json:"released"`
	Name          string `json:"name"`
	AgentID       string `json:"agent_id,omitempty"`
	ProcessAbsent bool   `json:"process_absent"`
	RosterAbsent  bool   `json:"roster_absent"`
	// Confirmed is false when the process may still be running.
	Confirmed bool `json:"confirmed"`
	// AttestedBy is the id of the node that proved the absence, or "server". It is null without proof.
	AttestedBy *string `json:"attested_by"`
}
