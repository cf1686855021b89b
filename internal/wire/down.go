package wire

import (
	"encoding/json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// This file holds the frames that go from the server to a node.

// Reply grants a request.
type Reply struct {
	ID   string          `json:"id"`
	OK   bool            `json:"ok"`
	Data json.RawMessage `json:"data"`
	// Receipt says how far the log had come. It is opaque to the node, which keeps
	// the latest and shows it in ReceiptHeader when it next opens a link.
	Receipt string `json:"receipt,omitempty"`
}

// Grant is the data of the reply to an AgentRegister.
type Grant struct {
	AgentID string `json:"agent_id"`
	Token   string `json:"token"`
	Name    string `json:"name"`
	// Trace is set if the grant has been given before, so that its process may exist.
	Trace *Trace `json:"trace,omitempty"`
}

// Refusal refuses a request. Its code says whether to ask again.
type Refusal struct {
	ID      string     `json:"id"`
	OK      bool       `json:"ok"`
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
}

// Refuse returns the frame that refuses the request with this id.
func Refuse(id string, err *fault.Error) *Refusal {
	return &Refusal{ID: id, Code: err.Code, Message: err.Message}
}

// Actions that a node is asked for, beside "spawn:<harness>" and its own.
const (
	ActionRelease = "release"
	// ActionProbe asks what the node holds. It takes the path of any other
	// dispatch, so an answer also shows that this path works.
	ActionProbe = "muster:probe"
)

// Invoke asks a node for an action. The node answers with a Result.
type Invoke struct {
	InvocationID string `json:"invocation_id"`
	Action       string `json:"action"`
	// Input is a Launch for a spawn, a Stop for a release, and {} for a probe.
	Input json.RawMessage `json:"input"`
	// Custom tells a translator that the action is the node's own, and Input the caller's.
	Custom bool `json:"-"`
}

// Launch is the input of a spawn, with aliases resolved and defaults filled in.
type Launch struct {
	Name       string            `json:"name"`
	Harness    string            `json:"cli"`
	Task       string            `json:"task,omitempty"`
	Args       []string          `json:"args,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	Cwd        string            `json:"cwd,omitempty"`
	Model      string            `json:"model,omitempty"`
	SessionRef string            `json:"session_ref,omitempty"`
	StableMs   int64             `json:"stable_ms"`
	// ReadyMs is how long the process has to become ready. It ends a little before
	// the spawn's deadline, so that the node's account of the failure gets there first.
	ReadyMs int64 `json:"ready_ms"`
	// WorktreeMark is set if the node has made Worktree before. Only a folder with this mark will then do.
	WorktreeMark string `json:"worktree_mark,omitempty"`
	// Needs is given to the agent as the file $MUSTER_NEEDS.
	Needs json.RawMessage `json:"needs,omitempty"`
	// Labels are the fields of the caller's input that muster does not act on.
	Labels map[string]json.RawMessage `json:"labels,omitempty"`
	events.Limits
	Worktree *events.Worktree `json:"worktree,omitempty"`
}

// Capabilities by which a node says that it acts on a field of Launch. A node that
// lacks one would ignore the field, so it is not sent a spawn that sets it.
const (
	CapMaxRun    = "muster:max_run_ms"
	CapMaxIdle   = "muster:max_idle_ms"
	CapMaxMemory = "muster:max_memory_mb"
	CapWorktrees = "muster:worktree"
)

// Stop is the input of a release. Repeating it is safe.
type Stop struct {
	Name    string `json:"name"`
	AgentID string `json:"agent_id,omitempty"`
	GraceMs int64  `json:"grace_ms"`
	// Trace is given to a node that declares a witness, in case it has lost its record.
	Trace *Trace `json:"trace,omitempty"`
}

// Deliver hands a mailbox entry to a hosted agent. Seq rises for each agent. A
// node drops a Seq that it has already delivered, and acknowledges it again.
type Deliver struct {
	Agent      string   `json:"agent"`
	AgentID    string   `json:"agent_id"`
	DeliveryID string   `json:"delivery_id"`
	MsgID      string   `json:"msg_id"`
	Seq        uint64   `json:"seq"`
	Mode       string   `json:"mode"`
	Payload    Delivery `json:"payload"`
	// Text is what the agent is given on its input.
	Text string `json:"text,omitempty"`
}

// Delivery is the event in a Deliver.
type Delivery struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// LogsRequest asks for part of an agent's log, also after its exit.
type LogsRequest struct {
	ReadID  string `json:"read_id"`
	AgentID string `json:"agent_id"`
	// Offset counts from the first byte that the agent wrote, or if negative back from the last.
	Offset int64 `json:"offset"`
	// WaitMs is how long the node may hold the answer while there is nothing new.
	WaitMs int64 `json:"wait_ms,omitempty"`
}

func (*Reply) frameType() string       { return "reply" }
func (*Refusal) frameType() string     { return "error" }
func (*Invoke) frameType() string      { return "action.invoke" }
func (*Deliver) frameType() string     { return "deliver" }
func (*LogsRequest) frameType() string { return "logs.request" }
