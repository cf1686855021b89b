package spec

import (
	"cmp"
	"encoding/json"
	"path/filepath"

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
	if s.Pool != "" {
		return fault.New(fault.InvalidRequest, "worktree cannot be used with pool: a pool destroys its idle nodes, and the work would go with them")
	}
	if s.Cwd != "" && !filepath.IsLocal(s.Cwd) {
		return fault.New(fault.InvalidRequest, "with a worktree, cwd must be a relative path inside it, and %.256q is not", s.Cwd)
	}
	repo, repoErr := names.Repo("worktree.repo", s.Worktree.Repo)
	name, nameErr := names.Worktree("worktree.name", s.Worktree.Name)
	base, baseErr := names.Revision("worktree.base", s.Worktree.Base)
	s.Worktree = &events.Worktree{Repo: repo, Name: name, Base: base}
	return cmp.Or(repoErr, nameErr, baseErr)
}
