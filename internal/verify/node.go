package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

type node struct {
	events.NodeRef
	member
	grant       events.NodeGrant
	profile     events.NodeProfile
	unsupported bool

	online, drained, quarantined bool
	since                        time.Time
	offlineReason                events.OfflineReason

	// agents are on the roster. reserved counts dispatched spawns that have no agent yet.
	agents, reserved int
	// owed counts the stops that it owes, by the agent's name.
	owed map[string]int
}

// limit is the number of its slots, or 0 for any number.
func (n *node) limit() int {
	if own := n.profile.MaxAgents; own > 0 && (n.grant.MaxAgents == 0 || own < n.grant.MaxAgents) {
		return own
	}
	return n.grant.MaxAgents
}

func (n *node) advertises(capability string) bool {
	ownHarness := false
	for _, c := range n.profile.Capabilities {
		if c.Name == capability {
			return true
		}
		ownHarness = ownHarness || strings.HasPrefix(c.Name, wire.CapSpawn)
	}
	return !ownHarness && slices.Contains(n.grant.Capabilities, capability)
}

func (n *node) canConfirm() bool { return n.advertises(wire.CapProbe) }

func (c *Checker) checkNode() {
	switch d := c.event.Data.(type) {
	case *events.NodeEnrolled:
		c.enrol(d)
	case *events.NodeUpdated:
		n := c.node(d.NodeID)
		n.profile, n.unsupported = d.Profile, d.Unsupported != ""
	case *events.NodeOnline:
		n := c.node(d.NodeID)
		c.turn(&n.online, true, "node "+d.NodeName, "online")
		n.since, n.offlineReason = c.event.Time.Time, ""
	case *events.NodeOffline:
		n := c.node(d.NodeID)
		c.turn(&n.online, false, "node "+d.NodeName, "online")
		n.since, n.offlineReason = c.event.Time.Time, d.Reason
	case *events.NodeQuarantined:
		c.turn(&c.node(d.NodeID).quarantined, true, "node "+d.NodeName, "in quarantine")
	case *events.NodeRecovered:
		c.turn(&c.node(d.NodeID).quarantined, false, "node "+d.NodeName, "in quarantine")
	case *events.NodeDrained:
		c.turn(&c.node(d.NodeID).drained, true, "node "+d.NodeName, "drained")
	case *events.NodeUndrained:
		c.turn(&c.node(d.NodeID).drained, false, "node "+d.NodeName, "drained")
	case *events.NodeCloned:
		c.node(d.NodeID)
	case *events.OutageStarted:
		c.turn(&c.outage, true, "the fleet", "in an outage")
	case *events.OutageEnded:
		c.turn(&c.outage, false, "the fleet", "in an outage")
	case *events.NodeRemoved:
		c.remove(c.node(d.NodeID))
	}
}

// node returns an enrolled node. If there is none, it reports that and returns a stand-in.
func (c *Checker) node(id string) *node {
	if n := c.nodes[id]; n != nil {
		return n
	}
	c.violation(NodeStatus, "node %s is not enrolled", id)
	return &node{NodeRef: events.NodeRef{NodeID: id}, owed: map[string]int{}}
}

// turn flips a state whose two events must alternate.
func (c *Checker) turn(state *bool, to bool, who, what string) {
	switch {
	case *state && to:
		c.violation(NodeStatus, "%s was %s already", who, what)
	case !*state && !to:
		c.violation(NodeStatus, "%s was not %s", who, what)
	}
	*state = to
}

func (c *Checker) enrol(d *events.NodeEnrolled) {
	if holder := c.nodeNames[d.NodeName]; holder != "" && holder != d.NodeID {
		c.violation(OneHolder, "node %s has the name %q", holder, d.NodeName)
	}
	n := c.nodes[d.NodeID]
	if n == nil {
		n = &node{since: c.event.Time.Time, owed: map[string]int{}}
		c.nodes[d.NodeID] = n
	}
	delete(c.nodeNames, n.NodeName)
	n.NodeRef, n.grant, c.nodeNames[d.NodeName] = d.NodeRef, d.Grant, d.NodeID
}

// remove forgets a node and its debts. Its agents must follow, which may take more than one commit.
func (c *Checker) remove(n *node) {
	delete(c.nodes, n.NodeID)
	delete(c.nodeNames, n.NodeName)
	if n.agents > 0 {
		for _, a := range c.roster {
			if a.node == n {
				c.expect(a.AgentID, 0, RemovedNode, "agent "+a.AgentID+" was still on the removed node "+n.NodeName)
			}
		}
	}
	for _, d := range c.doubts {
		if d.node == n {
			d.owed, d.excused = false, true
		}
	}
}

// removed reports whether n is no longer the node of its id.
func (c *Checker) removed(n *node) bool { return c.nodes[n.NodeID] != n }

// checkPlacement checks that a node may be given a spawn.
func (c *Checker) checkPlacement(v *invocation, n *node) {
	refuse := func(when bool, why string) {
		if when {
			c.violation(Placement, "spawn %s went to node %s, which %s", v.InvocationID, n.NodeName, why)
		}
	}
	terms := v.spawn
	refuse(!n.online, "is offline")
	refuse(n.retired, "is retired")
	refuse(terms.Pool != nil && v.claimed != n || terms.Pool == nil && terms.TargetNodeID == "" && n.pool != nil, "it has not claimed")
	refuse(n.drained, "is drained")
	refuse(n.quarantined, "is in quarantine")
	refuse(n.unsupported, "has an unsupported version")
	refuse(n.limit() > 0 && n.agents+n.reserved >= n.limit(), "has no free slot")
	refuse(n.owed[v.AgentName] > 0, "owes a stop for that name")
	refuse(terms.TargetNodeID != "" && terms.TargetNodeID != n.NodeID, "is not the one that the caller named")
	refuse(!n.advertises(terms.Capability), "does not advertise "+terms.Capability)
	refuse(!n.canConfirm() && !terms.AllowUnconfirmed, "cannot confirm it")
	for _, capability := range terms.Needs {
		refuse(!n.advertises(capability), "does not advertise "+capability)
	}
	for _, tag := range terms.Tags {
		refuse(!slices.Contains(n.profile.Tags, tag) && !slices.Contains(n.grant.Tags, tag), "lacks the tag "+tag)
	}
}
