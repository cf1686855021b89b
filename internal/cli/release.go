package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

func (a *app) releaseCommand() *cobra.Command {
	in := api.ReleaseInput{GraceMs: new(int64(api.DefaultGraceMs))}
	cmd := &cobra.Command{
		Use:   "release NAME|ID",
		Short: "Stop an agent, and wait for proof that it is gone",
		Long: `Stop an agent, or cancel its spawn. The command succeeds only when the node has
proved that no process is left and the roster entry is gone. Repeating it is safe.`,
		Example: `  muster release fixer --reason "pull request merged"
  muster release fixer --force    # its node is down: free the name now (exit status 3)`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(agentNames),
	}
	invoke := a.addInvokeFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&in.Reason, "reason", "", "why, for the agent.exited event")
	flags.Var((*millis)(in.GraceMs), "grace", "the time between TERM and KILL")
	flags.Var((*millis)(&in.DeadlineMs), "deadline", "fail unless proved within this time (default 30s)")
	flags.BoolVar(&in.Force, "force", false, "free the name now, without proof; the process is stopped when its node can be told")
	flags.BoolVar(&in.DeleteAgent, "identity", false, "allow the removal of an identity, which has no process")

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if isID("agt_", args[0]) {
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
