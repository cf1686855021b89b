package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) consumersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "consumers", Aliases: []string{"consumer"}, Short: "Manage durable NATS consumers of events"}
	cmd.AddCommand(
		a.createConsumerCommand(),
		&cobra.Command{
			Use: "list", Aliases: []string{"ls"}, Short: "List the consumers, and how far behind each is",
			Example: "  muster consumers list",
			Args:    needs(), RunE: a.withClient(a.listConsumers),
		},
		&cobra.Command{
			Use: "show NAME|ID", Aliases: []string{"get"}, Short: "Show what a NATS client needs to use a consumer",
			Example: "  muster consumers show billing",
			Args:    needs("NAME"),
			RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
				return a.showConsumer(c.Consumer(cmd.Context(), args[0]))
			}),
		},
		&cobra.Command{
			Use: "rotate NAME|ID", Short: "Replace a consumer's token, and keep its position",
			Example: "  muster consumers rotate billing --json",
			Args:    needs("NAME"),
			RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
				return a.showConsumer(c.RotateConsumer(cmd.Context(), args[0]))
			}),
		},
		&cobra.Command{
			Use: "delete NAME|ID", Aliases: []string{"rm"}, Short: "End a consumer and the connections that use it",
			Example: "  muster consumers delete billing",
			Args:    needs("NAME"), RunE: a.withClient(a.deleteConsumer),
		},
	)
	return cmd
}

func (a *app) createConsumerCommand() *cobra.Command {
	var (
		in    api.NewConsumer
		after string
	)
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a consumer, and print its token and what a NATS client needs",
		Example: `  muster consumers create billing --type agent.exited
  muster consumers create archive --after 0 --json`,
		Args: needs("NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			in.Name, in.EventTypes = args[0], trimEach(in.EventTypes)
			if after = strings.TrimSpace(after); after != "" {
				cursor, err := events.ParseCursor(after)
				if err != nil {
					return usagef("--after: %v", err)
				}
				in.After = &cursor
			}
			return a.showConsumer(c.CreateConsumer(cmd.Context(), in))
		}),
	}
	cmd.Flags().StringSliceVar(&in.EventTypes, "type", nil, "give it only events of this `type`, or of a group such as 'node.*' (repeatable)")
	cmd.Flags().StringVar(&after, "after", "", "start after this `cursor`; 0 is the start of the log (default its end)")
	return cmd
}

func (a *app) showConsumer(c api.Consumer, err error) error {
	if err != nil {
		return err
	}
	return a.show(c, func() {
		a.out.Linef("url           %s", strings.Join(c.NATS.URLs, ","))
		a.out.Linef("inbox prefix  %s", c.NATS.InboxPrefix)
		a.out.Linef("api prefix    %s", c.NATS.APIPrefix)
		a.out.Linef("stream        %s", c.NATS.Stream)
		a.out.Linef("consumer      %s", c.NATS.Consumer)
		if c.Token != "" {
			a.out.Linef("token         %s", c.Token)
			a.err.Linef("This token of the consumer %s is shown only this once.", c.Name)
		}
	})
}

func (a *app) listConsumers(cmd *cobra.Command, c *client.Client, _ []string) error {
	consumers, err := c.Consumers(cmd.Context())
	if err != nil {
		return err
	}
	return showList(a, consumers.Items, "No consumers. 'muster consumers create NAME' makes one.",
		term.Row{"NAME", "TYPES", "PENDING", "UNACKNOWLEDGED", "CREATED", "ID"},
		func(c api.Consumer) term.Row {
			types, pending, unacknowledged := "*", "?", "?"
			if len(c.EventTypes) > 0 {
				types = strings.Join(c.EventTypes, ",")
			}
			if p := c.Progress; p != nil {
				pending, unacknowledged = strconv.FormatUint(p.Pending, 10), strconv.Itoa(p.Unacknowledged)
			}
			return term.Row{c.Name, types, pending, unacknowledged, term.Ago(c.CreatedAt.Time), c.ID}
		})
}

func (a *app) deleteConsumer(cmd *cobra.Command, c *client.Client, args []string) error {
	if err := c.DeleteConsumer(cmd.Context(), args[0]); err != nil {
		return err
	}
	return a.show(map[string]string{"consumer": args[0], "status": "deleted"}, func() { a.out.Linef("%s is deleted", args[0]) })
}

func init() { register(groupRun, (*app).consumersCommand) }
