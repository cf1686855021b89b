package events

// Types of event about worktrees.
const (
	TypeWorktreeCreated Type = "worktree.created"
	TypeWorktreeLost    Type = "worktree.lost"
	TypeWorktreeRemoved Type = "worktree.removed"
)

func worktreePayloads() []Payload {
	return []Payload{
		new(WorktreeCreated),
		new(WorktreeLost),
		new(WorktreeRemoved),
	}
}

// ActionRemoveWorktree is the built-in action that removes a worktree.
const ActionRemoveWorktree = "muster:remove_worktree"

// WorktreeRef names the worktree that an event is about, and the one node that has it.
type WorktreeRef struct {
	Repo   string `json:"repo"`
	Name   string `json:"name"`
	NodeID string `json:"node_id"`
}

func (r WorktreeRef) refs() Refs { return Refs{NodeID: r.NodeID} }

// RemovalTerms say which worktree an invocation removes.
type RemovalTerms struct {
	WorktreeRef
	// Force allows work to be thrown away.
	Force bool `json:"force,omitempty"`
}

// WorktreeCreated says that a node has made a worktree, for the first spawn that
// named it. Until it is removed, every spawn that names it goes to that node.
type WorktreeCreated struct {
	WorktreeRef
	// Path is on the node's disk.
	Path string `json:"path"`
	// Mark tells it from a folder of the same path on a copy of its node.
	Mark string `json:"mark"`
}

// WorktreeLost says that a worktree's node stayed offline too long, or was
// removed. The worktree is not made again elsewhere, and is back if the node returns.
type WorktreeLost struct {
	WorktreeRef
}

// WorktreeRemoved frees a worktree's name.
type WorktreeRemoved struct {
	WorktreeRef
	// InvocationID is the removal's.
	InvocationID string `json:"invocation_id"`
	// Forced says that the node was not to look for unsaved work.
	Forced bool `json:"forced,omitempty"`
	// Confirmed is false when the node could not be asked. The files are then left where they are.
	Confirmed bool `json:"confirmed"`
	// Commit is where its branch was. A deleted branch can be made again from it, until git collects it.
	Commit string `json:"commit,omitempty"`
}

func (d *WorktreeRemoved) refs() Refs { return Refs{NodeID: d.NodeID, InvocationID: d.InvocationID} }

// EventType implements [Payload].
func (*WorktreeCreated) EventType() Type { return TypeWorktreeCreated }

// EventType implements [Payload].
func (*WorktreeLost) EventType() Type { return TypeWorktreeLost }

// EventType implements [Payload].
func (*WorktreeRemoved) EventType() Type { return TypeWorktreeRemoved }
