package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) invocationsCommand() *cobra.Command {
	var (
		q        client.InvocationQuery
		selector func() (*events.Labels, error)
	)
	cmd := &cobra.Command{
		Use:   "invocations [ID]",
		Short: "List spawns and releases, newest first, or show one",
		Example: `  muster invocations --status failed
  muster invocations --agent fixer --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if len(args) == 1 {
				inv, err := c.Invocation(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return a.show(inv, func() { a.printInvocation(inv) })
			}
			var err error
			if q.Labels, err = selector(); err != nil {
				return err
			}
			page, err := c.Invocations(cmd.Context(), q)
			if err != nil {
				return err
			}
			a.showMoment(page.At)
			defer a.showNext(page.Next)
			return showList(a, page.Items, "No invocations.",
				term.Row{"ID", "ACTION", "AGENT", "NODE", "STATUS", "ASKED", "TOOK", "DETAIL"},
				func(inv api.Invocation) term.Row {
					return term.Row{inv.ID, inv.Action, inv.AgentName, inv.NodeName, invocationStatus(inv),
						term.Ago(inv.CreatedAt.Time), took(inv), cmp.Or(string(orZero(inv.Failure).Code), inv.WaitingFor)}
				})
		}),
	}
	choiceVar(cmd, &q.Status, "status", "only invocations with this status", api.Pending, api.Dispatched, api.Completed, api.Failed)
	flags := cmd.Flags()
	flags.StringVar(&q.Action, "action", "", "only this action, such as spawn or release")
	flags.StringVar(&q.Agent, "agent", "", "only those about this agent")
	flags.StringVar(&q.Node, "node", "", "only those sent to this node")
	selector = addSelector(cmd, "only spawns with the label `KEY=VALUE`")
	flags.IntVar(&q.Limit, "limit", 0, "the size of a page")
	flags.StringVar(&q.Before, "before", "", "go on from an earlier page")
	addSearch(cmd, &q.Search)
	a.addAt(cmd)
	completeFlag(cmd, "agent", a.complete(agentNames))
	completeFlag(cmd, "node", a.complete(nodeNames))
	return cmd
}

func (a *app) printInvocation(inv api.Invocation) {
	failure := orZero(inv.Failure)
	rows := []term.Row{
		{"ID", inv.ID},
		{"Action", inv.Action},
		{"Status", invocationStatus(inv)},
		{"Waiting for", inv.WaitingFor},
		{"Caller", cmp.Or(orZero(inv.CallerName), "the workspace key")},
		{"Agent", withDetail(inv.AgentName, inv.AgentID)},
		{"Node", inv.NodeName},
		{"Labels", showLabels(inv.Labels)},
		{"Asked", term.Ago(inv.CreatedAt.Time)},
		{"Deadline", when(!inv.Status.Ended(), term.Ago(inv.DeadlineAt.Time))},
		{"Took", took(inv)},
		{"Input", string(inv.Input)},
		{"Output", when(inv.Status == api.Completed, string(inv.Output))},
		{"Failure", orZero(inv.Error)},
		{"Process", ending(failure.ExitCode, failure.Signal)},
		{"Log", failure.LogPath},
	}
	passedOver := inv.PassedOver
	if len(passedOver) == 0 {
		passedOver = failure.PassedOver
	}
	for _, p := range passedOver {
		rows = append(rows, term.Row{"Passed over", p.NodeName + ": " + withDetail(p.Reason, p.Detail)})
	}
	a.out.Fields(rows...)
	a.out.Quote("  | ", failure.LogTail)
}

func invocationStatus(inv api.Invocation) term.Styled {
	switch inv.Status {
	case api.Completed:
		return term.Good(string(inv.Status))
	case api.Failed:
		return term.Bad(string(inv.Status))
	}
	return term.Warn(string(inv.Status))
}

func took(inv api.Invocation) string {
	return when(inv.DurationMs != nil, term.Millis(orZero(inv.DurationMs)))
}

func init() { register(groupWatch, (*app).invocationsCommand) }
