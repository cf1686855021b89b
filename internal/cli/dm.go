package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

func (a *app) dmCommand() *cobra.Command {
	var opts client.MessageOptions
	cmd := &cobra.Command{
		Use:   "dm NAME|ID TEXT",
		Short: "Send a message to an agent's input, or to an identity",
		Long: `Put a message in the mailbox of an agent or an identity. An agent gets it on its
input, as soon as its node can be reached. A TEXT of - is read from standard input.`,
		Example: `  muster dm fixer "the tests on main are green again"
  git diff | muster dm reviewer -`,
		Args:              needs("NAME", "TEXT"),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			text, err := textArgument(args[1])
			if err != nil {
				return err
			}
			in := api.NewMessage{To: args[0], Text: text}
			sent, err := c.SendMessage(cmd.Context(), in, &opts)
			if err != nil {
				return err
			}
			return a.show(sent, func() { a.out.Linef("Queued for %s as %s", in.To, sent.ID) })
		}),
	}
	cmd.Flags().StringVar(&opts.IdempotencyKey, "idempotency-key", "", "send one message however often the command is repeated with this `key`")
	return cmd
}

func init() { register(groupAgents, (*app).dmCommand) }
