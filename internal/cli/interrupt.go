package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

func (a *app) interruptCommand() *cobra.Command {
	var in api.InterruptInput
	cmd := &cobra.Command{
		Use:   "interrupt NAME|ID",
		Short: "End an agent's turn, and leave the agent running",
		Long: `End an agent's turn, as pressing Esc would. A question that it is asking is
dismissed. An agent that is idle is left alone.`,
		Example:           `  muster interrupt fixer && muster prompt fixer "Leave the tests alone"`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			out, err := c.Interrupt(cmd.Context(), args[0], in, &client.InvokeOptions{Progress: a.progress()})
			return a.outcome(out.Invocation, err)
		}),
	}
	cmd.Flags().Var((*millis)(&in.DeadlineMs), "deadline", "fail unless the agent has stopped within this time (default 30s)")
	return cmd
}

func init() { register(groupAgents, (*app).interruptCommand) }
