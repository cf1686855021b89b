package api

import "github.com/muster/muster/events"

// WorkflowInput is the body of POST /v1/workflows. All of its jobs are taken in one commit, or none.
type WorkflowInput struct {
	// Key is the caller's name for this run. In one workspace, the same key always gives the same workflow.
	Key string `json:"key,omitempty"`
	// Name says what the workflow is for, such as the name of its file.
	Name string `json:"name,omitempty"`
	// Inputs fill the blanks {{inputs.NAME}} in each job's task, env, labels and worktree name.
	// There, {{jobs.KEY.result}} stands for the result of a job that it needs.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Jobs each have a key, by which the others may need them. Where a group or a node is short, earlier ones go first.
	Jobs []JobInput `json:"jobs"`
}

// Workflow is jobs that were submitted together.
type Workflow struct {
	ID   string `json:"workflow_id"`
	Key  string `json:"key,omitempty"`
	Name string `json:"name,omitempty"`
	// Status is running until every job has ended. It is then failed if any job is, or else cancelled if any is, or else completed.
	Status events.JobStatus `json:"status"`
	Counts JobCounts        `json:"counts"`
	// Jobs are in the order given. A list of workflows leaves them out.
	Jobs []AgentJob `json:"jobs,omitempty"`
	// Warnings say that a known key came with other input.
	Warnings []string `json:"warnings,omitempty"`
	// CallerID and CallerName are absent for the workspace key.
	CallerID   string      `json:"caller_id,omitempty"`
	CallerName string      `json:"caller_name,omitempty"`
	CreatedAt  events.Time `json:"created_at"`
	EndedAt    events.Time `json:"ended_at,omitzero"`
}

// JobCounts counts jobs by status.
type JobCounts struct {
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	Skipped   int `json:"skipped"`
}
