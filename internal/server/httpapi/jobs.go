package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/projections"
)

const otherInput = "this key was first submitted with other input, which is what counts: use a new key to run the new input"

func jobRoutes() []Route {
	readers, waits := Members.OrScope(api.ScopeActivity), []Param{WaitParam}
	status := Param{Name: "status", Choices: []string{everyStatus}, Doc: "Only those with this status."}
	for _, s := range jobrow.Statuses {
		status.Choices = append(status.Choices, string(s))
	}
	return []Route{
		Data(Route{
			Pattern: "POST /v1/jobs", Name: "submit-job", Access: Members, Status: http.StatusCreated, Idempotent: true, Query: waits,
			Summary: "Submit a job, or find the one with its key", Takes: reflect.TypeFor[api.JobInput](),
		}, submitJob),
		List(Route{
			Pattern: "GET /v1/jobs", Name: "list-jobs", Access: readers, Summary: "List jobs, newest first",
			Query: []Param{
				status, {Name: "workflow", Doc: "Only those of this workflow, by key or id."}, {Name: "group", Doc: "Only those of this group."},
				LabelParam, searchParam, countsParam, atParam, LimitParam, BeforeParam,
			},
		}, listJobs),
		Data(Route{
			Pattern: "GET /v1/jobs/{job}", Name: "get-job", Access: readers, Query: []Param{WaitParam, atParam}, Summary: "Read a job by its key or id, or wait for its end",
		}, func(c *Call) (api.AgentJob, error) { return c.job(c.Path("job")) }),
		Body(Route{
			Pattern: "POST /v1/jobs/{job}/cancel", Name: "cancel-job", Access: Members, Urgent: true, Query: waits,
			Summary: "Cancel a job, which ends once its process is proved gone",
		}, cancelling(jobTarget, (*Call).job)),
		Body(Route{
			Pattern: "POST /v1/jobs/{job}/retry", Name: "retry-job", Access: Members, Idempotent: true, Query: waits,
			Summary: "Open a job again that did not complete",
		}, retrying(jobTarget, (*Call).job)),

		Data(Route{
			Pattern: "POST /v1/workflows", Name: "submit-workflow", Access: Members, Status: http.StatusCreated, Idempotent: true, Query: waits,
			Summary: "Submit several jobs in one commit, or find the workflow with their key", Takes: reflect.TypeFor[api.WorkflowInput](),
		}, submitWorkflow),
		List(Route{
			Pattern: "GET /v1/workflows", Name: "list-workflows", Access: readers, Summary: "List workflows, newest first",
			Query: []Param{status, searchParam, countsParam, atParam, LimitParam, BeforeParam},
		}, func(c *Call) (projections.List[api.Workflow], error) {
			return c.Store().Workflows(c.jobStatus(), c.Query(searchParam.Name), c.counted(c.Page()))
		}),
		Data(Route{
			Pattern: "GET /v1/workflows/{workflow}", Name: "get-workflow", Access: readers, Query: []Param{WaitParam, atParam},
			Summary: "Read a workflow and its jobs by its key or id, or wait for its end",
		}, func(c *Call) (api.Workflow, error) { return c.workflow(c.Path("workflow")) }),
		Body(Route{
			Pattern: "POST /v1/workflows/{workflow}/cancel", Name: "cancel-workflow", Access: Members, Urgent: true, Query: waits,
			Summary: "Cancel every open job of a workflow",
		}, cancelling(workflowTarget, (*Call).workflow)),
		Body(Route{
			Pattern: "POST /v1/workflows/{workflow}/retry", Name: "retry-workflow", Access: Members, Idempotent: true, Query: waits,
			Summary: "Open again the jobs of a workflow that did not complete",
		}, retrying(workflowTarget, (*Call).workflow)),
	}
}

func (c *Call) jobCaller() (caller jobs.Caller, err error) {
	caller.ID, caller.Name = c.member()
	caller.IdempotencyKey, err = c.IdempotencyKey()
	return caller, err
}

// readSubmission makes a command of the request's body.
func readSubmission[Command any](c *Call, read func(jobs.Caller, json.RawMessage) (*Command, *jobs.Problem)) (*Command, error) {
	caller, err := c.jobCaller()
	if err != nil {
		return nil, err
	}
	body, err := Decode[json.RawMessage](c)
	if err != nil {
		return nil, err
	}
	command, problem := read(caller, body)
	if problem != nil {
		return nil, problem.Refusal
	}
	return command, nil
}

func submitJob(c *Call) (api.AgentJob, error) {
	command, err := readSubmission(c, jobs.NewSubmit)
	if err != nil {
		return api.AgentJob{}, err
	}
	j, err := doAndShow(c, command, (*Call).job)
	if err == nil && command.Differs {
		j.Warnings = append(slices.Clip(j.Warnings), otherInput)
	}
	return j, err
}

func submitWorkflow(c *Call) (api.Workflow, error) {
	command, err := readSubmission(c, jobs.NewSubmitWorkflow)
	if err != nil {
		return api.Workflow{}, err
	}
	w, err := doAndShow(c, command, (*Call).workflow)
	if err == nil && command.Differs {
		w.Warnings = append(w.Warnings, otherInput)
	}
	return w, err
}

// jobTarget finds the route's job among those that the caller reaches. Whose a job is never changes, so the
// writer need not ask again.
func jobTarget(c *Call) (jobs.Target, error) {
	j, err := c.Store().JobRows().Job(c.Path("job"))
	if err != nil {
		return jobs.Target{}, err
	}
	return jobs.Target{Job: j.JobID}, nil
}

// workflowTarget is [jobTarget] for a workflow.
func workflowTarget(c *Call) (jobs.Target, error) {
	w, err := c.Store().JobRows().Workflow(c.Path("workflow"))
	if err != nil {
		return jobs.Target{}, err
	}
	return jobs.Target{Workflow: w.WorkflowID}, nil
}

func cancelling[View any](find func(*Call) (jobs.Target, error), show func(*Call, string) (View, error)) func(*Call, api.CancelInput) (View, error) {
	return func(c *Call, in api.CancelInput) (none View, _ error) {
		target, err := find(c)
		if err != nil {
			return none, err
		}
		return doAndShow(c, jobs.Cancel{Target: target, CancelInput: in}, show)
	}
}

func retrying[View any](find func(*Call) (jobs.Target, error), show func(*Call, string) (View, error)) func(*Call, api.RetryInput) (View, error) {
	return func(c *Call, in api.RetryInput) (none View, _ error) {
		caller, err := c.jobCaller()
		if err != nil {
			return none, err
		}
		target, err := find(c)
		if err != nil {
			return none, err
		}
		return doAndShow(c, jobs.Retry{Caller: caller, Target: target, RetryInput: in}, show)
	}
}

func doAndShow[View any](c *Call, command decide.Command, show func(c *Call, id string) (View, error)) (none View, _ error) {
	out, err := c.Do(command)
	if err != nil {
		return none, err
	}
	view, err := show(c, out.ID)
	return view, unread(err)
}

// job returns a job once it has ended, or as it stands after the request's wait.
func (c *Call) job(idOrKey string) (api.AgentJob, error) {
	j, err := c.Store().JobRows().Job(idOrKey)
	if err == nil && j.Open() && c.Wait() > 0 {
		ctx, cancel := c.Within(c.Wait())
		defer cancel()
		j, err = c.Workspace.AwaitJob(ctx, j.JobID)
	}
	if err != nil {
		return api.AgentJob{}, err
	}
	return j.View(), nil
}

// workflow returns a workflow and its jobs once it has ended, or as it stands after the request's wait.
func (c *Call) workflow(idOrKey string) (api.Workflow, error) {
	rows := c.Store().JobRows()
	if w, err := rows.Workflow(idOrKey); err == nil && c.Wait() > 0 {
		ctx, cancel := c.Within(c.Wait())
		defer cancel()
		c.Workspace.AwaitWorkflow(ctx, w.WorkflowID)
	}
	w, members, err := rows.WorkflowWithJobs(idOrKey)
	if err != nil {
		return api.Workflow{}, err
	}
	return w.View(members...), nil
}

func (c *Call) jobStatus() events.JobStatus {
	if status := c.Query("status"); status != everyStatus {
		return events.JobStatus(status)
	}
	return ""
}

func listJobs(c *Call) (projections.List[api.AgentJob], error) {
	filter := jobrow.Filter{Status: c.jobStatus(), Workflow: c.Query("workflow"), Group: c.Query("group"), Labels: c.Labels(), Search: c.Query(searchParam.Name)}
	return c.Store().Jobs(filter, c.counted(c.Page()))
}
