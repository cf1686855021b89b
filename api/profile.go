package api

import (
	"encoding/json"

	"github.com/muster/muster/events"
)

// AgentPatch is the body of PATCH /v1/agents/{agent}. What it leaves out stays.
type AgentPatch struct {
	Persona *string `json:"persona,omitempty"`
	// Metadata is merged key by key. A null removes its key.
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
}

// Membership is a channel that a roster entry has joined.
type Membership struct {
	// ID and Role tell no more than Name does. Relay's brokers require them.
	ID       string      `json:"id"`
	Name     string      `json:"name"`
	Role     string      `json:"role"`
	JoinedAt events.Time `json:"joined_at"`
}

// Member is an item of GET /v1/channels/{channel}/members.
type Member struct {
	AgentID   string      `json:"agent_id"`
	AgentName string      `json:"agent_name"`
	Role      string      `json:"role"`
	JoinedAt  events.Time `json:"joined_at"`
}

// ObserverPatch is the body of PATCH /v1/observer-tokens/{token}. What it leaves out stays.
type ObserverPatch struct {
	Name        *string                 `json:"name,omitempty"`
	Description *string                 `json:"description,omitempty"`
	Scopes      []string                `json:"scopes,omitempty"`
	Filters     *events.ObserverFilters `json:"filters,omitempty"`
	ExpiresAt   *events.Time            `json:"expires_at,omitempty"`
	NoNATS      *bool                   `json:"no_nats,omitempty"`
}
