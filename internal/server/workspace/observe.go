package workspace

import (
	"github.com/rs/zerolog"

	"github.com/muster/muster/events"
)

// Pressure is the load on a writer at one moment.
type Pressure struct {
	// Frames, Requests and Spawns are the lengths of the queues that wait to be decided.
	Frames, Requests, Spawns int
	// Links counts the nodes that have a connection.
	Links int
}

// Pressure measures the writer's load.
func (w *Workspace) Pressure() Pressure {
	p := Pressure{Frames: len(w.frames), Requests: len(w.requests), Spawns: len(w.spawns)}
	for range w.links.Range {
		p.Links++
	}
	return p
}

// logNews writes to the server's log the events that an operator would search it
// for. A failure's message and a log's tail are users' text, and are left out.
func logNews(log zerolog.Logger, commit []events.Event) {
	for _, e := range commit {
		var entry *zerolog.Event
		switch d := e.Data.(type) {
		case *events.NodeOnline, *events.NodeQuarantined, *events.HarnessFailing, *events.HarnessRecovered, *events.NodeRecovered:
			entry = log.Info()
		case *events.NodeCloned:
			entry = log.Warn()
		case *events.NodeOffline:
			entry = log.Info().Str("reason", string(d.Reason))
		case *events.InvocationFailed:
			entry = log.Info().Str("action", d.Action).Str("code", string(d.Failure.Code))
		case *events.AgentExited:
			entry = log.Info().Str("reason", string(d.Reason)).Bool("confirmed", d.Confirmed)
		default:
			continue
		}
		refs := e.Refs()
		for _, field := range [...][2]string{
			{"node", refs.NodeID}, {"agent", refs.AgentID}, {"invocation", refs.InvocationID},
			{"request_id", e.Cause.RequestID}, {"traceparent", e.Cause.TraceParent}, {"actor", e.Cause.Actor},
		} {
			if field[1] != "" {
				entry.Str(field[0], field[1])
			}
		}
		entry.Uint64("sequence", e.Sequence).Msg(string(e.Type()))
	}
}
