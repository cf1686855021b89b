package projections

import (
	"encoding/json"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Invocation is one request for an action.
type Invocation struct {
	// InvocationRequested is the original request, except that its agent and node are kept up to date.
	events.InvocationRequested
	Status   api.InvocationStatus `json:"status"`
	NodeName string               `json:"node_name,omitempty"`
	// Path is how a pool served it, and Claim the pool's node that it waits for.
	Path  events.Path `json:"path,omitempty"`
	Claim string      `json:"claim,omitempty"`
	// Tried are the nodes that it was taken back from.
	Tried      []string           `json:"tried,omitempty"`
	WaitingFor string             `json:"waiting_for,omitempty"`
	PassedOver []fault.PassedOver `json:"passed_over,omitempty"`
	Output     json.RawMessage    `json:"output,omitempty"`
	Failure    *fault.Error       `json:"failure,omitempty"`

	// As in [Agent], the fields below are not tagged omitzero, for speed.
	CreatedAt    events.Time  `json:"created_at"`
	DispatchedAt events.Time  `json:"dispatched_at"`
	EndedAt      events.Time  `json:"ended_at"`
	Cause        events.Cause `json:"cause"`
	Trail        Trail        `json:"trail"`
}

var invocations = define(table[Invocation]{
	name:  "invocation",
	live:  (*Invocation).Open,
	tally: func(v *Invocation) string { return string(v.Status) },
	bulk:  func(v *Invocation) int { return len(v.Input) + len(v.Output) },
	index: func(v *Invocation) paths {
		if handler := v.HandlerAgentID(); handler != "" {
			return paths{{"handler", handler, v.InvocationID}}
		}
		found := paths{{"node", v.NodeID, v.InvocationID}}
		switch {
		case v.Spawn != nil:
			found[1], found[2] = path{"spawn", v.AgentName}, v.ownerPath()
		case v.Steer != nil:
			found[1] = path{"steer", v.AgentID, v.InvocationID}
		case v.Release != nil:
			found[1] = path{"stop", v.StopKey(), v.InvocationID}
		}
		return found
	},
	stored: func(v *Invocation) []string {
		keys := append(labelKeys(labelIndex, v.labels(), v.InvocationID), key("agent", v.AgentName, v.InvocationID))
		if v.Status == api.Failed {
			keys = append(keys, key("failed", v.InvocationID))
		}
		return keys
	},
})

// idempotencyKeys holds the id of the invocation that each key made, until that is forgotten.
var idempotencyKeys = define(table[string]{name: "idempotency"})

// Open reports whether the invocation has yet to end.
func (v *Invocation) Open() bool { return !v.Status.Ended() }

func (v *Invocation) labels() events.Labels {
	if v.Spawn == nil {
		return nil
	}
	return v.Spawn.Labels
}

// Launch names what a spawn started, or may have started, on its present node.
func (v *Invocation) Launch() events.AgentRef {
	return events.AgentRef{AgentID: v.AgentID, AgentName: v.AgentName, NodeID: v.NodeID, InvocationID: v.InvocationID}
}

// StopKey is the key of the stop that a release waits for.
func (v *Invocation) StopKey() string {
	launch := v.Launch()
	launch.InvocationID = v.Release.SpawnID
	return StopKey(launch)
}

// hold adds the slot or the claim that an invocation holds to its node's counts. With `by` at -1 it takes it away.
func (s *State) hold(v *Invocation, by int) {
	if v.Spawn != nil && v.Status == api.Dispatched && v.AgentID == "" {
		s.takeSlots(v.NodeID, 0, by)
	} else if v.Status == api.Pending && v.Claim != "" {
		nodes.edit(s, v.Claim, func(n *Node) { n.Pool.Claims += by })
	}
}

// Invocation returns the invocation with this id, open or not, or nil.
func (s *State) Invocation(id string) *Invocation { return invocations.get(s, id) }

// OpenInvocation returns the invocation with this id if it is open, or nil.
func (s *State) OpenInvocation(id string) *Invocation { return invocations.getLive(s, id) }

// InvocationKeyed returns the invocation that a hashed idempotency key made, or nil.
func (s *State) InvocationKeyed(hashedKey string) *Invocation {
	if id := idempotencyKeys.get(s, hashedKey); id != nil {
		return s.Invocation(*id)
	}
	return nil
}

// OpenInvocations returns all open invocations, oldest first.
func (s *State) OpenInvocations() []*Invocation { return invocations.allLive(s) }

// InvocationsOn returns a node's open invocations, oldest first. For "" it returns those that wait for a node.
func (s *State) InvocationsOn(nodeID string) []*Invocation {
	return invocations.all(s, key("node", nodeID))
}

// SpawnNamed returns the open spawn that holds this name, or nil.
func (s *State) SpawnNamed(name string) *Invocation { return invocations.first(s, key("spawn", name)) }

// ReleasesOf returns the open releases that wait for a stop, oldest first.
func (s *State) ReleasesOf(stopKey string) []*Invocation {
	return invocations.all(s, key("stop", stopKey))
}

func (s *State) foldInvocation(e events.Event) {
	switch d := e.Data.(type) {
	case *events.InvocationRequested:
		cause := e.Cause
		cause.EventID = e.ID
		invocations.put(s, d.InvocationID, &Invocation{InvocationRequested: *d, Status: api.Pending, CreatedAt: e.Time, Cause: cause, Trail: Trail{e.Sequence}})
		if d.IdempotencyKey != "" {
			idempotencyKeys.put(s, d.IdempotencyKey, &d.InvocationID)
		}
	case *events.InvocationWaiting:
		s.editInvocation(e, d.InvocationID, func(v *Invocation) { v.WaitingFor, v.PassedOver = d.WaitingFor, d.PassedOver })
	case *events.InvocationDispatched:
		s.editInvocation(e, d.InvocationID, func(v *Invocation) {
			v.Status, v.NodeID, v.NodeName, v.DispatchedAt = api.Dispatched, d.NodeID, d.NodeName, e.Time
			v.WaitingFor, v.PassedOver, v.Claim = "", nil, ""
		})
	case *events.InvocationRequeued:
		s.editInvocation(e, d.InvocationID, func(v *Invocation) {
			v.Tried = append(slices.Clip(v.Tried), v.NodeID)
			v.Status, v.NodeID, v.NodeName = api.Pending, "", ""
		})
	case *events.AgentRegistered:
		if d.InvocationID != "" {
			s.editInvocation(e, d.InvocationID, func(v *Invocation) { v.AgentID = d.AgentID })
		}
	case *events.InvocationCompleted:
		s.editInvocation(e, d.InvocationID, func(v *Invocation) { v.Status, v.Output = api.Completed, d.Output })
	case *events.InvocationFailed:
		s.editInvocation(e, d.InvocationID, func(v *Invocation) { v.Status, v.Failure = api.Failed, &d.Failure })
	}
}

// editInvocation changes an invocation, and keeps its node's reservations in step.
func (s *State) editInvocation(e events.Event, id string, change func(*Invocation)) {
	invocations.edit(s, id, func(v *Invocation) {
		s.hold(v, -1)
		change(v)
		s.hold(v, +1)
		if !v.Open() {
			v.EndedAt, v.WaitingFor, v.PassedOver = e.Time, "", nil
		}
		v.Trail = v.Trail.with(e)
	})
}
