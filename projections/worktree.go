package projections

import (
	"slices"
	"strings"

	"github.com/muster/muster/events"
)

// Worktree ties a worktree's name to one node. The tie begins when the first spawn that names it is dispatched, so
// that simultaneous spawns all go to the same node. It lapses if those spawns end before the worktree is made.
// Otherwise only a removal ends it.
type Worktree struct {
	events.WorktreeRef
	// MadeBy is the roster entry whose spawn first named it, or "" for a key.
	MadeBy string `json:"made_by,omitempty"`
	// Labels are those of that spawn. A key that is limited by label reaches the worktree by them.
	Labels events.Labels `json:"labels,omitempty"`
	// TiedBy is the id of the event that began the tie.
	TiedBy string `json:"tied_by,omitempty"`
	// Path and Mark are set once the node has made it.
	Path string `json:"path,omitempty"`
	Mark string `json:"mark,omitempty"`
	// Witness identifies the installation that made it or, until then, the one that was first asked to.
	Witness *events.Witness `json:"witness,omitempty"`
	// SetUp says that an agent has started in it, so its setup has succeeded.
	SetUp bool `json:"set_up,omitempty"`
	// InDoubt says that an agent which may have made it exited unconfirmed.
	InDoubt bool `json:"in_doubt,omitempty"`
	// Users are the spawns that were sent for it and may still have, or get, a process. They have no agent ids.
	Users []events.AgentRef `json:"users,omitempty"`
	// RemovalID is the open invocation that removes it, if there is one.
	RemovalID string      `json:"removal_id,omitempty"`
	Lost      bool        `json:"lost,omitempty"`
	CreatedAt events.Time `json:"created_at"`
}

// worktreeKey ignores case, because the disks of macOS do: two such names would share a folder.
func worktreeKey(repo, name string) string { return repo + "/" + strings.ToLower(name) }

func (w *Worktree) key() string { return worktreeKey(w.Repo, w.Name) }

// Houses reports whether an agent runs in the worktree. The agent may be nil.
func (w *Worktree) Houses(a *Agent) bool {
	return a != nil && a.Worktree != nil && worktreeKey(a.Worktree.Repo, a.Worktree.Name) == w.key()
}

var worktrees = define(table[Worktree]{
	name:  "worktree",
	live:  func(*Worktree) bool { return true },
	index: func(w *Worktree) paths { return paths{{"node", w.NodeID, w.key()}} },
})

// Worktree returns the worktree with this name, whatever its case, or nil.
func (s *State) Worktree(repo, name string) *Worktree {
	return worktrees.getLive(s, worktreeKey(repo, name))
}

// WorktreesOn returns a node's worktrees.
func (s *State) WorktreesOn(nodeID string) []*Worktree { return worktrees.all(s, key("node", nodeID)) }

// foldWorktree must follow the folds of agents and invocations, whose rows it reads.
func (s *State) foldWorktree(e events.Event) {
	switch d := e.Data.(type) {
	case *events.InvocationDispatched:
		if named := s.worktreeOf(d.InvocationRef); named != nil {
			s.enterWorktree(e, named, d.CallerID, events.AgentRef{AgentName: d.AgentName, NodeID: d.NodeID, InvocationID: d.InvocationID})
		}
	case *events.AgentRegistered:
		if spawn := s.OpenInvocation(d.InvocationID); spawn != nil && spawn.Spawn != nil && spawn.Spawn.Worktree != nil {
			agents.edit(s, d.AgentID, func(a *Agent) { a.Worktree = spawn.Spawn.Worktree })
		}
	case *events.AgentStarted:
		if a := s.Agent(d.AgentID); a != nil && a.Worktree != nil {
			worktrees.edit(s, worktreeKey(a.Worktree.Repo, a.Worktree.Name), func(w *Worktree) { w.SetUp = true })
		}
	case *events.InvocationRequeued:
		s.leaveWorktree(s.worktreeOf(d.InvocationRef), d.InvocationID, false)
	case *events.InvocationFailed:
		if d.Action == events.ActionRemoveWorktree {
			if r := s.Invocation(d.InvocationID).Removal; r != nil {
				worktrees.edit(s, worktreeKey(r.Repo, r.Name), func(w *Worktree) { w.RemovalID = "" })
			}
		} else if d.AgentID == "" {
			s.leaveWorktree(s.worktreeOf(d.InvocationRef), d.InvocationID, false)
		}
	case *events.AgentExited:
		if a := s.Agent(d.AgentID); a != nil {
			s.leaveWorktree(a.Worktree, d.InvocationID, !d.Confirmed)
		}

	case *events.WorktreeCreated:
		worktrees.edit(s, worktreeKey(d.Repo, d.Name), func(w *Worktree) { w.Path, w.Mark, w.Witness = d.Path, d.Mark, s.witnessOf(d.NodeID) })
	case *events.WorktreeLost:
		worktrees.edit(s, worktreeKey(d.Repo, d.Name), func(w *Worktree) { w.Lost = true })
	case *events.NodeOnline:
		for _, w := range s.WorktreesOn(d.NodeID) {
			if w.Lost {
				worktrees.edit(s, w.key(), func(w *Worktree) { w.Lost = false })
			}
		}
	case *events.InvocationRequested:
		if r := d.Removal; r != nil {
			worktrees.edit(s, worktreeKey(r.Repo, r.Name), func(w *Worktree) { w.RemovalID = d.InvocationID })
		}
	case *events.WorktreeRemoved:
		worktrees.remove(s, worktreeKey(d.Repo, d.Name))
	}
}

// worktreeOf returns the worktree that an invocation names, if it is such a spawn.
func (s *State) worktreeOf(ref events.InvocationRef) *events.Worktree {
	if v := s.Invocation(ref.InvocationID); v != nil && v.Spawn != nil {
		return v.Spawn.Worktree
	}
	return nil
}

func (s *State) witnessOf(nodeID string) *events.Witness {
	if n := s.Node(nodeID); n != nil {
		return n.Witness()
	}
	return nil
}

func (s *State) enterWorktree(e events.Event, named *events.Worktree, callerID string, user events.AgentRef) {
	id := worktreeKey(named.Repo, named.Name)
	if worktrees.getLive(s, id) == nil {
		ref := events.WorktreeRef{Repo: named.Repo, Name: named.Name, NodeID: user.NodeID}
		worktrees.put(s, id, &Worktree{WorktreeRef: ref, TiedBy: e.ID, MadeBy: callerID, Labels: s.Invocation(user.InvocationID).labels(), Witness: s.witnessOf(user.NodeID), CreatedAt: e.Time})
	}
	worktrees.edit(s, id, func(w *Worktree) { w.Users = append(slices.Clip(w.Users), user) })
}

// leaveWorktree takes a spawn off the users of the worktree that it names, which may be nil.
func (s *State) leaveWorktree(named *events.Worktree, spawnID string, unconfirmed bool) {
	if named == nil {
		return
	}
	isSpawn := func(user events.AgentRef) bool { return user.InvocationID == spawnID }
	switch w := s.Worktree(named.Repo, named.Name); {
	case w == nil || !slices.ContainsFunc(w.Users, isSpawn):
	case len(w.Users) == 1 && w.Path == "" && !w.InDoubt && !unconfirmed:
		worktrees.remove(s, w.key())
	default:
		worktrees.edit(s, w.key(), func(w *Worktree) {
			w.Users, w.InDoubt = slices.DeleteFunc(slices.Clone(w.Users), isSpawn), w.InDoubt || unconfirmed
		})
	}
}
