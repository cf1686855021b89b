package machine

import (
	"encoding/json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// bytesPerWeight is how many bytes of users' text add one to an event's weight.
const bytesPerWeight = 8 << 10

// Weight returns how much an event counts against the bounds on a group, the backlog and the tail. Counting events
// alone would not do: 600 large tasks would make a commit that outlasts its timeout.
func Weight(e events.Event) int {
	var bytes int
	switch d := e.Data.(type) {
	case *events.InvocationRequested:
		if bytes = len(d.Input); d.Spawn != nil {
			bytes += len(d.Spawn.SealedEnv) + size(d.Spawn.Metadata) + size(d.Spawn.Labels)
		}
	case *events.InvocationCompleted:
		bytes = len(d.Output)
	case *events.AgentExited:
		if bytes = len(d.Result) + len(d.LogTail); d.Labels != nil {
			bytes += size(*d.Labels)
		}
	case *events.AgentDeferred:
		bytes = len(d.Input) + len(d.SealedEnv) + size(d.Labels)
	case *events.IdentityRegistered:
		bytes = len(d.Persona) + size(d.Metadata)
	case *events.AgentUpdated:
		bytes = len(d.Persona) + size(d.Metadata)
	case *events.AgentTurnEnded:
		bytes = len(d.Result)
	case *events.AgentActivityChanged:
		if d.Question != nil {
			bytes = len(d.Question.Text)
		}
	case *events.NodeUpdated:
		bytes = len(wire.JSON(d.Profile))
	case *events.DMSent:
		bytes = len(d.Text) + size(d.Metadata)
	case *events.JobSubmitted:
		bytes = len(d.Spawn) + len(d.SealedEnv) + 64*len(d.Needs) + size(d.Labels)
	case *events.JobEnded:
		bytes = len(d.Result) + size(d.Labels)
	case *events.HistoryForgotten: // each row is held in memory until the commit is stored
		return 1 + (len(d.AgentIDs)+len(d.InvocationIDs)+len(d.JobIDs)+len(d.Keys))/10
	case *events.ActionRegistered:
		bytes = len(d.InputSchema) + len(d.OutputSchema)
	}
	return 1 + bytes/bytesPerWeight
}

// size adds up the names and values of metadata or labels.
func size[Value string | json.RawMessage](byName map[string]Value) (bytes int) {
	for name, value := range byName {
		bytes += len(name) + len(value)
	}
	return bytes
}
