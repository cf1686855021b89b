package wire

// CapRepo followed by a name advertises a repository in which the node makes worktrees.
const CapRepo = "repo:"

// WorktreeMade says that an agent's worktree exists. A node sends it before the
// spawn's result or the agent's exit, and repeats it until it is answered.
type WorktreeMade struct {
	Request
	AgentID string `json:"agent_id"`
	Path    string `json:"path"`
	// Mark tells it from any other worktree of the same name and path.
	Mark string `json:"mark"`
}

// RemoveWorktree is the input of events.ActionRemoveWorktree. Repeating it is safe.
type RemoveWorktree struct {
	Repo  string `json:"repo"`
	Name  string `json:"name"`
	Force bool   `json:"force,omitempty"`
	// Mark is the one that the node reported, if it has. A folder with another is left alone.
	Mark string `json:"mark,omitempty"`
}

// WorktreeGone is the output of events.ActionRemoveWorktree.
type WorktreeGone struct {
	Removed bool `json:"removed"`
	// Missing says that the node did not find the worktree.
	Missing bool `json:"missing,omitempty"`
	// Commit is where the worktree's branch was.
	Commit string `json:"commit,omitempty"`
}

func (*WorktreeMade) frameType() string { return "worktree.made" }
