package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) agentsCommand() *cobra.Command {
	var (
		q        client.AgentQuery
		selector func() (*events.Labels, error)
		tree     bool
	)
	cmd := &cobra.Command{
		Use:   "agents [NAME|ID]",
		Short: "List the roster or past agents, or show one",
		Example: `  muster agents --node mac-mini
  muster agents --label ticket=T12 --tree
  muster agents --status exited --limit 20
  muster agents --at 2h
  muster agents fixer --json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if len(args) == 1 {
				agent, err := c.Agent(cmd.Context(), args[0], &client.AgentOptions{IncludeExited: true})
				if err != nil {
					return err
				}
				return a.show(agent, func() { a.printAgent(agent) })
			}
			var err error
			if q.Labels, err = selector(); err != nil {
				return err
			}
			agents, err := c.Agents(cmd.Context(), q)
			if err != nil {
				return err
			}
			a.showMoment(agents.At)
			defer a.showNext(agents.Next)
			if tree && !a.json {
				agents.Items = asTree(agents.Items)
			}
			if q.Status == api.AgentExited {
				return showList(a, agents.Items, "No agent has exited.",
					term.Row{"NAME", "NODE", "HARNESS", "EXITED", "ID", "HOW"},
					func(g api.Agent) term.Row {
						return term.Row{g.Name, g.NodeName, g.Harness, term.Ago(g.ExitedAt.Time), g.ID, howExited(g)}
					})
			}
			return showList(a, agents.Items, "No agents. 'muster spawn' starts one; --status exited lists past ones.",
				term.Row{"NAME", "STATUS", "NODE", "HARNESS", "ACTIVITY", "CPU", "MEMORY", "STARTED", "ID"},
				func(g api.Agent) term.Row {
					return term.Row{g.Name, agentStatus(g), g.NodeName, g.Harness, activityCell(g), cpuCell(g), memoryCell(g), term.Ago(g.CreatedAt.Time), g.ID}
				})
		}),
	}
	choiceVar(cmd, &q.Status, "status", "only agents with this status",
		api.AgentStarting, api.AgentActive, api.AgentStopping, api.AgentUnreachable, api.AgentExited)
	cmd.Flags().StringVar(&q.Node, "node", "", "only agents on this node")
	cmd.Flags().IntVar(&q.Limit, "limit", 0, "the size of a page (default the whole roster, or 200 exited agents)")
	selector = addSelector(cmd, "only agents with the label `KEY=VALUE`")
	cmd.Flags().BoolVar(&tree, "tree", false, "show who spawned whom")
	cmd.Flags().StringVar(&q.Before, "before", "", "go on from an earlier page")
	addSearch(cmd, &q.Search)
	a.addAt(cmd)
	completeFlag(cmd, "node", a.complete(nodeNames))
	return cmd
}

func (a *app) printAgent(g api.Agent) {
	a.out.Fields(
		term.Row{"Name", g.Name},
		term.Row{"ID", g.ID},
		term.Row{"Status", agentStatus(g)},
		term.Row{"Activity", activityField(g)},
		term.Row{"Node", g.NodeName},
		term.Row{"Harness", g.Harness},
		term.Row{"Process", pid(g.PID)},
		term.Row{"Use", describeUse(g)},
		term.Row{"Worktree", worktreeLabel(g.Worktree)},
		term.Row{"Session", g.SessionRef},
		term.Row{"Spawn", g.InvocationID},
		term.Row{"Parent", withDetail(g.ParentID, when(g.Owned, "its owner"))},
		term.Row{"Labels", showLabels(g.Labels)},
		term.Row{"Started", term.Ago(g.CreatedAt.Time)},
		term.Row{"Exited", term.Ago(g.ExitedAt.Time)},
		term.Row{"How", howExited(g)},
		term.Row{"Log", cmp.Or(g.LogPath, orZero(g.Exit).LogPath)},
	)
	if q := orZero(g.Activity).Question; q != nil {
		printQuestion(a.out, *q)
	}
	a.out.Quote("  | ", orZero(g.Exit).LogTail)
}

func agentStatus(g api.Agent) term.Styled {
	switch g.Status {
	case api.AgentActive:
		return term.Good(string(g.Status))
	case api.AgentExited:
		return term.Plain(string(g.Status))
	}
	return term.Warn(string(g.Status))
}

func howExited(g api.Agent) term.Styled {
	if g.Exit == nil {
		return term.Plain("")
	}
	return describeExit(*g.Exit)
}

func init() { register(groupWatch, (*app).agentsCommand) }
