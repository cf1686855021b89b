package api

import "github.com/muster/muster/events"

// Turns is the reply of GET /v1/agents/{agent}/turns.
type Turns struct {
	AgentID string `json:"agent_id"`
	// Count is how many turns the agent has ended.
	Count int `json:"count"`
	// Latest has the last 20, newest first, as far as the log still keeps them.
	Latest []EndedTurn `json:"latest"`
}

// EndedTurn is one of an agent's turns.
type EndedTurn struct {
	// Number counts the agent's turns from 1.
	Number int `json:"number"`
	events.Turn
	// PromptID is the invocation that began the turn, if a prompt did.
	PromptID string      `json:"prompt_id,omitempty"`
	EndedAt  events.Time `json:"ended_at"`
}
