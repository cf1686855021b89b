package api

import (
	"encoding/json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Limits on jobs, and their defaults.
const (
	// MaxWaitingJobs bounds the jobs that wait in one workspace.
	MaxWaitingJobs = 100_000
	// MaxWorkflowJobs bounds the jobs of one workflow, and the needs of one job.
	MaxWorkflowJobs = 500
	// MaxAttempts bounds a job's attempts.
	MaxAttempts = 1000
	// DefaultBackoffMs is the pause after a job's first attempt.
	DefaultBackoffMs = 1000
)

// JobInput is the body of POST /v1/jobs, and one job of a workflow.
type JobInput struct {
	// Key is the caller's name for the job. In one workspace, the same key always gives the same job.
	// In a workflow it is required, and is the job's name within the workflow.
	Key string `json:"key,omitempty"`
	// Spawn is what each attempt starts. It needs no name, has no stability window, and waits for a node.
	Spawn SpawnInput `json:"spawn"`
	// Attempts is how many attempts may fail before the job does. The default is 1.
	Attempts int `json:"attempts,omitempty"`
	// BackoffMs is the pause after the first attempt, 1000 by default. It doubles each time, up to 5 minutes.
	BackoffMs *int64 `json:"backoff_ms,omitempty"`
	// RetryUnconfirmed goes on without proof that the last attempt's process is gone. Two may then run at once.
	RetryUnconfirmed bool `json:"retry_unconfirmed,omitempty"`
	// KeepAlive starts another attempt however the last one ended, until the job is cancelled.
	KeepAlive bool         `json:"keep_alive,omitempty"`
	Until     events.Until `json:"until,omitempty"`
	// Group and GroupLimit hold an attempt back while that many jobs of the group run. The default limit is 1.
	Group      string `json:"group,omitempty"`
	GroupLimit int    `json:"group_limit,omitempty"`
	// Needs are the keys or ids of jobs that must end first. Their results are in the JSON file $MUSTER_NEEDS.
	Needs []string    `json:"needs,omitempty"`
	When  events.When `json:"when,omitempty"`
	// Approval holds the job back until someone answers its question with allow.
	Approval bool `json:"approval,omitempty"`
}

// AgentJob is a piece of work that muster sees through. Each attempt is one agent.
// A [Job] is another thing: an order to a pool's provisioner.
type AgentJob struct {
	ID  string `json:"job_id"`
	Key string `json:"key,omitempty"`
	// WorkflowID and Name are its workflow, and its key within that.
	WorkflowID string           `json:"workflow_id,omitempty"`
	Name       string           `json:"name,omitempty"`
	Status     events.JobStatus `json:"status"`
	// WaitingFor says in words what an open job waits for.
	WaitingFor string            `json:"waiting_for,omitempty"`
	WaitReason events.WaitReason `json:"wait_reason,omitempty"`
	// QuestionID is set while the job waits for its approval.
	QuestionID string `json:"question_id,omitempty"`
	// Attempts are the latest 20, oldest first.
	Attempts []Attempt `json:"attempts"`
	// Result and ResultCut are those of the last attempt's agent, once the job has ended.
	Result    string `json:"result,omitempty"`
	ResultCut bool   `json:"result_cut,omitempty"`
	// Failure is set for a job that failed, was cancelled, or was skipped because of such a job.
	Failure *fault.Error `json:"failure,omitempty"`
	// Confirmed is false when the process of an attempt that has ended may still be running.
	Confirmed bool `json:"confirmed"`

	events.JobTerms
	// Spawn is the input of each attempt's spawn, with the values of env redacted.
	Spawn  json.RawMessage `json:"spawn"`
	Labels events.Labels   `json:"labels,omitempty"`
	// Warnings name fields that look misspelt, or say that a known key came with other input.
	Warnings []string `json:"warnings,omitempty"`
	// CallerID and CallerName are absent for the workspace key.
	CallerID   string `json:"caller_id,omitempty"`
	CallerName string `json:"caller_name,omitempty"`
	// Retries counts the times that a caller has opened the job again.
	Retries   int         `json:"retries,omitempty"`
	CreatedAt events.Time `json:"created_at"`
	EndedAt   events.Time `json:"ended_at,omitzero"`
}

// Attempt is one try at a job: one spawn, and as a rule one agent. Its outcome counts once it has ended.
type Attempt struct {
	events.AttemptRef
	NodeName string `json:"node_name,omitempty"`
	// Until is what completes it: the job's choice, or else the default for its harness on its node.
	Until events.Until `json:"until"`
	// Status is running, completed or failed.
	Status events.JobStatus `json:"status"`
	events.AttemptOutcome
	StartedAt events.Time `json:"started_at"`
	EndedAt   events.Time `json:"ended_at,omitzero"`
}

// NeedResult is what the file $MUSTER_NEEDS holds for each need, under the key or id that named it.
type NeedResult struct {
	JobID  string           `json:"job_id"`
	Status events.JobStatus `json:"status"`
	Result string           `json:"result"`
	// ResultCut says that Result was cut, by its node or to fit in the file.
	ResultCut bool `json:"result_cut,omitempty"`
	// Error is the need's failure, as one line.
	Error string `json:"error,omitempty"`
}

// CancelInput is the body of POST /v1/jobs/{job}/cancel and POST /v1/workflows/{workflow}/cancel.
type CancelInput struct {
	Reason string `json:"reason,omitempty"`
	// Force ends it now, without proof. The process is still stopped when its node can be told.
	Force bool `json:"force,omitempty"`
}

// RetryInput is the body of POST /v1/jobs/{job}/retry and POST /v1/workflows/{workflow}/retry.
type RetryInput struct {
	// Force does without proof that the last attempt's process is gone.
	Force bool `json:"force,omitempty"`
}
