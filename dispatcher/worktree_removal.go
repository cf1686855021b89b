package dispatcher

import (
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// removal is a request to remove a worktree. Only its node can tell whether that would lose work.
type removal struct {
	admission
	in api.RemoveWorktreeInput
}

func newRemoval(r Invoke) (decide.Command, *fault.Error) {
	if r.CallerID != "" {
		return nil, fault.New(fault.Forbidden, "only the workspace key can remove a worktree")
	}
	in, s := input.Read(r.Input), api.RemoveWorktreeInput{}
	input.Take(in, &s.Repo, "repo")
	input.Take(in, &s.Name, "name")
	input.Take(in, &s.Force, "force")
	if err := in.Failure(); err != nil {
		return nil, err
	}
	s.Repo, s.Name = names.Normal(s.Repo), names.Normal(s.Name)
	return &removal{admit(r, events.ActionRemoveWorktree, in), s}, nil
}

func (c *removal) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if earlier, err := c.earlier(tx); err != nil {
		return decide.Outcome{}, err
	} else if earlier != nil {
		return replay(earlier), nil
	}
	w, label := tx.Worktree(c.in.Repo, c.in.Name), c.in.Repo+"/"+c.in.Name
	switch {
	case w == nil:
		return decide.Outcome{}, fault.New(fault.WorktreeNotFound, "there is no worktree %.300q", label)
	case w.RemovalID != "":
		return decide.Outcome{}, fault.New(fault.WorktreeInUse, "%s is being removed already, by %s", label, w.RemovalID)
	case len(w.Users) > 0:
		return decide.Outcome{}, fault.New(fault.WorktreeInUse, "%s is in use by %.1000s: wait for them, or release them", label, userNames(w))
	}
	n := tx.Node(w.NodeID)
	unreachable := outOfReach(w, n)
	if unreachable != nil && !c.in.Force {
		return decide.Outcome{}, unreachable
	}

	v := c.accept(tx, events.InvocationRequested{
		InvocationRef: events.InvocationRef{NodeID: n.ID}, DeadlineMs: api.RemovalDeadlineMs,
		Removal: &events.RemovalTerms{WorktreeRef: w.WorktreeRef, Force: c.in.Force},
	})
	if unreachable != nil {
		tx.RemoveWorktree(v, nil)
	} else {
		tx.Emit(v.Cause, &events.InvocationDispatched{InvocationRef: v.InvocationRef, NodeName: n.Name})
	}
	return decide.Outcome{ID: v.InvocationID}, nil
}

// outOfReach says why a worktree's node cannot be asked to remove it, or returns nil.
func outOfReach(w *projections.Worktree, n *projections.Node) *fault.Error {
	code, why := fault.WorktreeUnavailable, ""
	switch {
	case w.Lost || n.Removed:
		code, why = fault.WorktreeLost, "is lost"
	case !n.Online:
		why = "is offline"
	case n.Capability(wire.CapRepo+w.Repo) == nil:
		why = "no longer lists the repository"
	default:
		return nil
	}
	err := fault.New(code, "%s/%s is on node %s, which %s, so nothing shows that its work is saved. force frees the name and leaves the files", w.Repo, w.Name, n.Name, why)
	err.NodeID = n.ID
	return err
}

func userNames(w *projections.Worktree) string {
	var users []string
	for _, user := range w.Users {
		users = append(users, user.AgentName)
	}
	return strings.Join(users, ", ")
}
