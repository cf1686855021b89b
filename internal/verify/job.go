package verify

import (
	"github.com/muster/muster/events"
)

// job is one that is open, or whose last attempt may still have a process.
type job struct {
	*events.JobSubmitted
	open bool
	// attempt is the latest. It is nil once its process is proved gone, or the proof is waived.
	attempt *attempt
	// These start afresh with each retry.
	spent     int
	succeeded bool
	question  string
	approved  bool
	cancel    *events.JobCancelRequested
}

type attempt struct {
	spawnID, agentID string
	// sentTo are the nodes that were given its spawn.
	sentTo []string
	// running is set until its job.attempt.ended. exit is its agent's, and turn its first.
	running bool
	exit    *events.AgentExited
	turn    *events.Turn
}

// jobBook is what a Checker holds of jobs and workflows.
type jobBook struct {
	live map[string]*job
	// ended has the jobs that are not live. A need or a retry may name any of them.
	ended map[string]*endedJob
	// attempting has the jobs that have an attempt, by its spawn.
	attempting map[string]*job
	// places counts those jobs, by group.
	places    map[string]int
	workflows map[string]*workflow
}

type endedJob struct {
	*events.JobSubmitted
	status events.JobStatus
	// blames says that it ended with a failure, its own or a need's.
	blames bool
}

type workflow struct {
	jobIDs []string
	open   bool
	// openJobs counts those of its jobs that are open.
	openJobs int
}

func newJobBook() jobBook {
	return jobBook{
		live: map[string]*job{}, ended: map[string]*endedJob{}, attempting: map[string]*job{}, places: map[string]int{}, workflows: map[string]*workflow{},
	}
}

// checkJob comes before the checks of agents and stops, since it is a job that may release an agent.
func (c *Checker) checkJob() {
	switch d := c.event.Data.(type) {
	case *events.JobSubmitted:
		c.submitJob(d)
	case *events.JobRetried:
		c.retryJob(d)
	case *events.JobWaiting:
		c.openJob(d.JobID)
	case *events.JobApprovalRequested:
		if j := c.openJob(d.JobID); j != nil {
			j.question = d.QuestionID
		}
	case *events.JobApprovalAnswered:
		if j := c.openJob(d.JobID); j != nil {
			if j.question != d.QuestionID {
				c.violation(JobOrder, "job %s is not asking %s", j.JobID, d.QuestionID)
			}
			j.question, j.approved = "", d.Allowed
		}
	case *events.JobCancelRequested:
		if j := c.openJob(d.JobID); j != nil {
			if d.OwnerExited && (!j.Owned || c.roster[j.CallerID] != nil) {
				c.violation(Owned, "job %s is cancelled for its owner's exit, and it has no owner that has left the roster", j.JobID)
			}
			j.cancel, j.question = d, ""
			c.disown(j.JobID)
		}
	case *events.JobEnded:
		c.endJob(d)
	default:
		c.checkAttempt()
		c.checkWorkflow()
	}
}

// openJob returns an open job, or reports that there is none.
func (c *Checker) openJob(id string) *job {
	if j := c.jobs.live[id]; j != nil && j.open {
		return j
	}
	c.violation(JobEndsOnce, "job %s has ended already, or was never submitted", id)
	return nil
}

func (c *Checker) submitJob(d *events.JobSubmitted) {
	c.claim("job id", d.JobID)
	if d.Key != "" {
		c.claim("job key", d.Key)
	}
	kept := *d
	kept.Spawn, kept.SealedEnv, kept.Labels, kept.Warnings = nil, "", nil, nil
	c.reopen(&job{JobSubmitted: &kept})
}

func (c *Checker) retryJob(d *events.JobRetried) {
	was := c.jobs.ended[d.JobID]
	if was == nil || was.status == events.StatusCompleted {
		c.violation(JobEndsOnce, "job %s is retried, and it has completed, is open or was never submitted", d.JobID)
		return
	}
	delete(c.jobs.ended, d.JobID)
	was.Owned = was.Owned && !d.Disowned
	j := &job{JobSubmitted: was.JobSubmitted}
	if held := c.jobs.live[d.JobID]; held != nil {
		j.attempt = held.attempt
		c.jobs.attempting[j.attempt.spawnID] = j
	}
	c.reopen(j)
}

func (c *Checker) reopen(j *job) {
	j.open, c.jobs.live[j.JobID] = true, j
	if j.Owned {
		c.own(j.JobID, possession{j.CallerID, "job " + j.Key})
	}
	if w := c.jobs.workflows[j.WorkflowID]; w != nil && w.open {
		w.openJobs++
	} else if j.WorkflowID != "" {
		c.violation(JobEndsOnce, "job %s is opened in workflow %s, which is not open", j.JobID, j.WorkflowID)
	}
}

func (c *Checker) endJob(d *events.JobEnded) {
	j := c.openJob(d.JobID)
	if j == nil {
		return
	}
	refuse := func(when bool, check Check, why string) {
		if when {
			c.violation(check, "job %s ended as %s, but %s", j.JobID, d.Status, why)
		}
	}
	refuse(j.attempt != nil && j.attempt.running, JobEndsOnce, "an attempt is under way")
	refuse(j.attempt != nil && d.Confirmed, JobProof, "it claims proof, and its last attempt may have a process")
	switch d.Status {
	case events.StatusCompleted:
		refuse(!j.succeeded || j.KeepAlive, JobEndsOnce, "its last attempt did not succeed, or it is to be kept alive")
	case events.StatusFailed:
		refuse(d.Failure == nil, JobEndsOnce, "with no failure")
	case events.StatusCancelled:
		refuse(j.cancel == nil, JobEndsOnce, "nobody cancelled it")
		refuse(j.attempt != nil, JobProof, "its last attempt may have a process")
	case events.StatusSkipped:
		allEnded, runs := c.needsAllow(j)
		refuse(!allEnded || runs, JobOrder, "its needs have not ended, or ended as it asked")
	default:
		refuse(true, JobEndsOnce, "that is no end")
	}

	c.disown(j.JobID)
	j.open, c.jobs.ended[j.JobID] = false, &endedJob{j.JobSubmitted, d.Status, d.Failure != nil}
	if j.attempt == nil {
		delete(c.jobs.live, j.JobID)
	}
	if w := c.jobs.workflows[j.WorkflowID]; w != nil {
		w.openJobs--
		c.byCommitEnd(func() bool { return w.openJobs > 0 || !w.open }, JobEndsOnce, "workflow %s stays open with no open job", j.WorkflowID)
	}
}

// needsAllow reports whether a job's needs have all ended, and if so whether as it asked.
func (c *Checker) needsAllow(j *job) (allEnded, runs bool) {
	allCompleted, anyFailure := true, false
	for _, need := range j.Needs {
		ended := c.jobs.ended[need.JobID]
		if ended == nil {
			return false, false
		}
		allCompleted, anyFailure = allCompleted && ended.status == events.StatusCompleted, anyFailure || ended.blames
	}
	return true, j.When == events.WhenAlways || j.When == events.WhenSuccess && allCompleted || j.When == events.WhenFailure && anyFailure
}

func (c *Checker) checkWorkflow() {
	switch d := c.event.Data.(type) {
	case *events.WorkflowSubmitted:
		c.claim("workflow id", d.WorkflowID)
		if d.Key != "" {
			c.claim("workflow key", d.Key)
		}
		c.jobs.workflows[d.WorkflowID] = &workflow{jobIDs: d.JobIDs, open: true}
		for _, id := range d.JobIDs {
			c.byCommitEnd(func() bool { return c.claimed("job id", id) }, WholeCommits, "job %s is not in the commit of its workflow", id)
		}
	case *events.WorkflowRetried:
		if w := c.jobs.workflows[d.WorkflowID]; w == nil || w.open {
			c.violation(JobEndsOnce, "workflow %s is retried, and it is open or was never submitted", d.WorkflowID)
		} else {
			w.open = true
		}
	case *events.WorkflowEnded:
		w := c.jobs.workflows[d.WorkflowID]
		if w == nil || !w.open || w.openJobs > 0 {
			c.violation(JobEndsOnce, "workflow %s ends, and it is not open or has an open job", d.WorkflowID)
			return
		}
		if w.open = false; d.Status != c.statusOf(w) {
			c.violation(JobEndsOnce, "workflow %s ended as %s, and its jobs make it %s", d.WorkflowID, d.Status, c.statusOf(w))
		}
	}
}

func (c *Checker) statusOf(w *workflow) events.JobStatus {
	status := events.StatusCompleted
	for _, id := range w.jobIDs {
		switch ended := c.jobs.ended[id]; {
		case ended == nil:
		case ended.status == events.StatusFailed:
			return events.StatusFailed
		case ended.status == events.StatusCancelled:
			status = events.StatusCancelled
		}
	}
	return status
}
