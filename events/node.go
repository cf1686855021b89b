package events

// Types of event about nodes.
const (
	TypeNodeEnrolled    Type = "node.enrolled"
	TypeNodeUpdated     Type = "node.updated"
	TypeNodeOnline      Type = "node.status.online"
	TypeNodeOffline     Type = "node.status.offline"
	TypeNodeQuarantined Type = "node.quarantined"
	TypeNodeRecovered   Type = "node.recovered"
	TypeNodeDrained     Type = "node.drained"
	TypeNodeUndrained   Type = "node.undrained"
	TypeNodeRemoved     Type = "node.removed"
	TypeOutageStarted   Type = "fleet.outage.started"
	TypeOutageEnded     Type = "fleet.outage.ended"
)

func nodePayloads() []Payload {
	return []Payload{
		new(NodeEnrolled),
		new(NodeUpdated),
		new(NodeOnline),
		new(NodeOffline),
		new(NodeQuarantined),
		new(NodeRecovered),
		new(NodeDrained),
		new(NodeUndrained),
		new(NodeRemoved),
		new(NodeCloned),
		new(OutageStarted),
		new(OutageEnded),
	}
}

// NodeRef names the node that an event is about.
type NodeRef struct {
	NodeID   string `json:"node_id"`
	NodeName string `json:"node_name"`
}

func (r NodeRef) refs() Refs { return Refs{NodeID: r.NodeID} }

// NodeGrant is what an operator says of a node when enrolling it.
type NodeGrant struct {
	// Capabilities stand in for those of a node that advertises no harness.
	Capabilities []string `json:"capabilities,omitempty"`
	// MaxAgents caps whatever the node declares. 0 is no cap.
	MaxAgents int `json:"max_agents,omitempty"`
	// Tags are added to the node's own.
	Tags []string `json:"tags,omitempty"`
	// LostAfterMs overrides the server's --lost-after. -1 is never.
	LostAfterMs int64 `json:"lost_after_ms,omitempty"`
}

// NodeEnrolled gives a node its identity and a token. For a known node it
// replaces the token.
type NodeEnrolled struct {
	NodeRef
	// TokenHash is the SHA-256 of the node's token, in hex.
	TokenHash string `json:"token_hash"`
	// EnrolmentID is the id of the single-use token that this used up.
	EnrolmentID string    `json:"enrolment_id,omitempty"`
	MachineID   string    `json:"machine_id,omitempty"`
	Kind        string    `json:"kind"`
	Role        string    `json:"role"`
	Version     string    `json:"version,omitempty"`
	Grant       NodeGrant `json:"grant,omitzero"`
}

// NodeProfile is what a node says of itself on its link.
type NodeProfile struct {
	Version string `json:"version,omitempty"`
	// Protocol is the version of muster's node protocol. 0 is Relaycast's frames alone.
	Protocol     int          `json:"protocol,omitempty"`
	Capabilities []Capability `json:"capabilities,omitempty"`
	// MaxAgents is the node's number of slots. 0 is no limit.
	MaxAgents int      `json:"max_agents,omitempty"`
	Tags      []string `json:"tags,omitempty"`
	RepoKeys  []string `json:"repo_keys,omitempty"`
	// HeartbeatMs is the cadence that the node declares, if any.
	HeartbeatMs int64 `json:"heartbeat_ms,omitempty"`
	// LostAfterMs is the node's own choice of --lost-after. -1 is never.
	LostAfterMs int64 `json:"lost_after_ms,omitempty"`
	// StopAfterMs is how long the node lets its agents run while it is cut off.
	StopAfterMs int64 `json:"stop_after_ms,omitempty"`
	// Witness is declared by a node that looks for the processes of a launch of which it has no record.
	Witness Witness `json:"witness,omitzero"`
}

// Capability is something that a node can do. A harness is "spawn:<harness>".
type Capability struct {
	Name     string             `json:"name"`
	Kind     string             `json:"kind,omitempty"`
	Metadata CapabilityMetadata `json:"metadata,omitzero"`
}

// CapabilityMetadata says what a harness takes and whether it can start.
type CapabilityMetadata struct {
	// AllowArgs says that a caller may add arguments.
	AllowArgs bool `json:"allow_args,omitempty"`
	// AllowEnv lists the variables that a caller may set, as patterns such as "APP_*".
	AllowEnv []string `json:"allow_env,omitempty"`
	// HighestLimits are the highest that a spawn may ask for. Zero is no bound.
	HighestLimits Limits `json:"highest_limits,omitzero"`
	// Problem says why a launch is likely to fail. The node is then chosen last.
	Problem string `json:"problem,omitempty"`
	// CheckFailed says that the harness's own check found the problem. The node is then not chosen.
	CheckFailed bool `json:"check_failed,omitempty"`
	// Interactive says that an agent stays after its task, and that the node can tell when its turn has ended.
	Interactive bool `json:"interactive,omitempty"`
	// Rights are the most that its agents may have. If they are absent, a job's agent has its own and any other the workspace's.
	Rights Rights `json:"rights,omitempty"`
}

// NodeUpdated records a node's profile whenever it differs from the last one.
type NodeUpdated struct {
	NodeRef
	Profile NodeProfile `json:"profile"`
	// Unsupported says why this server gives no work to the node's version.
	Unsupported string `json:"unsupported,omitempty"`
}

// NodeOnline says that a node linked after being offline. Online and offline alternate.
type NodeOnline struct {
	NodeRef
}

// OfflineReason says how a node went offline.
type OfflineReason string

// The ways to go offline.
const (
	// OfflineDisconnected: its link closed and no new one came.
	OfflineDisconnected OfflineReason = "disconnected"
	// OfflineSilent: it missed three heartbeats.
	OfflineSilent OfflineReason = "liveness_timeout"
	// OfflineDeregistered: it said that it was leaving, or was removed.
	OfflineDeregistered OfflineReason = "deregistered"
)

// NodeOffline says that a node cannot be reached. Its agents are unreachable, not exited.
type NodeOffline struct {
	NodeRef
	Reason OfflineReason `json:"reason"`
}

// NodeQuarantined takes a node out of placement because it ignored a dispatch.
type NodeQuarantined struct {
	NodeRef
	// InvocationID is the dispatch that it ignored.
	InvocationID string `json:"invocation_id"`
	Detail       string `json:"detail"`
}

// NodeRecovered ends a quarantine: the node answered a probe on its dispatch path.
type NodeRecovered struct {
	NodeRef
}

// NodeDrained takes a node out of placement at an operator's word. Its agents run on.
type NodeDrained struct {
	NodeRef
}

// NodeUndrained puts a drained node back into placement.
type NodeUndrained struct {
	NodeRef
}

// NodeRemoved forgets a node and ends its token. Its name is free.
type NodeRemoved struct {
	NodeRef
}

// OutageStarted says that most of the fleet went offline within a minute. The
// fault is then more likely the network's, so node_lost exits are held back.
type OutageStarted struct {
	Offline int `json:"offline"`
	// Nodes is how many were online a minute before.
	Nodes int `json:"nodes"`
	// HoldMs is the most that is added to each node's --lost-after.
	HoldMs int64 `json:"hold_ms"`
}

// OutageEnded says that half of the fleet is back, or that the hold has run out.
type OutageEnded struct {
	Online int `json:"online"`
}

// EventType implements [Payload].
func (*NodeEnrolled) EventType() Type { return TypeNodeEnrolled }

// EventType implements [Payload].
func (*NodeUpdated) EventType() Type { return TypeNodeUpdated }

// EventType implements [Payload].
func (*NodeOnline) EventType() Type { return TypeNodeOnline }

// EventType implements [Payload].
func (*NodeOffline) EventType() Type { return TypeNodeOffline }

// EventType implements [Payload].
func (*NodeQuarantined) EventType() Type { return TypeNodeQuarantined }

// EventType implements [Payload].
func (*NodeRecovered) EventType() Type { return TypeNodeRecovered }

// EventType implements [Payload].
func (*NodeDrained) EventType() Type { return TypeNodeDrained }

// EventType implements [Payload].
func (*NodeUndrained) EventType() Type { return TypeNodeUndrained }

// EventType implements [Payload].
func (*NodeRemoved) EventType() Type { return TypeNodeRemoved }

// EventType implements [Payload].
func (*OutageStarted) EventType() Type { return TypeOutageStarted }

// EventType implements [Payload].
func (*OutageEnded) EventType() Type { return TypeOutageEnded }
