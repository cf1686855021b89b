package api

// Probe answers POST /v1/nodes/{node}/probe: what the node says that it holds,
// asked afresh and whatever the roster shows.
type Probe struct {
	NodeID string        `json:"node_id"`
	Agents []ProbedAgent `json:"agents"`
}

// ProbedAgent is a launch that a node holds.
type ProbedAgent struct {
	// AgentID is absent where the node knows its agents only by name.
	AgentID string `json:"agent_id,omitempty"`
	Name    string `json:"name"`
	// Exited says that the process has ended, and the node has yet to forget it.
	Exited bool `json:"exited,omitempty"`
}
