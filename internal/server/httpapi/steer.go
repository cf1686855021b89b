package httpapi

import (
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

func steeringRoutes() []Route {
	return []Route{
		steeringRoute("POST /v1/agents/{agent}/prompt", "prompt", "Give an agent a prompt, and get its turn's result", events.ActionPrompt,
			func(c *Call, in api.PromptInput) steering.Input {
				return steering.Input{Agent: c.Path("agent"), Text: in.Text, DeadlineMs: in.DeadlineMs}
			}),
		steeringRoute("POST /v1/agents/{agent}/interrupt", "interrupt", "End an agent's turn, and leave the agent running", events.ActionInterrupt,
			func(c *Call, in api.InterruptInput) steering.Input {
				return steering.Input{Agent: c.Path("agent"), DeadlineMs: in.DeadlineMs}
			}),
		Paged(Route{
			Pattern: "GET /v1/questions", Name: "list-questions", Access: Members,
			Summary: "List the questions that wait for the caller's answer, oldest first", Query: []Param{atParam},
		}, func(q api.OpenQuestion) string { return q.ID }, func(c *Call) (projections.List[api.OpenQuestion], error) {
			caller, _ := c.member()
			return c.Store().Questions(caller)
		}),
		steeringRoute("POST /v1/questions/{id}/answer", "answer", "Answer a question, if it is still asked", events.ActionAnswer,
			func(c *Call, in api.AnswerInput) steering.Input {
				return steering.Input{QuestionID: c.Path("id"), Answer: in.Answer, DeadlineMs: in.DeadlineMs}
			}),
	}
}

// steeringRoute makes an invocation from a route's path and body.
func steeringRoute[In any](pattern, name, summary, action string, input func(*Call, In) steering.Input) Route {
	return Raw(Route{
		Pattern: pattern, Name: name, Summary: summary, Takes: reflect.TypeFor[In](), Gives: reflect.TypeFor[api.Invocation](),
		Access: Members, Status: http.StatusCreated, Idempotent: true, Query: []Param{WaitParam},
	}, func(c *Call) error {
		in, err := Decode[In](c)
		if err != nil {
			return err
		}
		return c.answer(action, wire.JSON(input(c, in)))
	})
}

var untilParam = Param{
	Name: "until", Kind: Words,
	Doc: "Let wait also end once the agent is idle, working or blocked, or any of several, with commas between. It is not idle while a prompt is open.",
}

// awaitActivity returns an agent once it is in one of the states of untilParam or has exited, or as it is after the wait.
func awaitActivity(c *Call, agent api.Agent) (api.Agent, error) {
	var states []events.ActivityState
	for _, word := range c.Words(untilParam.Name) {
		state := events.ActivityState(word)
		if state != events.ActivityIdle && state != events.ActivityWorking && state != events.ActivityBlocked {
			return agent, fault.New(fault.InvalidRequest, "?until= has %.80q, and takes idle, working and blocked", word)
		}
		states = append(states, state)
	}
	row, err := c.Store().Agent(agent.ID)
	if err != nil {
		return agent, err
	}
	if _, why := c.Workspace.Terminal(row); why != nil && fault.From(why).Code == fault.CannotSteer {
		return agent, why // its activity will never be known
	}
	ctx, cancel := c.Within(c.Wait())
	defer cancel()
	// No event about the agent says that its node has returned, so an unreachable one is looked at again.
	const lookAgain = time.Second
	for over := false; !over; over = over || ctx.Err() != nil {
		c.Workspace.AwaitAgent(ctx, agent.ID, func() bool {
			agent, err = c.Store().AgentView(agent.ID)
			over = err != nil || agent.Status == api.AgentExited || slices.ContainsFunc(states, agent.Is)
			return over || agent.Status == api.AgentUnreachable
		})
		if !over {
			select {
			case <-time.After(lookAgain):
			case <-ctx.Done():
			}
		}
	}
	return agent, err
}
