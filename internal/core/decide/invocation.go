package decide

import (
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Complete ends an open invocation with success.
func (tx *Tx) Complete(v *projections.Invocation, output json.RawMessage) {
	tx.letGo(v)
	tx.Emit(v.Cause, &events.InvocationCompleted{InvocationRef: v.InvocationRef, Output: output})
}

// Fail ends an open invocation with a failure that carries its ids.
func (tx *Tx) Fail(v *projections.Invocation, why *fault.Error) {
	failure := *why
	failure.InvocationID, failure.NodeID, failure.RequestID = v.InvocationID, v.NodeID, v.Cause.RequestID
	tx.letGo(v)
	tx.Emit(v.Cause, &events.InvocationFailed{InvocationRef: v.InvocationRef, Failure: failure})
}

// letGo forgets what is held for an invocation that is about to end.
func (tx *Tx) letGo(v *projections.Invocation) {
	delete(tx.specs, v.InvocationID)
	delete(tx.Kinds, v.InvocationID)
	tx.openInputBytes -= heldBytes(&v.InvocationRequested)
}

// Start is what is known of a process that has started.
type Start struct {
	Confirmed bool
	PID       int
	LogPath   string
}

// ConfirmSpawn completes an open spawn whose agent is registered.
func (tx *Tx) ConfirmSpawn(v *projections.Invocation, s Start) {
	a := tx.Agent(v.AgentID)
	tx.Emit(v.Cause, &events.AgentStarted{AgentRef: a.Ref(), Confirmed: s.Confirmed, PID: s.PID, LogPath: s.LogPath})
	tx.Complete(v, wire.JSON(api.SpawnOutput{
		Spawned: true, Name: a.Name, AgentID: a.ID, NodeID: a.NodeID,
		Confirmed: s.Confirmed, PID: s.PID, SessionRef: a.SessionRef, LogPath: s.LogPath,
	}))
}

// abandonGraceMs is short because an abandoned process has done no work worth saving.
const abandonGraceMs = 2_000

// FailSpawn fails an open spawn, and asks its node to stop any process that it may have started.
func (tx *Tx) FailSpawn(v *projections.Invocation, why *fault.Error) {
	tx.Fail(v, why)
	tx.abandon(v)
}

// RequeueSpawn takes a spawn that has no agent back from its node.
func (tx *Tx) RequeueSpawn(v *projections.Invocation, detail string) {
	tx.Emit(v.Cause, &events.InvocationRequeued{InvocationRef: v.InvocationRef, Detail: detail})
	tx.abandon(v)
}

func (tx *Tx) abandon(v *projections.Invocation) {
	if tx.MayHaveStarted(v) {
		tx.OweStop(v.Cause, events.AgentStopRequested{AgentRef: v.Launch(), Reason: events.StopSpawnFailed, GraceMs: abandonGraceMs})
	}
}

// MayHaveStarted reports whether a spawn that was open until now can have a process. An exact node starts none
// before it has registered an agent, but any other node might.
func (tx *Tx) MayHaveStarted(v *projections.Invocation) bool {
	return v.AgentID != "" || v.NodeID != "" && !tx.Node(v.NodeID).Exact()
}

// CompleteRelease ends a release whose agent is off the roster. `attester` is who proved the process gone, or ""
// if nobody has.
func (tx *Tx) CompleteRelease(v *projections.Invocation, attester string) {
	out := api.ReleaseOutput{Released: true, Name: v.AgentName, AgentID: v.AgentID, RosterAbsent: true}
	switch earlier := tx.earlierAttempt(v); {
	case earlier != nil && !v.Release.Force:
		tx.Fail(v, fault.New(fault.ReleaseIncomplete, "the spawn of %s is cancelled, but node %s was sent it earlier and has yet to prove that it does not run it; force does without",
			v.AgentName, earlier.Name))
		return
	case earlier == nil && attester != "":
		out.ProcessAbsent, out.Confirmed, out.AttestedBy = true, true, &attester
	}
	tx.Complete(v, wire.JSON(out))
}

// earlierAttempt returns a node that may still be running the spawn which a
// release cancelled, though the spawn was taken back from it. It may be nil.
func (tx *Tx) earlierAttempt(release *projections.Invocation) *projections.Node {
	if release.AgentID != "" || release.Release.SpawnID == "" {
		return nil
	}
	spawn := tx.Invocation(release.Release.SpawnID)
	for _, nodeID := range spawn.Tried {
		if tx.MayStillRun(spawn, nodeID) {
			return tx.Node(nodeID)
		}
	}
	return nil
}

// WrittenOff reports whether a stop that a node owed for a spawn may have been dropped without being carried out.
// Removing a node drops the stops that it owes, and enrolling again does not bring them back, so the absence of an
// owed stop then proves nothing. An exact node is exempt: it starts a process only on a grant, so the log shows
// every process that it may have.
func WrittenOff(n *projections.Node, spawn *projections.Invocation) bool {
	return spawn != nil && !n.Exact() && (n.Removed || n.Trail[0] > spawn.Trail[0])
}

// FailReleases fails the releases that wait for a stop. The stop is still owed.
func (tx *Tx) FailReleases(stopKey string, why *fault.Error) {
	for _, v := range tx.ReleasesOf(stopKey) {
		tx.Fail(v, why)
	}
}
