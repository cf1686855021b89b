package decide

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/projections"
)

// MayStillRun reports whether a node that was sent a spawn, and registered no agent for it, may have a process of it.
func (tx *Tx) MayStillRun(spawn *projections.Invocation, nodeID string) bool {
	return WrittenOff(tx.Node(nodeID), spawn) || tx.Stop(projections.StopKey(events.AgentRef{NodeID: nodeID, InvocationID: spawn.InvocationID})) != nil
}
