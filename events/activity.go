package events

// Types of event about what an agent is doing.
const (
	TypeAgentActivityChanged Type = "agent.activity.changed"
	TypeAgentTurnEnded       Type = "agent.turn.ended"
	TypeAgentAttached        Type = "agent.attached"
)

func activityPayloads() []Payload {
	return []Payload{
		new(AgentActivityChanged),
		new(AgentTurnEnded),
		new(AgentAttached),
	}
}

// The built-in actions that steer an agent. No custom action's name may begin with "muster:".
const (
	ActionPrompt    = "muster:prompt"
	ActionAnswer    = "muster:answer"
	ActionInterrupt = "muster:interrupt"
)

// SteerTerms say which question an answer is for. They are empty for a prompt or an interrupt.
type SteerTerms struct {
	QuestionID string `json:"question_id,omitempty"`
	// Dialog is the node's number for the question.
	Dialog uint64 `json:"dialog,omitempty"`
}

// ActivityState says what an agent is doing.
type ActivityState string

// The states of an agent's activity.
const (
	// ActivityUnknown: there is no evidence.
	ActivityUnknown ActivityState = "unknown"
	// ActivityWorking: it is in a turn.
	ActivityWorking ActivityState = "working"
	// ActivityIdle: it waits for a prompt.
	ActivityIdle ActivityState = "idle"
	// ActivityBlocked: it waits for the answer to a question.
	ActivityBlocked ActivityState = "blocked"
)

// ActivitySource says where the evidence for a state came from.
type ActivitySource string

// The sources of activity, the best first.
const (
	// SourceProtocol: the agent's structured output, such as the Agent Client Protocol.
	SourceProtocol ActivitySource = "protocol"
	// SourceReport: muster report, run by the agent or its hooks.
	SourceReport ActivitySource = "report"
	// SourceTerminal: the status that the agent wrote to its terminal, as OSC 7501.
	SourceTerminal ActivitySource = "terminal"
	// SourceScreen: the harness's patterns, matched against the screen.
	SourceScreen ActivitySource = "screen"
)

// QuestionKind says what sort of decision a question waits for.
type QuestionKind string

// The kinds of question.
const (
	// KindPermission: the agent wants to run a command or use a tool.
	KindPermission QuestionKind = "permission"
	// KindQuestion: the agent asks for a choice or for text.
	KindQuestion QuestionKind = "question"
	// KindTrust: the agent asks whether to trust its folder.
	KindTrust QuestionKind = "trust"
	// KindAuth: the agent is not logged in.
	KindAuth QuestionKind = "auth"
	// KindApproval: a job waits for leave to start.
	KindApproval QuestionKind = "approval"
)

// Question is something that waits for a decision.
type Question struct {
	// ID names this one asking, and is never used again.
	ID   string       `json:"id"`
	Kind QuestionKind `json:"kind"`
	// Text is what is asked, as the agent put it. It may become fuller while the question is open.
	Text string `json:"text"`
	// Options are the answers that are known to be taken.
	Options []string `json:"options,omitempty"`
}

// Activity is what an agent is doing, by the evidence of its node.
type Activity struct {
	State ActivityState `json:"state"`
	// Since is when the state began.
	Since Time `json:"since"`
	// Source is absent only if the state is unknown.
	Source ActivitySource `json:"source,omitempty"`
	// Question is set exactly when the state is blocked.
	Question *Question `json:"question,omitempty"`
}

// AgentActivityChanged gives an agent's new activity. A question is open from the first
// of these that names it, until one that does not or the agent's exit.
type AgentActivityChanged struct {
	AgentRef
	Activity
	// Previous is the state before. It equals the state if only the source or the question changed.
	Previous ActivityState `json:"previous"`
	// Report is the node's number for this evidence. It rises for each agent, so that nothing is recorded twice.
	Report uint64 `json:"report"`
	// Dialog is the node's number for the question, by which an answer is addressed to it.
	Dialog uint64 `json:"dialog,omitempty"`
}

// TurnOutcome says how a turn ended.
type TurnOutcome string

// The ways for a turn to end.
const (
	// TurnCompleted: the agent finished its work on the prompt.
	TurnCompleted TurnOutcome = "completed"
	// TurnInterrupted: it stopped early, after an interrupt or a denial.
	TurnInterrupted TurnOutcome = "interrupted"
	// TurnFailed: it gave up with an error, such as a refused login.
	TurnFailed TurnOutcome = "failed"
)

// Turn is what came of one prompt.
type Turn struct {
	Outcome TurnOutcome `json:"outcome"`
	// Result is the agent's last message, up to 64 KiB. It is empty if the agent's harness cannot tell it.
	Result string `json:"result"`
	// ResultCut says that the result was longer.
	ResultCut bool `json:"result_cut,omitempty"`
	// Detail says why a turn failed or stopped early, or what it was denied.
	Detail string `json:"detail,omitempty"`
	// Usage is that of this turn alone.
	Usage Usage `json:"usage,omitzero"`
}

// AgentTurnEnded says that an agent has ended its work on a task, a prompt, mail, or what someone typed.
type AgentTurnEnded struct {
	AgentRef
	Turn
	// PromptID is the invocation that began the turn, if a prompt did.
	PromptID string `json:"prompt_id,omitempty"`
	// Report is the node's number for this evidence, as in agent.activity.changed.
	Report uint64 `json:"report"`
}

// AttachMode says what a caller may do at an agent's terminal.
type AttachMode string

// The ways to use a terminal.
const (
	// AttachInteractive: the caller sees the screen, and may type.
	AttachInteractive AttachMode = "interactive"
	// AttachReadOnly: the caller only sees the screen.
	AttachReadOnly AttachMode = "read_only"
	// AttachPress: the caller presses some keys, once.
	AttachPress AttachMode = "press"
)

// AgentAttached records that a caller was let at an agent's terminal. What they typed is never recorded.
type AgentAttached struct {
	AgentRef
	Mode AttachMode `json:"mode"`
	// CallerID and CallerName are absent for the workspace key.
	CallerID   string `json:"caller_id,omitempty"`
	CallerName string `json:"caller_name,omitempty"`
}

// EventType implements [Payload].
func (*AgentActivityChanged) EventType() Type { return TypeAgentActivityChanged }

// EventType implements [Payload].
func (*AgentTurnEnded) EventType() Type { return TypeAgentTurnEnded }

// EventType implements [Payload].
func (*AgentAttached) EventType() Type { return TypeAgentAttached }
