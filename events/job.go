package events

import (
	"encoding/json"

	"github.com/muster/muster/fault"
)

// Types of event about jobs. A pool's provisioning jobs are another thing, and their types begin with "pool.job.".
const (
	TypeJobSubmitted         Type = "job.submitted"
	TypeJobWaiting           Type = "job.waiting"
	TypeJobApprovalRequested Type = "job.approval.requested"
	TypeJobApprovalAnswered  Type = "job.approval.answered"
	TypeJobAttemptStarted    Type = "job.attempt.started"
	TypeJobAttemptEnded      Type = "job.attempt.ended"
	TypeJobAttemptCleared    Type = "job.attempt.cleared"
	TypeJobCancelRequested   Type = "job.cancel.requested"
	TypeJobEnded             Type = "job.ended"
	TypeJobRetried           Type = "job.retried"
)

func jobPayloads() []Payload {
	return []Payload{
		new(JobSubmitted), new(JobWaiting), new(JobApprovalRequested), new(JobApprovalAnswered),
		new(JobAttemptStarted), new(JobAttemptEnded), new(JobAttemptCleared),
		new(JobCancelRequested), new(JobEnded), new(JobRetried),
		new(WorkflowSubmitted), new(WorkflowEnded), new(WorkflowRetried),
	}
}

// AgentJobRef names the job that an event is about.
type AgentJobRef struct {
	// JobID is the job's id.
	JobID string `json:"job_id"`
	// Key is the caller's name for the job. In a workflow it is the workflow's key or id, a slash and the job's own key.
	Key string `json:"key,omitempty"`
	// WorkflowID is the workflow that the job is part of.
	WorkflowID string `json:"workflow_id,omitempty"`
}

// Job returns r. Every payload that embeds r has the method, so a subscriber can ask any of them for its job.
func (r AgentJobRef) Job() AgentJobRef { return r }

// JobStatus is where a job or a workflow stands.
type JobStatus string

// The statuses. A workflow is never waiting or skipped.
const (
	// StatusWaiting: no attempt is under way.
	StatusWaiting JobStatus = "waiting"
	// StatusRunning: an attempt is under way.
	StatusRunning JobStatus = "running"
	// StatusCompleted: it succeeded.
	StatusCompleted JobStatus = "completed"
	// StatusFailed: its attempts ran out, it could not start, or its approval was denied.
	StatusFailed JobStatus = "failed"
	// StatusCancelled: a caller cancelled it, or its owner exited.
	StatusCancelled JobStatus = "cancelled"
	// StatusSkipped: its needs did not end as it asked.
	StatusSkipped JobStatus = "skipped"
)

// Ended reports whether the status is final, unless a caller asks for a retry.
func (s JobStatus) Ended() bool { return s != StatusWaiting && s != StatusRunning }

// Until says what completes an attempt. If it is absent, that is the turn for an interactive harness and the exit for any other.
type Until string

// What can complete an attempt.
const (
	// UntilExit: its process ends with status 0.
	UntilExit Until = "exit"
	// UntilTurn: its first turn ends well. The agent is then released.
	UntilTurn Until = "turn"
)

// When says how a job's needs must end for it to run. Otherwise it is skipped.
type When string

// The conditions on a job's needs.
const (
	// WhenSuccess: all of them completed.
	WhenSuccess When = "success"
	// WhenFailure: one failed, was cancelled, or was skipped because of such a job.
	WhenFailure When = "failure"
	// WhenAlways: however they ended.
	WhenAlways When = "always"
)

// JobTerms say when a job runs, and how often.
type JobTerms struct {
	// MaxAttempts is how many attempts may fail before the job does.
	MaxAttempts int `json:"max_attempts"`
	// BackoffMs is the pause after the first attempt. It doubles with each further one.
	BackoffMs int64 `json:"backoff_ms"`
	// RetryUnconfirmed goes on without proof that the last attempt's process is gone.
	RetryUnconfirmed bool `json:"retry_unconfirmed,omitempty"`
	// KeepAlive starts another attempt however the last one ended, until the job is cancelled.
	KeepAlive bool  `json:"keep_alive,omitempty"`
	Until     Until `json:"until,omitempty"`
	// Group and GroupLimit hold an attempt back while that many jobs of the group run.
	Group      string `json:"group,omitempty"`
	GroupLimit int    `json:"group_limit,omitempty"`
	// Needs are the jobs that must end first.
	Needs []JobNeed `json:"needs,omitempty"`
	When  When      `json:"when"`
	// Approval holds the first attempt back until someone allows it.
	Approval bool `json:"approval,omitempty"`
}

// JobNeed is a job that another waits for.
type JobNeed struct {
	// Name is the key or id by which the caller named it.
	Name string `json:"name"`
	// JobID is the needed job's id.
	JobID string `json:"job_id"`
}

// Submission is what a job and a workflow record of the request that made them.
type Submission struct {
	// CallerID and CallerName are the roster entry that asked. They are absent for the workspace key.
	CallerID   string `json:"caller_id,omitempty"`
	CallerName string `json:"caller_name,omitempty"`
	// IdempotencyKey and Fingerprint are keyed hashes of the caller's Idempotency-Key and input.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	Fingerprint    string `json:"fingerprint,omitempty"`
}

// JobSubmitted accepts a job. One job.ended follows, and one more for each job.retried.
type JobSubmitted struct {
	AgentJobRef
	// Name is the job's key within its workflow.
	Name string `json:"name,omitempty"`
	Submission
	JobTerms
	// Spawn is the input of each attempt's spawn, with the values of env redacted.
	Spawn json.RawMessage `json:"spawn"`
	// SealedEnv is env, encrypted with the server's key.
	SealedEnv string `json:"sealed_env,omitempty"`
	// Labels are those of the spawn.
	Labels Labels `json:"labels,omitempty"`
	// Owned says that the job is cancelled when its caller leaves the roster.
	Owned bool `json:"owned,omitempty"`
	// KeyID is the narrow key that the job descends from, if any. Every attempt is held to it.
	KeyID string `json:"key_id,omitempty"`
	// UsesResults says that the spawn has blanks for the results of its needs, which each attempt fills in.
	UsesResults bool `json:"uses_results,omitempty"`
	// Warnings name fields of the spawn that look misspelt.
	Warnings []string `json:"warnings,omitempty"`
}

// WaitReason is the kind of thing that a job waits for.
type WaitReason string

// What a job can wait for, in the order that it is checked.
const (
	// WaitProof: proof that its last attempt's process is gone.
	WaitProof WaitReason = "proof"
	// WaitNeeds: the end of a job that it needs.
	WaitNeeds WaitReason = "needs"
	// WaitApproval: an answer to its question.
	WaitApproval WaitReason = "approval"
	// WaitBackoff: the end of the pause between two attempts.
	WaitBackoff WaitReason = "backoff"
	// WaitGroup: a place in its group.
	WaitGroup WaitReason = "group"
	// WaitNode: a node that can take its spawn.
	WaitNode WaitReason = "node"
)

// JobWaiting says why a job has no attempt under way. It is repeated only when that changes.
type JobWaiting struct {
	AgentJobRef
	Reason WaitReason `json:"reason"`
	// WaitingFor says it in words.
	WaitingFor string `json:"waiting_for"`
}

// JobApprovalRequested asks whether a job may start. Its needs have ended by then.
type JobApprovalRequested struct {
	AgentJobRef
	// QuestionID is the id under which it is answered.
	QuestionID string `json:"question_id"`
	// Text is the question.
	Text string `json:"text"`
}

// JobApprovalAnswered ends a job's question. A job that is not allowed fails.
type JobApprovalAnswered struct {
	AgentJobRef
	// QuestionID is the question's id.
	QuestionID string `json:"question_id"`
	// Allowed is true for allow, and false for deny.
	Allowed bool `json:"allowed"`
	// InvocationID is the answer's, which says who gave it.
	InvocationID string `json:"invocation_id"`
}

// AttemptRef names one attempt of a job, and what is known so far of its agent and node.
type AttemptRef struct {
	// Attempt counts the job's attempts from 1, across retries.
	Attempt   int    `json:"attempt"`
	AgentID   string `json:"agent_id,omitempty"`
	AgentName string `json:"agent_name"`
	NodeID    string `json:"node_id,omitempty"`
	// InvocationID is the attempt's spawn.
	InvocationID string `json:"invocation_id"`
}

func (r AttemptRef) refs() Refs { return Refs{r.AgentID, r.AgentName, r.NodeID, r.InvocationID} }

// JobAttemptStarted says that a spawn, in the same commit, is a job's next attempt. Exactly one job.attempt.ended follows.
type JobAttemptStarted struct {
	AgentJobRef
	AttemptRef
	// WaitedMs is the time since the job was submitted or retried, or since its last attempt ended.
	WaitedMs int64 `json:"waited_ms"`
}

// AttemptOutcome says how an attempt ended.
type AttemptOutcome struct {
	// Failure is absent if the attempt succeeded.
	Failure *fault.Error `json:"failure,omitempty"`
	// ExitReason is that of the agent's exit. It is absent if no agent registered.
	ExitReason ExitReason `json:"exit_reason,omitempty"`
	// Confirmed is false while the process may still be running.
	Confirmed bool `json:"confirmed"`
	// Uncounted says that no node took the spawn up, so that it is not one of the job's attempts that may fail.
	Uncounted bool `json:"uncounted,omitempty"`
	// Usage is what the agent used.
	Usage Usage `json:"usage,omitzero"`
}

// JobAttemptEnded says that an attempt's agent has exited, or that its spawn failed with no agent.
// Unless it is confirmed, the job keeps its place in its group, and starts nothing, until a job.attempt.cleared.
type JobAttemptEnded struct {
	AgentJobRef
	AttemptRef
	AttemptOutcome
	// Streak counts the attempts in a row that the backoff has grown for.
	Streak int `json:"streak,omitempty"`
	// BackoffMs is the pause before the next attempt, if there is one.
	BackoffMs int64 `json:"backoff_ms,omitempty"`
}

// JobAttemptCleared ends the wait for proof that an attempt's process is gone.
type JobAttemptCleared struct {
	AgentJobRef
	AttemptRef
	// Confirmed is false when retry_unconfirmed or force did without the proof.
	Confirmed bool `json:"confirmed"`
	// Forced says that a cancel or a retry asked for force.
	Forced bool `json:"forced,omitempty"`
}

// JobCancelRequested says that a job starts nothing more. It ends once its process, if any, is gone.
type JobCancelRequested struct {
	AgentJobRef
	// Reason is the caller's.
	Reason string `json:"reason,omitempty"`
	// Force does without proof that the process is gone.
	Force bool `json:"force,omitempty"`
	// OwnerExited says that the job was owned, and its owner has left the roster.
	OwnerExited bool `json:"owner_exited,omitempty"`
}

// JobEnded ends a job.
type JobEnded struct {
	AgentJobRef
	Status JobStatus `json:"status"`
	// Result and ResultCut are those of the last attempt's agent.
	Result    string `json:"result,omitempty"`
	ResultCut bool   `json:"result_cut,omitempty"`
	// Failure is set for a job that failed, was cancelled, or was skipped because of such a job.
	Failure *fault.Error `json:"failure,omitempty"`
	// Confirmed is false when the process of some attempt may still be running.
	Confirmed bool `json:"confirmed"`
	// Labels are the job's.
	Labels Labels `json:"labels,omitempty"`
}

// JobRetried opens a job again that had failed, been cancelled or been skipped. It has all its attempts again, and needs a new approval.
type JobRetried struct {
	AgentJobRef
	// Disowned says that the job's owner has left the roster, so that it now has none.
	Disowned bool `json:"disowned,omitempty"`
	// IdempotencyKey is a keyed hash of the caller's Idempotency-Key.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

// EventType implements [Payload].
func (*JobSubmitted) EventType() Type { return TypeJobSubmitted }

// EventType implements [Payload].
func (*JobWaiting) EventType() Type { return TypeJobWaiting }

// EventType implements [Payload].
func (*JobApprovalRequested) EventType() Type { return TypeJobApprovalRequested }

// EventType implements [Payload].
func (*JobApprovalAnswered) EventType() Type { return TypeJobApprovalAnswered }

// EventType implements [Payload].
func (*JobAttemptStarted) EventType() Type { return TypeJobAttemptStarted }

// EventType implements [Payload].
func (*JobAttemptEnded) EventType() Type { return TypeJobAttemptEnded }

// EventType implements [Payload].
func (*JobAttemptCleared) EventType() Type { return TypeJobAttemptCleared }

// EventType implements [Payload].
func (*JobCancelRequested) EventType() Type { return TypeJobCancelRequested }

// EventType implements [Payload].
func (*JobEnded) EventType() Type { return TypeJobEnded }

// EventType implements [Payload].
func (*JobRetried) EventType() Type { return TypeJobRetried }
