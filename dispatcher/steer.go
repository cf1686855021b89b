package dispatcher

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// maxSteering bounds an agent's open invocations of one action.
const maxSteering = 100

// steer is a prompt or an interrupt, and what an answer has in common with them.
type steer struct {
	admission
	in steering.Input
}

// prompt is a steer that may be refused when the writer is busy. Answers and interrupts never are, because they
// unblock an agent.
type prompt struct{ steer }

// Sheddable lets prompts be refused under load, like spawns and messages.
func (*prompt) Sheddable() {}

func newPrompt(r Invoke) (decide.Command, *fault.Error) {
	in, c := input.Read(r.Input), &prompt{}
	takeAgent(in, &c.in)
	input.Take(in, &c.in.Text, "text")
	checkText(in, "text", c.in.Text)
	return c, c.finishReading(r, in, api.DefaultPromptDeadlineMs)
}

func newInterrupt(r Invoke) (decide.Command, *fault.Error) {
	in, c := input.Read(r.Input), &steer{}
	takeAgent(in, &c.in)
	return c, c.finishReading(r, in, api.DefaultAnswerDeadlineMs)
}

func takeAgent(in *input.Object, into *steering.Input) {
	input.Take(in, &into.Agent, "agent")
	if into.Agent = names.Normal(into.Agent); into.Agent == "" {
		in.Refuse("agent is required: a name or an id")
	}
}

func checkText(in *input.Object, field, text string) {
	if strings.TrimSpace(text) == "" {
		in.Refuse("%s is required", field)
	} else if len(text) > api.MaxMessageBytes {
		in.Refuse("%s has %d bytes, and the limit is %d", field, len(text), api.MaxMessageBytes)
	}
}

// finishReading reads the fields that prompts, answers and interrupts share, and returns what is wrong with the
// input, if anything.
func (c *steer) finishReading(r Invoke, in *input.Object, defaultDeadlineMs int64) *fault.Error {
	input.Take(in, &c.in.DeadlineMs, "deadline_ms")
	in.CheckMs("deadline_ms", c.in.DeadlineMs)
	if r.Node != "" {
		in.Refuse("%s goes to its agent's node, and cannot be addressed to one", r.Action)
	}
	c.admission = admit(r, r.Action, in)
	c.in.DeadlineMs = cmp.Or(c.in.DeadlineMs, defaultDeadlineMs)
	return in.Failure()
}

func (c *steer) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if earlier, err := c.earlier(tx); err != nil {
		return decide.Outcome{}, err
	} else if earlier != nil {
		return replay(earlier), nil
	}
	a, err := findToSteer(tx, c.CallerID, c.in.Agent)
	switch {
	case err != nil:
		return decide.Outcome{}, err
	case a.Stopping && c.action == events.ActionPrompt:
		return decide.Outcome{}, fault.New(fault.AgentGone, "%s is being stopped", a.Name)
	case len(c.alike(tx, a)) >= maxSteering:
		return decide.Outcome{}, fault.New(fault.QueueFull, "%d invocations of %s already wait for %s", maxSteering, c.action, a.Name)
	}
	return c.dispatch(tx, a, events.SteerTerms{}), nil
}

// alike returns the agent's open invocations of the same action.
func (c *steer) alike(tx *decide.Tx, a *projections.Agent) []*projections.Invocation {
	return slices.DeleteFunc(tx.Steering(a.ID), func(v *projections.Invocation) bool { return v.Action != c.action })
}

func (c *steer) dispatch(tx *decide.Tx, a *projections.Agent, terms events.SteerTerms) decide.Outcome {
	c.shown = wire.JSON(c.in) // in the one spelling that the reconciler reads
	v := c.accept(tx, events.InvocationRequested{
		InvocationRef: events.InvocationRef{AgentID: a.ID, AgentName: a.Name, NodeID: a.NodeID},
		DeadlineMs:    c.in.DeadlineMs, Steer: &terms,
	})
	tx.Emit(v.Cause, &events.InvocationDispatched{InvocationRef: v.InvocationRef, NodeName: tx.Node(a.NodeID).Name})
	return decide.Outcome{ID: v.InvocationID}
}

// findToSteer returns the agent that a name or an id stands for, if the caller may steer it and it can be reached.
func findToSteer(tx *decide.Tx, callerID, nameOrID string) (*projections.Agent, *fault.Error) {
	if spawn := tx.SpawnNamed(nameOrID); spawn != nil && spawn.AgentID == "" && tx.ReachesWork(callerID, spawn.CallerID, spawn.Spawn.Labels) {
		return nil, fault.New(fault.AgentNotFound, "%s has no process yet: wait for its spawn, %s", nameOrID, spawn.InvocationID)
	}
	id := nameOrID
	if last := tx.LastUse(nameOrID); last != nil {
		id = last.AgentID
	}
	a := tx.Agent(id)
	if a == nil || !tx.Reaches(callerID, a.ID) {
		return nil, projections.NoSuchAgent(nameOrID)
	}
	return a, cmp.Or(steering.Authorise(callerID, a.ID, tx.ParentOf), a.Steerable(tx.Node(a.NodeID)))
}

// Attach records that a caller has been given access to an agent's terminal. The outcome's id is the agent's.
type Attach struct {
	// CallerID and CallerName are the roster entry that asks. They are empty for the workspace key.
	CallerID   string
	CallerName string
	AgentID    string
	Mode       events.AttachMode
}

// Decide implements [decide.Command].
func (c Attach) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	a, err := findToSteer(tx, c.CallerID, c.AgentID)
	if err != nil {
		return decide.Outcome{}, err
	}
	tx.Emit(tx.Request, &events.AgentAttached{AgentRef: a.Ref(), Mode: c.Mode, CallerID: c.CallerID, CallerName: c.CallerName})
	return decide.Outcome{ID: a.ID}, nil
}
