package events

// TypeHistoryForgotten is the type of [HistoryForgotten].
const TypeHistoryForgotten Type = "history.forgotten"

// HistoryForgotten removes what ended long ago from the read models. Afterwards
// its ids are unknown, and its names and keys are as if they had never been used.
type HistoryForgotten struct {
	// Before is a sequence. Nothing that is forgotten here had changed at or after it.
	Before        uint64   `json:"before"`
	AgentIDs      []string `json:"agent_ids,omitempty"`
	InvocationIDs []string `json:"invocation_ids,omitempty"`
	JobIDs        []string `json:"job_ids,omitempty"`
	WorkflowIDs   []string `json:"workflow_ids,omitempty"`
	// QuestionIDs are the closed questions of agents and jobs that were forgotten before.
	QuestionIDs []string `json:"question_ids,omitempty"`
	// Keys are hashed idempotency keys of requests that made no row, such as messages and retries. Other keys go with their rows.
	Keys []string `json:"keys,omitempty"`
}

// EventType implements [Payload].
func (*HistoryForgotten) EventType() Type { return TypeHistoryForgotten }
