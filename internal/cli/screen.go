package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
)

func (a *app) screenCommand() *cobra.Command {
	var opts client.ScreenOptions
	cmd := &cobra.Command{
		Use:   "screen NAME|ID",
		Short: "Print what an agent's terminal shows now",
		Example: `  muster screen fixer
  muster screen fixer --json --styled`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			screen, err := c.Screen(cmd.Context(), args[0], &opts)
			if err != nil {
				return err
			}
			return a.show(screen, func() { a.out.Quote("", strings.TrimRight(screen.Text, "\n")) })
		}),
	}
	cmd.Flags().BoolVar(&opts.Styled, "styled", false, "with --json, add each row's runs of cells and their colours")
	return cmd
}

func init() { register(groupWatch, (*app).screenCommand) }
