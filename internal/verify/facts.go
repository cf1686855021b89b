package verify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// Facts are the parts of a row that the promises rest on. Each kind is drawn
// once from what the API serves, and once from what the checker holds.

type nodeFacts struct {
	Name, Status                string
	SinceMs                     int64
	OfflineReason               events.OfflineReason
	Agents, Reserved, MaxAgents int
	// Barred says that it is out of placement whatever it advertises.
	Barred bool
}

func servedNode(n api.Node) nodeFacts {
	barred := slices.Contains([]string{
		api.ReasonOffline, api.ReasonProvisioning, api.ReasonDrained, api.ReasonQuarantined, api.ReasonUnsupported, api.ReasonRetiring,
	}, n.Reason)
	return nodeFacts{n.Name, n.Status, n.StatusSince.UnixMilli(), n.OfflineReason, n.ActiveAgents, n.ReservedSlots, n.MaxAgents, barred && !n.Ready}
}

func (n *node) facts() nodeFacts {
	status := api.NodeOffline
	if n.online {
		status = api.NodeOnline
	}
	barred := !n.online || n.drained || n.quarantined || n.unsupported || n.retired
	return nodeFacts{n.NodeName, status, n.since.UnixMilli(), n.offlineReason, n.agents, n.reserved, n.limit(), barred}
}

type agentFacts struct {
	Name, NodeID, InvocationID string
	Status                     api.AgentStatus
	PID                        int
	CreatedMs                  int64
	// Doing is its activity and question, where there is evidence of one.
	Doing string
}

func servedAgent(a api.Agent) agentFacts {
	return agentFacts{a.Name, a.NodeID, a.InvocationID, a.Status, a.PID, a.CreatedAt.UnixMilli(), doing(a.Activity)}
}

func doing(now *events.Activity) string {
	if now == nil || now.State == events.ActivityUnknown {
		return ""
	}
	return string(wire.JSON(now))
}

func (a *agent) facts() agentFacts {
	status := api.AgentActive
	switch {
	case a.deferred:
		status = api.AgentDeferred
	case a.node == nil:
	case !a.node.online:
		status = api.AgentUnreachable
	case a.stopping:
		status = api.AgentStopping
	case a.started == nil:
		status = api.AgentStarting
	}
	var now *events.Activity
	if a.last != nil && a.node.online && a.node.advertises(wire.CapSteer) {
		now = &a.last.Activity
	}
	return agentFacts{a.AgentName, a.NodeID, a.InvocationID, status, cmp.Or(a.started, &events.AgentStarted{}).PID, a.registeredAt.UnixMilli(), doing(now)}
}

// exitFacts describes an entry that has left the roster. An identity has no exit.
func exitFacts(name string, exit *events.AgentExited) string {
	return fmt.Sprintf("%q left with %s", name, wire.JSON(exit))
}

type invocationFacts struct {
	Action                     string
	Status                     api.InvocationStatus
	AgentID, AgentName, NodeID string
	Code                       fault.Code
	Output                     string
}

func (f invocationFacts) String() string {
	type fields invocationFacts // without this method
	return fmt.Sprintf("%+v", fields(f))
}

func servedInvocation(v api.Invocation) invocationFacts {
	return invocationFacts{
		v.Action, v.Status, v.AgentID, v.AgentName, *cmp.Or(v.DispatchedNodeID, new("")), cmp.Or(v.Failure, &fault.Error{}).Code, canonical(v.Output),
	}
}

func (v *invocation) facts() invocationFacts {
	status := api.Pending
	if v.dispatched {
		status = api.Dispatched
	}
	return invocationFacts{v.Action, status, v.AgentID, v.AgentName, v.NodeID, "", canonical(nil)}
}

// canonical gives JSON one spelling, whichever encoders it has been through. None is null.
func canonical(raw json.RawMessage) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // raw was cut from a valid document, so this fails only if it is empty
	return string(wire.JSON(value))
}
