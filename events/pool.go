package events

import "encoding/json"

// Types of event about pools and the provisioning of their nodes.
const (
	TypePoolSaved            Type = "pool.saved"
	TypePoolRemoved          Type = "pool.removed"
	TypePoolPathTaken        Type = "pool.path.taken"
	TypePoolNodeRetired      Type = "pool.node.retired"
	TypeProvisionerHealthy   Type = "pool.provisioner.healthy"
	TypeProvisionerUnhealthy Type = "pool.provisioner.unhealthy"
	TypeJobRequested         Type = "pool.job.requested"
	TypeJobStarted           Type = "pool.job.started"
	TypeJobCompleted         Type = "pool.job.completed"
	TypeJobFailed            Type = "pool.job.failed"
	TypeAgentDeferred        Type = "agent.deferred"
)

func poolPayloads() []Payload {
	return []Payload{
		new(PoolSaved), new(PoolRemoved), new(PoolPathTaken), new(PoolNodeRetired),
		new(ProvisionerHealthy), new(ProvisionerUnhealthy),
		new(JobRequested), new(JobStarted), new(JobCompleted), new(JobFailed),
		new(AgentDeferred),
	}
}

// PoolSpec is what an operator asks of a pool.
type PoolSpec struct {
	// Name is the pool's.
	Name string `json:"name"`
	// Harnesses are those that the pool's nodes run.
	Harnesses []string `json:"harnesses"`
	// MinWarm is how many nodes are kept ready and idle.
	MinWarm int `json:"min_warm"`
	// MaxNodes counts every node, from its request until it has been destroyed.
	MaxNodes int `json:"max_nodes"`
	// IdleMs is how long a node beyond MinWarm may be idle before it is torn down.
	IdleMs int64 `json:"idle_ms"`
	// SharedSlots is how many agents a shared node takes.
	SharedSlots int `json:"shared_slots"`
	// ProvisionMs is the deadline of each job, and the time that a new node has to come online.
	ProvisionMs int64 `json:"provision_ms"`
}

// PoolSaved makes a pool, or changes it.
type PoolSaved struct {
	PoolSpec
}

// PoolRemoved closes a pool to spawns. Each of its nodes is torn down once it is idle.
type PoolRemoved struct {
	// Pool is the pool's name.
	Pool string `json:"pool"`
}

// Path is the way in which a pool served a spawn.
type Path string

// The paths, in the order in which they are tried.
const (
	// PathReuse: the caller's agent of that name was already there.
	PathReuse Path = "reuse"
	// PathShared: a shared node had a free slot.
	PathShared Path = "shared"
	// PathDeferred: the name was reserved, and nothing was started.
	PathDeferred Path = "deferred"
	// PathWarm: a ready, idle node was claimed.
	PathWarm Path = "warm"
	// PathCold: the spawn waits for a node that is being provisioned.
	PathCold Path = "cold"
)

// PoolTerms are what a spawn asks of a pool.
type PoolTerms struct {
	// Name is the pool's.
	Name string `json:"name"`
	// Shared accepts a node that other agents use too.
	Shared bool `json:"shared,omitempty"`
}

// PoolPathTaken says how a pool served a spawn. On the shared, warm and cold
// paths it claims a place on the node, until the spawn is dispatched or ends.
type PoolPathTaken struct {
	AgentRef
	// Pool is the pool's name.
	Pool string `json:"pool"`
	// Path is "reuse", "shared", "deferred", "warm" or "cold".
	Path Path `json:"path"`
	// IdempotencyKey is a keyed hash of the caller's key, on the paths that make no invocation.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// Fingerprint is a keyed hash of the input that came with it.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// AgentDeferred reserves a name on the roster and starts nothing. A later spawn
// of that name by the same caller starts the agent, under this id.
type AgentDeferred struct {
	IdentityRef
	// CallerID is the roster entry that asked. It is absent for the workspace key.
	CallerID string `json:"caller_id,omitempty"`
	// Input is the caller's, with the values of env redacted. The later spawn inherits it.
	Input json.RawMessage `json:"input"`
	// SealedEnv is env, encrypted with the server's key.
	SealedEnv string `json:"sealed_env,omitempty"`
	// Labels are copied to the roster entry.
	Labels Labels `json:"labels,omitempty"`
	// Owned says that the name is given up when the caller leaves the roster.
	Owned bool `json:"owned,omitempty"`
}

// PoolNodeRetired takes a node out of its pool's service, to be destroyed.
type PoolNodeRetired struct {
	NodeRef
	// Pool is the pool's name.
	Pool string `json:"pool"`
	// Reason is "idle", "not_ready", "never_online", "create_failed" or "pool_removed".
	Reason string `json:"reason"`
	// Detail is the same as a sentence.
	Detail string `json:"detail"`
}

// ProvisionerHealthy says that a provisioner is heartbeating for a pool that had none.
type ProvisionerHealthy struct {
	// Pool is the pool's name.
	Pool string `json:"pool"`
}

// ProvisionerUnhealthy says that a pool's provisioners have gone silent. Only its cold path is closed.
type ProvisionerUnhealthy struct {
	// Pool is the pool's name.
	Pool string `json:"pool"`
}

// JobKind says what a provisioner is to do.
type JobKind string

// The kinds of job.
const (
	JobCreate  JobKind = "create"
	JobDestroy JobKind = "destroy"
)

// JobRef names the provisioning job that an event is about.
type JobRef struct {
	NodeRef
	// JobID names the job. A job that is run again keeps it.
	JobID string `json:"job_id"`
	// Kind is "create" or "destroy".
	Kind JobKind `json:"kind"`
	// Pool is the pool's name.
	Pool string `json:"pool"`
}

// JobRequested enqueues a job. A create job also makes its node, which is offline until it links.
type JobRequested struct {
	JobRef
	// DeadlineMs is how long the job may take, its wait for a provisioner included.
	DeadlineMs int64 `json:"deadline_ms"`
	// EnrolmentID is the id of a create job's single-use token.
	EnrolmentID string `json:"enrolment_id,omitempty"`
}

// JobStarted hands a job to a provisioner. Once a create job has started, a destroy job is owed.
type JobStarted struct {
	JobRef
	// Worker names the provisioner.
	Worker string `json:"worker"`
}

// JobCompleted says that the operator's command succeeded.
type JobCompleted struct {
	JobRef
}

// JobFailed ends a job whose command failed, or whose deadline passed.
type JobFailed struct {
	JobRef
	// Detail is the end of the command's output, or why it was not run.
	Detail string `json:"detail"`
}

// EventType implements [Payload].
func (*PoolSaved) EventType() Type { return TypePoolSaved }

// EventType implements [Payload].
func (*PoolRemoved) EventType() Type { return TypePoolRemoved }

// EventType implements [Payload].
func (*PoolPathTaken) EventType() Type { return TypePoolPathTaken }

// EventType implements [Payload].
func (*PoolNodeRetired) EventType() Type { return TypePoolNodeRetired }

// EventType implements [Payload].
func (*ProvisionerHealthy) EventType() Type { return TypeProvisionerHealthy }

// EventType implements [Payload].
func (*ProvisionerUnhealthy) EventType() Type { return TypeProvisionerUnhealthy }

// EventType implements [Payload].
func (*JobRequested) EventType() Type { return TypeJobRequested }

// EventType implements [Payload].
func (*JobStarted) EventType() Type { return TypeJobStarted }

// EventType implements [Payload].
func (*JobCompleted) EventType() Type { return TypeJobCompleted }

// EventType implements [Payload].
func (*JobFailed) EventType() Type { return TypeJobFailed }

// EventType implements [Payload].
func (*AgentDeferred) EventType() Type { return TypeAgentDeferred }
