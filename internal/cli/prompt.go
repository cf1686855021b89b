package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) promptCommand() *cobra.Command {
	var in api.PromptInput
	cmd := &cobra.Command{
		Use:   "prompt NAME|ID TEXT",
		Short: "Give an agent a prompt, and print its turn's result",
		Long: `Give an agent a prompt once it is idle, wait for the end of the turn, and print
its last message. A TEXT of - is read from standard input. If the agent asks
something meanwhile, the question is shown, and waits for 'muster answer'.

Exit status: 0 if the turn completed, 1 if it failed or was interrupted.`,
		Example: `  muster prompt fixer "Now add a test for it"
  git diff | muster prompt reviewer - > review.md`,
		Args:              needs("NAME", "TEXT"),
		ValidArgsFunction: a.complete(agentNames),
	}
	invoke := a.addInvokeFlags(cmd)
	cmd.Flags().Var((*millis)(&in.DeadlineMs), "deadline", "fail unless the turn has ended within this time (default 24h)")
	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if in.Text, err = textArgument(args[1]); err != nil {
			return err
		}
		if invoke.noWait {
			return a.accepted(c.StartPrompt(cmd.Context(), args[0], in, &invoke.opts))
		}
		tell := a.activityTeller()
		invoke.opts.Progress = func(inv api.Invocation) { tell(cmd.Context(), c, inv.AgentID) }
		prompted, err := c.Prompt(cmd.Context(), args[0], in, &invoke.opts)
		return a.outcome(prompted.Invocation, err)
	})
	return cmd
}

// textArgument returns an argument, or for "-" standard input.
func textArgument(arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	text, err := readTask("-")
	if err != nil {
		return "", usagef("standard input: %w", err)
	}
	return strings.TrimRight(text, "\n"), nil
}

// activityTeller returns a function that says on stderr what an agent is doing, whenever
// that has changed, unless it is in one of the given states.
func (a *app) activityTeller(unless ...events.ActivityState) func(ctx context.Context, c *client.Client, nameOrID string) {
	var said string
	return func(ctx context.Context, c *client.Client, nameOrID string) {
		agent, err := c.Agent(ctx, nameOrID, nil)
		if err != nil || agent.Activity == nil || slices.ContainsFunc(unless, agent.Is) {
			return // this is only a courtesy: the wait itself reports what goes wrong
		}
		q := orZero(agent.Activity.Question)
		if now := activityWords(agent) + q.ID + q.Text; now != said {
			said = now
			a.printActivity(a.err, agent)
		}
	}
}

// turnOutcome prints the result of a completed prompt, and gives the exit status of its turn.
func (a *app) turnOutcome(inv api.Invocation) error {
	var turn api.PromptOutput
	if err := json.Unmarshal(inv.Output, &turn); err != nil {
		return err
	}
	if !a.json {
		a.out.Quote("", turn.Result)
	}
	if turn.ResultCut {
		a.err.Linef("%s the result was cut at %d KiB", term.Warn("warning:"), api.MaxResultBytes>>10)
	}
	if turn.Outcome != events.TurnCompleted || turn.Detail != "" || turn.Result == "" {
		a.err.Linef("%s", describeTurn(inv.AgentName, turn.Turn))
	}
	if turn.Outcome != events.TurnCompleted {
		return statusFailed
	}
	return nil
}

func init() { register(groupAgents, (*app).promptCommand) }
