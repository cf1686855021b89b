package client

import (
	"context"
	"errors"
	"iter"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Exit is one agent's exit, with its place in the log.
type Exit struct {
	events.AgentExited
	Time events.Time
	// Cursor is what to save once the exit is handled, and to resume from.
	Cursor events.Cursor
}

// Exits yields every exit after a cursor, as [Client.Follow] does for all events.
func (c *Client) Exits(ctx context.Context, after events.Cursor) iter.Seq2[Exit, error] {
	return func(yield func(Exit, error) bool) {
		for e, err := range c.Follow(ctx, EventQuery{After: after, Types: []events.Type{events.TypeAgentExited}}) {
			if err != nil {
				yield(Exit{}, err)
				return
			}
			if exit, ok := e.Data.(*events.AgentExited); ok && !yield(Exit{*exit, e.Time, e.Cursor()}, nil) {
				return
			}
		}
	}
}

// WaitExit returns an agent's exit, at once if that has happened already. A
// name means its latest launch, including a spawn in progress; if that spawn
// fails before it has an agent, the failure is returned.
//
// Once it has found the agent, it outlasts any outage. Only ctx ends it.
func (c *Client) WaitExit(ctx context.Context, nameOrID string) (events.AgentExited, error) {
	agent, err := c.latestLaunch(ctx, nameOrID)
	if err == nil && agent.NodeID == "" {
		err = fault.New(fault.InvalidRequest, "%s is an identity: it has no process to wait for", agent.Name)
	}
	r := get("agents", agent.ID)
	r.wait, r.retryFor = c.timeout, forever
	for err == nil && agent.Exit == nil {
		agent, err = call[api.Agent](ctx, c, r)
	}
	return orZero(agent.Exit), err
}

func (c *Client) latestLaunch(ctx context.Context, nameOrID string) (api.Agent, error) {
	agent, err := c.Agent(ctx, nameOrID, nil)
	if !errors.Is(err, fault.AgentNotFound) {
		return agent, err
	}
	spawns, err := c.Invocations(ctx, InvocationQuery{Action: events.ActionSpawn, Agent: nameOrID, Limit: 1})
	if err != nil && !errors.Is(err, fault.InsufficientScope) {
		return agent, err
	}
	if len(spawns.Items) > 0 {
		switch spawn, err := c.await(ctx, spawns.Items[0], nil); {
		case spawn.AgentID != "":
			return c.Agent(ctx, spawn.AgentID, nil)
		case err != nil:
			return agent, err
		}
	}
	return c.Agent(ctx, nameOrID, &AgentOptions{IncludeExited: true})
}
