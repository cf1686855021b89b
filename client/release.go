package client

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Released is the outcome of a release. When the release was accepted and then
// failed, only Invocation is set.
type Released struct {
	api.ReleaseOutput
	Invocation api.Invocation
}

// Release stops an agent and waits for the proof that it is gone. Check
// Confirmed if in.Force is set or the agent's node may have been lost.
//
// A name is first resolved to the agent that holds it now, so that a late
// retry cannot stop a successor.
func (c *Client) Release(ctx context.Context, in api.ReleaseInput, opts *InvokeOptions) (out Released, err error) {
	input, err := c.pinned(ctx, in, opts)
	if err != nil {
		return out, err
	}
	if out.Invocation, err = c.Invoke(ctx, events.ActionRelease, input, opts); err != nil {
		return out, err
	}
	out.ReleaseOutput, err = outputOf[api.ReleaseOutput](out.Invocation)
	return out, err
}

// StartRelease is [Client.Release] that returns once the request is in the log.
func (c *Client) StartRelease(ctx context.Context, in api.ReleaseInput, opts *InvokeOptions) (api.Invocation, error) {
	input, err := c.pinned(ctx, in, opts)
	if err != nil {
		return api.Invocation{}, err
	}
	return c.StartInvoke(ctx, events.ActionRelease, input, opts)
}

// pinned binds a release to the live agent of its name. With no such agent the
// name stands, because it may belong to a spawn in progress.
//
// It also stands under a caller's own idempotency key. A repeat must then send
// the same input whoever holds the name by that time, and the key binds it to
// the first call's agent.
func (c *Client) pinned(ctx context.Context, in api.ReleaseInput, opts *InvokeOptions) (json.RawMessage, error) {
	if in.AgentID == "" && in.SpawnID == "" && in.Name != "" && orZero(opts).IdempotencyKey == "" {
		switch agent, err := c.Agent(ctx, in.Name, nil); {
		case err == nil:
			in.AgentID, in.Name = agent.ID, agent.Name
		case !errors.Is(err, fault.AgentNotFound):
			return nil, err
		}
	}
	return marshal(in)
}
