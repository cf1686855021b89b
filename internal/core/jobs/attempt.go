package jobs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/projections"
)

// follow looks at the attempt that is under way, stops it if that is due, and reports whether it has ended.
func (s *Scheduler) follow(j *jobrow.Job) (ended bool) {
	a := j.Last()
	switch spawning := s.tx.OpenInvocation(a.InvocationID) != nil; {
	case j.Cancel != nil:
		s.stop(j, cancelled(j).Message)
	case a.Turn != nil && !spawning:
		s.stop(j, "its turn has ended")
	}
	v, agent := s.tx.Invocation(a.InvocationID), s.tx.Agent(a.AgentID)
	if v.Open() || agent != nil && agent.OnRoster() {
		return false
	}

	outcome := events.AttemptOutcome{Failure: failureOf(a, v, agent), Confirmed: s.provedGone(a)}
	if agent != nil {
		outcome.ExitReason, outcome.Usage = agent.Exit.Reason, agent.Exit.Usage
	} else if code := outcome.Failure.Code; code == fault.NodeTimeout || code == fault.QueueTimeout {
		outcome.Uncounted = true
	}
	event := &events.JobAttemptEnded{AgentJobRef: j.AgentJobRef, AttemptRef: a.AttemptRef, AttemptOutcome: outcome}
	var status events.JobStatus
	switch {
	case outcome.Failure == nil && !j.KeepAlive:
		status = events.StatusCompleted // even if a cancel came too late to stop it
	case j.Cancel != nil: // It ends as cancelled once the attempt is cleared.
	case !j.KeepAlive && !outcome.Uncounted && j.Spent+1 >= j.MaxAttempts:
		status = events.StatusFailed
	default:
		pause, streak := backoff(j, s.tx.Wall.Sub(a.StartedAt.Time))
		event.BackoffMs, event.Streak = pause.Milliseconds(), streak
	}
	s.tx.Emit(j.Cause, event)
	if status != "" {
		end(s.tx, s.rows.Job(j.JobID), status, outcome.Failure)
	}
	return true
}

// stop ends an attempt as a release does: its spawn is cancelled, and its node owes the stop of any process.
func (s *Scheduler) stop(j *jobrow.Job, why string) {
	v := s.tx.Invocation(j.Last().InvocationID)
	agent := s.tx.Agent(v.AgentID)
	onRoster := agent != nil && agent.OnRoster()
	if v.Open() {
		s.tx.Fail(v, fault.New(fault.SpawnCancelled, "%s was stopped before it was confirmed: %s", v.AgentName, why))
	}
	if onRoster || v.Open() && s.tx.MayHaveStarted(v) {
		stop := events.AgentStopRequested{AgentRef: v.Launch(), Reason: events.StopRelease, GraceMs: api.DefaultGraceMs, ReleaseReason: why}
		if j.Cancel != nil && j.Cancel.OwnerExited {
			stop.Reason, stop.ReleaseReason = events.StopOwnerExited, ""
		}
		s.tx.OweStop(j.Cause, stop)
	}
	if onRoster && j.Cancel != nil && j.Cancel.Force {
		s.tx.Exit(agent, decide.Ending{Reason: events.ExitReleased})
	}
}

// failureOf judges an attempt whose spawn has ended, and whose agent, if it had one, has exited.
func failureOf(a *jobrow.Attempt, v *projections.Invocation, agent *projections.Agent) *fault.Error {
	switch {
	case a.Turn != nil && a.Turn.Outcome == events.TurnCompleted:
		return nil
	case a.Turn == nil && v.Failure != nil:
		return v.Failure
	case agent.Exit.Reason == events.ExitCompleted && a.Until == events.UntilExit:
		return nil
	}
	exit := agent.Exit
	why := fault.New(fault.AttemptFailed, "%s %s", agent.Name, howItFailed(a, exit))
	why.InvocationID, why.NodeID, why.LogPath, why.LogTail = v.InvocationID, exit.NodeID, exit.LogPath, exit.LogTail
	if a.Turn == nil { // after a turn, the exit status would only be that of our own stop
		why.ExitCode, why.Signal = exit.ExitCode, exit.Signal
	}
	return why
}

func howItFailed(a *jobrow.Attempt, exit *events.AgentExited) string {
	how, detail := "ended as "+string(exit.Reason), cmp.Or(exit.Detail, exit.ReleaseReason)
	switch {
	case a.Turn != nil:
		how, detail = "ended its turn as "+string(a.Turn.Outcome), a.Turn.Detail
	case exit.Reason == events.ExitCompleted:
		how = "exited before its first turn ended"
	case exit.Reason == events.ExitCrashed && exit.ExitCode != nil:
		how = fmt.Sprint("exited with status ", *exit.ExitCode)
	case exit.Reason == events.ExitCrashed:
		how = "was killed by " + exit.Signal
	}
	if detail != "" {
		return how + ": " + detail
	}
	return how
}

// resultOf prefers the exit's result, since that is the file $MUSTER_RESULT if the agent wrote one.
func resultOf(tx *decide.Tx, a *jobrow.Attempt) (result string, cut bool) {
	if agent := tx.Agent(a.AgentID); agent != nil && agent.Exit != nil && agent.Exit.Result != "" {
		return agent.Exit.Result, agent.Exit.ResultCut
	}
	if a.Turn != nil {
		return a.Turn.Result, a.Turn.ResultCut
	}
	return "", false
}

// clear tries to end the wait for an attempt that ended unconfirmed, by proof that its process is gone or by a
// waiver. It reports whether it did.
func (s *Scheduler) clear(j *jobrow.Job) bool {
	a := j.Last()
	proved, forced := s.provedGone(a), j.Cancel != nil && j.Cancel.Force
	if proved || forced || j.RetryUnconfirmed {
		s.tx.Emit(j.Cause, &events.JobAttemptCleared{AgentJobRef: j.AgentJobRef, AttemptRef: a.AttemptRef, Confirmed: proved, Forced: forced})
		return true
	}
	if j.Open() {
		s.say(j, events.WaitProof, fmt.Sprintf("proof that the process of attempt %d, %s, is gone", a.AttemptRef.Attempt, a.AgentName))
	}
	return false
}

// provedGone reports whether an attempt that has ended is known to have no process on any node.
func (s *Scheduler) provedGone(a *jobrow.Attempt) bool {
	v := s.tx.Invocation(a.InvocationID)
	sentTo := v.Tried
	if agent := s.tx.Agent(a.AgentID); agent == nil && v.NodeID != "" {
		sentTo = append(slices.Clip(sentTo), v.NodeID)
	} else if agent != nil && !agent.Absent {
		return false
	}
	// A node that does not wait for its grant may have started a process that never registered.
	return !slices.ContainsFunc(sentTo, func(nodeID string) bool { return s.tx.MayStillRun(v, nodeID) })
}
