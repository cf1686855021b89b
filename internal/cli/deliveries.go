package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) deliveriesCommand() *cobra.Command {
	var follow, ack bool
	cmd := &cobra.Command{
		Use:   "deliveries",
		Short: "Print what waits in your mailbox",
		Long: `Print the outcomes of your spawns and releases, the exits of their agents, and
messages to you, oldest first. They stay in the mailbox until acknowledged. All
holders of the workspace key share one mailbox. With --json, each line is one delivery.`,
		Example: `  muster deliveries
  muster deliveries --follow --ack --json
  muster deliveries ack del_7_ws_01KD8Z0A1B2C3D4E5F6G7H8J9K`,
		Args: needs(),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			if follow {
				return a.followDeliveries(cmd.Context(), c, ack)
			}
			return a.printDeliveries(cmd.Context(), c, ack)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "wait for more deliveries")
	cmd.Flags().BoolVar(&ack, "ack", false, "acknowledge each delivery once it is printed")
	cmd.AddCommand(a.ackCommand())
	return cmd
}

func (a *app) printDeliveries(ctx context.Context, c *client.Client, ack bool) error {
	for q := (client.DeliveryQuery{Limit: api.MaxDeliveries}); ; {
		page, err := c.Deliveries(ctx, q)
		if err != nil || len(page) == 0 {
			if err == nil && q.After == 0 && !a.json {
				a.err.Linef("The mailbox is empty.")
			}
			return err
		}
		for _, d := range page {
			if err := a.printDelivery(d); err != nil {
				return err
			}
		}
		last := page[len(page)-1]
		if ack {
			err = c.AckThrough(ctx, last.ID)
		}
		if q.After = last.Seq; err != nil || len(page) < q.Limit {
			return err
		}
	}
}

func (a *app) followDeliveries(ctx context.Context, c *client.Client, ack bool) (err error) {
	for d, readErr := range c.FollowDeliveries(ctx) {
		if err = readErr; err == nil {
			err = a.printDelivery(d)
		}
		if err == nil && ack {
			err = c.Ack(ctx, d.ID)
		}
		if err != nil {
			break
		}
	}
	if errors.Is(err, context.Canceled) {
		return nil // an interrupt is how following ends
	}
	return err
}

func (a *app) printDelivery(d api.Delivery) error {
	if a.json {
		return a.out.JSON(d)
	}
	a.out.Linef("%s  %s", term.Faint(d.ID), d.Text)
	return a.out.Err()
}

func (a *app) ackCommand() *cobra.Command {
	var cumulative bool
	cmd := &cobra.Command{
		Use:     "ack ID",
		Short:   "Take a delivery out of your mailbox",
		Example: "  muster deliveries ack \"$id\"",
		Args:    needs("ID"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if cumulative {
				return c.AckThrough(cmd.Context(), args[0])
			}
			return c.Ack(cmd.Context(), args[0])
		}),
	}
	cmd.Flags().BoolVar(&cumulative, "cumulative", false, "take every earlier delivery too")
	return cmd
}

func init() { register(groupWatch, (*app).deliveriesCommand) }
