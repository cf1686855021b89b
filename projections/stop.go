package projections

import (
	"cmp"

	"github.com/muster/muster/events"
)

// Stop is a process that a node has yet to prove gone.
type Stop struct {
	events.AgentStopRequested
	Cause events.Cause `json:"cause,omitzero"`
}

// StopKey identifies the stop of one launch on one node: by its agent, or else
// by the spawn that never registered one, or else by its name.
func StopKey(ref events.AgentRef) string {
	return ref.NodeID + "/" + cmp.Or(ref.AgentID, ref.InvocationID, ref.AgentName)
}

var stops = define(table[Stop]{
	name:  "stop",
	live:  func(*Stop) bool { return true },
	index: func(s *Stop) paths { return paths{{"node", s.NodeID, s.AgentName, StopKey(s.AgentRef)}} },
})

// Stop returns the stop with this key, or nil if none is owed.
func (s *State) Stop(stopKey string) *Stop { return stops.getLive(s, stopKey) }

// StopsOn returns the stops that a node owes.
func (s *State) StopsOn(nodeID string) []*Stop { return stops.all(s, key("node", nodeID)) }

// OwesStop reports whether a node owes the stop of any process with this name.
func (s *State) OwesStop(nodeID, name string) bool {
	return stops.first(s, key("node", nodeID, name)) != nil
}

func (s *State) foldStop(e events.Event) {
	switch d := e.Data.(type) {
	case *events.AgentStopRequested:
		stops.put(s, StopKey(d.AgentRef), &Stop{*d, e.Cause})
	case *events.AgentStopCompleted:
		stops.remove(s, StopKey(d.AgentRef))
	case *events.AgentExited:
		if k := StopKey(d.AgentRef); d.Confirmed && s.Stop(k) != nil {
			stops.remove(s, k)
		}
	case *events.NodeRemoved:
		for _, stop := range s.StopsOn(d.NodeID) {
			stops.remove(s, StopKey(stop.AgentRef))
		}
	}
}
