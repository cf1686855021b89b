package dispatcher

import (
	"cmp"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// maxHandled bounds the open invocations of one handler. An agent's must all
// fail in the commit of its exit, beside its releases.
const maxHandled = 200

// custom is a request for an action that an agent or a node answers.
type custom struct {
	admission
	deadlineMs int64
}

// Sheddable lets custom actions be refused under load, like spawns, so that releases and exits get through.
func (*custom) Sheddable() {}

func newCustom(r Invoke) (decide.Command, *fault.Error) {
	in, c := input.Read(r.Input), &custom{}
	input.Take(in, &c.deadlineMs, "deadline_ms")
	in.CheckMs("deadline_ms", c.deadlineMs)
	if err := in.Failure(); err != nil {
		return nil, err
	}
	c.admission = admit(r, names.Normal(r.Action), in)
	c.warnings = nil // only the handler knows which fields are valid, so none is warned of
	return c, nil
}

func (c *custom) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if earlier, err := c.earlier(tx); err != nil {
		return decide.Outcome{}, err
	} else if earlier != nil {
		return replay(earlier), nil
	}
	if err := tx.CheckRoomFor(len(c.canonical)); err != nil {
		return decide.Outcome{}, err
	}
	action := tx.Action(c.action)
	if tx.HasOwnRights(c.CallerID) && (action == nil || c.Node != "" || !tx.MayAddress(c.CallerID, action.HandlerAgentID)) {
		return decide.Outcome{}, projections.NoSuchAction(c.action)
	}
	if action != nil && c.CallerID != "" && len(action.AvailableTo) > 0 && !slices.Contains(action.AvailableTo, c.CallerName) {
		return decide.Outcome{}, fault.New(fault.ActionDenied, "%s is not available to %s", c.action, c.CallerName)
	}
	var handler events.InvocationDispatched
	if action != nil && action.HandlerAgentID != "" && c.Node == "" {
		if err := checkRoom(action.HandlerName, tx.HandledBy(action.HandlerAgentID)); err != nil {
			return decide.Outcome{}, err
		}
		handler.AgentID, handler.AgentName = action.HandlerAgentID, action.HandlerName
	} else {
		n, err := c.chooseNode(tx, action)
		if err != nil {
			return decide.Outcome{}, err
		}
		handler.NodeID, handler.NodeName = n.ID, n.Name
	}
	v := c.accept(tx, events.InvocationRequested{InvocationRef: handler.InvocationRef, DeadlineMs: cmp.Or(c.deadlineMs, api.DefaultActionDeadlineMs)})
	handler.InvocationRef = v.InvocationRef
	tx.Emit(v.Cause, &handler)
	return decide.Outcome{ID: v.InvocationID}, nil
}

// chooseNode returns the node in the route, or else the one that the action was
// registered for, or else the least loaded of those that advertise it.
func (c *custom) chooseNode(tx *decide.Tx, action *projections.Action) (*projections.Node, *fault.Error) {
	if c.Node == "" && action != nil {
		n := tx.Node(action.HandlerNodeID)
		return n, checkHandlerNode(tx, n)
	}
	if c.Node != "" {
		n, err := c.findNode(tx, c.Node)
		if err != nil {
			return nil, err
		}
		if !advertises(n, c.action) && (action == nil || action.HandlerNodeID != n.ID) {
			return nil, fault.New(fault.ActionNotFound, "node %s has no action %.128q", n.Name, c.action)
		}
		return n, checkHandlerNode(tx, n)
	}
	var refusal *fault.Error
	for n := range tx.NodesByLoad() {
		if advertises(n, c.action) {
			err := checkHandlerNode(tx, n)
			if err == nil {
				return n, nil
			}
			refusal = cmp.Or(refusal, err)
		}
	}
	return nil, cmp.Or(refusal, projections.NoSuchAction(c.action))
}

// advertises reports whether a node offers a custom action. Its other capabilities are traits, which nobody invokes.
func advertises(n *projections.Node, action string) bool {
	c := n.Capability(action)
	return c != nil && c.Kind == wire.KindAction
}

func checkHandlerNode(tx *decide.Tx, n *projections.Node) *fault.Error {
	if !n.Online || n.Unsupported != "" || n.Drained || n.Quarantine != "" {
		_, detail := n.Unready()
		err := fault.New(fault.HandlerUnavailable, "node %s cannot take the action: %s", n.Name, detail)
		err.NodeID = n.ID
		return err
	}
	return checkRoom(n.Name, slices.DeleteFunc(tx.InvocationsOn(n.ID), func(v *projections.Invocation) bool { return !v.Custom() }))
}

func checkRoom(handler string, open []*projections.Invocation) *fault.Error {
	if len(open) >= maxHandled {
		return fault.New(fault.HandlerUnavailable, "%s has yet to answer %d invocations", handler, len(open))
	}
	return nil
}

// AnswerInvocation ends an invocation that an agent handles. If it has ended
// already, nothing changes. The outcome's id is the invocation's.
type AnswerInvocation struct {
	api.Answer
	InvocationID string
	// CallerID must be the handler, or empty for the workspace key.
	CallerID string
}

// Decide implements [decide.Command].
func (c AnswerInvocation) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	v := tx.Invocation(c.InvocationID)
	switch {
	case v == nil:
		return decide.Outcome{}, fault.New(fault.InvocationNotFound, "no invocation has the id %.128q", c.InvocationID)
	case v.HandlerAgentID() == "":
		return decide.Outcome{}, fault.New(fault.Forbidden, "only a node can end %s", v.InvocationID)
	case c.CallerID != "" && c.CallerID != v.AgentID:
		return decide.Outcome{}, fault.New(fault.Forbidden, "%s is for %s to answer", v.InvocationID, v.AgentName)
	case !v.Open():
		return replay(v), nil
	case c.Error != "":
		tx.Fail(v, fault.New(fault.ActionFailed, "%.*s", wire.MaxTextBytes, c.Error))
	default:
		if err := decide.CheckOutput(c.Output); err != nil {
			return decide.Outcome{}, err
		}
		tx.Answer(v, c.Output)
	}
	return decide.Outcome{ID: v.InvocationID}, nil
}
