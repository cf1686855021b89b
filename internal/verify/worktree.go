package verify

import (
	"strings"

	"github.com/muster/muster/events"
)

// worktree is a name that is tied to a node.
type worktree struct {
	nodeID string
	// made says that the node has reported it, and inDoubt that an agent which may have made it exited unconfirmed.
	made, inDoubt bool
	// users are the ids of the spawns that were sent for it and may have a process.
	users map[string]bool
	// removal is the open invocation that removes it.
	removal *events.InvocationRequested
}

// worktrees are those that are tied, by their label, and the label that each user or removal is about.
type worktrees struct {
	tied map[string]*worktree
	of   map[string]string
}

func worktreeLabel(repo, name string) string { return repo + "/" + strings.ToLower(name) }

// checkWorktree must come before checkInvocation, which forgets an invocation at its end.
func (c *Checker) checkWorktree() {
	switch d := c.event.Data.(type) {
	case *events.InvocationDispatched:
		if v := c.invocations[d.InvocationID]; v != nil && v.spawn != nil && v.spawn.Worktree != nil {
			c.enterWorktree(worktreeLabel(v.spawn.Worktree.Repo, v.spawn.Worktree.Name), d)
		}
	case *events.InvocationRequeued:
		c.leaveWorktree(d.InvocationID, true)
	case *events.InvocationFailed:
		if v := c.invocations[d.InvocationID]; v != nil && v.AgentID == "" {
			c.leaveWorktree(d.InvocationID, true)
		}
	case *events.AgentExited:
		c.leaveWorktree(d.InvocationID, d.Confirmed)
	case *events.InvocationRequested:
		if d.Removal != nil {
			c.requestRemoval(d)
		}
	case *events.InvocationCompleted:
		if label := c.worktrees.of[d.InvocationID]; d.Action == events.ActionRemoveWorktree {
			c.byCommitEnd(func() bool { return c.worktrees.of[d.InvocationID] == "" }, Worktrees, "the removal of %s completed, and it was not removed", label)
		}
	case *events.WorktreeCreated:
		if w := c.worktree(d.WorktreeRef); w.made {
			c.violation(Worktrees, "%s/%s was made a second time", d.Repo, d.Name)
		} else {
			w.made = true
		}
	case *events.WorktreeLost:
		if n := c.nodes[c.worktree(d.WorktreeRef).nodeID]; n != nil && n.online {
			c.violation(Worktrees, "%s/%s is called lost, and its node is online", d.Repo, d.Name)
		}
	case *events.WorktreeRemoved:
		c.removeWorktree(d)
	}
}

// worktree returns the worktree that an event is about, or reports that its node has none such.
func (c *Checker) worktree(ref events.WorktreeRef) *worktree {
	w := c.worktrees.tied[worktreeLabel(ref.Repo, ref.Name)]
	if w == nil || w.nodeID != ref.NodeID {
		c.violation(Worktrees, "node %s does not have the worktree %s/%s", ref.NodeID, ref.Repo, ref.Name)
		return &worktree{}
	}
	return w
}

func (c *Checker) enterWorktree(label string, d *events.InvocationDispatched) {
	w := c.worktrees.tied[label]
	switch {
	case w == nil:
		w = &worktree{nodeID: d.NodeID, users: map[string]bool{}}
		c.worktrees.tied[label] = w
	case w.nodeID != d.NodeID:
		c.violation(Worktrees, "spawn %s went to node %s, and its worktree %s is on node %s", d.InvocationID, d.NodeID, label, w.nodeID)
	case w.removal != nil:
		c.violation(Worktrees, "spawn %s was sent into %s during its removal", d.InvocationID, label)
	}
	w.users[d.InvocationID], c.worktrees.of[d.InvocationID] = true, label
}

// leaveWorktree ends a spawn's use of a worktree, or a removal that failed. A name that nothing was made for is then free.
func (c *Checker) leaveWorktree(invocationID string, proved bool) {
	label := c.worktrees.of[invocationID]
	delete(c.worktrees.of, invocationID)
	switch w := c.worktrees.tied[label]; {
	case w == nil:
	case w.removal != nil && w.removal.InvocationID == invocationID:
		w.removal = nil
	default:
		delete(w.users, invocationID)
		if w.inDoubt = w.inDoubt || !proved; len(w.users) == 0 && !w.made && !w.inDoubt {
			delete(c.worktrees.tied, label)
		}
	}
}

func (c *Checker) requestRemoval(d *events.InvocationRequested) {
	w := c.worktree(d.Removal.WorktreeRef)
	if len(w.users) > 0 {
		c.violation(Worktrees, "the removal of %s/%s was accepted while %d agents use it", d.Removal.Repo, d.Removal.Name, len(w.users))
	}
	w.removal, c.worktrees.of[d.InvocationID] = d, worktreeLabel(d.Removal.Repo, d.Removal.Name)
}

func (c *Checker) removeWorktree(d *events.WorktreeRemoved) {
	label := worktreeLabel(d.Repo, d.Name)
	switch asked := c.worktree(d.WorktreeRef).removal; {
	case asked == nil || asked.InvocationID != d.InvocationID:
		c.violation(Worktrees, "%s was removed, and no open invocation asks for that", label)
	case !asked.Removal.Force && (d.Forced || !d.Confirmed):
		c.violation(Worktrees, "%s was removed without its node's word that the work is saved, and without force", label)
	}
	delete(c.worktrees.tied, label)
	delete(c.worktrees.of, d.InvocationID)
}
