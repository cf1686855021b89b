package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/node/screen"
)

func (a *app) logsCommand() *cobra.Command {
	var opts client.LogOptions
	cmd := &cobra.Command{
		Use:   "logs NAME|ID",
		Short: "Print an agent's output, also after its exit",
		Example: `  muster logs fixer --follow
  muster logs fixer --offset -2000`,
		Args:              needs("NAME|ID"),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			return a.printLogs(cmd.Context(), c, args[0], opts)
		}),
	}
	cmd.Flags().BoolVarP(&opts.Follow, "follow", "f", false, "go on until the agent exits")
	cmd.Flags().Int64Var(&opts.Offset, "offset", 0, "start at this `byte`, or if negative, so many before the end")
	return cmd
}

func (a *app) printLogs(ctx context.Context, c *client.Client, agent string, opts client.LogOptions) error {
	var text screen.Transcript
	flush := func() { a.out.Quote("", text.Flush()) }
	defer flush()
	next := opts.Offset
	for chunk, err := range c.Logs(ctx, agent, &opts) {
		switch {
		case err != nil && opts.Follow && ctx.Err() != nil:
			return nil // an interrupt is the usual end
		case err != nil:
			return err
		case next >= 0 && chunk.Offset > next:
			flush()
			a.err.Linef("The node no longer keeps the %d bytes that came here.", chunk.Offset-next)
		}
		next = chunk.Next
		switch {
		case a.json:
			err = a.out.JSON(chunk)
		case len(chunk.Data) == 0:
			flush()
		case opts.Follow:
			a.out.Quote("", text.Write(chunk.Data)+text.Glance())
		default:
			a.out.Quote("", text.Write(chunk.Data))
		}
		if err = cmp.Or(err, a.out.Err()); err != nil {
			return err
		}
	}
	return nil
}

func init() { register(groupWatch, (*app).logsCommand) }
