package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

const (
	// reportTimeout keeps a frozen shim from holding up the agent's hook.
	reportTimeout = 10 * time.Second
	// maxHookBytes bounds a hook's JSON, which can hold a whole file that the agent is writing.
	maxHookBytes = 16 << 20
)

func (a *app) reportCommand() *cobra.Command {
	var report api.Report
	var turn events.Turn
	var hook bool
	cmd := &cobra.Command{
		Use:   "report [idle|working|blocked]",
		Short: "Say what you are doing, from inside an agent or its hooks",
		Long: `Say what you are doing, from inside an agent or its hooks.

The report goes to the agent's shim, so it needs no server. With --hook it is the
JSON in the argument or on standard input, which the harness's hook rules read.`,
		Example: `  muster report working
  muster report blocked --question "Which database?" --option staging --option live
  muster report idle --result "The tests pass."`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: []string{"idle", "working", "blocked"},
		RunE: func(cmd *cobra.Command, args []string) error {
			to := shim.Handle{Dir: os.Getenv(shim.DirVariable)}
			if to.Dir == "" {
				return fmt.Errorf("%s is not set: report is for an agent that a muster node started, and for its hooks", shim.DirVariable)
			}
			if hook {
				return reportHook(cmd, to, args)
			}
			if len(args) > 0 {
				report.State = events.ActivityState(args[0])
			}
			if turn != (events.Turn{}) {
				report.Turn = &turn
			} else if len(args) == 0 {
				return errors.New("give a state, which is idle, working or blocked, or a --result")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), reportTimeout)
			defer cancel()
			return reported(to.Terminal(ctx, wire.TerminalRequest{Op: wire.OpReport, Report: &report}))
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&hook, "hook", false, "read a hook's JSON, from the argument or standard input")
	flags.StringVar(&report.Text, "question", "", "with blocked: the `text` of the question")
	flags.StringVar((*string)(&report.Kind), "kind", "", "with blocked: permission, question, trust or auth")
	flags.StringArrayVar(&report.Options, "option", nil, "with blocked: an `answer` that is taken; repeat for more")
	flags.StringVar((*string)(&turn.Outcome), "outcome", "", "how the turn ended: completed, interrupted or failed")
	flags.StringVar(&turn.Result, "result", "", "the turn's result, as `text`")
	flags.StringVar(&turn.Detail, "detail", "", "why the turn failed or stopped early")
	flags.Int64Var(&turn.Usage.InputTokens, "input-tokens", 0, "tokens that the turn read")
	flags.Int64Var(&turn.Usage.OutputTokens, "output-tokens", 0, "tokens that the turn wrote")
	flags.Float64Var(&turn.Usage.CostUSD, "cost-usd", 0, "what the turn cost")
	return cmd
}

func reportHook(cmd *cobra.Command, to shim.Handle, args []string) (err error) {
	var input []byte
	if len(args) > 0 {
		input = []byte(args[0])
	} else if input, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxHookBytes+1)); err != nil {
		return err
	}
	if len(input) > maxHookBytes {
		return fmt.Errorf("a hook's input is at most %d MiB", maxHookBytes>>20)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), reportTimeout)
	defer cancel()
	if err := reported(to.Hook(ctx, input)); err != nil {
		// As a plain error it exits with 1. An agent takes a hook's status 2 as an order to stop or go on.
		return errors.New(err.Error())
	}
	return nil
}

func reported(outcome shim.Outcome, err error) error {
	if err != nil {
		return fmt.Errorf("reporting to the agent's shim: %w", err)
	}
	if outcome.Failure != nil {
		return outcome.Failure
	}
	return nil
}

func init() { register(groupAgents, (*app).reportCommand) }
