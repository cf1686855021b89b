package api

import (
	"encoding/json"

	"github.com/muster/muster/events"
)

// DefaultActionDeadlineMs applies to a custom action whose input has no deadline_ms.
const DefaultActionDeadlineMs = DefaultSpawnDeadlineMs

// NewAction is the body of POST /v1/actions. It names one handler.
type NewAction struct {
	Name         string `json:"name"`
	Description  string `json:"description,omitempty"`
	HandlerAgent string `json:"handler_agent,omitempty"`
	HandlerNode  string `json:"handler_node,omitempty"`
	// InputSchema and OutputSchema are for callers to read. muster does not apply them.
	InputSchema  json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	// AvailableTo names the agents that may invoke it. If it is empty, all may. The workspace key always may.
	AvailableTo []string `json:"available_to,omitempty"`
}

// Action is a custom action: one that an agent or a node answers.
type Action struct {
	ID string `json:"id"`
	NewAction
	IsActive  bool        `json:"is_active"`
	CreatedAt events.Time `json:"created_at"`
}

// Answer is the body of POST /v1/actions/{action}/invocations/{id}/complete.
type Answer struct {
	Output json.RawMessage `json:"output,omitempty"`
	// Error fails the invocation.
	Error string `json:"error,omitempty"`
}
