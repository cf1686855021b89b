package client

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Prompted is the outcome of a prompt. When the prompt was accepted and then
// failed, only Invocation is set.
type Prompted struct {
	api.PromptOutput
	Invocation api.Invocation
}

// Prompt gives an agent a message once it is idle, and waits for the end of the turn
// that follows. Questions that the agent asks meanwhile wait for [Client.Answer].
// Check Outcome: a turn that was interrupted is no error.
func (c *Client) Prompt(ctx context.Context, nameOrID string, in api.PromptInput, opts *InvokeOptions) (out Prompted, err error) {
	if out.Invocation, err = c.Invoke(ctx, events.ActionPrompt, promptInput(nameOrID, in), opts); err != nil {
		return out, err
	}
	out.PromptOutput, err = outputOf[api.PromptOutput](out.Invocation)
	return out, err
}

// StartPrompt is [Client.Prompt] that returns once the request is in the log.
func (c *Client) StartPrompt(ctx context.Context, nameOrID string, in api.PromptInput, opts *InvokeOptions) (api.Invocation, error) {
	return c.StartInvoke(ctx, events.ActionPrompt, promptInput(nameOrID, in), opts)
}

func promptInput(agent string, in api.PromptInput) json.RawMessage {
	input, _ := marshal(struct { // strings and numbers always encode
		Agent string `json:"agent"`
		api.PromptInput
	}{agent, in})
	return input
}

// Turns returns an agent's latest turns, newest first. A name is that of the latest agent to have it.
func (c *Client) Turns(ctx context.Context, nameOrID string) (api.Turns, error) {
	return call[api.Turns](ctx, c, get("agents", nameOrID, "turns"))
}

// Questions lists the questions that wait for the caller's answer, oldest first.
func (c *Client) Questions(ctx context.Context) (List[api.OpenQuestion], error) {
	return list[api.OpenQuestion](ctx, c, get("questions"))
}

// Answer answers a question, and waits until the answer has been taken. If the question
// is no longer asked it fails with [fault.QuestionGone], and nothing is typed.
func (c *Client) Answer(ctx context.Context, questionID string, in api.AnswerInput, opts *InvokeOptions) (api.Invocation, error) {
	input, _ := marshal(struct {
		QuestionID string `json:"question_id"`
		api.AnswerInput
	}{questionID, in})
	return c.Invoke(ctx, events.ActionAnswer, input, opts)
}

// Interrupted is the outcome of an interrupt.
type Interrupted struct {
	api.InterruptOutput
	Invocation api.Invocation
}

// Interrupt ends an agent's turn, and leaves the agent running.
func (c *Client) Interrupt(ctx context.Context, nameOrID string, in api.InterruptInput, opts *InvokeOptions) (out Interrupted, err error) {
	input, _ := marshal(struct {
		Agent string `json:"agent"`
		api.InterruptInput
	}{nameOrID, in})
	if out.Invocation, err = c.Invoke(ctx, events.ActionInterrupt, input, opts); err != nil {
		return out, err
	}
	out.InterruptOutput, err = outputOf[api.InterruptOutput](out.Invocation)
	return out, err
}

// WaitUntil returns an agent once it is in one of the states, at once if it is already.
// It is not idle while a prompt is open. If the agent exits first, it is returned
// together with [fault.AgentGone]. A name is found as [Client.WaitExit] finds it.
//
// Once it has found the agent, it outlasts any outage. Only ctx ends it.
func (c *Client) WaitUntil(ctx context.Context, nameOrID string, states ...events.ActivityState) (api.Agent, error) {
	if len(states) == 0 {
		return api.Agent{}, fault.New(fault.InvalidRequest, "no state to wait for was given")
	}
	words := make([]string, len(states))
	for i, state := range states {
		words[i] = string(state)
	}
	agent, err := c.latestLaunch(ctx, nameOrID)
	r := get("agents", agent.ID)
	r.query, r.wait, r.retryFor = url.Values{"until": {strings.Join(words, ",")}}, c.timeout, forever
	for err == nil && !slices.ContainsFunc(states, agent.Is) {
		switch {
		case agent.Exit != nil:
			return agent, fault.New(fault.AgentGone, "%s exited (%s) before it was %s", agent.Name, agent.Exit.Reason, strings.Join(words, " or "))
		case agent.Activity == nil:
			return agent, fault.New(fault.CannotSteer, "%s has no activity: it has no process, or the server is older than this client", agent.Name)
		}
		agent, err = call[api.Agent](ctx, c, r)
	}
	return agent, err
}

// Report says what the calling agent is doing. It needs the agent's own token.
func (c *Client) Report(ctx context.Context, in api.Report) error {
	r := post("agent", "report")
	r.body, r.once = in, in.Turn != nil // a state can be said twice, and the end of a turn cannot
	_, err := c.do(ctx, r)
	return err
}
