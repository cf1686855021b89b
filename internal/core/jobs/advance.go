package jobs

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs/jobrow"
)

// advance takes a job as far as it can go now, and returns the line that it then waits in.
func (s *Scheduler) advance(jobID string, st *standing) line {
	if j := s.rows.Job(jobID); j.Open() && j.Owned && j.Cancel == nil && s.tx.OwnerGone(j.CallerID) {
		s.tx.Emit(j.Cause, &events.JobCancelRequested{AgentJobRef: j.AgentJobRef, Reason: "its owner " + j.CallerName + " has exited", OwnerExited: true})
	}
	if j := s.rows.Job(jobID); j.Status == events.StatusRunning && !s.follow(j) {
		return line{}
	}
	if j := s.rows.Job(jobID); j.Uncleared() != nil && !s.clear(j) {
		return line{}
	}
	j := s.rows.Job(jobID)
	if st.line.reason != events.WaitNode {
		s.leavePlace(j, st) // The place was held for the last attempt. The next one must queue for it.
	}
	switch {
	case !j.Open():
		return line{}
	case j.Cancel != nil:
		end(s.tx, j, events.StatusCancelled, cancelled(j))
		return line{}
	case j.Denied:
		end(s.tx, j, events.StatusFailed, fault.New(fault.ApprovalDenied, "its approval was denied"))
		return line{}
	}
	return s.approach(j, st)
}

// approach checks in order what must hold before an attempt (needs, approval, backoff, a place in the group), and
// starts the attempt if all of it does. It returns the line that the job waits in.
func (s *Scheduler) approach(j *jobrow.Job, st *standing) line {
	if need, open := s.openNeed(j); open {
		s.say(j, events.WaitNeeds, "job "+need.Name+" to end")
		return line{events.WaitNeeds, need.JobID}
	}
	if runs, why := s.judgeNeeds(j); !runs {
		end(s.tx, j, events.StatusSkipped, why)
		return line{}
	}
	if j.Approval && !j.Approved {
		s.askApproval(j)
		return line{}
	}
	if s.tx.Now < st.notBefore {
		s.say(j, events.WaitBackoff, fmt.Sprintf("a pause of %s after attempt %d", decide.Ms(j.PauseMs), j.Last().AttemptRef.Attempt))
		s.wakeAt(j.JobID, st.notBefore)
		return line{}
	}
	if group := (line{events.WaitGroup, j.Group}); j.Group != "" && !st.hasPlace {
		if s.places[j.Group] >= j.GroupLimit || s.lines.ahead(group, j.JobID) != "" {
			s.say(j, events.WaitGroup, fmt.Sprintf("a place in group %s, which runs %d at a time", j.Group, j.GroupLimit))
			return group
		}
		s.takePlace(j, st)
	}
	return s.start(j)
}

// say records what a job waits for, if that has changed.
func (s *Scheduler) say(j *jobrow.Job, reason events.WaitReason, what string) {
	if j.WaitReason != reason || j.WaitingFor != what {
		s.tx.Emit(j.Cause, &events.JobWaiting{AgentJobRef: j.AgentJobRef, Reason: reason, WaitingFor: what})
	}
}

// openNeed returns a needed job that has yet to end. It picks the last one listed: needs tend to end in order, and
// this job is woken whenever the need that it waits for ends.
func (s *Scheduler) openNeed(j *jobrow.Job) (events.JobNeed, bool) {
	for _, need := range slices.Backward(j.Needs) {
		if st := s.live[need.JobID]; st != nil && !st.ended {
			return need, true
		}
	}
	return events.JobNeed{}, false
}

// judgeNeeds reports whether a job should run, now that its needs have ended. If one of them failed, it also
// returns that failure, so that a skipped job passes it on to the jobs that need it.
func (s *Scheduler) judgeNeeds(j *jobrow.Job) (runs bool, why *fault.Error) {
	if j.When == events.WhenAlways {
		return true, nil
	}
	allCompleted := true
	for _, need := range j.Needs {
		ended := s.rows.Job(need.JobID).End
		if ended.Failure != nil {
			return j.When == events.WhenFailure, fault.New(fault.NeedFailed, "it needs %s, which ended as %s", need.Name, ended.Status)
		}
		allCompleted = allCompleted && ended.Status == events.StatusCompleted
	}
	return allCompleted && j.When == events.WhenSuccess, nil
}

func (s *Scheduler) askApproval(j *jobrow.Job) {
	id := j.QuestionID
	if id == "" {
		id = s.tx.NewID("qst")
		s.tx.Emit(j.Cause, &events.JobApprovalRequested{AgentJobRef: j.AgentJobRef, QuestionID: id, Text: "May job " + j.Title() + " start?"})
	}
	s.say(j, events.WaitApproval, "approval: muster answer "+id+" allow|deny")
}

func cancelled(j *jobrow.Job) *fault.Error {
	if j.Cancel.Reason != "" {
		return fault.New(fault.JobCancelled, "the job was cancelled: %s", j.Cancel.Reason)
	}
	return fault.New(fault.JobCancelled, "the job was cancelled")
}

// end is the only source of job.ended. It also ends a workflow that has no open job left.
func end(tx *decide.Tx, j *jobrow.Job, status events.JobStatus, why *fault.Error) {
	ended := &events.JobEnded{AgentJobRef: j.AgentJobRef, Status: status, Failure: why, Confirmed: j.Confirmed(), Labels: j.Labels}
	if j.Spent > 0 { // with none spent, the last attempt predates a retry, and its result is stale
		ended.Result, ended.ResultCut = resultOf(tx, j.Last())
	}
	tx.Emit(j.Cause, ended)

	w := tx.JobRows().Workflow(j.WorkflowID)
	if w == nil || w.Counts.Waiting+w.Counts.Running > 0 {
		return
	}
	switch status = events.StatusCompleted; {
	case w.Counts.Failed > 0:
		status = events.StatusFailed
	case w.Counts.Cancelled > 0:
		status = events.StatusCancelled
	}
	tx.Emit(w.Cause, &events.WorkflowEnded{WorkflowRef: w.WorkflowRef, Status: status})
}

const (
	// maxPause is where the backoff stops doubling.
	maxPause = 5 * time.Minute
	// leastKeepAlivePause keeps a job that cannot start from restarting as fast as the log can be written.
	leastKeepAlivePause = 100 * time.Millisecond
	// healthyRun is how long an attempt that is kept alive must last for the backoff to start afresh.
	healthyRun = time.Minute
)

// backoff returns the pause after an attempt that ran for `lasted`, and the new length of the streak of failures.
func backoff(j *jobrow.Job, lasted time.Duration) (pause time.Duration, streak int) {
	pause, streak = decide.Ms(j.BackoffMs), j.Streak
	if j.KeepAlive {
		if pause = max(pause, leastKeepAlivePause); lasted >= healthyRun {
			streak = 0
		}
	}
	longest := max(pause, maxPause)
	for i := 0; i < streak && 0 < pause && pause < longest; i++ {
		pause *= 2
	}
	return min(pause, longest), streak + 1
}
