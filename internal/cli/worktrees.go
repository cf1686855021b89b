package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) worktreesCommand() *cobra.Command {
	cmd, list := a.listWorktreesCommand("worktrees", "worktree"), a.listWorktreesCommand("list", "ls")
	cmd.Short = "List and remove the git worktrees that agents run in"
	cmd.AddCommand(list, a.removeWorktreeCommand())
	return cmd
}

func (a *app) listWorktreesCommand(use, alias string) *cobra.Command {
	var q client.WorktreeQuery
	cmd := &cobra.Command{
		Use: use, Aliases: []string{alias}, Short: "List the worktrees",
		Example: "  muster worktrees\n  muster worktrees list --repo app --node mac-mini",
		Args:    needs(),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			worktrees, err := allWorktrees(cmd.Context(), c, q)
			if err != nil {
				return err
			}
			return showList(a, worktrees, "No worktrees. 'muster spawn --worktree REPO/NAME' makes one.",
				term.Row{"WORKTREE", "STATUS", "NODE", "AGENTS", "CREATED", "PATH"},
				func(w api.WorktreeInfo) term.Row {
					return term.Row{w.Repo + "/" + w.Name, worktreeStatus(w.Status), w.NodeName, strings.Join(w.Agents, ","), term.Ago(w.CreatedAt.Time), w.Path}
				})
		}),
	}
	cmd.Flags().StringVar(&q.Repo, "repo", "", "only the worktrees of this repository")
	cmd.Flags().StringVar(&q.Node, "node", "", "only those on this node")
	completeFlag(cmd, "node", a.complete(nodeNames))
	return cmd
}

func allWorktrees(ctx context.Context, c *client.Client, q client.WorktreeQuery) ([]api.WorktreeInfo, error) {
	all := []api.WorktreeInfo{}
	for q.Limit = api.MaxPage; ; {
		page, err := c.Worktrees(ctx, q)
		if all, q.Before = append(all, page.Items...), page.Next; err != nil || page.Next == "" {
			return all, err
		}
	}
}

func worktreeStatus(status api.WorktreeStatus) term.Styled {
	switch status {
	case api.WorktreeReady:
		return term.Good(string(status))
	case api.WorktreeLost:
		return term.Bad(string(status))
	}
	return term.Warn(string(status))
}

func (a *app) removeWorktreeCommand() *cobra.Command {
	var in api.RemoveWorktreeInput
	cmd := &cobra.Command{
		Use: "rm REPO/NAME", Aliases: []string{"remove"}, Short: "Remove a worktree, unless that would lose work",
		Long: `Remove a worktree, and its branch if muster made that. A worktree with changes,
or with commits that no other branch has, is refused, and the work is named.
One that an agent runs in is refused even with --force.`,
		Example: `  muster worktrees rm app/T12
  muster worktrees rm app/T12 --force    # throw its work away`,
		Args:              needs("REPO/NAME"),
		ValidArgsFunction: a.complete(worktreeNames),
	}
	invoke := a.addInvokeFlags(cmd)
	cmd.Flags().BoolVar(&in.Force, "force", false, "throw unsaved work away; if the node cannot be asked, free the name and leave the files (exit status 3)")
	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if in.Repo, in.Name, _ = strings.Cut(args[0], "/"); in.Repo == "" || in.Name == "" {
			return usagef("%q is not a worktree: write it as REPO/NAME, as 'muster worktrees' lists it", args[0])
		}
		if invoke.noWait {
			return a.accepted(c.StartRemoveWorktree(cmd.Context(), in, &invoke.opts))
		}
		removed, err := c.RemoveWorktree(cmd.Context(), in, &invoke.opts)
		return a.outcome(removed.Invocation, err)
	})
	return cmd
}

func worktreeNames(ctx context.Context, c *client.Client) (names []string) {
	worktrees, _ := allWorktrees(ctx, c, client.WorktreeQuery{})
	for _, w := range worktrees {
		names = append(names, w.Repo+"/"+w.Name)
	}
	return names
}

// describeRemoval says in a line what became of a worktree.
func describeRemoval(r events.WorktreeRemoved, node string) term.Styled {
	label := r.Repo + "/" + r.Name
	if !r.Confirmed {
		return term.Warn(label + " was given up, unconfirmed: the name is free, and the files stay on " + node)
	}
	return term.Plain(withDetail(label+" was removed from "+node, when(r.Commit != "", "its branch was at "+r.Commit)))
}

func init() { register(groupAgents, (*app).worktreesCommand) }
