package decide

import (
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// FailHandled fails the open invocations that a roster entry was to answer. Call it as the entry leaves the
// roster.
func (tx *Tx) FailHandled(a *projections.Agent) {
	for _, v := range tx.HandledBy(a.ID) {
		tx.Fail(v, fault.New(fault.HandlerLost, "%s left the roster before it answered", a.Name))
	}
}

// maxOutputBytes keeps the events, mailboxes and webhooks that carry an output small.
const maxOutputBytes = 64 << 10

// CheckOutput refuses a handler's output that an event could not carry.
func CheckOutput(output json.RawMessage) *fault.Error {
	if len(output) > maxOutputBytes {
		return fault.New(fault.TooLarge, "the handler's output has %d bytes, and the limit is %d", len(output), maxOutputBytes)
	}
	if wire.TooDeep(output) {
		return fault.New(fault.InvalidRequest, "the handler's output is nested more than %d deep", api.MaxDepth)
	}
	return nil
}

// Answer completes a custom action with its handler's output. A missing or null output becomes an empty object.
func (tx *Tx) Answer(v *projections.Invocation, output json.RawMessage) {
	if len(output) == 0 || string(output) == "null" {
		output = json.RawMessage("{}")
	}
	tx.Complete(v, wire.JSON(output))
}
