package wire

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// This file holds what a node and the server exchange to see and steer an agent.

// CapSteer says that the node reports its agents' activity, takes the actions prompt, answer and
// interrupt, and answers TerminalRequest. A server that takes Observed lists it in Registered.
const CapSteer = "muster:steer"

// Bounds on a question. The server cuts what is over them.
const (
	MaxQuestionBytes = 16 << 10
	MaxOptions       = 32
	MaxOptionBytes   = 256
)

// MaxObservations bounds one Observed, so that it fits a frame and a commit.
const MaxObservations = 8

// FeatureRights says that a server heeds the rights that a harness declares.
const FeatureRights = "muster:rights"

// Registered is the data of the reply to a Register.
type Registered struct {
	api.Node
	// Features are the capabilities that this server understands, of those that came after
	// its first release. A node sends the frames of one only to a server that lists it.
	Features []string `json:"features,omitempty"`
}

// Observed tells the server what an agent has been seen to do.
//
// The agent's shim numbers its observations and keeps them until the server has replied,
// so a node sends them again on each new link and after its own restart. The server drops
// a number that it has recorded. A node keeps one such frame in flight for each agent, and
// sends an agent's last observations before any frame that tells of its exit.
type Observed struct {
	Request
	AgentID      string        `json:"agent_id"`
	Observations []Observation `json:"observations"`
}

// Observation is the end of a turn, a new activity, or both, in that order.
type Observation struct {
	// Seq rises from 1 over the agent's life. It may have gaps, where flicker was merged.
	Seq uint64 `json:"seq"`
	// AgeMs is how long before the frame was sent it happened. The two machines' clocks need not agree.
	AgeMs int64 `json:"age_ms,omitempty"`

	Turn *events.Turn `json:"turn,omitempty"`
	// PromptID is the invocation whose text began Turn, if one did.
	PromptID string `json:"prompt_id,omitempty"`

	// State is empty if only a turn ended. Any state but unknown needs a Source, and blocked needs a Dialog.
	State  events.ActivityState  `json:"state,omitempty"`
	Source events.ActivitySource `json:"source,omitempty"`
	Dialog *Dialog               `json:"dialog,omitempty"`
}

// Dialog is a question as the shim knows it. The server gives it its id.
type Dialog struct {
	// Number rises from 1 with each new dialog. A later observation with the same number refines the same question.
	Number  uint64              `json:"number"`
	Kind    events.QuestionKind `json:"kind"`
	Text    string              `json:"text,omitempty"`
	Options []string            `json:"options,omitempty"`
}

// Steer is the input of an Invoke of events.ActionPrompt, ActionAnswer or ActionInterrupt.
//
// The server sends it again on each new link until the invocation ends. So the shim
// acts on an invocation's id once, and gives a repeat the outcome of the first.
//
// A prompt gets a Result only if it fails. Otherwise it ends by the Observation of its
// turn. An answer's Result comes once the agent has taken it, and has no output. An
// interrupt's has an api.InterruptOutput.
type Steer struct {
	AgentID string `json:"agent_id"`
	// Text is the prompt, or the answer.
	Text string `json:"text,omitempty"`
	// Dialog is the number of the one that is answered. Any other is left alone, with fault.QuestionGone.
	Dialog uint64 `json:"dialog,omitempty"`
	// WithinMs is what is left of the deadline. Input that still waits after that is dropped, and never typed.
	WithinMs int64 `json:"within_ms"`
}

// TerminalOp is what a TerminalRequest asks for.
type TerminalOp string

// The operations on an agent's terminal.
const (
	// OpScreen returns Screen, with its lines if Styled is set.
	OpScreen TerminalOp = "screen"
	// OpPress presses Keys: all of them, or none if one has no meaning.
	OpPress TerminalOp = "press"
	// OpReport passes on Report, as if the agent had given it to its shim. It needs no terminal.
	OpReport TerminalOp = "report"
	// OpAttach adds Viewer, which lasts until OpDetach or the end of the link. Size is that of the
	// viewer's terminal. The agent's takes it too, unless the viewer is ReadOnly.
	OpAttach TerminalOp = "attach"
	// OpRead returns Data for Viewer to write to its own terminal, and waits until there is
	// some or the agent has Ended. The first draws the whole screen. A viewer has one read
	// open at a time, so a slow one asks less often, and is redrawn instead of being queued for.
	OpRead TerminalOp = "read"
	// OpInput writes Viewer's Data to the agent, or sets Size. It returns when that is done.
	OpInput TerminalOp = "input"
	// OpDetach removes Viewer, and ends its open read.
	OpDetach TerminalOp = "detach"
)

// MaxTerminalBytes bounds the Data of one TerminalRequest or TerminalReply.
const MaxTerminalBytes = 64 << 10

// TerminalRequest reaches an agent's shim. Nothing is decided on it, so it goes past
// the writer, as a LogsRequest does. It gets one TerminalReply, and is never repeated.
type TerminalRequest struct {
	CallID  string     `json:"call_id"`
	AgentID string     `json:"agent_id"`
	Op      TerminalOp `json:"op"`

	Styled   bool        `json:"styled,omitempty"`
	Keys     []string    `json:"keys,omitempty"`
	Report   *api.Report `json:"report,omitempty"`
	Viewer   string      `json:"viewer,omitempty"`
	ReadOnly bool        `json:"read_only,omitempty"`
	Size     *api.Size   `json:"size,omitempty"`
	Data     []byte      `json:"data,omitempty"`
}

// TerminalReply answers a TerminalRequest.
type TerminalReply struct {
	CallID string      `json:"call_id"`
	Screen *api.Screen `json:"screen,omitempty"`
	Data   []byte      `json:"data,omitempty"`
	// Ended says that the agent has exited, and that nothing follows Data.
	Ended   bool         `json:"ended,omitempty"`
	Failure *fault.Error `json:"failure,omitempty"`
}

func (*Observed) frameType() string        { return "agent.observed" }
func (*TerminalRequest) frameType() string { return "terminal.request" }
func (*TerminalReply) frameType() string   { return "terminal.reply" }
