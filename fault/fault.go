// Package fault is muster's one error type and the codes that it carries.
//
// The same object is the "error" of a refused request, the "failure" of a
// failed invocation and the reason in an invocation.failed event. Programs
// branch on the code, which is stable. People read the message, which is not.
package fault

import (
	"errors"
	"fmt"
	"time"
)

// Error is a refusal or a failure.
type Error struct {
	Code Code `json:"code"`
	// Message says what happened and, where there is one, the next step.
	Message string `json:"message"`
	// Retryable says that asking again, unchanged, may succeed.
	Retryable bool `json:"retryable"`
	// RetryAfterMs is the least time to wait before asking again.
	RetryAfterMs int64  `json:"retry_after_ms,omitempty"`
	RequestID    string `json:"request_id,omitempty"`
	InvocationID string `json:"invocation_id,omitempty"`
	NodeID       string `json:"node_id,omitempty"`
	// NodeFault says that a spawn failed through a fault of its node, such as a
	// full disk, and not of its input or its agent. No process ran.
	NodeFault bool `json:"node_fault,omitempty"`

	// ExitCode is set when a process ended by itself, Signal when it was killed.
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// LogPath is on the node's disk.
	LogPath string `json:"log_path,omitempty"`
	LogTail string `json:"log_tail,omitempty"`

	// PassedOver says why nodes could not take a spawn.
	PassedOver []PassedOver `json:"passed_over,omitempty"`
}

// PassedOver is one node's reason for not taking a spawn.
type PassedOver struct {
	NodeID   string `json:"node_id"`
	NodeName string `json:"node_name"`
	// Reason is a stable word, such as "offline", "full" or "quarantined".
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
}

// defaultRetryAfter is long enough for a queue to drain or a node to relink.
const defaultRetryAfter = time.Second

// New returns an error whose retry advice is the code's usual one.
func New(code Code, format string, args ...any) *Error {
	e := &Error{Code: code, Message: fmt.Sprintf(format, args...), Retryable: code.Info().Retryable}
	if e.Retryable {
		e.RetryAfterMs = defaultRetryAfter.Milliseconds()
	}
	return e
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Is matches a bare code, so errors.Is(err, fault.NodeTimeout) holds across the wire.
func (e *Error) Is(target error) bool { return target == error(e.Code) }

// From returns the Error in err's chain, or wraps err as an internal one.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return New(Internal, "%v", err)
}
