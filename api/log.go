package api

// LogChunk is part of what an agent has written, read from its node.
type LogChunk struct {
	AgentID string `json:"agent_id"`
	// Offset is where Data starts in all that the agent ever wrote. It is past
	// the offset that was asked for if the node has dropped that part.
	Offset int64 `json:"offset"`
	// Next is the offset to ask for next.
	Next int64 `json:"next"`
	// Data is the bytes as they were written, escape sequences included.
	Data []byte `json:"data,omitempty"`
	// Text is Data without escape sequences and control characters.
	Text string `json:"text"`
	// Ended says that the agent has exited and that nothing follows.
	Ended bool `json:"ended"`
}
