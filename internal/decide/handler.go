package decide

import (
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// FailHandled fails the invocations that an entry must answer, as it leaves the roster.
func (tx *Tx) FailHandled(a *projections.Agent) {
	for _, v := range tx.HandledBy(a.ID) {
		tx.Fail(v, fault.New(fault.HandlerLost, "%s left the roster before it answered", a.Name))
	}
}

// CheckOutput refuses a handler's output that an event could not carry.
func CheckOutput(output json.RawMessage) *fault.Error {
	if len(output) > api.MaxBodyBytes {
		return fault.New(fault.TooLarge, "the handler's output has %d bytes, and the limit is %d", len(output), api.MaxBodyBytes)
	}
	return wire.CheckJSON("the handler's output", output)
}

// Answer completes a custom action with its handler's output. None is an empty object.
func (tx *Tx) Answer(v *projections.Invocation, output json.RawMessage) {
	if len(output) == 0 || string(output) == "null" {
		output = json.RawMessage("{}")
	}
	tx.Complete(v, wire.JSON(output))
}
