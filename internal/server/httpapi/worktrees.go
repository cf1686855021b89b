package httpapi

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

func worktreeRoutes() []Route {
	readers := Members.OrScope(api.ScopeNodes)
	return []Route{
		List(Route{
			Pattern: "GET /v1/worktrees", Name: "list-worktrees", Access: readers, Summary: "List a page of the worktrees",
			Query: []Param{
				{Name: "repo", Doc: "Only those of this repository."},
				{Name: "node", Doc: "Only those on this node, by name or id."}, atParam, LimitParam, BeforeParam,
			},
		}, func(c *Call) (projections.List[api.WorktreeInfo], error) {
			return c.Store().Worktrees(names.Normal(c.Query("repo")), c.Query("node"), c.Page())
		}),
		Data(Route{
			Pattern: "GET /v1/worktrees/{repo}/{name}", Name: "get-worktree", Access: readers, Summary: "Read a worktree", Query: []Param{atParam},
		}, func(c *Call) (api.WorktreeInfo, error) {
			return c.Store().WorktreeView(c.Path("repo"), c.Path("name"))
		}),
		Data(Route{
			Pattern: "DELETE /v1/worktrees/{repo}/{name}", Name: "remove-worktree", Access: Operator, Idempotent: true,
			Summary: "Ask for the removal of a worktree, and get the invocation",
			Query:   []Param{{Name: "force", Kind: Flag, Doc: "Throw unsaved work away. If the node cannot be asked, free the name and leave the files."}, WaitParam},
		}, func(c *Call) (api.Invocation, error) {
			input := api.RemoveWorktreeInput{Repo: c.Path("repo"), Name: c.Path("name"), Force: c.Flag("force")}
			return c.Invoke(events.ActionRemoveWorktree, wire.JSON(input), c.Wait())
		}),
	}
}
