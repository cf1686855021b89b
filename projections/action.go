package projections

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Action is a custom action whose handler exists.
type Action struct {
	events.ActionRegistered
	CreatedAt events.Time `json:"created_at"`
}

// actions are kept by name.
var actions = define(table[Action]{
	name:  "action",
	live:  func(*Action) bool { return true },
	index: func(a *Action) paths { return paths{{"handler", a.HandlerAgentID, a.HandlerNodeID, a.Name}} },
})

// Action returns the custom action with this name, or nil.
func (s *State) Action(name string) *Action { return actions.getLive(s, name) }

// ActionsOf returns the custom actions that an agent or a node handles. Leave the other id empty.
func (s *State) ActionsOf(agentID, nodeID string) []*Action {
	return actions.all(s, key("handler", agentID, nodeID))
}

// Custom reports whether the invocation is of a custom action. Its agent, or else its node, is then the handler.
func (v *Invocation) Custom() bool {
	return v.Spawn == nil && v.Release == nil && v.Steer == nil && v.Removal == nil
}

// HandlerAgentID is the roster entry that must answer the invocation, if one must.
func (v *Invocation) HandlerAgentID() string {
	if v.Custom() {
		return v.AgentID
	}
	return ""
}

// HandledBy returns the open invocations that a roster entry must answer, oldest first.
func (s *State) HandledBy(agentID string) []*Invocation {
	return invocations.all(s, key("handler", agentID))
}

func (s *State) foldAction(e events.Event) {
	var ended []*Action
	switch d := e.Data.(type) {
	case *events.ActionRegistered:
		row := &Action{*d, e.Time}
		if old := s.Action(d.Name); old != nil {
			row.CreatedAt = old.CreatedAt
		}
		actions.put(s, d.Name, row)
	case *events.ActionRemoved:
		actions.remove(s, d.Name)
	case *events.AgentExited, *events.IdentityRemoved:
		ended = s.ActionsOf(e.Refs().AgentID, "")
	case *events.NodeRemoved:
		ended = s.ActionsOf("", d.NodeID)
	}
	for _, a := range ended {
		actions.remove(s, a.Name)
	}
}

// View is the action as the API shows it.
func (a *Action) View() api.Action {
	out := api.Action{ID: a.ActionID, IsActive: true, CreatedAt: a.CreatedAt, NewAction: api.NewAction{
		Name: a.Name, Description: a.Description, InputSchema: a.InputSchema, OutputSchema: a.OutputSchema, AvailableTo: a.AvailableTo,
	}}
	if a.HandlerAgentID != "" {
		out.HandlerAgent = a.HandlerName
	} else {
		out.HandlerNode = a.HandlerName
	}
	return out
}

// Actions lists the custom actions, by name.
func (s *Store) Actions() (List[api.Action], error) {
	return list(s, func(db pebble.Reader, out *List[api.Action]) error {
		return actions.scan(db, span{prefix: liveIndex}, func(_ string, a *Action) bool {
			out.Items = append(out.Items, a.View())
			return true
		})
	})
}

// Action returns the custom action with this name. It fails with fault.ActionNotFound.
func (s *Store) Action(name string) (*Action, error) {
	return lookup(s, func(db rows) (*Action, error) {
		a, err := actions.read(db, name)
		if err == nil && a == nil {
			return nil, NoSuchAction(name)
		}
		return a, err
	})
}

// NoSuchAction is the refusal of a name that no action has.
func NoSuchAction(name string) *fault.Error {
	return fault.New(fault.ActionNotFound, "no action is called %.128q", name)
}
