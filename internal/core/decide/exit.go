package decide

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// OweStop records that a node must stop a process, unless it owes that already.
// A release takes over a stop that was owed for another reason, and may shorten its grace.
func (tx *Tx) OweStop(cause events.Cause, stop events.AgentStopRequested) {
	if tx.Node(stop.NodeID).Removed {
		return // a removed node can never be told to stop it
	}
	owed := tx.Stop(projections.StopKey(stop.AgentRef))
	if owed == nil || stop.Reason == events.StopRelease && (owed.Reason != events.StopRelease || stop.GraceMs < owed.GraceMs) {
		tx.Emit(cause, &stop)
	}
}

// Ending is what is known of how a launch ended.
type Ending struct {
	// Reason is used unless the exit's details or an owed stop give a more exact one.
	Reason events.ExitReason
	// Confirmed is true if the node has shown the process to be gone.
	Confirmed bool
	// Exit has the node's details, if it gave any.
	Exit *wire.Exit
	// unproved is why [Tx.Gone] did not take the node's report as proof.
	unproved string
}

// Gone records a node's report that a launch has no process. Its agent exits if it is on the roster, its stop
// ends, and the releases that wait for it complete. If the report is not proof, each of these is recorded as
// unconfirmed.
func (tx *Tx) Gone(launch events.AgentRef, end Ending) {
	stopKey := projections.StopKey(launch)
	if end.Confirmed {
		end.unproved = tx.unproved(launch, end.Exit)
		end.Confirmed = end.unproved == ""
	}
	switch a := tx.Agent(launch.AgentID); {
	case a != nil && a.OnRoster():
		tx.Exit(a, end)
	case end.Confirmed && tx.AwaitsProof(a) && a.NodeID == launch.NodeID:
		// The agent has already exited unconfirmed, and the proof has come late. To get it into the log, we
		// request a stop that is completed just below.
		tx.OweStop(a.Cause, events.AgentStopRequested{AgentRef: launch, Reason: events.StopStray})
	}
	if end.Exit != nil && len(end.Exit.Survivors) > 0 {
		tx.FailReleases(stopKey, fault.New(fault.ReleaseIncomplete, "processes %v of %s outlived KILL", end.Exit.Survivors, launch.AgentName))
		tx.OweStop(events.Cause{}, events.AgentStopRequested{AgentRef: launch, Reason: events.StopStray})
		return
	}
	if stop := tx.Stop(stopKey); stop != nil {
		done := &events.AgentStopCompleted{AgentRef: stop.AgentRef, Confirmed: end.Confirmed, Unproved: end.unproved}
		if end.Exit != nil {
			done.ExitCode, done.Signal = end.Exit.Code, end.Exit.Signal
		}
		tx.Emit(stop.Cause, done)
	}
	attester := ""
	if end.Confirmed {
		attester = launch.NodeID
	}
	for _, release := range tx.ReleasesOf(stopKey) {
		tx.CompleteRelease(release, attester)
	}
}

// Exit takes an agent off the roster. It is the only source of agent.exited,
// and it settles the agent's spawn first if that is still open.
func (tx *Tx) Exit(a *projections.Agent, end Ending) {
	exit := tx.maskExit(a, cmp.Or(end.Exit, &wire.Exit{RanMs: max(0, tx.Wall.Sub(a.CreatedAt.Time).Milliseconds())}))
	if spawn := tx.OpenInvocation(a.SpawnID); spawn != nil && exit.Stable {
		tx.ConfirmSpawn(spawn, Start{Confirmed: true, PID: exit.PID, LogPath: exit.LogPath})
		a = tx.Agent(a.ID)
	} else if spawn != nil {
		tx.Fail(spawn, diedYoung(a, end.Reason, exit))
	}

	cause, exited := a.Cause, &events.AgentExited{
		AgentRef: a.Ref(), Reason: end.Reason, Confirmed: end.Confirmed, Unproved: end.unproved,
		ExitCode: exit.Code, Signal: exit.Signal, Detail: exit.Detail, RanMs: exit.RanMs,
		LogPath: cmp.Or(exit.LogPath, a.LogPath), LogTail: exit.LogTail,
		Result: exit.Result, ResultCut: exit.ResultCut, ResultProblem: exit.ResultProblem, Usage: exit.Usage,
		Metadata: events.ExitMetadata{Fleet: events.Fleet{NodeID: a.NodeID, InvocationID: a.SpawnID}},
	}
	if exited.ParentID = a.ParentID; len(a.Labels) > 0 {
		exited.Labels = new(a.Labels)
	}
	// A process that ended by itself before the stop reached it was not released.
	endedItself := a.Started != 0 && !exit.Stopped && (exit.Code != nil || exit.Signal != "")
	switch stop := tx.Stop(projections.StopKey(a.Ref())); {
	case end.Reason == events.ExitNodeLost:
	case exit.Limit == events.ExitTimedOut, exit.Limit == events.ExitOutOfMemory:
		exited.Reason = exit.Limit
	case stop != nil && stop.Reason == events.StopRelease && !endedItself:
		cause, exited.Reason, exited.ReleaseReason = stop.Cause, events.ExitReleased, stop.ReleaseReason
	case stop != nil && stop.Reason == events.StopOwnerExited && !endedItself:
		exited.Reason = events.ExitOwnerExited
	case a.Started == 0 && a.SpawnID != "":
		exited.Reason = events.ExitSpawnFailed
	case exit.Code != nil && *exit.Code == 0:
		exited.Reason = events.ExitCompleted
	case exit.Code != nil || exit.Signal != "":
		exited.Reason = events.ExitCrashed
	}
	tx.FailHandled(a)
	tx.Emit(cause, exited)
}

// Lose makes an agent exit because its node is lost. The process may still run, so the node is asked to stop it if
// it returns.
func (tx *Tx) Lose(a *projections.Agent) {
	tx.Exit(a, Ending{Reason: events.ExitNodeLost})
	tx.OweStop(a.Cause, events.AgentStopRequested{AgentRef: a.Ref(), Reason: events.StopNodeLost, GraceMs: api.DefaultGraceMs})
}

func diedYoung(a *projections.Agent, reason events.ExitReason, exit *wire.Exit) *fault.Error {
	how := "is no longer on its node"
	switch {
	case reason == events.ExitNodeLost:
		return fault.New(fault.SpawnUnconfirmed, "the node of %s was lost before it confirmed the agent", a.Name)
	case exit.Code != nil:
		how = fmt.Sprintf("exited with status %d after %d ms, before it was confirmed", *exit.Code, exit.RanMs)
	case exit.Signal != "":
		how = fmt.Sprintf("was killed by %s after %d ms, before it was confirmed", exit.Signal, exit.RanMs)
	case exit.Detail != "":
		how = "failed"
	}
	if exit.Detail != "" {
		how += ": " + exit.Detail
	}
	why := fault.New(fault.SpawnFailed, "%s %s", a.Name, how)
	why.ExitCode, why.Signal, why.LogPath, why.LogTail = exit.Code, exit.Signal, exit.LogPath, exit.LogTail
	if exit.NodeFault {
		BlameNode(why)
	}
	return why
}

// BlameNode marks a spawn's failure as the node's fault, and so as worth retrying on another node.
func BlameNode(why *fault.Error) { why.NodeFault, why.Retryable = true, true }
