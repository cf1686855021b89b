package dispatcher

import (
	"cmp"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// RegisterAction defines a custom action, or redefines it. The outcome's ID is the action's name, and Replayed is
// true if the action already existed.
type RegisterAction struct {
	api.NewAction
	// CallerID is the roster entry that asks, which may act only for itself. It is empty for the workspace key.
	CallerID string
}

// Decide implements [decide.Command].
func (c RegisterAction) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	name, nameErr := names.Clean("name", c.Name)
	callers, callersErr := names.CleanAll("available_to", c.AvailableTo)
	if err := cmp.Or(nameErr, callersErr); err != nil {
		return decide.Outcome{}, err
	}
	if name == events.ActionSpawn || name == events.ActionRelease || strings.HasPrefix(name, wire.CapSpawn) {
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "the action %q is built in", name)
	}
	action := &events.ActionRegistered{Name: name, Description: c.Description, InputSchema: c.InputSchema, OutputSchema: c.OutputSchema, AvailableTo: callers}
	if err := c.findHandler(tx, action); err != nil {
		return decide.Outcome{}, err
	}
	old := tx.Action(name)
	switch {
	case c.CallerID != "" && (action.HandlerAgentID != c.CallerID || old != nil && old.HandlerAgentID != c.CallerID):
		return decide.Outcome{}, fault.New(fault.Forbidden, "an agent's token can define only the actions that it handles itself")
	case old == nil && len(tx.ActionsOf(action.HandlerAgentID, action.HandlerNodeID)) >= names.MaxList:
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "%s handles %d actions already, which is the limit", action.HandlerName, names.MaxList)
	case old == nil:
		action.ActionID = tx.NewID("act")
	default:
		action.ActionID = old.ActionID
	}
	if old == nil || string(wire.JSON(action)) != string(wire.JSON(old.ActionRegistered)) {
		tx.Emit(tx.Request, action)
	}
	return decide.Outcome{ID: name, Replayed: old != nil}, nil
}

func (c RegisterAction) findHandler(tx *decide.Tx, action *events.ActionRegistered) *fault.Error {
	switch {
	case (c.HandlerAgent == "") == (c.HandlerNode == ""):
		return fault.New(fault.InvalidRequest, "give one of handler_agent and handler_node")
	case c.HandlerAgent != "":
		a, err := findOnRoster(tx, c.HandlerAgent)
		if err != nil {
			return err
		}
		action.HandlerAgentID, action.HandlerName = a.ID, a.Name
	default:
		n := tx.FindNode(names.Normal(c.HandlerNode))
		if n == nil {
			return projections.NoSuchNode(c.HandlerNode)
		}
		action.HandlerNodeID, action.HandlerName = n.ID, n.Name
	}
	return nil
}

// RemoveAction ends a custom action.
type RemoveAction struct {
	Name string
	// CallerID is as in RegisterAction.
	CallerID string
}

// Decide implements [decide.Command].
func (c RemoveAction) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	a := tx.Action(names.Normal(c.Name))
	switch {
	case a == nil:
		return decide.Outcome{}, projections.NoSuchAction(c.Name)
	case c.CallerID != "" && a.HandlerAgentID != c.CallerID:
		return decide.Outcome{}, fault.New(fault.Forbidden, "an agent's token can remove only the actions that it handles itself")
	}
	tx.Emit(tx.Request, &events.ActionRemoved{ActionID: a.ActionID, Name: a.Name})
	return decide.Outcome{ID: a.Name}, nil
}
