package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) workflowsCommand() *cobra.Command {
	var q client.WorkflowQuery
	cmd := &cobra.Command{
		Use:   "workflows [KEY|ID]",
		Short: "List workflows, newest first, or show one with its jobs",
		Example: `  muster workflows --status failed
  muster workflows T12`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.complete(workflowKeys),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if len(args) == 1 {
				w, err := c.Workflow(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return a.show(w, func() { a.printWorkflow(w) })
			}
			page, err := c.Workflows(cmd.Context(), q)
			if err != nil {
				return err
			}
			a.showMoment(page.At)
			defer a.showNext(page.Next)
			return showList(a, page.Items, "No workflows. 'muster run' starts one.",
				term.Row{"ID", "KEY", "NAME", "STATUS", "SUBMITTED", "JOBS"},
				func(w api.Workflow) term.Row {
					return term.Row{w.ID, w.Key, w.Name, jobStatus(w.Status), term.Ago(w.CreatedAt.Time), countsOf(w.Counts)}
				})
		}),
	}
	choiceVar(cmd, &q.Status, "status", "only workflows with this status", events.StatusRunning, events.StatusCompleted, events.StatusFailed, events.StatusCancelled)
	cmd.Flags().IntVar(&q.Limit, "limit", 0, "the size of a page")
	cmd.Flags().StringVar(&q.Before, "before", "", "go on from an earlier page")
	addSearch(cmd, &q.Search)
	a.addAt(cmd)
	return cmd
}

func (a *app) printWorkflow(w api.Workflow) {
	a.out.Fields(
		term.Row{"ID", w.ID}, term.Row{"Key", w.Key}, term.Row{"Name", w.Name}, term.Row{"Status", jobStatus(w.Status)},
		term.Row{"Caller", cmp.Or(w.CallerName, "the workspace key")}, term.Row{"Submitted", term.Ago(w.CreatedAt.Time)},
	)
	a.out.Linef("")
	var rows []term.Row
	for _, j := range w.Jobs {
		rows = append(rows, jobRow(j))
	}
	a.out.Table(jobHeader, rows)
}

// countsOf is such as "2 completed, 1 failed".
func countsOf(counts api.JobCounts) string {
	var parts []string
	for _, status := range jobrow.Statuses {
		n := *jobrow.Count(&counts, status)
		parts = append(parts, when(n > 0, fmt.Sprint(n, " ", status)))
	}
	return phrases(parts...)
}

func workflowKeys(ctx context.Context, c *client.Client) (keys []string) {
	workflows, _ := c.Workflows(ctx, client.WorkflowQuery{})
	for _, w := range workflows.Items {
		keys = append(keys, cmp.Or(w.Key, w.ID))
	}
	return keys
}

func init() { register(groupWatch, (*app).workflowsCommand) }
