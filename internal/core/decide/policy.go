package decide

import "time"

// Never is the [Policy.LostAfter] under which an offline node's agents are never declared lost.
const Never time.Duration = -1

// Policy is the operator's choice of timers and gates.
type Policy struct {
	// OfflineAfter is how long a node may be without a link before it is offline.
	OfflineAfter time.Duration
	// LostAfter is how long it may then stay offline before its agents exit as lost.
	LostAfter time.Duration
	// RestartGrace is how long nodes have to return after the server starts,
	// takes over or stalls, before silence or a deadline counts against them.
	RestartGrace time.Duration
	// AcceptTimeout is how long a node may make no progress on its dispatches.
	AcceptTimeout time.Duration
	// OutageHold is added to LostAfter while most of the fleet is offline.
	OutageHold time.Duration
	// ProvisionerTimeout is how long a provisioner is healthy after its last heartbeat.
	ProvisionerTimeout time.Duration
	// MaxDepth and MaxDescendants bound what one agent owns: how many generations, and how many agents and jobs in all.
	MaxDepth, MaxDescendants int
	// OwnRights gives every new agent and identity own rights, whatever its harness says.
	OwnRights bool
	// MinVersions has the oldest version that is given work, by product: the node
	// "muster/1.2.0" is product "muster" at version "1.2.0".
	MinVersions map[string]string
}

// DefaultPolicy is the policy of a server that is given no flags.
func DefaultPolicy() Policy {
	return Policy{
		OfflineAfter:       5 * time.Second,
		LostAfter:          15 * time.Minute,
		RestartGrace:       45 * time.Second,
		AcceptTimeout:      5 * time.Second,
		OutageHold:         30 * time.Minute,
		ProvisionerTimeout: time.Minute,
		MaxDepth:           4,
		MaxDescendants:     100,
	}
}
