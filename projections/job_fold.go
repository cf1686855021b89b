package projections

import (
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
)

// foldJobs must run after foldInvocation, because an attempt copies from its spawn's row.
func (s *State) foldJobs(e events.Event) {
	switch d := e.Data.(type) {
	case *events.JobSubmitted:
		jobs.put(s, d.JobID, &jobrow.Job{
			JobSubmitted: *d, Status: events.StatusWaiting, WaitingSince: e.Time, CreatedAt: e.Time, Cause: causedBy(e), Trail: Trail{e.Sequence},
		})
		s.noteKey(jobKeys, d.Key, d.JobID)
		s.noteKey(jobRequests, d.IdempotencyKey, d.JobID)
		s.recount(d.WorkflowID, "", events.StatusWaiting)
	case *events.JobWaiting:
		s.editJob(e, d.JobID, func(j *jobrow.Job) { j.WaitReason, j.WaitingFor = d.Reason, d.WaitingFor })
	case *events.JobApprovalRequested:
		s.editJob(e, d.JobID, func(j *jobrow.Job) { j.QuestionID = d.QuestionID })
		question := events.Question{ID: d.QuestionID, Kind: events.KindApproval, Text: d.Text, Options: []string{api.Allow, api.Deny}}
		s.openQuestion(api.OpenQuestion{Question: question, JobID: d.JobID, AskedAt: e.Time})
	case *events.JobApprovalAnswered:
		s.editJob(e, d.JobID, func(j *jobrow.Job) { j.QuestionID, j.Approved, j.Denied = "", d.Allowed, !d.Allowed })
		s.closeQuestion(d.QuestionID)
	case *events.JobCancelRequested:
		s.editJob(e, d.JobID, func(j *jobrow.Job) {
			j.Cancel = d
			s.withdrawQuestion(j)
		})
	case *events.JobEnded:
		s.editJob(e, d.JobID, func(j *jobrow.Job) { s.endJob(e, j, d) })
	case *events.JobRetried:
		s.editJob(e, d.JobID, func(j *jobrow.Job) {
			j.Status, j.WaitingSince, j.Run, j.Retries, j.Owned = events.StatusWaiting, e.Time, jobrow.Run{}, j.Retries+1, j.Owned && !d.Disowned
		})
		s.noteKey(jobRequests, d.IdempotencyKey, d.JobID)

	case *events.WorkflowSubmitted:
		workflows.put(s, d.WorkflowID, &jobrow.Workflow{
			WorkflowSubmitted: *d, Status: events.StatusRunning, CreatedAt: e.Time, Cause: causedBy(e), Trail: Trail{e.Sequence},
		})
		s.noteKey(workflowKeys, d.Key, d.WorkflowID)
		s.noteKey(jobRequests, d.IdempotencyKey, d.WorkflowID)
	case *events.WorkflowEnded:
		workflows.edit(s, d.WorkflowID, func(w *jobrow.Workflow) {
			w.Status, w.EndedAt, w.Trail = d.Status, e.Time, Trail(w.Trail).with(e)
			s.post(e, w.CallerID)
		})
	case *events.WorkflowRetried:
		workflows.edit(s, d.WorkflowID, func(w *jobrow.Workflow) {
			w.Status, w.EndedAt, w.Trail = events.StatusRunning, events.Time{}, Trail(w.Trail).with(e)
		})
	default:
		s.foldAttempt(e)
	}
}

func (s *State) foldAttempt(e events.Event) {
	switch d := e.Data.(type) {
	case *events.JobAttemptStarted:
		s.editJob(e, d.JobID, func(j *jobrow.Job) {
			dropTurn(j)
			a := jobrow.Attempt{Attempt: api.Attempt{AttemptRef: d.AttemptRef, Status: events.StatusRunning, StartedAt: e.Time}}
			s.locate(j, &a)
			j.Attempts = append(slices.Clip(j.Attempts[max(0, len(j.Attempts)+1-jobrow.KeptAttempts):]), a)
			j.Status, j.WaitReason, j.WaitingFor = events.StatusRunning, "", ""
		})
	case *events.JobAttemptEnded:
		s.editJob(e, d.JobID, func(j *jobrow.Job) {
			a := ownLast(j)
			a.Status, a.AttemptOutcome, a.EndedAt, a.Cleared = events.StatusCompleted, d.AttemptOutcome, e.Time, d.Confirmed
			if d.Failure != nil {
				a.Status = events.StatusFailed
			}
			if !d.Uncounted {
				j.Spent++
			}
			j.Status, j.WaitingSince, j.Streak, j.PauseMs = events.StatusWaiting, e.Time, d.Streak, d.BackoffMs
		})
	case *events.JobAttemptCleared:
		s.editJob(e, d.JobID, func(j *jobrow.Job) {
			a := ownLast(j)
			a.Cleared, a.Confirmed, j.Waived = true, d.Confirmed, j.Waived || !d.Confirmed
		})
	case *events.InvocationDispatched, *events.InvocationRequeued, *events.AgentRegistered:
		if id := s.JobRows().Attempting(e.Refs().InvocationID); id != "" {
			jobs.edit(s, id, func(j *jobrow.Job) { s.locate(j, ownLast(j)) })
		}
	case *events.AgentTurnEnded:
		j := jobs.getLive(s, s.JobRows().Attempting(d.InvocationID))
		if j != nil && j.Status == events.StatusRunning && j.Last().Until == events.UntilTurn && j.Last().Turn == nil {
			s.editJob(e, j.JobID, func(j *jobrow.Job) { ownLast(j).Turn = &d.Turn })
		}
	}
}

// locate copies the agent and the node of an attempt's spawn into the attempt. It also sets what completes the
// attempt, which may depend on whether the node's harness is interactive.
func (s *State) locate(j *jobrow.Job, a *jobrow.Attempt) {
	v := s.Invocation(a.InvocationID)
	if v == nil || v.Spawn == nil {
		return
	}
	a.AgentID, a.NodeID, a.NodeName, a.Until = v.AgentID, v.NodeID, v.NodeName, j.Until
	if a.Until != "" {
		return
	}
	a.Until = events.UntilExit
	if n := s.Node(v.NodeID); n != nil && !j.KeepAlive {
		if harness := n.Capability(v.Spawn.Capability); harness != nil && harness.Metadata.Interactive {
			a.Until = events.UntilTurn
		}
	}
}

func (s *State) endJob(e events.Event, j *jobrow.Job, end *events.JobEnded) {
	j.Status, j.End, j.EndedAt, j.WaitReason, j.WaitingFor = end.Status, end, e.Time, "", ""
	dropTurn(j)
	s.withdrawQuestion(j)
	if j.WorkflowID == "" { // The caller of a workflow is told once, of the whole.
		s.post(e, j.CallerID)
	}
}

func (s *State) withdrawQuestion(j *jobrow.Job) {
	if j.QuestionID != "" {
		s.closeQuestion(j.QuestionID)
		j.QuestionID = ""
	}
}

// ownLast returns a job's last attempt, in a slice that the old row does not share.
func ownLast(j *jobrow.Job) *jobrow.Attempt {
	j.Attempts = slices.Clone(j.Attempts)
	return j.Last()
}

// dropTurn clears the turn of the job's last attempt, so that the row does not keep a result of up to 64 KiB for
// every attempt.
func dropTurn(j *jobrow.Job) {
	if a := j.Last(); a != nil && a.Turn != nil {
		ownLast(j).Turn = nil
	}
}

// editJob changes a job, and keeps the counts by status in step.
func (s *State) editJob(e events.Event, id string, change func(*jobrow.Job)) {
	jobs.edit(s, id, func(j *jobrow.Job) {
		was := j.Status
		change(j)
		j.Trail = Trail(j.Trail).with(e)
		if j.Status != was {
			s.recount(j.WorkflowID, was, j.Status)
		}
	})
}

// recount moves one job from one status's count to another's. For a new job, `from` is empty.
func (s *State) recount(workflowID string, from, to events.JobStatus) {
	move := func(counts *api.JobCounts) {
		if from != "" {
			*jobrow.Count(counts, from)--
		}
		*jobrow.Count(counts, to)++
	}
	counts := s.JobRows().Counts()
	move(&counts)
	jobCounts.put(s, theWorkspace, &counts)
	if workflowID != "" {
		workflows.edit(s, workflowID, func(w *jobrow.Workflow) { move(&w.Counts) })
	}
}

func (s *State) noteKey(keys *table[string], k, id string) {
	if k != "" {
		keys.put(s, k, &id)
	}
}

// causedBy is the cause of all that follows from an event.
func causedBy(e events.Event) events.Cause {
	cause := e.Cause
	cause.EventID = e.ID
	return cause
}

// postOutcome tells a caller of its invocation's end. The caller of a job hears of the job's end, and not of each attempt.
func (s *State) postOutcome(e events.Event, ended events.InvocationRef) {
	if !isAttempt(s.Invocation(ended.InvocationID)) {
		s.post(e, ended.CallerID)
	}
}

func isAttempt(v *Invocation) bool { return v != nil && v.Spawn != nil && v.Spawn.JobID != "" }
