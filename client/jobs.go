package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// RunJob submits a job and waits for its end, through any outage of the server. A job
// that failed, was cancelled, or was skipped because of such a job is returned with its failure.
//
// With in.Key the call is durable: the same key always gives the same job, so a
// program that is started again can run from its top. Ending ctx ends the wait, not the job.
func (c *Client) RunJob(ctx context.Context, in api.JobInput) (api.AgentJob, error) {
	submitted, err := c.SubmitJob(ctx, in)
	if err != nil {
		return submitted, err
	}
	ended, err := c.awaitJob(ctx, submitted)
	ended.Warnings = submitted.Warnings // Only the submission knows that its input differed.
	return ended, err
}

// SubmitJob is [Client.RunJob] that returns once the job is in the log. [Client.WaitJob] gives its end.
func (c *Client) SubmitJob(ctx context.Context, in api.JobInput) (api.AgentJob, error) {
	if _, err := spawnInput(in.Spawn, nil); err != nil {
		return api.AgentJob{}, err
	}
	return call[api.AgentJob](ctx, c, keyed(in, "jobs"))
}

// keyed is a POST that takes effect once, however often it is resent.
func keyed[Body any](body Body, path ...string) request {
	r := post(path...)
	r.body, r.header = body, http.Header{"Idempotency-Key": {rand.Text()}}
	return r
}

// Job returns a job as it stands, by its key or id.
func (c *Client) Job(ctx context.Context, keyOrID string) (api.AgentJob, error) {
	return call[api.AgentJob](ctx, c, get("jobs", keyOrID))
}

// WaitJob waits for a job's end, and returns it as [Client.RunJob] does.
func (c *Client) WaitJob(ctx context.Context, keyOrID string) (api.AgentJob, error) {
	j, err := c.Job(ctx, keyOrID)
	if err != nil {
		return j, err
	}
	return c.awaitJob(ctx, j)
}

func (c *Client) awaitJob(ctx context.Context, j api.AgentJob) (api.AgentJob, error) {
	j, err := awaitEnd(ctx, c, j, func(j api.AgentJob) events.JobStatus { return j.Status }, "jobs", j.ID)
	if err == nil && j.Failure != nil {
		return j, j.Failure
	}
	return j, err
}

// awaitEnd polls a job or a workflow until it has ended. Neither has a deadline, so only ctx ends the tries.
func awaitEnd[T any](ctx context.Context, c *Client, last T, status func(T) events.JobStatus, kind, id string) (T, error) {
	r := get(kind, id)
	r.wait, r.retryFor = c.timeout, forever
	for !status(last).Ended() {
		latest, err := call[T](ctx, c, r)
		if err != nil {
			return last, because(err, fault.OutcomeUnknown, "%s goes on, and its end was not seen (%v)", id, err)
		}
		last = latest
	}
	return last, nil
}

// CancelJob cancels a job, and returns once that is in the log. The job ends
// when its process is proved gone, which [Client.WaitJob] waits for.
func (c *Client) CancelJob(ctx context.Context, keyOrID string, in api.CancelInput) (api.AgentJob, error) {
	return call[api.AgentJob](ctx, c, keyed(in, "jobs", keyOrID, "cancel"))
}

// RetryJob opens a job again that failed, was cancelled or was skipped, and returns once that is in the log.
func (c *Client) RetryJob(ctx context.Context, keyOrID string, in api.RetryInput) (api.AgentJob, error) {
	return call[api.AgentJob](ctx, c, keyed(in, "jobs", keyOrID, "retry"))
}

// JobQuery narrows a list of jobs. Its zero value asks for the newest page.
type JobQuery struct {
	Status events.JobStatus
	// Workflow is a key or an id.
	Workflow string
	Group    string
	// Labels must all be on a job.
	Labels events.Labels
	Limit  int
	// Before is the Next of the page before.
	Before string
	// Search has words that must all be in a row's names, labels and the like.
	Search string
	// Counts asks for the list's Counts.
	Counts bool
}

// Jobs returns a page of jobs, newest first.
func (c *Client) Jobs(ctx context.Context, q JobQuery) (List[api.AgentJob], error) {
	r := get("jobs")
	r.query = url.Values{
		"status": {string(q.Status)}, "workflow": {q.Workflow}, "group": {q.Group}, "limit": number(q.Limit), "before": {q.Before},
	}
	for name, value := range q.Labels {
		r.query.Add("label", name+"="+value)
	}
	r.query["q"], r.query["counts"] = []string{q.Search}, flag(q.Counts)
	return list[api.AgentJob](ctx, c, r)
}
