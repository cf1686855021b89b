package api

import "github.com/muster/muster/events"

// The statuses of a node.
const (
	NodeOnline  = "online"
	NodeOffline = "offline"
)

// Reasons why a node is not ready, or was passed over for a spawn. Later releases may add more.
const (
	ReasonOffline            = "offline"
	ReasonProvisioning       = "provisioning"
	ReasonRetiring           = "retiring"
	ReasonUnsupported        = "unsupported_version"
	ReasonDrained            = "drained"
	ReasonQuarantined        = "quarantined"
	ReasonCannotConfirm      = "cannot_confirm"
	ReasonNoHarness          = "no_harness"
	ReasonHarnessUnavailable = "harness_unavailable"
	ReasonHarnessFailing     = "harness_failing"

	// The rest are about one spawn, or one moment.

	ReasonPooled           = "pooled"
	ReasonMissingTag       = "missing_tag"
	ReasonMissingRepo      = "missing_repo"
	ReasonInputNotAllowed  = "input_not_allowed"
	ReasonUnsupportedInput = "unsupported_input"
	ReasonFull             = "full"
	ReasonReconnecting     = "reconnecting"
	ReasonOwesStop         = "owes_stop"
	ReasonAlreadyTried     = "already_tried"
)

// Node is a machine that runs agents.
type Node struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Kind string `json:"kind"`
	Role string `json:"role"`
	// Pool names the pool that made the node, if one did.
	Pool string `json:"pool,omitempty"`
	// Status is "online" or "offline". It changes only by event.
	Status      string      `json:"status"`
	StatusSince events.Time `json:"status_since"`
	// OfflineReason is absent for a node that is online or has never linked.
	OfflineReason events.OfflineReason `json:"offline_reason,omitempty"`
	// Ready says that the node is given spawns while it has a free slot.
	Ready bool `json:"ready"`
	// Reason is a stable word for why it is not ready, and ReasonDetail a sentence.
	Reason       string `json:"reason,omitempty"`
	ReasonDetail string `json:"reason_detail,omitempty"`
	// Drained is set from a drain until the undrain, even while Reason is another.
	Drained bool `json:"drained,omitempty"`
	// Live and HandlersLive are Relaycast's names for online and ready.
	Live         bool                `json:"live"`
	HandlersLive bool                `json:"handlers_live"`
	Capabilities []events.Capability `json:"capabilities"`
	Tags         []string            `json:"tags"`
	RepoKeys     []string            `json:"repo_keys"`
	Version      string              `json:"version"`
	// Load is the share of slots in use, and 0 where there is no limit.
	Load         float64 `json:"load"`
	ActiveAgents int     `json:"active_agents"`
	// ReservedSlots are held by spawns that have no agent yet.
	ReservedSlots int `json:"reserved_slots"`
	// MaxAgents is 0 for no limit.
	MaxAgents int `json:"max_agents"`
	// LastHeartbeatAt is served live. It is null if this server has not heard from the node.
	LastHeartbeatAt *events.Time `json:"last_heartbeat_at"`
	CreatedAt       events.Time  `json:"created_at"`
	// Token is shown only at enrolment.
	Token string `json:"token,omitempty"`
}

// NewNode is the body of POST /v1/nodes. With an enrolment token, the name and
// the grant are the token's.
type NewNode struct {
	Name      string `json:"name"`
	NodeID    string `json:"node_id,omitempty"`
	MachineID string `json:"machine_id,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Role      string `json:"role,omitempty"`
	Version   string `json:"version,omitempty"`
	events.NodeGrant
}

// NewEnrolment is the body of POST /v1/enrolments.
type NewEnrolment struct {
	// Name is the node that the token enrols.
	Name string `json:"name"`
	// TTLMs is how long the token can be used. The default is a day.
	TTLMs int64 `json:"ttl_ms,omitempty"`
	events.NodeGrant
}

// Enrolment is a single-use token that a node trades for its own credential.
type Enrolment struct {
	ID        string      `json:"id"`
	Name      string      `json:"name"`
	Token     string      `json:"token"`
	ExpiresAt events.Time `json:"expires_at"`
}

// RemovedNode answers DELETE /v1/nodes/{node}.
type RemovedNode struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Deleted bool   `json:"deleted"`
}
