// Package wire is the protocol of the node link: one JSON frame in each
// WebSocket text message. The frames are Relaycast's. What muster adds is in
// optional fields, and a node says which it honours through capabilities.
//
// A frame with an id gets exactly one Reply or Refusal, sent only after
// whatever the frame caused is on disk. A frame without an id gets neither.
package wire

import (
	"strconv"

	"github.com/goccy/go-json"

	"github.com/muster/muster/fault"
)

const (
	// Path is where a node opens its link, with its token as the bearer.
	Path = "/v1/node/ws"
	// ReceiptHeader has the node's latest [Reply.Receipt], or NoReceipt, when it opens its link.
	// A server whose log has lost what the receipt names refuses the link with fault.LogDamaged.
	ReceiptHeader = "Muster-Receipt"
	// NoReceipt asks for receipts on behalf of a node that has none yet.
	NoReceipt = "none"
	// Protocol is the version of muster's additions that this build speaks.
	Protocol = 1
	// MaxFrameBytes bounds a frame. An inventory of ten thousand agents fits.
	MaxFrameBytes = 4 << 20
	// MaxFrameDepth bounds a frame's nesting. It leaves room around the deepest value that a caller or a handler may give.
	MaxFrameDepth = 128
	// MaxTextBytes bounds a log tail or a message from a node. The server cuts longer ones.
	MaxTextBytes = 4 << 10
)

// Capabilities by which a node says what it can be trusted with.
const (
	// CapSpawn followed by a name advertises a harness.
	CapSpawn = "spawn:"
	// CapRelease: it knows the release action.
	CapRelease = "release"
	// CapAccept: it sends Accept for each dispatch on receipt, runs an invocation
	// at most once however often it arrives, starts a process only after its
	// AgentRegister was granted, and stops agents by id.
	CapAccept = "muster:accept"
	// CapExits: it watches the stability window and reports each exit with its details.
	CapExits = "muster:exits"
	// CapProbe: it answers ActionProbe. Without this a node can prove nothing.
	CapProbe = "muster:probe"
	// CapLogs: it answers LogsRequest.
	CapLogs = "muster:logs"
	// CapResults: it gives agents $MUSTER_RESULT and $MUSTER_NEEDS, and reports their results.
	CapResults = "muster:results"
)

// KindAction is the kind of a capability that callers may invoke as a custom action.
const KindAction = "action"

// Frame is a pointer to one of this package's frame types.
type Frame interface {
	frameType() string
}

// Request is embedded in the frames that may ask for an answer.
type Request struct {
	ID string `json:"id,omitempty"`
}

func (r Request) requestID() string { return r.ID }

// RequestID returns the id under which f wants an answer, or "".
func RequestID(f Frame) string {
	if r, ok := f.(interface{ requestID() string }); ok {
		return r.requestID()
	}
	return ""
}

// Unknown is a frame of a type that this build does not know, or one that
// could not be decoded. It keeps the id, so that it can be refused.
type Unknown struct {
	Request
	Type string `json:"-"`
}

func (u *Unknown) frameType() string { return u.Type }

var frames = map[string]func() Frame{
	"node.register":    func() Frame { return new(Register) },
	"node.heartbeat":   func() Frame { return new(Heartbeat) },
	"node.deregister":  func() Frame { return new(Deregister) },
	"inventory.sync":   func() Frame { return new(Inventory) },
	"agent.register":   func() Frame { return new(AgentRegister) },
	"agent.deregister": func() Frame { return new(AgentDeregister) },
	"action.accept":    func() Frame { return new(Accept) },
	"action.result":    func() Frame { return new(Result) },
	"delivery.ack":     func() Frame { return new(DeliveryAck) },
	"logs.chunk":       func() Frame { return new(LogsChunk) },
	"agent.observed":   func() Frame { return new(Observed) },
	"terminal.request": func() Frame { return new(TerminalRequest) },
	"terminal.reply":   func() Frame { return new(TerminalReply) },
	"worktree.made":    func() Frame { return new(WorktreeMade) },
	"reply":            func() Frame { return new(Reply) },
	"error":            func() Frame { return new(Refusal) },
	"action.invoke":    func() Frame { return new(Invoke) },
	"deliver":          func() Frame { return new(Deliver) },
	"logs.request":     func() Frame { return new(LogsRequest) },
}

// Decode reads a frame, ignoring fields that it does not know. With an error,
// the frame is an *Unknown.
func Decode(b []byte) (Frame, *fault.Error) {
	var head struct {
		Request
		V    int    `json:"v"`
		Type string `json:"type"`
	}
	err := json.Unmarshal(b, &head)
	unknown := &Unknown{Request: head.Request, Type: head.Type}
	newFrame, known := frames[head.Type]
	switch {
	case err != nil:
		return unknown, fault.New(fault.InvalidMessage, "not a frame: %v", err)
	case head.V != 1:
		return unknown, fault.New(fault.InvalidMessage, "frame has v=%d, and only 1 is spoken", head.V)
	case !known:
		return unknown, fault.New(fault.InvalidMessage, "unknown frame type %.64q", head.Type)
	}
	f := newFrame()
	if err := json.Unmarshal(b, f); err != nil {
		return unknown, fault.New(fault.InvalidMessage, "%s: %v", head.Type, err)
	}
	return f, nil
}

// Encode writes a frame.
func Encode(f Frame) []byte {
	const usualBytes = 256
	head := strconv.AppendQuote(append(make([]byte, 0, usualBytes), `{"v":1,"type":`...), f.frameType())
	frame := AppendJSON(head, f)
	if len(frame) == len(head)+len("{}") {
		return append(head, '}')
	}
	frame[len(head)] = ','
	return frame
}
