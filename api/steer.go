package api

import "github.com/muster/muster/events"

// Defaults for the deadlines of the actions that steer an agent.
const (
	DefaultPromptDeadlineMs = 24 * 60 * 60 * 1000
	// DefaultAnswerDeadlineMs is also that of an interrupt.
	DefaultAnswerDeadlineMs = 30_000
)

// MaxResultBytes bounds the result of a turn or an agent. A longer one is cut, and says so.
const MaxResultBytes = 64 << 10

// Is reports whether the agent's activity is in a state. An agent is not
// idle while a prompt is open, since it is about to work on that.
func (a Agent) Is(state events.ActivityState) bool {
	return a.Activity != nil && a.Activity.State == state && (state != events.ActivityIdle || a.OpenPrompts == 0)
}

// PromptInput is the body of POST /v1/agents/{agent}/prompt.
type PromptInput struct {
	// Text reaches the agent as a message, once it is idle.
	Text string `json:"text"`
	// DeadlineMs covers the wait for an idle agent, and the turn.
	DeadlineMs int64 `json:"deadline_ms,omitempty"`
}

// PromptOutput is the output of a completed prompt. Its outcome is completed or
// interrupted: a turn that failed fails its prompt with turn_failed.
type PromptOutput struct {
	events.Turn
}

// OpenQuestion is an item of GET /v1/questions. It is an agent's or a job's.
type OpenQuestion struct {
	events.Question
	AgentID   string                `json:"agent_id,omitempty"`
	AgentName string                `json:"agent_name,omitempty"`
	Source    events.ActivitySource `json:"source,omitempty"`
	JobID     string                `json:"job_id,omitempty"`
	AskedAt   events.Time           `json:"asked_at"`
	// Unreachable says that the agent's node is offline. The question was open when the node
	// was last heard, and cannot be answered until it returns.
	Unreachable bool `json:"unreachable,omitempty"`
}

// The answers that mean yes and no to every agent and job.
const (
	Allow = "allow"
	Deny  = "deny"
)

// AnswerInput is the body of POST /v1/questions/{id}/answer.
type AnswerInput struct {
	// Answer is "allow", "deny", one of the question's options, or text for a question of kind "question".
	Answer     string `json:"answer"`
	DeadlineMs int64  `json:"deadline_ms,omitempty"`
}

// AnswerOutput is the output of a completed answer.
type AnswerOutput struct {
	QuestionID string `json:"question_id"`
	Answer     string `json:"answer"`
}

// InterruptInput is the body of POST /v1/agents/{agent}/interrupt.
type InterruptInput struct {
	DeadlineMs int64 `json:"deadline_ms,omitempty"`
}

// InterruptOutput is the output of a completed interrupt.
type InterruptOutput struct {
	// Interrupted is false if the agent was idle already, so that nothing was done.
	Interrupted bool `json:"interrupted"`
}

// Report is the body of POST /v1/agent/report: an agent's word on what it is doing.
type Report struct {
	// State is working, idle or blocked.
	State events.ActivityState `json:"state"`
	// Kind, Text and Options describe the question of an agent that is blocked.
	Kind    events.QuestionKind `json:"kind,omitempty"`
	Text    string              `json:"text,omitempty"`
	Options []string            `json:"options,omitempty"`
	// Turn, with the state idle, is what came of the turn that has just ended.
	Turn *events.Turn `json:"turn,omitempty"`
}
