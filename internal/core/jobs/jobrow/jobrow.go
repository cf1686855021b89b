// Package jobrow has the rows of jobs and workflows, and the ways to read them.
// Package projections folds and stores them, and package jobs decides on them.
//
// As with every row, one that has been handed out must not be changed.
package jobrow

import (
	"cmp"
	"iter"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Job is one job, open or ended.
type Job struct {
	events.JobSubmitted
	Status     events.JobStatus  `json:"status"`
	WaitReason events.WaitReason `json:"wait_reason,omitempty"`
	WaitingFor string            `json:"waiting_for,omitempty"`
	// WaitingSince is when it was submitted or retried, or when its last attempt ended.
	WaitingSince events.Time `json:"waiting_since"`
	// Attempts are the latest, oldest first.
	Attempts []Attempt `json:"attempts,omitempty"`
	// Waived says that it once went on without proof that an attempt's process was gone.
	Waived  bool `json:"waived,omitempty"`
	Retries int  `json:"retries,omitempty"`
	// NeededAt is the sequence at which a job last came to need this one after it had ended. It holds off forgetting.
	NeededAt uint64 `json:"needed_at,omitempty"`
	Run

	CreatedAt events.Time  `json:"created_at"`
	Cause     events.Cause `json:"cause"`
	Trail     []uint64     `json:"trail"`
}

// Run is the part of a job that a retry starts afresh.
type Run struct {
	// QuestionID is set while it waits for its approval.
	QuestionID string `json:"question_id,omitempty"`
	Approved   bool   `json:"approved,omitempty"`
	Denied     bool   `json:"denied,omitempty"`
	// Spent counts the attempts that count against MaxAttempts.
	Spent int `json:"spent,omitempty"`
	// Streak and PauseMs are the backoff that the last attempt's end set.
	Streak  int   `json:"streak,omitempty"`
	PauseMs int64 `json:"pause_ms,omitempty"`

	Cancel  *events.JobCancelRequested `json:"cancel,omitempty"`
	End     *events.JobEnded           `json:"end,omitempty"`
	EndedAt events.Time                `json:"ended_at"`
}

// Attempt is one try at a job.
type Attempt struct {
	api.Attempt
	// Turn is the agent's first turn, if that decides the attempt. It is dropped once the job has no use for it.
	Turn *events.Turn `json:"turn,omitempty"`
	// Cleared says that nothing waits for its process any more: it is proved gone, or the proof was waived.
	Cleared bool `json:"cleared,omitempty"`
}

// KeptAttempts is how many of its attempts a job remembers. The bound is needed because a job that is kept alive
// makes attempts without limit.
const KeptAttempts = 20

// Open reports whether the job has yet to end.
func (j *Job) Open() bool { return !j.Status.Ended() }

// Last returns the latest attempt, or nil.
func (j *Job) Last() *Attempt {
	if len(j.Attempts) == 0 {
		return nil
	}
	return &j.Attempts[len(j.Attempts)-1]
}

// Uncleared returns the attempt that may have a process, or nil. Only the latest can.
func (j *Job) Uncleared() *Attempt {
	if a := j.Last(); a != nil && !a.Cleared {
		return a
	}
	return nil
}

// Live reports whether anything is left to decide. A job that has ended may still hold its place in its group.
func (j *Job) Live() bool { return j.Open() || j.Uncleared() != nil }

// Confirmed reports whether every attempt that has ended is proved to have left no process.
func (j *Job) Confirmed() bool {
	return !j.Waived && (j.Uncleared() == nil || j.Status == events.StatusRunning)
}

// Title is what people call the job.
func (j *Job) Title() string { return cmp.Or(j.Key, j.JobID) }

// View is the job as the API shows it.
func (j *Job) View() api.AgentJob {
	out := api.AgentJob{
		ID: j.JobID, Key: j.Key, WorkflowID: j.WorkflowID, Name: j.Name,
		Status: j.Status, WaitingFor: j.WaitingFor, WaitReason: j.WaitReason, Attempts: make([]api.Attempt, len(j.Attempts)), Confirmed: j.Confirmed(),
		QuestionID: j.QuestionID, JobTerms: j.JobTerms, Spawn: j.Spawn, Labels: j.Labels, Warnings: j.Warnings,
		CallerID: j.CallerID, CallerName: j.CallerName, Retries: j.Retries, CreatedAt: j.CreatedAt, EndedAt: j.EndedAt,
	}
	for i, a := range j.Attempts {
		out.Attempts[i] = a.Attempt
	}
	if j.End != nil {
		out.Result, out.ResultCut, out.Failure = j.End.Result, j.End.ResultCut, j.End.Failure
	}
	if j.Status == events.StatusRunning && j.Cancel != nil {
		out.WaitReason, out.WaitingFor = events.WaitProof, "its node to stop "+j.Last().AgentName+", as the job is cancelled"
	}
	return out
}

// Workflow is one workflow, open or ended.
type Workflow struct {
	events.WorkflowSubmitted
	Status events.JobStatus `json:"status"`
	Counts api.JobCounts    `json:"counts"`

	CreatedAt events.Time  `json:"created_at"`
	EndedAt   events.Time  `json:"ended_at"`
	Cause     events.Cause `json:"cause"`
	Trail     []uint64     `json:"trail"`
}

// Title is what people call the workflow.
func (w *Workflow) Title() string { return cmp.Or(w.Key, w.WorkflowID) }

// View is the workflow as the API shows it, with the jobs that are given.
func (w *Workflow) View(jobs ...*Job) api.Workflow {
	out := api.Workflow{
		ID: w.WorkflowID, Key: w.Key, Name: w.Name, Status: w.Status, Counts: w.Counts,
		CallerID: w.CallerID, CallerName: w.CallerName, CreatedAt: w.CreatedAt, EndedAt: w.EndedAt,
	}
	for _, j := range jobs {
		out.Jobs = append(out.Jobs, j.View())
	}
	return out
}

// Count returns a pointer to the field of `counts` that counts the jobs with this status.
func Count(counts *api.JobCounts, status events.JobStatus) *int {
	switch status {
	case events.StatusWaiting:
		return &counts.Waiting
	case events.StatusRunning:
		return &counts.Running
	case events.StatusCompleted:
		return &counts.Completed
	case events.StatusFailed:
		return &counts.Failed
	case events.StatusCancelled:
		return &counts.Cancelled
	}
	return &counts.Skipped
}

// Statuses are all that a job can have.
var Statuses = []events.JobStatus{
	events.StatusWaiting, events.StatusRunning, events.StatusCompleted, events.StatusFailed, events.StatusCancelled, events.StatusSkipped,
}

// State is the writer's view, which reflects every decision so far. What it does not find is nil or "".
type State interface {
	// Job and Workflow take an id or a key.
	Job(idOrKey string) *Job
	Workflow(idOrKey string) *Workflow
	// Requested returns the id of the job or workflow that a hashed idempotency key submitted or retried.
	Requested(hashedKey string) string
	// Live yields the jobs for which something is left to decide, oldest first.
	Live() iter.Seq[*Job]
	// Attempting returns the id of the job whose uncleared attempt is this spawn.
	Attempting(spawnID string) string
	// OwnedBy yields the ids of the open jobs that end with a roster entry.
	OwnedBy(agentID string) iter.Seq[string]
	Counts() api.JobCounts
}

// Store is the readers' view, of what has been committed.
type Store interface {
	// Job fails with fault.JobNotFound.
	Job(idOrKey string) (*Job, error)
	// Workflow fails with fault.WorkflowNotFound.
	Workflow(idOrKey string) (*Workflow, error)
	// WorkflowWithJobs also returns its jobs, as of the same commit.
	WorkflowWithJobs(idOrKey string) (*Workflow, []*Job, error)
	Counts() (api.JobCounts, error)
}

// Filter selects jobs. An empty field selects all.
type Filter struct {
	Status events.JobStatus
	// Workflow is a key or an id.
	Workflow string
	Group    string
	Labels   events.Labels
	// Search has words that must all be in the key, name, group, labels or code of failure.
	Search string
}

// OwnName returns the name under which a key or a group of an agent with own rights is stored. Such an agent
// has names of its own, so that it can neither find a stranger's job by its key, nor take the key or the place
// in a group that a stranger is about to ask for.
func OwnName(agentID, name string) string {
	if name == "" || strings.HasPrefix(name, agentID+":") {
		return name
	}
	return agentID + ":" + name
}

// NoSuchJob is the refusal of a key or id that no job has.
func NoSuchJob(idOrKey string) *fault.Error {
	return fault.New(fault.JobNotFound, "no job has the key or id %.128q", idOrKey)
}

// NoSuchWorkflow is the refusal of a key or id that no workflow has.
func NoSuchWorkflow(idOrKey string) *fault.Error {
	return fault.New(fault.WorkflowNotFound, "no workflow has the key or id %.128q", idOrKey)
}
