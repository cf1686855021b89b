package events

// Types of event about workflows.
const (
	TypeWorkflowSubmitted Type = "workflow.submitted"
	TypeWorkflowEnded     Type = "workflow.ended"
	TypeWorkflowRetried   Type = "workflow.retried"
)

// WorkflowRef names the workflow that an event is about.
type WorkflowRef struct {
	// WorkflowID is the workflow's id.
	WorkflowID string `json:"workflow_id"`
	// Key is the caller's name for this run of the workflow.
	Key string `json:"key,omitempty"`
	// Name says what the workflow is for, such as the name of its file.
	Name string `json:"name,omitempty"`
}

// WorkflowSubmitted accepts a workflow. The job.submitted of each of its jobs follows in the same commit.
type WorkflowSubmitted struct {
	WorkflowRef
	Submission
	// Labels are those that all of its jobs have in common.
	Labels Labels `json:"labels,omitempty"`
	// JobIDs are its jobs, in the order given.
	JobIDs []string `json:"job_ids"`
}

// WorkflowEnded follows the end of a workflow's last open job, in the same commit.
// The workflow has failed if any job has, or else is cancelled if any job is.
type WorkflowEnded struct {
	WorkflowRef
	Status JobStatus `json:"status"`
}

// WorkflowRetried opens a workflow again, as some of its jobs are about to be.
type WorkflowRetried struct {
	WorkflowRef
}

// EventType implements [Payload].
func (*WorkflowSubmitted) EventType() Type { return TypeWorkflowSubmitted }

// EventType implements [Payload].
func (*WorkflowEnded) EventType() Type { return TypeWorkflowEnded }

// EventType implements [Payload].
func (*WorkflowRetried) EventType() Type { return TypeWorkflowRetried }
