package client

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Spawned is the outcome of a spawn. When the spawn was accepted and then
// failed, only Invocation is set. When a pool deferred it there is no invocation:
// Name, AgentID and Invocation.Path are set, and Spawned is false.
type Spawned struct {
	api.SpawnOutput
	Invocation api.Invocation
}

// Spawn starts an agent and waits until a node has confirmed that it lives, or
// until the spawn has failed. If no node can take it and in.Queue is not set,
// it is refused at once.
//
// Ending ctx ends the wait, not the spawn. [Client.Release] cancels that.
func (c *Client) Spawn(ctx context.Context, in api.SpawnInput, opts *InvokeOptions) (out Spawned, err error) {
	input, err := spawnInput(in, opts)
	if err != nil {
		return out, err
	}
	out.Invocation, err = c.Invoke(ctx, events.ActionSpawn, input, opts)
	if warnIfIgnored(in, &out.Invocation); err != nil {
		return out, err
	}
	if out.Invocation.Path == events.PathDeferred {
		out.Name, out.AgentID = out.Invocation.AgentName, out.Invocation.AgentID
		return out, nil
	}
	out.SpawnOutput, err = outputOf[api.SpawnOutput](out.Invocation)
	return out, err
}

// StartSpawn is [Client.Spawn] that returns once the request is in the log.
// [Client.WaitInvocation] gives its outcome.
func (c *Client) StartSpawn(ctx context.Context, in api.SpawnInput, opts *InvokeOptions) (api.Invocation, error) {
	input, err := spawnInput(in, opts)
	if err != nil {
		return api.Invocation{}, err
	}
	inv, err := c.StartInvoke(ctx, events.ActionSpawn, input, opts)
	warnIfIgnored(in, &inv)
	return inv, err
}

// warnIfIgnored speaks for a server that is older than the fields that were asked for, and took them for the caller's own.
func warnIfIgnored(in api.SpawnInput, inv *api.Invocation) {
	asked := in.MaxRunMs != 0 || in.MaxIdleMs != 0 || in.MaxMemoryMB != 0 || in.Worktree != nil || in.Owned
	taken := inv.Limits != events.Limits{} || inv.Worktree != nil || inv.Owned
	if asked && !taken && inv.ID != "" && inv.Path != events.PathReuse && inv.Path != events.PathDeferred {
		inv.Warnings = append(inv.Warnings, "the server does not know limits, worktrees or owners, so this agent has none: upgrade it")
	}
}

// spawnFields are the names under which the server acts on a string, or refuses one.
// A later field, such as worktree, is not here: a string under its name stays a label.
var spawnFields = strings.Fields(`
	name agent agent_name cli harness capability task initial_task prompt args env cwd worker_cwd model session_ref
	node target target_node tags stable_ms deadline_ms queue allow_unconfirmed metadata pool reuse force_create tier eager`)

// spawnInput refuses a label that the server would take for an instruction, and
// text that JSON would silently change.
func spawnInput(in api.SpawnInput, opts *InvokeOptions) (json.RawMessage, error) {
	texts := slices.Concat([]string{in.Name, in.Task, in.Cwd}, in.Args, slices.Collect(maps.Values(in.Env)))
	if slices.ContainsFunc(texts, func(s string) bool { return !utf8.ValidString(s) }) {
		return nil, fault.New(fault.InvalidRequest, "the name, task, cwd, args or env holds bytes that are not UTF-8")
	}
	for label := range orZero(opts).Labels {
		if slices.Contains(spawnFields, strings.ToLower(label)) {
			return nil, labelClash(label)
		}
	}
	return marshal(in)
}
