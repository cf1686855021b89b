package cli

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/events"
)

// describeJob words an event about a job or a workflow, and returns "" for any other.
func describeJob(e events.Event) string {
	var job string
	if about, ok := e.Data.(interface{ Job() events.AgentJobRef }); ok {
		job = cmp.Or(about.Job().Key, about.Job().JobID)
	}
	switch d := e.Data.(type) {
	case *events.JobSubmitted:
		return withDetail(job, when(d.Key != "", d.JobID))
	case *events.JobWaiting:
		return job + " waits for " + d.WaitingFor
	case *events.JobApprovalRequested:
		return withDetail(job, d.QuestionID)
	case *events.JobApprovalAnswered:
		return job + " is " + cmp.Or(when(d.Allowed, "allowed"), "denied")
	case *events.JobAttemptStarted:
		return fmt.Sprintf("%s, attempt %d, as %s", job, d.Attempt, d.AgentName)
	case *events.JobAttemptEnded:
		return withDetail(fmt.Sprintf("%s, attempt %d: %s", job, d.Attempt, cmp.Or(orZero(d.Failure).Message, "succeeded")), when(!d.Confirmed, "unconfirmed"))
	case *events.JobAttemptCleared:
		return fmt.Sprintf("%s, attempt %d: %s", job, d.Attempt, cmp.Or(when(d.Confirmed, "proved gone"), "the proof is waived"))
	case *events.JobCancelRequested:
		return withDetail(job, d.Reason)
	case *events.JobEnded:
		return withDetail(job+" "+string(d.Status), phrases(orZero(d.Failure).Message, when(!d.Confirmed, "unconfirmed")))
	case *events.WorkflowSubmitted:
		return fmt.Sprintf("%s, with %d jobs", cmp.Or(d.Key, d.WorkflowID), len(d.JobIDs))
	case *events.WorkflowEnded:
		return cmp.Or(d.Key, d.WorkflowID) + " " + string(d.Status)
	case *events.WorkflowRetried:
		return cmp.Or(d.Key, d.WorkflowID)
	}
	return job
}
