package api

import "github.com/muster/muster/events"

// NewWorkspace is the body of POST /v1/workspaces.
type NewWorkspace struct {
	Name string `json:"name"`
}

// CreatedWorkspace answers POST /v1/workspaces. The key is shown only here.
type CreatedWorkspace struct {
	WorkspaceID string      `json:"workspace_id"`
	Name        string      `json:"name"`
	APIKey      string      `json:"api_key"`
	CreatedAt   events.Time `json:"created_at"`
}

// Workspace is a tenant: one log, one writer and its own tokens.
type Workspace struct {
	ID        string      `json:"id"`
	Name      string      `json:"name"`
	CreatedAt events.Time `json:"created_at"`
}

// The statuses of a listed workspace.
const (
	WorkspaceReady = "ready"
	// WorkspaceUnavailable is one that is reading its log, starting again, or between owners.
	WorkspaceUnavailable = "unavailable"
	// WorkspaceDamaged is one that is stopped because its log is damaged.
	WorkspaceDamaged = "damaged"
)

// ListedWorkspace is an item of GET /v1/workspaces.
type ListedWorkspace struct {
	Workspace
	// Status is "ready", "unavailable" or "damaged".
	Status string `json:"status"`
	// Owner is the URL of the server that writes it, in a cluster.
	Owner string `json:"owner,omitempty"`
}

// The scopes that gate what an observer token reads.
const (
	ScopeNodes    = "nodes:read"
	ScopeAgents   = "agents:read"
	ScopeActivity = "activity:read"
	ScopeStream   = "stream:read"
	// ScopeLogs shows what agents wrote, in whatever the other scopes show: logs, tails, results and questions.
	ScopeLogs = "logs:read"
)

// NewObserverToken is the body of POST /v1/observer-tokens.
type NewObserverToken struct {
	Name        string                 `json:"name"`
	Description string                 `json:"description,omitempty"`
	Scopes      []string               `json:"scopes"`
	Filters     events.ObserverFilters `json:"filters,omitzero"`
	ExpiresAt   events.Time            `json:"expires_at,omitzero"`
	// NoNATS keeps it from subscribing on NATS, where output cannot be withheld. It can still read the feed.
	NoNATS bool `json:"no_nats,omitempty"`
}

// ObserverToken is a read-only credential.
type ObserverToken struct {
	ID string `json:"id"`
	NewObserverToken
	// Status is "active" or "revoked".
	Status    string      `json:"status"`
	CreatedAt events.Time `json:"created_at"`
	UpdatedAt events.Time `json:"updated_at"`
	RevokedAt events.Time `json:"revoked_at,omitzero"`
	// Token is shown only when it is made or rotated.
	Token string `json:"token,omitempty"`
}
