package api

import "github.com/muster/muster/events"

// UsageGroup is an item of GET /v1/usage: the sums over the agents that have one value of a label.
// Processor time, memory, tokens and cost are those of the agents that have exited.
type UsageGroup struct {
	// Value is the label's. It is empty for the agents that lack the label.
	Value string `json:"value"`
	// Launches counts the agents, and Running those of them that are still on the roster.
	Launches int `json:"launches"`
	Running  int `json:"running"`
	// RunMs is how long they ran, or have run so far.
	RunMs int64 `json:"run_ms"`
	events.Usage
}
