package verify

import (
	"cmp"

	"github.com/muster/muster/events"
)

// launch identifies a process on a node: by its agent, or else by the spawn
// that never registered one, or else by its name.
type launch struct{ node, id string }

func launchOf(ref events.AgentRef) launch {
	return launch{ref.NodeID, cmp.Or(ref.AgentID, ref.InvocationID, ref.AgentName)}
}

// A doubt is a process that should be gone, and that no node has proved gone.
type doubt struct {
	node *node
	name string
	// owed says that the node has yet to carry out a stop.
	owed bool
	// excused says that proof is not to be had: the node was lost, or can give none.
	excused bool
	// witness is the installation that launched it, if it was an agent of this node.
	witness events.Witness
}

func (c *Checker) doubt(ref events.AgentRef, n *node) *doubt {
	key := launchOf(ref)
	if c.doubts[key] == nil {
		c.doubts[key] = &doubt{node: n, name: ref.AgentName}
	}
	return c.doubts[key]
}

func (c *Checker) checkStop() {
	switch d := c.event.Data.(type) {
	case *events.AgentStopRequested:
		c.requestStop(d)
	case *events.AgentStopCompleted:
		key := launchOf(d.AgentRef)
		if a := c.roster[d.AgentID]; a != nil && a.NodeID == d.NodeID {
			c.violation(Stops, "agent %s is on the roster, so its stop must end in agent.exited", d.AgentID)
		} else if doubt := c.doubts[key]; doubt == nil || !doubt.owed {
			c.violation(Stops, "node %s owed no stop of %s", key.node, key.id)
		} else if d.Unproved != "" {
			doubt.excused = true
		} else if d.Confirmed && d.ExitCode == nil && d.Signal == "" {
			c.checkWitness(d.AgentID, doubt.witness, doubt.node)
		}
		c.settle(key, d.Confirmed)
	}
}

func (c *Checker) requestStop(d *events.AgentStopRequested) {
	n := c.nodes[d.NodeID]
	if a := c.roster[d.AgentID]; a != nil && a.NodeID == d.NodeID {
		n, a.stopping = a.node, true
		if d.Reason == events.StopStray || d.Reason == events.StopRelease && !a.released {
			c.violation(Stops, "agent %s is on the roster and nobody released it, yet it is stopped as %s", d.AgentID, d.Reason)
		}
	}
	if n == nil { // a node that was removed can owe nothing
		return
	}
	if doubt := c.doubt(d.AgentRef, n); !doubt.owed {
		doubt.owed, doubt.node = true, n
		n.owed[doubt.name]++
	}
}

// settle ends a node's debt. The doubt ends only with proof.
func (c *Checker) settle(key launch, proved bool) {
	d := c.doubts[key]
	if d == nil {
		return
	}
	if d.owed {
		if d.node.owed[d.name]--; d.node.owed[d.name] == 0 {
			delete(d.node.owed, d.name)
		}
	}
	d.owed, d.excused = false, d.excused || !d.node.canConfirm()
	if proved {
		delete(c.doubts, key)
	}
}
