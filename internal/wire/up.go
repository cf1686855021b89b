package wire

import (
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// This file holds the frames that go from a node to the server.

// Register is the first frame on a link. A node sends it again when its profile changes.
type Register struct {
	Request
	Name   string `json:"name"`
	NodeID string `json:"node_id"`
	events.NodeProfile
}

// Heartbeat shows that the node lives. With an id, its reply shows the node
// that the link works in both directions.
type Heartbeat struct {
	Request
	NodeID string `json:"node_id,omitempty"`
	// Resources has what each agent uses, by its id. It comes in a beat of its own, with no id.
	Resources map[string]api.Resources `json:"resources,omitempty"`
}

// Deregister says that the node is leaving on purpose. Its agents may run on.
type Deregister struct {
	Request
}

// Inventory lists every launch that the node holds. It is sent after Register,
// and from time to time. An absence in it is only a hint, which the server
// checks with ActionProbe.
type Inventory struct {
	Request
	Agents []Held `json:"agents"`
}

// Held is a launch on a node: from the moment that its AgentRegister is
// granted until the server has acknowledged its exit and no process is left.
type Held struct {
	AgentID      string `json:"agent_id,omitempty"`
	Name         string `json:"name"`
	InvocationID string `json:"invocation_id,omitempty"`
	// Exited says that an AgentDeregister with the details is on its way.
	Exited bool `json:"exited,omitempty"`
}

// AgentRegister asks for leave to start a spawn's process. The reply's data is
// a Grant. Asking again for the same invocation gives the same Grant.
type AgentRegister struct {
	Request
	Name         string `json:"name"`
	InvocationID string `json:"invocation_id,omitempty"`
	SessionRef   string `json:"session_ref,omitempty"`
}

// AgentDeregister reports that an agent's process has ended, or never started.
// A node repeats it until it is answered.
type AgentDeregister struct {
	Request
	AgentID string `json:"agent_id"`
	Name    string `json:"name,omitempty"`
	Exit    *Exit  `json:"exit,omitempty"`
}

// Exit is how a process ended. It has neither code nor signal if the process
// never started or its status was lost, as in a reboot. Detail then says which.
type Exit struct {
	Code *int `json:"exit_code,omitempty"`
	// Signal is a name, such as "SIGKILL".
	Signal  string `json:"signal,omitempty"`
	Detail  string `json:"detail,omitempty"`
	RanMs   int64  `json:"ran_ms"`
	PID     int    `json:"pid,omitempty"`
	LogPath string `json:"log_path,omitempty"`
	LogTail string `json:"log_tail,omitempty"`
	// Stable says that the process had been ready and outlived its stability
	// window. It confirms a spawn whose Result did not get through.
	Stable bool `json:"stable,omitempty"`
	// Stopped says that the node ended the process, because the server asked.
	Stopped bool `json:"stopped,omitempty"`
	// NodeFault says that the process never started, through a fault of the node's own.
	NodeFault bool `json:"node_fault,omitempty"`
	// Survivors are descendants that outlived KILL.
	Survivors []int `json:"survivors,omitempty"`
	// Missing says that the node had lost its record, and found no process when it looked.
	Missing bool `json:"missing,omitempty"`
	// Unproved says why the node cannot be sure that no process is left.
	Unproved string `json:"unproved,omitempty"`
	// Limit is set if the node ended the process for passing one: timed_out or out_of_memory.
	Limit events.ExitReason `json:"limit,omitempty"`

	// These are as in [events.AgentExited].
	Result        string       `json:"result,omitempty"`
	ResultCut     bool         `json:"result_cut,omitempty"`
	ResultProblem string       `json:"result_problem,omitempty"`
	Usage         events.Usage `json:"usage,omitzero"`
}

// Accept says that a release has reached the node's dispatch path. For a spawn,
// AgentRegister says so.
type Accept struct {
	InvocationID string `json:"invocation_id"`
}

// Result answers an Invoke, with an output or an error.
type Result struct {
	Request
	InvocationID string `json:"invocation_id"`
	// Output is Spawned, Released or Probed for those actions.
	Output json.RawMessage `json:"output,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Failure gives Error a code and details.
	Failure *fault.Error `json:"failure,omitempty"`
}

// Spawned is the output of a spawn.
type Spawned struct {
	Spawned bool `json:"spawned"`
	// Stable is the node's word that the process was ready and lived through the
	// window. Without it, the server runs the window itself and then probes.
	Stable  bool   `json:"stable,omitempty"`
	PID     int    `json:"pid,omitempty"`
	LogPath string `json:"log_path,omitempty"`
}

// Released is the output of a release.
type Released struct {
	Released bool `json:"released"`
	// ProcessAbsent is the node's word that it looked and found no process of the
	// agent. Without it, the server probes.
	ProcessAbsent bool `json:"process_absent,omitempty"`
	// Exit is set if the node holds an exit that the server has not acknowledged.
	Exit *Exit `json:"exit,omitempty"`
}

// Probed is the output of a probe: what the node holds, after it has dealt with
// every frame that came before the probe.
type Probed struct {
	Agents []Held `json:"agents"`
}

// DeliveryAck says that an agent has been given its deliveries up to a number.
type DeliveryAck struct {
	Agent   string `json:"agent"`
	AgentID string `json:"agent_id,omitempty"`
	UpToSeq uint64 `json:"up_to_seq"`
}

// LogsChunk answers a LogsRequest.
type LogsChunk struct {
	ReadID string `json:"read_id"`
	// Offset is where Data starts in all that the agent ever wrote. It is past
	// the offset asked for if the log has been rotated since.
	Offset int64  `json:"offset"`
	Data   []byte `json:"data,omitempty"`
	// Ended says that the agent has exited and that nothing follows Data.
	Ended   bool         `json:"ended,omitempty"`
	Failure *fault.Error `json:"failure,omitempty"`
}

func (*Register) frameType() string        { return "node.register" }
func (*Heartbeat) frameType() string       { return "node.heartbeat" }
func (*Deregister) frameType() string      { return "node.deregister" }
func (*Inventory) frameType() string       { return "inventory.sync" }
func (*AgentRegister) frameType() string   { return "agent.register" }
func (*AgentDeregister) frameType() string { return "agent.deregister" }
func (*Accept) frameType() string          { return "action.accept" }
func (*Result) frameType() string          { return "action.result" }
func (*DeliveryAck) frameType() string     { return "delivery.ack" }
func (*LogsChunk) frameType() string       { return "logs.chunk" }
