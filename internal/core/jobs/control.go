package jobs

import (
	"cmp"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/wire"
)

// Target is a job or a workflow, by its key or id. One of the two is set.
type Target struct{ Job, Workflow string }

// find returns the target's id and its jobs.
func (t Target) find(rows jobrow.State) (id string, jobs []*jobrow.Job, _ *fault.Error) {
	if t.Workflow == "" {
		if j := rows.Job(t.Job); j != nil {
			return j.JobID, []*jobrow.Job{j}, nil
		}
		return "", nil, jobrow.NoSuchJob(t.Job)
	}
	if w := rows.Workflow(t.Workflow); w != nil {
		return w.WorkflowID, membersOf(rows, w), nil
	}
	return "", nil, jobrow.NoSuchWorkflow(t.Workflow)
}

func membersOf(rows jobrow.State, w *jobrow.Workflow) (jobs []*jobrow.Job) {
	for _, id := range w.JobIDs {
		jobs = append(jobs, rows.Job(id))
	}
	return jobs
}

// Cancel stops a job, or every open job of a workflow. A repeat changes nothing, and nor does a cancel of what has ended.
type Cancel struct {
	Target
	api.CancelInput
}

// Decide implements [decide.Command].
func (c Cancel) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	id, jobs, err := c.find(tx.JobRows())
	if err != nil {
		return decide.Outcome{}, err
	} else if len(c.Reason) > wire.MaxTextBytes {
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "reason has %d bytes, and the limit is %d", len(c.Reason), wire.MaxTextBytes)
	}
	tx.Reserve(len(jobs))
	for _, j := range jobs {
		switch {
		case j.Open() && (j.Cancel == nil || c.Force && !j.Cancel.Force):
			tx.Emit(tx.Request, &events.JobCancelRequested{AgentJobRef: j.AgentJobRef, Reason: c.Reason, Force: c.Force})
		case !j.Open() && c.Force && awaitsProof(j):
			waive(tx, j) // This frees its place in its group.
		}
	}
	return decide.Outcome{ID: id}, nil
}

func awaitsProof(j *jobrow.Job) bool { return j.Uncleared() != nil && j.Status != events.StatusRunning }

func waive(tx *decide.Tx, j *jobrow.Job) {
	tx.Emit(tx.Request, &events.JobAttemptCleared{AgentJobRef: j.AgentJobRef, AttemptRef: j.Last().AttemptRef, Forced: true})
}

// Retry opens again the jobs of its target that did not complete. For one job of a
// workflow, it also opens those that were skipped because of it.
type Retry struct {
	Caller Caller
	Target
	api.RetryInput
}

// Grows marks new work.
func (Retry) Grows() {}

// Decide implements [decide.Command].
func (c Retry) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	rows := tx.JobRows()
	id, jobs, err := c.find(rows)
	if err == nil {
		err = checkMayRetry(tx, jobs[0])
	}
	if err != nil {
		return decide.Outcome{}, err
	}
	// Without this, a repeat would start a job that has failed again in the meantime.
	hashedKey := c.Caller.hashedKey(tx, "retry "+id)
	if rows.Requested(hashedKey) != "" {
		return decide.Outcome{ID: id, Replayed: true}, nil
	}

	unproved := slices.DeleteFunc(slices.Clone(jobs), func(j *jobrow.Job) bool { return !c.Force || !awaitsProof(j) })
	again := slices.DeleteFunc(slices.Clone(jobs), func(j *jobrow.Job) bool { return j.Open() || j.Status == events.StatusCompleted })
	w := rows.Workflow(jobs[0].WorkflowID)
	switch {
	case c.Workflow != "" && !slices.ContainsFunc(again, func(j *jobrow.Job) bool { return j.End.Failure != nil }):
		again = nil // Jobs that were skipped for lack of a failure would only be skipped again.
	case c.Workflow == "" && w != nil && len(again) > 0:
		again = withSkipped(again[0], membersOf(rows, w))
	}
	if len(again)+len(unproved) == 0 {
		if c.Workflow != "" {
			return decide.Outcome{}, fault.New(fault.NothingToRetry, "workflow %s is %s, and none of its jobs has failed or been cancelled", w.Title(), w.Status)
		}
		return decide.Outcome{}, fault.New(fault.NothingToRetry, "job %s is %s, and only one that failed, was cancelled or was skipped can be retried", jobs[0].Title(), jobs[0].Status)
	}
	if err := cmp.Or(checkRoom(tx, len(again)), checkRoomToOwnAgain(tx, jobs[0].CallerID, again)); err != nil {
		return decide.Outcome{}, err
	}

	for _, j := range unproved {
		waive(tx, j)
		tx.Boundary()
	}
	tx.Reserve(1 + len(again))
	if w != nil && w.Status.Ended() && len(again) > 0 {
		tx.Emit(tx.Request, &events.WorkflowRetried{WorkflowRef: w.WorkflowRef})
	}
	for _, j := range again {
		tx.Emit(tx.Request, &events.JobRetried{AgentJobRef: j.AgentJobRef, Disowned: j.Owned && tx.OwnerGone(j.CallerID), IdempotencyKey: hashedKey})
		hashedKey = ""
	}
	return decide.Outcome{ID: id}, nil
}

// checkRoomToOwnAgain is [checkRoomToOwn] for jobs that are opened again. Those whose owner has gone are disowned.
func checkRoomToOwnAgain(tx *decide.Tx, ownerID string, again []*jobrow.Job) *fault.Error {
	if tx.OwnerGone(ownerID) {
		return nil
	}
	owned := slices.DeleteFunc(slices.Clone(again), func(j *jobrow.Job) bool { return !j.Owned })
	return tx.CheckRoomToOwn(ownerID, len(owned))
}

// withSkipped returns a job, and the skipped members of its workflow that need it, directly or through each other.
func withSkipped(first *jobrow.Job, members []*jobrow.Job) []*jobrow.Job {
	skipped := map[string][]*jobrow.Job{} // by the id of each of their needs
	for _, j := range members {
		for _, need := range j.Needs {
			if j.Status == events.StatusSkipped {
				skipped[need.JobID] = append(skipped[need.JobID], j)
			}
		}
	}
	found, seen := []*jobrow.Job{first}, map[string]bool{}
	for i := 0; i < len(found); i++ {
		for _, j := range skipped[found[i].JobID] {
			if !seen[j.JobID] {
				found, seen[j.JobID] = append(found, j), true
			}
		}
	}
	return found
}
