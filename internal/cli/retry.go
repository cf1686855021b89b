package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/names"
)

func (a *app) retryCommand() *cobra.Command {
	var (
		in     api.RetryInput
		detach bool
	)
	cmd := &cobra.Command{
		Use:   "retry JOB|WORKFLOW",
		Short: "Run again what failed, was cancelled or was skipped",
		Long: `Open a job again, or those of a workflow that did not complete, and follow them as
'muster run' does. What completed keeps its result, and does not run again.`,
		Example: `  muster retry T12
  muster retry T12/implement --force    # its node is lost for good: go on without proof`,
		Args:              needs("JOB|WORKFLOW"),
		ValidArgsFunction: a.complete(workAndJobKeys),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			ctx := cmd.Context()
			id, err := findWork(ctx, c, args[0])
			if err != nil {
				return err
			}
			if names.Kind(id) == "wf" {
				w, err := c.RetryWorkflow(ctx, id, in)
				if err != nil {
					return err
				}
				return a.seeThrough(ctx, c, w, detach)
			}
			j, err := c.RetryJob(ctx, id, in)
			if err != nil {
				return err
			}
			return a.seeJobThrough(ctx, c, j, detach)
		}),
	}
	cmd.Flags().BoolVar(&in.Force, "force", false, "do without proof that the last attempt's process is gone")
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the retry is accepted")
	return cmd
}

// seeJobThrough waits for a job that has just been submitted or retried, unless it is to detach.
func (a *app) seeJobThrough(ctx context.Context, c *client.Client, j api.AgentJob, detach bool) error {
	a.warnings(j.Warnings)
	if detach {
		return a.show(j, func() {
			a.out.Linef("%s", j.ID)
			a.err.Linef("Accepted. For its end: muster wait %s", j.ID)
		})
	}
	if j.WaitingFor != "" {
		a.err.Linef("%s waits for %s", j.ID, j.WaitingFor)
	}
	err := a.waitJob(ctx, c, j.ID, false)
	if ctx.Err() != nil {
		return a.detached("job", j.ID)
	}
	return err
}

func init() { register(groupAgents, (*app).retryCommand) }
