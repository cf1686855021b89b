package client

import (
	"context"
	"fmt"
	"net/url"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// RunWorkflow submits a workflow and waits for the end of all its jobs, as [Client.RunJob]
// does for one. If any failed or was cancelled, the error holds the failure of the first.
func (c *Client) RunWorkflow(ctx context.Context, in api.WorkflowInput) (api.Workflow, error) {
	submitted, err := c.SubmitWorkflow(ctx, in)
	if err != nil {
		return submitted, err
	}
	ended, err := c.awaitWorkflow(ctx, submitted)
	ended.Warnings = submitted.Warnings
	return ended, err
}

// SubmitWorkflow is [Client.RunWorkflow] that returns once the workflow is in the log.
func (c *Client) SubmitWorkflow(ctx context.Context, in api.WorkflowInput) (api.Workflow, error) {
	for _, j := range in.Jobs {
		if _, err := spawnInput(j.Spawn, nil); err != nil {
			return api.Workflow{}, fmt.Errorf("job %q: %w", j.Key, err)
		}
	}
	return call[api.Workflow](ctx, c, keyed(in, "workflows"))
}

// Workflow returns a workflow and its jobs as they stand, by its key or id.
func (c *Client) Workflow(ctx context.Context, keyOrID string) (api.Workflow, error) {
	return call[api.Workflow](ctx, c, get("workflows", keyOrID))
}

// WaitWorkflow waits for a workflow's end, and returns it as [Client.RunWorkflow] does.
func (c *Client) WaitWorkflow(ctx context.Context, keyOrID string) (api.Workflow, error) {
	w, err := c.Workflow(ctx, keyOrID)
	if err != nil {
		return w, err
	}
	return c.awaitWorkflow(ctx, w)
}

func (c *Client) awaitWorkflow(ctx context.Context, w api.Workflow) (api.Workflow, error) {
	w, err := awaitEnd(ctx, c, w, func(w api.Workflow) events.JobStatus { return w.Status }, "workflows", w.ID)
	if err != nil {
		return w, err
	}
	for _, j := range w.Jobs {
		if j.Status == events.StatusFailed || j.Status == events.StatusCancelled {
			return w, fmt.Errorf("job %s: %w", j.Name, j.Failure)
		}
	}
	return w, nil
}

// CancelWorkflow cancels every open job of a workflow, and returns once that is in the log.
func (c *Client) CancelWorkflow(ctx context.Context, keyOrID string, in api.CancelInput) (api.Workflow, error) {
	return call[api.Workflow](ctx, c, keyed(in, "workflows", keyOrID, "cancel"))
}

// RetryWorkflow opens again the jobs that failed, were cancelled or were skipped, and returns once that is in the log.
func (c *Client) RetryWorkflow(ctx context.Context, keyOrID string, in api.RetryInput) (api.Workflow, error) {
	return call[api.Workflow](ctx, c, keyed(in, "workflows", keyOrID, "retry"))
}

// WorkflowQuery narrows a list of workflows. Its zero value asks for the newest page.
type WorkflowQuery struct {
	Status events.JobStatus
	Limit  int
	// Before is the Next of the page before.
	Before string
	// Search has words that must all be in a row's names, labels and the like.
	Search string
	// Counts asks for the list's Counts.
	Counts bool
}

// Workflows returns a page of workflows without their jobs, newest first.
func (c *Client) Workflows(ctx context.Context, q WorkflowQuery) (List[api.Workflow], error) {
	r := get("workflows")
	r.query = url.Values{"status": {string(q.Status)}, "limit": number(q.Limit), "before": {q.Before}}
	r.query["q"], r.query["counts"] = []string{q.Search}, flag(q.Counts)
	return list[api.Workflow](ctx, c, r)
}
