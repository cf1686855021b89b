package fault

import (
	"net/http"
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
	ObserverNotFound   Code = "observer_token_not_found"
	ConsumerNotFound   Code = "consumer_not_found"

	SubscriptionNotFound Code = "subscription_not_found"

	WorkspaceExists      Code = "workspace_already_exists"
	AgentExists          Code = "agent_already_exists"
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
	{InvalidJSON, http.StatusBadRequest, false, "The body is not JSON."},
	{InvalidRequest, http.StatusBadRequest, false, "A field is missing, of the wrong type or out of range. The message names it."},
	{InvalidNodeName, http.StatusBadRequest, false, "The node's name is empty, too long or reserved."},
	{InvalidIdempotencyKey, http.StatusBadRequest, false, "An idempotency key is 1 to 255 visible ASCII characters."},
	{InvalidMessage, http.StatusBadRequest, false, "A node sent a frame that is malformed or out of turn."},
	{InvalidCursor, http.StatusBadRequest, false, "The cursor is neither a sequence nor one that muster gave out."},
	{TooLarge, http.StatusRequestEntityTooLarge, false, "The body or frame is over its limit."},
	{NotFound, http.StatusNotFound, false, "No such route."},
	{MethodNotAllowed, http.StatusMethodNotAllowed, false, "The route does not take this method."},
	{NotSupported, http.StatusNotImplemented, false, "The route or feature is outside what muster does."},

	{Unauthorized, http.StatusUnauthorized, false, "No token, an unknown token, or the wrong kind for this route."},
	{AgentTokenInvalid, http.StatusUnauthorized, false, "The agent token is unknown, or its agent has left the roster."},
	{NodeTokenInvalid, http.StatusUnauthorized, false, "The node token is unknown, or a later enrolment replaced it."},
	{InsufficientScope, http.StatusForbidden, false, "The observer token lacks a scope that this route needs."},
	{Forbidden, http.StatusForbidden, false, "The token is good, but its holder may not do this."},

	{WorkspaceNotFound, http.StatusNotFound, false, "No workspace has this name."},
	{NodeNotFound, http.StatusNotFound, false, "No node has this name or id."},
	{AgentNotFound, http.StatusNotFound, false, "No agent has this name or id."},
	{ActionNotFound, http.StatusNotFound, false, "No action has this name."},
	{InvocationNotFound, http.StatusNotFound, false, "No invocation has this id."},
	{DeliveryNotFound, http.StatusNotFound, false, "The caller's mailbox has had no delivery with this id."},
	{ObserverNotFound, http.StatusNotFound, false, "No observer token has this id or name."},
	{ConsumerNotFound, http.StatusNotFound, false, "No consumer has this id or name."},
	{SubscriptionNotFound, http.StatusNotFound, false, "No webhook has this id."},

	{WorkspaceExists, http.StatusConflict, false, "A workspace has this name already."},
	{AgentExists, http.StatusConflict, false, "A roster entry or a spawn in progress holds this name."},
	{ObserverExists, http.StatusConflict, false, "An observer token has this name already."},
	{ConsumerExists, http.StatusConflict, false, "A consumer has this name already."},
	{NodeNameConflict, http.StatusConflict, false, "Another machine is linked under this node name."},
	{NodeCloned, http.StatusConflict, false, "Another daemon is linked with this node's credential, as after its data directory was copied."},
	{NodeIDMismatch, http.StatusForbidden, false, "A node spoke for another node, or for that node's agents."},
	{NodeOnline, http.StatusConflict, false, "The node is online. Stop it first, or force its removal."},
	{NodeCapacityExceeded, http.StatusConflict, false, "The node tried to register more agents than its max_agents."},
	{IdempotencyKeyReused, http.StatusConflict, false, "This idempotency key was used with other input."},
	{CursorMismatch, http.StatusConflict, false, "The cursor is from another log. List again, and follow from the list's sequence."},
	{CursorAhead, http.StatusConflict, false, "The cursor is past the end of the log. List again, and follow from the list's sequence."},
	{CursorTrimmed, http.StatusGone, false, "Events after the cursor were trimmed. List again, and follow from the list's sequence."},

	{HandlerUnavailable, http.StatusServiceUnavailable, true, "No node can take the work now. passed_over says why for each."},
	{CapabilityMismatch, http.StatusConflict, false, "The named node lacks the harness or a tag."},
	{NodeCannotConfirm, http.StatusConflict, false, "The node cannot report exits. allow_unconfirmed uses it anyway."},
	{InputNotAllowed, http.StatusConflict, false, "The harness does not take an input that was given, such as args or an env name."},
	{SelfRequiresAgent, http.StatusBadRequest, false, "Only an agent's token can ask for the node \"self\"."},
	{SelfUnavailable, http.StatusConflict, false, "The caller runs on no node, so \"self\" names none."},
	{QueueFull, http.StatusTooManyRequests, true, "Too many spawns are waiting for a node, too many jobs are waiting, or too many replays for a webhook."},
	{MailboxFull, http.StatusTooManyRequests, true, "The recipient's mailbox has no room until it acknowledges its oldest delivery."},
	{TooManyDescendants, http.StatusConflict, false, "An owned spawn or job would give an agent more generations or more descendants than the server allows."},
	{QueueTimeout, http.StatusGatewayTimeout, true, "No node could take a waiting spawn before its deadline."},

	{WorktreeNotFound, http.StatusNotFound, false, "No worktree has this repository and name."},
	{WorktreeInUse, http.StatusConflict, false, "An agent runs in the worktree, or it is being removed already."},
	{WorktreeUnsaved, http.StatusConflict, false, "The worktree has changes, or commits that no other branch has. The message names them."},
	{WorktreeUnavailable, http.StatusServiceUnavailable, true, "The one node that has the worktree cannot be used now."},
	{WorktreeLost, http.StatusConflict, false, "The worktree's node is lost or removed. It is not made again elsewhere until it is removed with force."},
	{WorktreeFailed, http.StatusBadGateway, false, "git or the teardown command failed to remove the worktree. The message has its words."},

	{PoolNotFound, http.StatusNotFound, false, "No pool has this name."},
	{PoolFull, http.StatusServiceUnavailable, true, "The pool has max_nodes nodes, and none is free."},
	{ProvisionerUnhealthy, http.StatusServiceUnavailable, true, "The spawn needs a new node, and the pool's provisioner is not heartbeating."},
	{ProvisioningFailed, http.StatusBadGateway, true, "The node that the spawn waited for was not created, or never came online."},

	{SpawnFailed, http.StatusBadGateway, false, "The process did not start, or ended inside the stability window."},
	{SpawnNotReady, http.StatusGatewayTimeout, false, "The process ran but never became ready. log_tail shows its screen."},
	{SpawnUnconfirmed, http.StatusBadGateway, true, "The node gave no proof of a living agent. Any such process is stopped."},
	{SpawnCancelled, http.StatusConflict, false, "The agent was released, or its owner left the roster, before its spawn was confirmed."},
	{NodeTimeout, http.StatusGatewayTimeout, true, "The node did not answer in time."},
	{AgentHostUnavailable, http.StatusServiceUnavailable, true, "The agent's node is offline, or the entry has no node."},
	{ReleaseFailed, http.StatusBadGateway, true, "The node refused the stop. muster keeps asking."},
	{ReleaseIncomplete, http.StatusBadGateway, true, "A process of the agent is known to survive. muster keeps asking."},

	{JobNotFound, http.StatusNotFound, false, "No job has this key or id."},
	{WorkflowNotFound, http.StatusNotFound, false, "No workflow has this key or id."},
	{JobExists, http.StatusConflict, false, "A job outside the workflow has the key that one of its jobs would get."},
	{NothingToRetry, http.StatusConflict, false, "The job has completed or is still open, or no job of the workflow has failed or been cancelled."},
	{AttemptFailed, http.StatusBadGateway, false, "The agent of a job's attempt crashed, passed a limit, was lost or released, or failed its turn."},
	{NeedFailed, http.StatusFailedDependency, false, "The job was skipped, because one that it needs failed or was cancelled."},
	{ApprovalDenied, http.StatusForbidden, false, "The job's approval was answered with deny."},
	{JobCancelled, http.StatusConflict, false, "A caller cancelled the job, or its owner exited."},

	{ActionDenied, http.StatusForbidden, false, "The custom action's available_to does not name the caller."},
	{ActionFailed, http.StatusBadGateway, false, "The custom action's handler answered with an error, which is the message."},
	{HandlerTimeout, http.StatusGatewayTimeout, true, "The agent that handles the action did not answer in time. It may have done the work."},
	{HandlerLost, http.StatusBadGateway, true, "The action's handler exited or went offline before it answered. It may have done the work."},

	{QuestionNotFound, http.StatusNotFound, false, "No question has had this id."},
	{QuestionGone, http.StatusConflict, false, "The question is no longer asked, or another answer came first. Nothing was typed."},
	{InvalidAnswer, http.StatusBadRequest, false, "The question does not take this answer, and is still open. The message says which it takes."},
	{AgentGone, http.StatusConflict, false, "The agent has exited."},
	{CannotSteer, http.StatusConflict, false, "The agent's node or harness has no means to do this, such as a terminal or a source of activity."},
	{InputNotTaken, http.StatusBadGateway, false, "A prompt, answer or interrupt was sent to the agent, which showed no sign of taking it. Look at its screen."},
	{TurnFailed, http.StatusBadGateway, false, "The agent gave up its turn with an error, which is the message."},
	{TurnTimeout, http.StatusGatewayTimeout, false, "The prompt's turn had not ended by the deadline. A turn that had begun goes on."},

	{WorkspaceBusy, http.StatusTooManyRequests, true, "The workspace is at a limit on its queues, connections or rate."},
	{Unavailable, http.StatusServiceUnavailable, true, "The server is starting, stopping or cut off from its log. Nothing changed."},
	{OutcomeUnknown, http.StatusServiceUnavailable, true, "The request may have taken effect. Repeat it with the same idempotency key."},
	{StorageFull, http.StatusInsufficientStorage, true, "The server's disk is below its reserve. Nothing changed."},
	{LogDamaged, http.StatusServiceUnavailable, false, "The log is damaged or does not match the read models. The message names the way out."},
	{Internal, http.StatusInternalServerError, false, "A fault in muster. The server's log has the details under the request id."},
}

// Catalogue lists every code of this release.
func Catalogue() []Info { return slices.Clone(catalogue) }

// Info describes c. A code that this release does not know counts as internal.
func (c Code) Info() Info {
	if i := slices.IndexFunc(catalogue, func(i Info) bool { return i.Code == c }); i >= 0 {
		return catalogue[i]
	}
	return Info{Code: c, Status: http.StatusInternalServerError}
}
