package decide

import (
	"fmt"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Trace returns what a node needs to look for a launch of which it has no record. It
// is nil if the node does not look, or if the launch carries nothing to be found by.
func (tx *Tx) Trace(launch events.AgentRef) *wire.Trace {
	a := tx.Agent(launch.AgentID)
	if a == nil || !looks(a.Witness) || !looks(tx.Node(launch.NodeID).Witness()) {
		return nil
	}
	return &wire.Trace{Witness: *a.Witness, PID: a.PID}
}

// looks reports whether a witness is of a node that marks its processes, and so can find them in the process
// table.
func looks(w *events.Witness) bool { return w != nil && w.Folder != "" }

// sameMachine reports whether two witnesses are known to be on one machine: they are one installation, or they see
// one process table.
func sameMachine(then, now *events.Witness) bool {
	sameInstallation := then.MachineID == now.MachineID && then.Folder == now.Folder
	sameTable := then.Table == now.Table && now.Table != ""
	return sameInstallation || sameTable
}

// unproved returns why a node's report that a launch has no process is not proof, or "" if it is proof.
func (tx *Tx) unproved(launch events.AgentRef, exit *wire.Exit) string {
	switch {
	case exit == nil:
	case exit.Unproved != "":
		return exit.Unproved
	case len(exit.Survivors) > 0:
		return fmt.Sprintf("processes %v outlived KILL", exit.Survivors)
	case exit.Code != nil || exit.Signal != "":
		return "" // the agent's own shim saw it end, which is proof whichever daemon reports it
	}
	a := tx.Agent(launch.AgentID)
	if a == nil {
		return ""
	}
	const another = "another installation launched it, so this one cannot tell whether it runs"
	switch then, now := a.Witness, tx.Node(launch.NodeID).Witness(); {
	case looks(then) && looks(now):
		if !sameMachine(then, now) {
			return another
		}
	case looks(now) && exit == nil:
		return "its node has no record of it, and an earlier release launched it with no mark that the server knows"
	case a.NodeID == launch.NodeID && then != nil && now != nil && then.MachineID != now.MachineID:
		return another
	}
	return ""
}

// AwaitsProof reports whether an agent's node could not prove its exit, and can be asked again now.
func (tx *Tx) AwaitsProof(a *projections.Agent) bool {
	return a != nil && a.Exit != nil && !a.Absent && tx.Links[a.NodeID] != 0 && tx.Trace(a.Ref()) != nil
}
