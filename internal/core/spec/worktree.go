package spec

import (
	"cmp"
	"encoding/json"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
)

// decodeWorktree accepts an object that has some of a worktree's fields, and no others.
func decodeWorktree(raw json.RawMessage) (*events.Worktree, bool) {
	in, w := input.Read(raw), &events.Worktree{}
	input.Take(in, &w.Repo, "repo")
	input.Take(in, &w.Name, "name")
	input.Take(in, &w.Base, "base")
	return w, in.Failure() == nil && in.Extra() == nil && *w != events.Worktree{}
}

func (s *Spawn) checkWorktree() *fault.Error {
	if s.Worktree == nil {
		return nil
	}
	repo, repoErr := names.Clean("worktree.repo", s.Worktree.Repo)
	name, nameErr := names.Clean("worktree.name", s.Worktree.Name)
	s.Worktree = &events.Worktree{Repo: repo, Name: name, Base: names.Normal(s.Worktree.Base)}
	return cmp.Or(repoErr, nameErr)
}
