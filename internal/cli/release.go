package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/names"
)

func (a *app) releaseCommand() *cobra.Command {
	in := api.ReleaseInput{GraceMs: new(int64(api.DefaultGraceMs))}
	cmd := &cobra.Command{
		Use:   "release NAME|ID|--label KEY=VALUE",
		Short: "Stop an agent, and wait for proof that it is gone",
		Long: `Stop an agent, or cancel its spawn. The command succeeds only when the node has
proved that no process is left and the roster entry is gone. Repeating it is safe.

With --label it names every agent and open spawn that has the labels, and releases
each with a proof of its own. The exit status is that of the worst.`,
		Example: `  muster release fixer --reason "pull request merged"
  muster release --label ticket=T12
  muster release fixer --force    # its node is down: free the name now (exit status 3)`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch labelled := typed(cmd.Flags(), "label"); {
			case labelled && len(args) > 0:
				return usagef("give a name or --label, not both")
			case labelled:
				return nil
			case typed(cmd.Flags(), "dry-run"):
				return usagef("--dry-run needs --label")
			}
			return needs("NAME")(cmd, args)
		},
		ValidArgsFunction: a.complete(agentNames),
	}
	invoke := a.addInvokeFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&in.Reason, "reason", "", "why, for the agent.exited event")
	flags.Var((*millis)(in.GraceMs), "grace", "the time between TERM and KILL")
	flags.Var((*millis)(&in.DeadlineMs), "deadline", "fail unless proved within this time (default 30s)")
	flags.BoolVar(&in.Force, "force", false, "free the name now, without proof; the process is stopped when its node can be told")
	flags.BoolVar(&in.DeleteAgent, "identity", false, "allow the removal of an identity, which has no process")
	selector := addSelector(cmd, "release all that have the label `KEY=VALUE`")
	dryRun := flags.Bool("dry-run", false, "only list what --label selects")

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if labels, err := selector(); err != nil {
			return err
		} else if labels != nil {
			return a.releaseLabelled(cmd.Context(), c, *labels, in, invoke, *dryRun)
		}
		if names.Kind(args[0]) == "agt" {
			in.AgentID = args[0]
		} else {
			in.Name = args[0]
		}
		if invoke.noWait {
			return a.accepted(c.StartRelease(cmd.Context(), in, &invoke.opts))
		}
		released, err := c.Release(cmd.Context(), in, &invoke.opts)
		return a.outcome(released.Invocation, err)
	})
	return cmd
}

func init() { register(groupAgents, (*app).releaseCommand) }
