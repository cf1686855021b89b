package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) waitCommand() *cobra.Command {
	var timeout millis
	var until activityStates
	var resultOnly bool
	cmd := &cobra.Command{
		Use:   "wait NAME|ID",
		Short: "Wait for an agent's exit or activity, or the end of an invocation, job or workflow",
		Long: `Wait for an agent's exit or an invocation's end, even one that has happened
already. A name means its latest launch. The wait survives restarts of the server.
A job or a workflow is given by its id, and is reported as 'muster run' does.

The agent's result, if it has one, is printed after the line on how it ended.

Exit status: 0 if the agent completed or was released, 1 if it crashed, passed a
limit, ended with its owner or never started, 3 if how it ended is not known or
the wait ran out.

With --until it waits for the agent's activity instead, and prints its question,
or the result of its last turn. The status is 1 if the agent exits first.`,
		Example: `  muster wait fixer --timeout 2h
  muster wait fixer --result >review.md
  muster wait fixer --until idle,blocked
  muster wait fixer --json | jq .exit_code
  muster wait "$(muster spawn claude --name fixer --no-wait)"`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, timeout.duration())
				defer cancel()
			}
			wait := func(ctx context.Context, c *client.Client, name string) error {
				return a.waitExit(ctx, c, name, resultOnly)
			}
			switch invocation := names.Kind(args[0]) == "inv"; {
			case names.Kind(args[0]) == "wf" && len(until) == 0:
				wait = a.waitWorkflow
			case names.Kind(args[0]) == "job" && len(until) == 0:
				wait = func(ctx context.Context, c *client.Client, id string) error { return a.waitJob(ctx, c, id, resultOnly) }
			case invocation && len(until) > 0:
				return usagef("--until is for an agent, and %s is an invocation", args[0])
			case invocation:
				wait = a.waitInvocation
			case len(until) > 0:
				wait = a.waitUntil(until, resultOnly)
			}
			err := wait(ctx, c, args[0])
			if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
				if len(until) > 0 {
					return fault.New(fault.OutcomeUnknown, "the wait was over before %s was seen to be %s", args[0], &until)
				}
				return fault.New(fault.OutcomeUnknown, "the wait was over before the end of %s was seen", args[0])
			}
			return err
		}),
	}
	cmd.Flags().Var(&timeout, "timeout", "give up after this time (default never)")
	cmd.Flags().Var(&until, "until", "wait until the agent is idle, working or blocked, or any of several, with commas between")
	completeFlag(cmd, "until", cobra.FixedCompletions(awaitable, cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().BoolVar(&resultOnly, "result", false, "print only the agent's result, exactly as it was written")
	return cmd
}

func (a *app) waitInvocation(ctx context.Context, c *client.Client, id string) error {
	return a.outcome(c.WaitInvocation(ctx, id, &client.WaitOptions{Progress: a.progress()}))
}

func (a *app) waitExit(ctx context.Context, c *client.Client, name string, resultOnly bool) error {
	notice := time.AfterFunc(time.Second, func() { a.err.Linef("%s", term.Faint("waiting for "+name+" to exit")) })
	exit, err := c.WaitExit(ctx, name)
	notice.Stop()
	if err != nil {
		return err
	}
	if err := a.show(exit, func() { a.printExit(exit, resultOnly) }); err != nil {
		return err
	}
	switch {
	case !exit.Confirmed:
		return statusUnproved
	case exit.Reason == events.ExitCompleted, exit.Reason == events.ExitReleased:
		return nil
	case exit.Reason == events.ExitCrashed, exit.Reason == events.ExitSpawnFailed, exit.Reason == events.ExitTimedOut, exit.Reason == events.ExitOutOfMemory,
		exit.Reason == events.ExitOwnerExited:
		a.err.Fields(term.Row{"  Log", exit.LogPath})
		a.err.Quote("  | ", exit.LogTail)
		return statusFailed
	}
	return statusUnproved // it is gone, and its node did not say how
}

func init() { register(groupAgents, (*app).waitCommand) }
