package api

import "github.com/muster/muster/events"

// The scopes that let a key change things. A key takes the scopes of an observer token too.
const (
	// ScopeSpawn starts agents, submits and retries jobs and workflows, and makes identities.
	ScopeSpawn = "agents:spawn"
	// ScopeRelease stops agents, and cancels jobs and workflows.
	ScopeRelease = "agents:release"
	// ScopeSteer prompts, interrupts and answers agents, types at them and sends them messages.
	ScopeSteer = "agents:steer"
	// ScopeActions defines, invokes and answers custom actions.
	ScopeActions = "actions:write"
	// ScopeManageNodes drains, probes and removes nodes, and removes worktrees.
	ScopeManageNodes = "nodes:write"
)

// DefaultKeyName is the name of the key that a workspace is made with.
const DefaultKeyName = "default"

// The statuses of a key.
const (
	KeyActive  = "active"
	KeyExpired = "expired"
	KeyRevoked = "revoked"
)

// NewKey is the body of POST /v1/keys. With no scopes and no limits it asks for a
// full key, which may do anything in its workspace. Any other key is narrow.
type NewKey struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Scopes say what it may do. A key with limits and no scopes gets all but actions:write and nodes:write.
	// Here and in Limits, only nil means no bound: a list or a map that is empty is sent, and refused.
	Scopes    []string         `json:"scopes,omitzero"`
	Limits    events.KeyLimits `json:"limits,omitzero"`
	ExpiresAt events.Time      `json:"expires_at,omitzero"`
	// NoNATS keeps it from subscribing on NATS. It can still read the feed.
	NoNATS bool `json:"no_nats,omitempty"`
}

// Key is a named credential of a workspace.
type Key struct {
	ID string `json:"id"`
	NewKey
	// Status is "active", "expired" or "revoked".
	Status string `json:"status"`
	// CreatedBy is the id of the key that made it, or "admin". It is absent for a workspace's first key.
	CreatedBy string      `json:"created_by,omitempty"`
	CreatedAt events.Time `json:"created_at"`
	UpdatedAt events.Time `json:"updated_at"`
	RevokedAt events.Time `json:"revoked_at,omitzero"`
	// OverlapUntil is set while a secret from before a rotation still works.
	OverlapUntil events.Time `json:"overlap_until,omitzero"`
	// Token is the secret. It is shown only when the key is made or rotated.
	Token string `json:"token,omitempty"`
}

// KeyRotation is the body of POST /v1/keys/{key}/rotate.
type KeyRotation struct {
	// OverlapMs is the longest that the key's earlier secrets go on working. With 0 they end at once.
	OverlapMs int64 `json:"overlap_ms,omitempty"`
	// ExpiresAt, if set, replaces the key's expiry.
	ExpiresAt events.Time `json:"expires_at,omitzero"`
}

// Holder answers GET /v1/whoami: whose token this is, and what it may do.
type Holder struct {
	// Kind is "workspace" for every key.
	Kind events.TokenKind `json:"kind"`
	// ID is the key's, the agent's, the node's or else the token's. Events give it as their actor.
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	WorkspaceID string `json:"workspace_id"`
	// Scopes are absent for a token that is not narrowed by any.
	Scopes  []string               `json:"scopes,omitempty"`
	Limits  events.KeyLimits       `json:"limits,omitzero"`
	Filters events.ObserverFilters `json:"filters,omitzero"`
	// Rights is "own" for an agent that reaches only itself and its descendants.
	Rights events.Rights `json:"rights,omitempty"`
	// KeyID is set for an agent that descends from a narrow key, whose scopes and limits it then has.
	KeyID string `json:"key_id,omitempty"`
	// ExpiresAt is when this secret stops working, which an overlap may bring forward.
	ExpiresAt events.Time `json:"expires_at,omitzero"`
	// Output says whether it is shown what agents wrote.
	Output bool `json:"output"`
	// Operations are the operationIds of the routes that admit it. A route may still refuse one target or another.
	Operations []string `json:"operations"`
}
