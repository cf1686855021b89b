package api

import "github.com/muster/muster/events"

// Defaults for the fields of a pool.
const (
	DefaultIdleMs      = 10 * 60 * 1000
	DefaultProvisionMs = 5 * 60 * 1000
	DefaultSharedSlots = 4
)

// The tiers that a spawn may ask of a pool.
const (
	// TierDedicated has a node to itself. It is the default.
	TierDedicated = "dedicated"
	TierShared    = "shared"
)

// PoolInput is the part of a spawn's input that concerns pools.
type PoolInput struct {
	// Pool names the pool whose nodes run the agent.
	Pool string `json:"pool,omitempty"`
	// Reuse returns the caller's live or starting agent of this name, if there is one.
	Reuse bool `json:"reuse,omitempty"`
	// ForceCreate cancels Reuse, and nothing else.
	ForceCreate bool   `json:"force_create,omitempty"`
	Tier        string `json:"tier,omitempty"`
	// Eager, if false, reserves the name and starts nothing, unless the agent can be reused or share a node.
	Eager *bool `json:"eager,omitempty"`
}

// Pool is a set of nodes that are made and destroyed on demand.
type Pool struct {
	events.PoolSpec
	ProvisionerHealthy bool `json:"provisioner_healthy"`
	// Removed says that the pool is listed only until its last node is destroyed.
	Removed bool `json:"removed,omitempty"`
	// Nodes counts them all. Those that are neither provisioning, warm nor retiring are in use or not ready.
	Nodes        int         `json:"nodes"`
	Provisioning int         `json:"provisioning"`
	Warm         int         `json:"warm"`
	Retiring     int         `json:"retiring"`
	CreatedAt    events.Time `json:"created_at"`
}

// ProvisionerBeat is the body of POST /v1/provisioner/heartbeat, whose reply lists new jobs.
type ProvisionerBeat struct {
	// Worker names the provisioner in events.
	Worker string `json:"worker"`
	// Pools are those that it serves. None means all.
	Pools []string `json:"pools,omitempty"`
	// Running are the ids of its jobs. A job that is left out for long is given out again.
	Running []string `json:"running,omitempty"`
	// Room is how many more jobs it takes.
	Room int `json:"room"`
}

// Assignment answers a provisioner's heartbeat.
type Assignment struct {
	Jobs []Job `json:"jobs"`
	// BeatMs is the longest that it should leave between heartbeats.
	BeatMs int64 `json:"beat_ms"`
}

// Job asks a provisioner to create or destroy a node. It may be given out more than once.
type Job struct {
	events.JobRef
	Harnesses []string `json:"harnesses"`
	// Token is the single-use enrolment token of a node that is to be created.
	Token string `json:"token,omitempty"`
	// TimeoutMs is what is left until the job's deadline.
	TimeoutMs int64 `json:"timeout_ms"`
}

// JobResult is the body of POST /v1/provisioner/jobs/{id}/result.
type JobResult struct {
	// Error is empty if the job succeeded.
	Error string `json:"error,omitempty"`
}

// DeferredAgent answers, with 202, a spawn that took the deferred path.
type DeferredAgent struct {
	Agent
	AgentID   string `json:"agent_id"`
	AgentName string `json:"agent_name"`
	// Path is always "deferred".
	Path events.Path `json:"path"`
}
