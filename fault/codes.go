package fault

import (
	"slices"
)

// Code names a kind of refusal or failure. Later releases may add codes.
type Code string

// Error lets a bare code be the target of errors.Is.
func (c Code) Error() string { return string(c) }

// The codes. Catalogue says what each means.
const (
	InvalidJSON           Code = "invalid_json"
	InvalidRequest        Code = "invalid_request"
	InvalidNodeName       Code = "invalid_node_name"
	InvalidIdempotencyKey Code = "invalid_idempotency_key"
	InvalidMessage        Code = "invalid_message"
	InvalidCursor         Code = "invalid_cursor"
	TooLarge              Code = "payload_too_large"
	NotFound              Code = "not_found"
	MethodNotAllowed      Code = "method_not_allowed"
	NotSupported          Code = "not_supported"

	Unauthorized      Code = "unauthorized"
	AgentTokenInvalid Code = "agent_token_invalid"
	NodeTokenInvalid  Code = "node_token_invalid"
	InsufficientScope Code = "insufficient_scope"
	Forbidden         Code = "forbidden"

	WorkspaceNotFound  Code = "workspace_not_found"
	NodeNotFound       Code = "node_not_found"
	AgentNotFound      Code = "agent_not_found"
	ActionNotFound     Code = "action_not_found"
	InvocationNotFound Code = "invocation_not_found"
	DeliveryNotFound   Code = "delivery_not_found"
	KeyNotFound        Code = "key_not_found"
	ObserverNotFound   Code = "observer_token_not_found"
	ConsumerNotFound   Code = "consumer_not_found"

	SubscriptionNotFound Code = "subscription_not_found"

	WorkspaceExists      Code = "workspace_already_exists"
	WorkspaceInUse       Code = "workspace_in_use"
	AgentExists          Code = "agent_already_exists"
	KeyExists            Code = "key_name_conflict"
	ObserverExists       Code = "observer_token_name_conflict"
	ConsumerExists       Code = "consumer_already_exists"
	NodeNameConflict     Code = "node_name_conflict"
	NodeCloned           Code = "node_cloned"
	NodeIDMismatch       Code = "node_id_mismatch"
	NodeOnline           Code = "node_online"
	NodeCapacityExceeded Code = "node_capacity_exceeded"
	IdempotencyKeyReused Code = "idempotency_key_reused"
	CursorMismatch       Code = "cursor_mismatch"
	CursorAhead          Code = "cursor_ahead"
	CursorTrimmed        Code = "cursor_trimmed"

	HandlerUnavailable Code = "handler_unavailable"
	CapabilityMismatch Code = "capability_mismatch"
	NodeCannotConfirm  Code = "node_cannot_confirm"
	InputNotAllowed    Code = "input_not_allowed"
	SelfRequiresAgent  Code = "placement_self_requires_agent"
	SelfUnavailable    Code = "placement_self_unavailable"
	QueueFull          Code = "queue_full"
	MailboxFull        Code = "mailbox_full"
	QueueTimeout       Code = "queue_timeout"
	TooManyDescendants Code = "too_many_descendants"

	PoolNotFound         Code = "pool_not_found"
	PoolFull             Code = "pool_full"
	ProvisionerUnhealthy Code = "provisioner_unhealthy"
	ProvisioningFailed   Code = "provisioning_failed"

	WorktreeNotFound    Code = "worktree_not_found"
	WorktreeInUse       Code = "worktree_in_use"
	WorktreeUnsaved     Code = "worktree_unsaved"
	WorktreeUnavailable Code = "worktree_unavailable"
	WorktreeLost        Code = "worktree_lost"
	WorktreeFailed      Code = "worktree_failed"

	SpawnFailed          Code = "spawn_failed"
	SpawnNotReady        Code = "spawn_not_ready"
	SpawnUnconfirmed     Code = "spawn_unconfirmed"
	SpawnCancelled       Code = "spawn_cancelled"
	NodeTimeout          Code = "node_timeout"
	AgentHostUnavailable Code = "agent_host_unavailable"
	ReleaseFailed        Code = "release_failed"
	ReleaseIncomplete    Code = "release_incomplete"

	JobNotFound      Code = "job_not_found"
	WorkflowNotFound Code = "workflow_not_found"
	JobExists        Code = "job_already_exists"
	NothingToRetry   Code = "nothing_to_retry"
	AttemptFailed    Code = "attempt_failed"
	NeedFailed       Code = "need_failed"
	ApprovalDenied   Code = "approval_denied"
	JobCancelled     Code = "job_cancelled"

	ActionDenied   Code = "action_denied"
	ActionFailed   Code = "action_failed"
	HandlerTimeout Code = "handler_timeout"
	HandlerLost    Code = "handler_lost"

	QuestionNotFound Code = "question_not_found"
	QuestionGone     Code = "question_gone"
	InvalidAnswer    Code = "invalid_answer"
	AgentGone        Code = "agent_gone"
	CannotSteer      Code = "cannot_steer"
	InputNotTaken    Code = "input_not_taken"
	TurnFailed       Code = "turn_failed"
	TurnTimeout      Code = "turn_timeout"

	WorkspaceBusy  Code = "workspace_busy"
	Unavailable    Code = "unavailable"
	OutcomeUnknown Code = "outcome_unknown"
	StorageFull    Code = "storage_full"
	LogDamaged     Code = "log_damaged"
	Internal       Code = "internal_error"
)

// Info describes a code.
type Info struct {
	Code Code
	// Status is the HTTP status of a request refused with this code.
	Status    int
	Retryable bool
	Meaning   string
}

var catalogue = []Info{
	{InvalidJSON, 400, false, "The body is not JSON."},
	{InvalidRequest, 400, false, "A field is missing, of the wrong type or out of range. The message names it."},
	{InvalidNodeName, 400, false, "The node's name is empty, too long or reserved."},
	{InvalidIdempotencyKey, 400, false, "An idempotency key is 1 to 255 visible ASCII characters."},
	{InvalidMessage, 400, false, "A node sent a frame that is malformed or out of turn."},
	{InvalidCursor, 400, false, "The cursor is neither a sequence nor one that muster gave out."},
	{TooLarge, 413, false, "The body or frame is over its limit."},
	{NotFound, 404, false, "No such route."},
	{MethodNotAllowed, 405, false, "The route does not take this method."},
	{NotSupported, 501, false, "The route or feature is outside what muster does."},

	{Unauthorized, 401, false, "No token, an unknown token, or the wrong kind for this route."},
	{AgentTokenInvalid, 401, false, "The agent token is unknown, or its agent has left the roster."},
	{NodeTokenInvalid, 401, false, "The node token is unknown, or a later enrolment replaced it."},
	{InsufficientScope, 403, false, "The key or observer token lacks a scope that this route needs."},
	{Forbidden, 403, false, "The token is good, but its holder may not do this."},

	{WorkspaceNotFound, 404, false, "No workspace has this name."},
	{NodeNotFound, 404, false, "No node has this name or id."},
	{AgentNotFound, 404, false, "No agent has this name or id."},
	{ActionNotFound, 404, false, "No action has this name."},
	{InvocationNotFound, 404, false, "No invocation has this id."},
	{DeliveryNotFound, 404, false, "The caller's mailbox has had no delivery with this id."},
	{KeyNotFound, 404, false, "No key has this id or name."},
	{ObserverNotFound, 404, false, "No observer token has this id or name."},
	{ConsumerNotFound, 404, false, "No consumer has this id or name."},
	{SubscriptionNotFound, 404, false, "No webhook has this id."},

	{WorkspaceExists, 409, false, "A workspace has this name already."},
	{WorkspaceInUse, 409, false, "The workspace cannot be removed while something runs in it. The message says what."},
	{AgentExists, 409, false, "A roster entry or a spawn in progress holds this name."},
	{KeyExists, 409, false, "A key has this name already."},
	{ObserverExists, 409, false, "An observer token has this name already."},
	{ConsumerExists, 409, false, "A consumer has this name already."},
	{NodeNameConflict, 409, false, "Another machine is linked under this node name."},
	{NodeCloned, 409, false, "Another daemon is linked with this node's credential, as after its data directory was copied."},
	{NodeIDMismatch, 403, false, "A node spoke for another node, or for that node's agents."},
	{NodeOnline, 409, false, "The node is online. Stop it first, or force its removal."},
	{NodeCapacityExceeded, 409, false, "The node tried to register more agents than its max_agents."},
	{IdempotencyKeyReused, 409, false, "This idempotency key was used with other input."},
	{CursorMismatch, 409, false, "The cursor is from another log. List again, and follow from the list's sequence."},
	{CursorAhead, 409, false, "The cursor is past the end of the log. List again, and follow from the list's sequence."},
	{CursorTrimmed, 410, false, "Events after the cursor were trimmed. List again, and follow from the list's sequence."},

	{HandlerUnavailable, 503, true, "No node can take the work now. passed_over says why for each."},
	{CapabilityMismatch, 409, false, "The named node lacks the harness or a tag."},
	{NodeCannotConfirm, 409, false, "The node cannot report exits. allow_unconfirmed uses it anyway."},
	{InputNotAllowed, 409, false, "The harness does not take an input that was given, such as args or an env name."},
	{SelfRequiresAgent, 400, false, "Only an agent's token can ask for the node \"self\"."},
	{SelfUnavailable, 409, false, "The caller runs on no node, so \"self\" names none."},
	{QueueFull, 429, true, "Too many spawns are waiting for a node, too many jobs are waiting, or too many replays for a webhook."},
	{MailboxFull, 429, true, "The recipient's mailbox has no room until it acknowledges its oldest delivery."},
	{TooManyDescendants, 409, false, "An owned spawn or job would give an agent more generations or more descendants than the server allows."},
	{QueueTimeout, 504, true, "No node could take a waiting spawn before its deadline."},

	{WorktreeNotFound, 404, false, "No worktree has this repository and name."},
	{WorktreeInUse, 409, false, "An agent runs in the worktree, or it is being removed already."},
	{WorktreeUnsaved, 409, false, "The worktree has changes, or commits that no other branch has. The message names them."},
	{WorktreeUnavailable, 503, true, "The one node that has the worktree cannot be used now."},
	{WorktreeLost, 409, false, "The worktree's node is lost or removed. It is not made again elsewhere until it is removed with force."},
	{WorktreeFailed, 502, false, "git or the teardown command failed to remove the worktree. The message has its words."},

	{PoolNotFound, 404, false, "No pool has this name."},
	{PoolFull, 503, true, "The pool has max_nodes nodes, and none is free."},
	{ProvisionerUnhealthy, 503, true, "The spawn needs a new node, and the pool's provisioner is not heartbeating."},
	{ProvisioningFailed, 502, true, "The node that the spawn waited for was not created, or never came online."},

	{SpawnFailed, 502, false, "The process did not start, or ended inside the stability window."},
	{SpawnNotReady, 504, false, "The process ran but never became ready. log_tail shows its screen."},
	{SpawnUnconfirmed, 502, true, "The node gave no proof of a living agent. Any such process is stopped."},
	{SpawnCancelled, 409, false, "The agent was released, or its owner left the roster, before its spawn was confirmed."},
	{NodeTimeout, 504, true, "The node did not answer in time."},
	{AgentHostUnavailable, 503, true, "The agent's node is offline, or the entry has no node."},
	{ReleaseFailed, 502, true, "The node refused the stop. muster keeps asking."},
	{ReleaseIncomplete, 502, true, "A process of the agent is known to survive. muster keeps asking."},

	{JobNotFound, 404, false, "No job has this key or id."},
	{WorkflowNotFound, 404, false, "No workflow has this key or id."},
	{JobExists, 409, false, "A job outside the workflow has the key that one of its jobs would get."},
	{NothingToRetry, 409, false, "The job has completed or is still open, or no job of the workflow has failed or been cancelled."},
	{AttemptFailed, 502, false, "The agent of a job's attempt crashed, passed a limit, was lost or released, or failed its turn."},
	{NeedFailed, 424, false, "The job was skipped, because one that it needs failed or was cancelled."},
	{ApprovalDenied, 403, false, "The job's approval was answered with deny."},
	{JobCancelled, 409, false, "A caller cancelled the job, or its owner exited."},

	{ActionDenied, 403, false, "The custom action's available_to does not name the caller."},
	{ActionFailed, 502, false, "The custom action's handler answered with an error, which is the message."},
	{HandlerTimeout, 504, true, "The agent that handles the action did not answer in time. It may have done the work."},
	{HandlerLost, 502, true, "The action's handler exited or went offline before it answered. It may have done the work."},

	{QuestionNotFound, 404, false, "No question has had this id."},
	{QuestionGone, 409, false, "The question is no longer asked, or another answer came first. Nothing was typed."},
	{InvalidAnswer, 400, false, "The question does not take this answer, and is still open. The message says which it takes."},
	{AgentGone, 409, false, "The agent has exited."},
	{CannotSteer, 409, false, "The agent's node or harness has no means to do this, such as a terminal or a source of activity."},
	{InputNotTaken, 502, false, "A prompt, answer or interrupt was sent to the agent, which showed no sign of taking it. Look at its screen."},
	{TurnFailed, 502, false, "The agent gave up its turn with an error, which is the message."},
	{TurnTimeout, 504, false, "The prompt's turn had not ended by the deadline. A turn that had begun goes on."},

	{WorkspaceBusy, 429, true, "The workspace is at a limit on its queues, connections or rate."},
	{Unavailable, 503, true, "The server is starting, stopping or cut off from its log. Nothing changed."},
	{OutcomeUnknown, 503, true, "The request may have taken effect. Repeat it with the same idempotency key."},
	{StorageFull, 507, true, "The server's disk is below its reserve. Nothing changed."},
	{LogDamaged, 503, false, "The log is damaged or does not match the read models. The message names the way out."},
	{Internal, 500, false, "A fault in muster. The server's log has the details under the request id."},
}

// Catalogue lists every code of this release.
func Catalogue() []Info { return slices.Clone(catalogue) }

// Info describes c. A code that this release does not know counts as internal.
func (c Code) Info() Info {
	if i := slices.IndexFunc(catalogue, func(i Info) bool { return i.Code == c }); i >= 0 {
		return catalogue[i]
	}
	return Info{Code: c, Status: 500}
}
