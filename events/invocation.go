package events

import (
	"encoding/json"

	"github.com/muster/muster/fault"
)

// Types of event about invocations.
const (
	TypeInvocationRequested  Type = "invocation.requested"
	TypeInvocationWaiting    Type = "invocation.waiting"
	TypeInvocationDispatched Type = "invocation.dispatched"
	TypeInvocationRequeued   Type = "invocation.requeued"
	TypeInvocationCompleted  Type = "invocation.completed"
	TypeInvocationFailed     Type = "invocation.failed"
)

func invocationPayloads() []Payload {
	return []Payload{
		new(InvocationRequested),
		new(InvocationWaiting),
		new(InvocationDispatched),
		new(InvocationRequeued),
		new(InvocationCompleted),
		new(InvocationFailed),
	}
}

// The built-in actions.
const (
	ActionSpawn   = "spawn"
	ActionRelease = "release"
)

// InvocationRef names the invocation that an event is about, and what is known
// so far of its agent and node.
type InvocationRef struct {
	AgentID      string `json:"agent_id,omitempty"`
	AgentName    string `json:"agent_name,omitempty"`
	NodeID       string `json:"node_id,omitempty"`
	InvocationID string `json:"invocation_id"`
	Action       string `json:"action"`
	// CallerID is the roster entry that asked. It is absent for the workspace key.
	CallerID string `json:"caller_id,omitempty"`
}

func (r InvocationRef) refs() Refs { return Refs{r.AgentID, r.AgentName, r.NodeID, r.InvocationID} }

// InvocationRequested accepts a request. Exactly one invocation.completed or
// invocation.failed follows, by the deadline.
type InvocationRequested struct {
	InvocationRef
	CallerName string `json:"caller_name,omitempty"`
	// Input is the caller's, with the values of env redacted.
	Input      json.RawMessage `json:"input"`
	DeadlineMs int64           `json:"deadline_ms"`
	// Warnings name fields of the input that muster does not act on, though the caller may expect it to.
	Warnings []string `json:"warnings,omitempty"`
	// IdempotencyKey and Fingerprint are keyed hashes of the caller's key and input.
	IdempotencyKey string        `json:"idempotency_key,omitempty"`
	Fingerprint    string        `json:"fingerprint,omitempty"`
	Spawn          *SpawnTerms   `json:"spawn,omitempty"`
	Release        *ReleaseTerms `json:"release,omitempty"`
	// Steer is set for a prompt, an answer or an interrupt.
	Steer   *SteerTerms   `json:"steer,omitempty"`
	Removal *RemovalTerms `json:"removal,omitempty"`
}

// SpawnTerms are the parts of a spawn's input that decide its placement and its proof.
type SpawnTerms struct {
	// Capability is what the node must advertise, such as "spawn:claude".
	Capability string `json:"capability"`
	// TargetNodeID is set when the caller named a node.
	TargetNodeID     string   `json:"target_node_id,omitempty"`
	Tags             []string `json:"tags,omitempty"`
	StableMs         int64    `json:"stable_ms"`
	Queue            bool     `json:"queue,omitempty"`
	AllowUnconfirmed bool     `json:"allow_unconfirmed,omitempty"`
	HasArgs          bool     `json:"has_args,omitempty"`
	EnvNames         []string `json:"env_names,omitempty"`
	// SessionRef and Metadata are copied to the roster entry.
	SessionRef string                     `json:"session_ref,omitempty"`
	Metadata   map[string]json.RawMessage `json:"metadata,omitempty"`
	// Needs are the other capabilities that the node must advertise, for the limits and the worktree.
	Needs []string `json:"needs,omitempty"`
	// Limits are those that the caller asked for.
	Limits Limits `json:"limits,omitzero"`
	// Worktree is set when the agent is to run in one.
	Worktree *Worktree `json:"worktree,omitempty"`
	// Labels are copied to the roster entry and its exit.
	Labels Labels `json:"labels,omitempty"`
	// Owned says that the spawn and its agent end with the caller.
	Owned bool `json:"owned,omitempty"`
	// Rights are the most that the caller and the server let the agent have. Its harness may narrow them.
	Rights Rights `json:"rights,omitempty"`
	// KeyID is the narrow key that the spawn descends from, if any. The agent's token has that key's scopes and limits.
	KeyID string `json:"key_id,omitempty"`
	// Pool is set when the caller named one.
	Pool *PoolTerms `json:"pool,omitempty"`
	// JobID is set when the spawn is an attempt of that job.
	JobID string `json:"job_id,omitempty"`
	// Repo is set when the spawn needs a node that has this among its repo_keys.
	Repo string `json:"repo,omitempty"`
	// Likeness is a keyed hash of what the process is given. By it, placement tells bad input from a bad node.
	Likeness string `json:"likeness,omitempty"`
	// SealedEnv is env, encrypted with the server's key.
	SealedEnv string `json:"sealed_env,omitempty"`
}

// ReleaseTerms say which stop a release waits for.
type ReleaseTerms struct {
	// SpawnID is the spawn that this release cancels, when that has no agent yet.
	SpawnID string `json:"spawn_id,omitempty"`
	Force   bool   `json:"force,omitempty"`
}

// InvocationWaiting says why an invocation has no node yet, or that the server is running a spawn's stability window.
type InvocationWaiting struct {
	InvocationRef
	WaitingFor string `json:"waiting_for"`
	// PassedOver lists the nodes that came nearest to taking it, the nearest first. Unlisted counts the others.
	PassedOver []fault.PassedOver `json:"passed_over,omitempty"`
	Unlisted   int                `json:"unlisted,omitempty"`
}

// InvocationDispatched hands an invocation to a node. For a spawn it reserves a slot there.
type InvocationDispatched struct {
	InvocationRef
	NodeName string `json:"node_name"`
	// Rule says how a spawn's node was chosen, such as "named" or "least_loaded".
	Rule string `json:"rule,omitempty"`
	// PassedOver lists nodes that ranked before it and could not take the spawn.
	PassedOver []fault.PassedOver `json:"passed_over,omitempty"`
}

// InvocationRequeued takes a spawn back from a node that did not accept it, or could not start it through a fault of its own.
// That node can no longer register an agent for it.
type InvocationRequeued struct {
	InvocationRef
	Detail string `json:"detail"`
}

// InvocationCompleted ends an invocation well.
type InvocationCompleted struct {
	InvocationRef
	Output json.RawMessage `json:"output"`
}

// InvocationFailed ends an invocation with a code.
type InvocationFailed struct {
	InvocationRef
	Failure fault.Error `json:"failure"`
}

// EventType implements [Payload].
func (*InvocationRequested) EventType() Type { return TypeInvocationRequested }

// EventType implements [Payload].
func (*InvocationWaiting) EventType() Type { return TypeInvocationWaiting }

// EventType implements [Payload].
func (*InvocationDispatched) EventType() Type { return TypeInvocationDispatched }

// EventType implements [Payload].
func (*InvocationRequeued) EventType() Type { return TypeInvocationRequeued }

// EventType implements [Payload].
func (*InvocationCompleted) EventType() Type { return TypeInvocationCompleted }

// EventType implements [Payload].
func (*InvocationFailed) EventType() Type { return TypeInvocationFailed }
