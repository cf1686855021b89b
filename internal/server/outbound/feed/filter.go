package feed

import (
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// Filter selects the events that fit all of its fields. An empty field selects all.
type Filter struct {
	// Types are patterns, as [events.Type.Matches] takes them. One must fit.
	Types []string
	// Agent and Node are each a name or an id.
	Agent      string
	Node       string
	Invocation string
	// Until, if set, ends the reading after the events of its sequence, or else of its time.
	Until *api.Moment
	// Aliases are second names by which an observer's event_types may choose a type.
	Aliases map[events.Type]events.Type
}

// isPast reports whether an event with this sequence and time comes after Until.
func (f *Filter) isPast(sequence uint64, t time.Time) bool {
	if f.Until != nil && f.Until.Sequence == 0 {
		return events.At(t).After(f.Until.Time.Time)
	}
	return f.Until != nil && sequence > f.Until.Sequence
}

// CheckTypes refuses a pattern that fits no type of event, since its subscriber would wait for ever.
func CheckTypes(field string, patterns []string) error {
	catalogue := events.Catalogue()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(catalogue, func(p events.Payload) bool { return p.EventType().Matches(pattern) }) {
			return fault.New(fault.InvalidRequest, "%s: %.80q fits no event: give a type such as agent.exited, or a prefix such as node.*", field, pattern)
		}
	}
	return nil
}

// OfType reports whether t fits one of the patterns, or there are none.
func OfType(t events.Type, patterns []string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, t.Matches)
}

// matcher is a Filter with the ids that its names stand for. Events name a node
// by id, and a spawn's first events come before its agent has an id.
type matcher struct {
	Filter
	nodeIDs []string
	spawnID string
}

// learn resolves names for a run of events that the store already reflects.
func (m *matcher) learn(store *projections.Store, run []events.Event) {
	if m.Agent != "" && m.spawnID == "" {
		if a, err := store.Agent(m.Agent); err == nil && a.ID == m.Agent {
			m.spawnID = a.SpawnID
		}
	}
	if m.Node == "" {
		return
	}
	if n, err := store.Node(m.Node); err == nil {
		m.note(n.Ref())
	}
	for _, e := range run { // the store forgets the name of a node that is removed
		switch data := e.Data.(type) {
		case *events.NodeEnrolled:
			m.note(data.NodeRef)
		case *events.NodeRemoved:
			m.note(data.NodeRef)
		}
	}
}

func (m *matcher) note(n events.NodeRef) {
	if n.NodeName == m.Node && !slices.Contains(m.nodeIDs, n.NodeID) {
		m.nodeIDs = append(m.nodeIDs, n.NodeID)
	}
}

func (m *matcher) matches(e events.Event) bool {
	refs := e.Refs()
	return OfType(e.Type(), m.Types) &&
		(m.Agent == "" || m.Agent == refs.AgentID || m.Agent == refs.AgentName || m.spawnID != "" && m.spawnID == refs.InvocationID) &&
		(m.Node == "" || m.Node == refs.NodeID || slices.Contains(m.nodeIDs, refs.NodeID)) &&
		(m.Invocation == "" || m.Invocation == refs.InvocationID)
}

// scoped has the types that each scope shows. A scoped token sees no other type,
// so a new one stays hidden until it is listed here.
var scoped = map[string][]string{
	api.ScopeNodes:    {"pool.*", "node.*", "fleet.*", "worktree.*"},
	api.ScopeAgents:   {"agent.*", "identity.*"},
	api.ScopeActivity: {"invocation.*", "action.*", "job.*", "workflow.*", string(events.TypeAgentExited)},
}

// Visible reports whether a token's scopes and filters let its holder see an event.
func Visible(p *projections.Principal, e events.Event) bool {
	if !p.Scoped() {
		return true
	}
	refs, f := e.Refs(), p.Filters
	aboutAgent := refs.AgentID != "" || refs.AgentName != ""
	return slices.ContainsFunc(p.Scopes, func(scope string) bool { return slices.ContainsFunc(scoped[scope], e.Type().Matches) }) &&
		OfType(e.Type(), f.EventTypes) &&
		(len(f.AgentIDs) == 0 || !aboutAgent || slices.Contains(f.AgentIDs, refs.AgentID)) &&
		e.Time.After(f.CreatedAfter.Time)
}
