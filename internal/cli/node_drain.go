package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/term"
)

// drainPoll is how often a node that is being drained is looked at.
const drainPoll = 250 * time.Millisecond

func (a *app) drainCommand() *cobra.Command {
	var (
		wait    bool
		timeout millis
	)
	cmd := &cobra.Command{
		Use:   "drain NAME|ID",
		Short: "Place no more agents on a node; those on it run on",
		Example: `  muster node drain mac-mini
  muster node drain mac-mini --wait --timeout 2h && ssh mac-mini sudo reboot`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(nodeNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if typed(cmd.Flags(), "timeout") && !wait {
				return usagef("--timeout needs --wait")
			}
			n, err := c.DrainNode(cmd.Context(), args[0])
			if err == nil && wait {
				n, err = a.awaitEmpty(cmd.Context(), c, n, timeout.duration())
			}
			return a.showDrained("drained", n, err)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "return only when the node has no agent, and no spawn on its way")
	cmd.Flags().Var(&timeout, "timeout", "give up the wait after this time (default never)")
	return cmd
}

func (a *app) undrainCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "undrain NAME|ID",
		Short:             "Place agents on a drained node again",
		Example:           "  muster node undrain mac-mini",
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(nodeNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			n, err := c.UndrainNode(cmd.Context(), args[0])
			return a.showDrained("undrained", n, err)
		}),
	}
}

func (a *app) showDrained(state string, n api.Node, err error) error {
	if err != nil {
		return err
	}
	return a.show(n, func() { a.out.Linef("%s is %s; agents on it: %d", n.Name, state, n.ActiveAgents) })
}

// awaitEmpty returns a drained node once it holds nothing. It outlasts restarts of the server. A timeout of 0 is none.
func (a *app) awaitEmpty(ctx context.Context, c *client.Client, n api.Node, timeout time.Duration) (api.Node, error) {
	if timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	for said := 0; n.ActiveAgents+n.ReservedSlots > 0; {
		held := n.ActiveAgents + n.ReservedSlots
		if held != said {
			a.err.Linef("%s", term.Faint(fmt.Sprintf("waiting for %s to be empty; agents and spawns on it: %d", n.Name, held)))
			said = held
		}
		select {
		case <-ctx.Done():
			return n, fault.New(fault.OutcomeUnknown, "the wait was over before %s was empty; it stays drained", n.Name)
		case <-time.After(drainPoll):
		}
		switch latest, err := c.Node(ctx, n.ID); {
		case ctx.Err() != nil, err != nil && fault.From(err).Retryable:
		case err != nil:
			return n, err
		case !latest.Drained:
			return n, fmt.Errorf("%s was undrained before it was empty", n.Name)
		case latest.Status == api.NodeOffline && n.Status == api.NodeOffline && n.ActiveAgents > 0 && latest.ActiveAgents == 0:
			return n, fault.New(fault.OutcomeUnknown, "%s is offline, and its agents were given up without proof: they may still be running", n.Name)
		default:
			n = latest
		}
	}
	return n, nil
}
