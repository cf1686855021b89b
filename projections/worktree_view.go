package projections

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

func (w *Worktree) view(n *Node) api.WorktreeInfo {
	out := api.WorktreeInfo{Repo: w.Repo, Name: w.Name, NodeID: w.NodeID, NodeName: n.Name, Path: w.Path, Agents: []string{}, CreatedAt: w.CreatedAt}
	for _, user := range w.Users {
		out.Agents = append(out.Agents, user.AgentName)
	}
	switch {
	case w.Lost || n.Removed:
		out.Status = api.WorktreeLost
	case !n.Online:
		out.Status = api.WorktreeUnreachable
	case w.RemovalID != "":
		out.Status = api.WorktreeRemoving
	case w.Path == "":
		out.Status = api.WorktreeMaking
	default:
		out.Status = api.WorktreeReady
	}
	return out
}

// Worktrees lists the worktrees by repository and name. `repo` and `node` (a name or an id) each narrow the list,
// unless empty.
func (s *Store) Worktrees(repo, node string, page Page) (List[api.WorktreeInfo], error) {
	return list(s, func(db pebble.Reader, out *List[api.WorktreeInfo]) error {
		v, examined := newAgentViewer(db), 0
		err := worktrees.scan(db, span{prefix: liveIndex, after: page.Before}, func(id string, w *Worktree) bool {
			n := v.node(w.NodeID)
			if n != nil && (repo == "" || repo == w.Repo) && (node == "" || node == n.ID || node == n.Name) {
				out.Items = append(out.Items, w.view(n))
			}
			examined++
			return out.goesOn(page, examined, id)
		})
		return errors.Join(err, v.err)
	})
}

// WorktreeView returns one worktree. It fails with fault.WorktreeNotFound.
func (s *Store) WorktreeView(repo, name string) (api.WorktreeInfo, error) {
	return lookup(s, func(db rows) (api.WorktreeInfo, error) {
		w, err := worktrees.read(db, worktreeKey(repo, name))
		if err != nil {
			return api.WorktreeInfo{}, err
		} else if w == nil {
			return api.WorktreeInfo{}, fault.New(fault.WorktreeNotFound, "there is no worktree %.300q", repo+"/"+name)
		}
		n, err := nodes.read(db, w.NodeID)
		if err != nil {
			return api.WorktreeInfo{}, err
		}
		return w.view(n), nil
	})
}
