package verify

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// invocation is an open one. Its agent and node are kept up to date.
type invocation struct {
	events.InvocationRef
	spawn      *events.SpawnTerms
	release    *events.ReleaseTerms
	sequence   uint64 // of its request
	dispatched bool
	// slot is the node on which a spawn holds a slot for the agent to come.
	slot *node
	// claimed is the pool's node that it waits for.
	claimed *node
	// handler is the roster entry that must answer a custom action.
	handler *agent
	// caller is set for a spawn, and turn for a prompt whose turn has ended.
	caller *lineage
	turn   *events.Turn
}

func (v *invocation) freeSlot() {
	if v.slot != nil {
		v.slot.reserved--
		v.slot = nil
	}
}

func (c *Checker) checkInvocation() {
	switch d := c.event.Data.(type) {
	case *events.InvocationRequested:
		c.request(d)
	case *events.InvocationWaiting:
		if c.open(d.InvocationID) != nil && d.WaitingFor == "" {
			c.violation(EndsOnce, "invocation %s does not say what it waits for", d.InvocationID)
		}
	case *events.InvocationDispatched:
		if v := c.open(d.InvocationID); v != nil {
			c.dispatch(v, d.NodeID)
		}
	case *events.InvocationRequeued:
		if v := c.open(d.InvocationID); v != nil {
			c.requeue(v)
		}
	case *events.InvocationCompleted:
		if v := c.open(d.InvocationID); v != nil {
			c.complete(v, d.Output)
			c.end(v)
		}
	case *events.InvocationFailed:
		if v := c.open(d.InvocationID); v != nil {
			c.fail(v, d)
			c.end(v)
		}
	}
}

// open returns an open invocation, or reports that there is none.
func (c *Checker) open(id string) *invocation {
	v := c.invocations[id]
	switch {
	case v != nil:
	case c.claimed("invocation id", id):
		c.violation(EndsOnce, "invocation %s has ended already", id)
	default:
		c.violation(EndsOnce, "invocation %s was never requested", id)
	}
	return v
}

func (c *Checker) request(d *events.InvocationRequested) {
	c.claim("invocation id", d.InvocationID)
	if d.IdempotencyKey != "" {
		c.claim("idempotency key", d.IdempotencyKey)
	}
	if d.DeadlineMs <= 0 {
		c.violation(Deadline, "invocation %s has no deadline", d.InvocationID)
	}
	v := &invocation{InvocationRef: d.InvocationRef, spawn: d.Spawn, release: d.Release, sequence: c.event.Sequence}
	c.invocations[v.InvocationID] = v
	c.expect(v.InvocationID, time.Duration(d.DeadlineMs)*time.Millisecond, Deadline, v.Action+" "+v.InvocationID+" was still open")

	if v.spawn != nil {
		if holder := c.holders[v.AgentName]; holder != nil && !holder.deferred {
			c.violation(OneHolder, "%s has the name %q", holder.AgentID, v.AgentName)
		} else if other := c.spawns[v.AgentName]; other != nil {
			c.violation(OneHolder, "the open spawn %s has the name %q", other.InvocationID, v.AgentName)
		}
		c.spawns[v.AgentName] = v
		v.caller = c.lineageOf(v.CallerID)
	}
	if a := c.roster[v.AgentID]; a != nil && v.release != nil {
		a.released, a.forced = true, a.forced || v.release.Force
	}
	if d.Steer != nil && v.AgentID != "" {
		c.requestSteering(v, d)
	} else if v.spawn == nil && v.release == nil && v.AgentID != "" {
		c.hand(v)
	}
}

// hand gives a custom action to the roster entry that must answer it.
func (c *Checker) hand(v *invocation) {
	if v.handler = c.roster[v.AgentID]; v.handler == nil {
		c.violation(EndsOnce, "the handler %s of invocation %s is not on the roster", v.AgentID, v.InvocationID)
	} else {
		v.handler.handles++
	}
}

func (c *Checker) dispatch(v *invocation, nodeID string) {
	if v.handler != nil { // An agent answers it, so it has no node.
		v.dispatched = true
		return
	}
	n := c.node(nodeID)
	if v.spawn != nil {
		if v.dispatched {
			c.violation(Placement, "spawn %s is with node %s already", v.InvocationID, v.NodeID)
		}
		v.freeSlot()
		c.checkPlacement(v, n)
		v.slot, v.claimed = n, nil
		n.reserved++
	}
	v.NodeID, v.dispatched = nodeID, true
}

func (c *Checker) requeue(v *invocation) {
	switch {
	case !v.dispatched:
		c.violation(Placement, "invocation %s is with no node", v.InvocationID)
	case v.spawn != nil && v.AgentID != "":
		c.violation(Placement, "spawn %s was taken back after its agent %s registered", v.InvocationID, v.AgentID)
	}
	v.freeSlot()
	v.NodeID, v.dispatched = "", false
}

func (c *Checker) end(v *invocation) {
	v.freeSlot()
	if v.handler != nil {
		v.handler.handles--
	}
	c.fulfil(v.InvocationID)
	delete(c.invocations, v.InvocationID)
	if c.spawns[v.AgentName] == v {
		delete(c.spawns, v.AgentName)
	}
}

func (c *Checker) fail(v *invocation, d *events.InvocationFailed) {
	if d.Failure.Code == "" || d.Failure.Message == "" {
		c.violation(EndsOnce, "invocation %s failed without a code and a message", v.InvocationID)
	}
	if a := c.roster[v.AgentID]; a != nil && v.spawn != nil {
		c.byCommitEnd(func() bool { return a.stopping || c.roster[a.AgentID] == nil || c.removed(a.node) },
			Stops, "spawn %s failed, and its agent %s is left running", v.InvocationID, a.AgentID)
	}
}

func (c *Checker) complete(v *invocation, output json.RawMessage) {
	switch {
	case v.Action == events.ActionPrompt:
		c.checkPromptResult(v, output)
	case v.spawn != nil:
		var out api.SpawnOutput
		if err := json.Unmarshal(output, &out); err != nil {
			c.violation(SpawnProof, "the output of spawn %s: %v", v.InvocationID, err)
			return
		}
		c.checkSpawnProof(v, out)
	case v.release != nil:
		var out api.ReleaseOutput
		if err := json.Unmarshal(output, &out); err != nil {
			c.violation(ReleaseProof, "the output of release %s: %v", v.InvocationID, err)
			return
		}
		c.checkReleaseProof(v, out)
	}
}
