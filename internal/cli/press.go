package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

func (a *app) pressCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "press NAME|ID KEY...",
		Short: "Press keys at an agent's terminal",
		Long: `Press keys at an agent's terminal, whatever it shows: a key can answer a dialog.
To send text use 'muster prompt', and to answer a question 'muster answer'.

A KEY is one character, or a name such as enter, esc, tab, up, down or ctrl+c.
The log records that keys were pressed and by whom, and never which.`,
		Example: `  muster press fixer down down enter`,
		Args: func(cmd *cobra.Command, args []string) error {
			return needs("NAME", "KEY")(cmd, args[:min(len(args), 2)])
		},
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if err := c.Press(cmd.Context(), args[0], args[1:]...); err != nil {
				return err
			}
			return a.show(api.Press{Keys: args[1:]}, func() { a.err.Linef("Pressed. To see what came of it: muster screen %s", args[0]) })
		}),
	}
}

func init() { register(groupAgents, (*app).pressCommand) }
