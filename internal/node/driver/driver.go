// Package driver is the seam between a shim and the ways of speaking to an
// agent: a terminal, plain pipes, or a protocol on those pipes.
//
// A Driver carries input to the agent and tells a Listener what the agent says
// of itself. The shim decides when input may go, so a driver holds no queue.
// Whatever is particular to one program is data in Rules.
package driver

import (
	"context"
	"errors"
	"io"

	"github.com/muster/muster/events"
)

// Driver gives an agent its input. The shim calls Submit only while it knows of
// no turn and no question, and one call at a time. Answer and Interrupt may come
// at any time. An error that is a *fault.Error reaches the caller as it is.
type Driver interface {
	// Submit gives text as one prompt, and returns once the agent has it. It does not wait for the turn.
	Submit(ctx context.Context, text string) error
	// Answer replies to the question that the driver last asked: with api.Allow, api.Deny, an option or free text.
	Answer(ctx context.Context, question Question, answer string) error
	// Interrupt asks the agent to give up its turn.
	Interrupt(ctx context.Context) error
}

// Listener is told what the agent does. Its methods do not block, and any goroutine may call them.
type Listener interface {
	// Idle says that the agent can take a prompt. The first call makes it ready.
	Idle()
	// Working says that it is in a turn and asks nothing. It makes the agent ready too.
	Working()
	// Asks says that it waits for an answer. Each call is a new question that replaces
	// the last, so a driver that has several asks the next once one is answered.
	Asks(Question)
	// TurnEnded ends the turn, and leaves the agent idle. The shim cuts a long result.
	TurnEnded(events.Turn)
	// Failed says that the agent cannot work at all, as when it is logged out.
	// The shim stops it, and a spawn that is still open fails with this cause.
	Failed(cause error)
}

// Pipes is what a protocol's driver works with.
type Pipes struct {
	// In is the agent's standard input, and Out its standard output, which the driver must read to its end.
	In  io.WriteCloser
	Out io.Reader
	// Log takes what people should see in the agent's log. Standard error goes there by itself.
	Log io.Writer
	// Cwd is the agent's working directory, and Env its environment.
	Cwd string
	Env []string
}

// Protocol is a Driver that also reads the agent's output.
type Protocol interface {
	Driver
	// Run speaks the protocol until the agent's output has ended. The exit is reported after it returns.
	Run()
}

// ErrNoInput is what Submit returns if the agent takes no more input. Its mail then stays in its mailbox.
var ErrNoInput = errors.New("the agent takes no more input")

// Question is something that an agent waits to be told.
type Question struct {
	// Number is given by the shim, and tells one asking from another.
	Number  uint64
	Kind    events.QuestionKind
	Text    string
	Options []string
}
