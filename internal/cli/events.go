package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
)

func (a *app) eventsCommand() *cobra.Command {
	var (
		q      = client.EventQuery{Limit: api.MaxPage}
		after  string
		types  []string
		limit  int
		follow bool
	)
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Print the log of events, and follow it",
		Long: `Print events in order, from the start of the log, --after or --since. With --json,
each line is one CloudEvent. --follow survives restarts of the server and misses nothing.`,
		Example: `  muster events --follow --after latest
  muster events --type agent.exited,node.status.* --json
  muster events --agent fixer --since 2h --until 09:30`,
		Args: needs(),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
			ctx := cmd.Context()
			if q.Since != nil && after != "" {
				return usagef("give --since or --after, not both")
			} else if q.Since == nil {
				if q.After, err = startOfEvents(ctx, c, after); err != nil {
					return err
				}
			}
			for _, pattern := range trimEach(types) {
				q.Types = append(q.Types, events.Type(pattern))
			}
			read := c.History
			if follow {
				read = c.Follow
			}
			printer := a.newEventPrinter()
			if !a.json {
				printer.learnNodes(ctx, c)
			}
			for e, err := range read(ctx, q) {
				if follow && errors.Is(err, context.Canceled) {
					return nil // an interrupt is how following ends
				} else if err != nil {
					return err
				}
				if err := printer.print(e); err != nil {
					return err
				}
				if limit--; limit == 0 {
					break
				}
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "wait for more events")
	flags.StringVar(&after, "after", "", "start after this sequence or `cursor`, or with \"latest\" at the end")
	momentVar(cmd, &q.Since, "since", "start at")
	momentVar(cmd, &q.Until, "until", "end at")
	flags.StringSliceVar(&types, "type", nil, "only this `type`, or a pattern such as node.* (repeatable)")
	flags.StringVar(&q.Agent, "agent", "", "only events about this agent")
	flags.StringVar(&q.Node, "node", "", "only events about this node")
	flags.StringVar(&q.Invocation, "invocation", "", "only events about this invocation")
	flags.IntVar(&limit, "limit", 0, "stop after this many events")
	completeFlag(cmd, "agent", a.complete(agentNames))
	completeFlag(cmd, "node", a.complete(nodeNames))
	return cmd
}

func startOfEvents(ctx context.Context, c *client.Client, after string) (events.Cursor, error) {
	switch after {
	case "latest":
		return c.Latest(ctx)
	case "", "earliest":
		return c.Earliest(ctx)
	}
	cursor, err := events.ParseCursor(after)
	if err != nil {
		return cursor, usagef("--after %q is not a sequence, a cursor or \"latest\"", after)
	}
	return cursor, nil
}

func init() { register(groupWatch, (*app).eventsCommand) }
