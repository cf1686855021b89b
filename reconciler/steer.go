package reconciler

import (
	"cmp"
	"time"

	"github.com/goccy/go-json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// closingWait is how long an answer that was taken waits for its question to close. A
// caller who goes on to list the questions then does not find the one just answered.
const closingWait = 2 * time.Second

// answering records that the node has taken an answer, and when. It is not in the log: after a restart the node is
// asked again.
type answering struct {
	taken   bool
	takenAt time.Duration
}

// driveSteering sends a prompt, an answer or an interrupt to its agent's node, once on each link. Resending is
// safe because the agent's shim acts on it only once. It fails the invocation if the agent exits or the deadline
// passes.
func (r *Reconciler) driveSteering(v *projections.Invocation, a *attempt, left time.Duration) {
	agent, l := r.tx.Agent(v.AgentID), r.registered(v.NodeID)
	switch {
	case a.taken:
		if !r.tx.Question(v.Steer.QuestionID).Open || left <= 0 || r.reached(invocationTask(v.InvocationID), a.takenAt+closingWait) {
			r.tx.Complete(v, wire.JSON(api.AnswerOutput{QuestionID: v.Steer.QuestionID, Answer: steeringInput(v).Answer}))
		}
	case !agent.OnRoster():
		r.tx.Fail(v, fault.New(fault.AgentGone, "%s exited (%s) before %s", agent.Name, agent.Exit.Reason, awaited(v)))
	case left <= 0:
		r.tx.Fail(v, r.steeringTimeout(v))
	case l == nil || a.link == l.id:
	case v.Action == events.ActionPrompt && agent.Started == 0: // like mail, it comes after the task
	default:
		a.link = l.id
		in := steeringInput(v)
		steer := wire.Steer{AgentID: v.AgentID, Text: cmp.Or(in.Text, in.Answer), Dialog: v.Steer.Dialog, WithinMs: max(1, left.Milliseconds())}
		r.tx.Send(l.id, &wire.Invoke{InvocationID: v.InvocationID, Action: v.Action, Input: wire.JSON(steer)})
	}
}

func steeringInput(v *projections.Invocation) (in steering.Input) {
	_ = json.Unmarshal(v.Input, &in) // the dispatcher wrote it from this type
	return in
}

func awaited(v *projections.Invocation) string {
	if v.Action == events.ActionPrompt {
		return "the prompt's turn had ended"
	}
	return "its node said that it had taken this"
}

func (r *Reconciler) steeringTimeout(v *projections.Invocation) *fault.Error {
	deadline := decide.Ms(v.DeadlineMs)
	if v.Action != events.ActionPrompt {
		return fault.New(fault.NodeTimeout, "node %s did not say within %s that %s had taken this, though it may have", v.NodeName, deadline, v.AgentName)
	}
	state := string(r.activity(v.AgentID).State)
	if !r.tx.Node(v.NodeID).Online {
		state = string(api.AgentUnreachable)
	}
	return fault.New(fault.TurnTimeout, "the turn had not ended after %s, and %s is %s. A turn that has begun goes on, and a prompt that still waits is dropped",
		deadline, v.AgentName, state)
}

// steeringResult takes a node's answer to a prompt, an answer or an interrupt.
func (r *Reconciler) steeringResult(v *projections.Invocation, f *wire.Result) *fault.Error {
	why := failure(f, fault.InputNotTaken, fault.CannotSteer, fault.QuestionGone, fault.InvalidAnswer, fault.AgentGone, fault.QueueFull, fault.InvalidRequest, fault.TurnTimeout)
	switch a := r.attempts[v.InvocationID]; {
	case a.taken: // a repeat
	case why != nil:
		r.tx.MaskFailure(v, why)
		r.tx.Fail(v, why)
	case v.Action == events.ActionAnswer:
		a.answering = answering{true, r.tx.Now}
		r.wake(invocationTask(v.InvocationID))
	case v.Action == events.ActionInterrupt:
		out, err := output[api.InterruptOutput](f)
		if err != nil {
			return err
		}
		r.tx.Complete(v, wire.JSON(out))
	}
	return nil
}

// reactForSteering wakes the invocations that wait for an agent to start, to stop asking or to exit.
func (r *Reconciler) reactForSteering(e events.Event) {
	switch e.Data.(type) {
	case *events.AgentStarted, *events.AgentActivityChanged, *events.AgentExited:
		for _, v := range r.tx.Steering(e.Refs().AgentID) {
			r.wake(invocationTask(v.InvocationID))
		}
	}
}
