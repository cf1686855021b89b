package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) nodeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Enrol, run, drain and remove nodes"}
	cmd.AddCommand(
		a.enrolCommand(),
		a.runNodeCommand(),
		a.drainCommand(),
		a.undrainCommand(),
		a.doctorCommand(),
		a.presetsCommand(),
		a.removeNodeCommand(),
	)
	return cmd
}

func (a *app) enrolCommand() *cobra.Command {
	var in api.NewEnrolment
	cmd := &cobra.Command{
		Use:     "enrol NAME",
		Aliases: []string{"enroll"},
		Short:   "Print a single-use token for a new node",
		Long: `Print a single-use token. The node trades it for a credential of its own, so the
workspace key never has to be on that machine.`,
		Example: `  muster node enrol mac-mini --tag macos --max-agents 4 > enrolment.txt`,
		Args:    needs("NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			in.Name, in.Tags = args[0], trimEach(in.Tags)
			enrolment, err := c.CreateEnrolment(cmd.Context(), in)
			if err != nil {
				return err
			}
			return a.show(enrolment, func() {
				a.out.Linef("%s", enrolment.Token)
				a.err.Linef("This token enrols %s once, and expires %s. On that machine, set MUSTER_URL, set MUSTER_TOKEN to it, and run:",
					enrolment.Name, term.Ago(enrolment.ExpiresAt.Time))
				a.err.Linef("  muster node run --name %s --data DIR --harness claude", enrolment.Name)
			})
		}),
	}
	flags := cmd.Flags()
	flags.Var((*millis)(&in.TTLMs), "ttl", "how long the token can be used (default 24h)")
	flags.StringSliceVar(&in.Tags, "tag", nil, "give the node this `tag` (repeatable)")
	flags.IntVar(&in.MaxAgents, "max-agents", 0, "cap its agents, whatever the node declares")
	flags.Var(millisOrNever{(*millis)(&in.LostAfterMs)}, "lost-after", "give up its agents after this long offline, or never (default the server's)")
	return cmd
}

func (a *app) removeNodeCommand() *cobra.Command {
	var opts client.RemoveNodeOptions
	cmd := &cobra.Command{
		Use:               "rm NAME|ID",
		Aliases:           []string{"remove"},
		Short:             "Forget a node for good",
		Long:              "Forget a node and end its token. Any agents on it exit as node_lost, unconfirmed.",
		Example:           "  muster node rm old-laptop",
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(nodeNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			removed, err := c.RemoveNode(cmd.Context(), args[0], &opts)
			if err != nil {
				return err
			}
			return a.show(removed, func() { a.out.Linef("%s is removed", removed.Name) })
		}),
	}
	cmd.Flags().BoolVar(&opts.Force, "force", false, "remove it even if it is online")
	return cmd
}

func init() { register(groupRun, (*app).nodeCommand) }
