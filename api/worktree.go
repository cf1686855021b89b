package api

import "github.com/muster/muster/events"

// WorktreeStatus is where a worktree stands.
type WorktreeStatus string

// The statuses of a worktree.
const (
	// WorktreeMaking has been given to a node, which has not yet said that it exists.
	WorktreeMaking WorktreeStatus = "making"
	// WorktreeReady exists on a node that is online.
	WorktreeReady WorktreeStatus = "ready"
	// WorktreeRemoving has a removal in progress.
	WorktreeRemoving WorktreeStatus = "removing"
	// WorktreeUnreachable is on a node that is offline.
	WorktreeUnreachable WorktreeStatus = "unreachable"
	// WorktreeLost is on a node that stayed offline too long, or was removed.
	WorktreeLost WorktreeStatus = "lost"
)

const (
	// WorktreeSetupMs is added to the default deadline of a spawn whose worktree may have to be made and set up.
	WorktreeSetupMs = 10 * 60_000
	// RemovalDeadlineMs is how long the removal of a worktree may take, its teardown included.
	RemovalDeadlineMs = 10 * 60_000
)

// The reasons for which a node is passed over by a spawn that names a worktree.
const (
	// ReasonNoRepo: its operator has not listed the repository.
	ReasonNoRepo = "no_repo"
	// ReasonWorktreeRemoving: it is removing the worktree.
	ReasonWorktreeRemoving = "worktree_removing"
)

// WorktreeInfo is a git worktree on a node. Its branch has its name.
type WorktreeInfo struct {
	Repo     string         `json:"repo"`
	Name     string         `json:"name"`
	Status   WorktreeStatus `json:"status"`
	NodeID   string         `json:"node_id"`
	NodeName string         `json:"node_name"`
	// Path is on the node's disk. It is absent until the worktree has been made.
	Path string `json:"path,omitempty"`
	// Agents are the names of the agents that run in it, or are about to.
	Agents    []string    `json:"agents"`
	CreatedAt events.Time `json:"created_at"`
}

// RemoveWorktreeInput is the input of the action that removes a worktree.
type RemoveWorktreeInput struct {
	Repo string `json:"repo"`
	Name string `json:"name"`
	// Force throws unsaved work away. If the node cannot be asked, it frees the name and leaves the files.
	Force bool `json:"force,omitempty"`
}
