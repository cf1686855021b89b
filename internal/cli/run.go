package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/cli/workflowfile"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) runCommand() *cobra.Command {
	var check, detach bool
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a workflow file, show its progress, and print its results",
		Long: `Submit the jobs of a workflow file, follow them, and print their results. The
workflow runs on the server: interrupting this command only stops following it.

With --key, a second run finds the first workflow and follows that.

Exit status: 0 if no job failed or was cancelled, 1 if one was, 2 if the file is
bad, 3 if the end was not seen.`,
		Example: `  muster run ticket.toml --input ticket=T12 --key T12
  muster run ticket.toml --input ticket=T12 --check`,
		Args: needs("FILE"),
	}
	load, key := addInputFlag(cmd), addKeyFlag(cmd, "workflow")
	flags := cmd.Flags()
	flags.BoolVar(&check, "check", false, "only check the file, with no server")
	flags.BoolVar(&detach, "detach", false, "print the workflow's id once it is accepted, and return")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := load(args[0])
		if in.Key = key(); err != nil {
			return err
		}
		if check {
			return a.show(map[string]int{"jobs": len(in.Jobs)}, func() { a.out.Linef("%s is valid. Jobs: %d", args[0], len(in.Jobs)) })
		}
		return a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			w, err := c.SubmitWorkflow(cmd.Context(), in)
			if err != nil {
				return err
			}
			return a.seeThrough(cmd.Context(), c, w, detach)
		})(cmd, args)
	}
	return cmd
}

// addInputFlag adds --input. The function that it returns loads a workflow file with those inputs.
func addInputFlag(cmd *cobra.Command) func(path string) (api.WorkflowInput, error) {
	var given []string
	cmd.Flags().StringArrayVar(&given, "input", nil, "fill the workflow's {{inputs.NAME}} by `NAME=VALUE`; NAME alone passes your variable, and keeps it out of argv (repeatable)")
	return func(path string) (api.WorkflowInput, error) {
		inputs, err := pairs("input", given, os.LookupEnv)
		if err != nil {
			return api.WorkflowInput{}, err
		}
		in, err := workflowfile.Load(path, inputs)
		if err != nil {
			return in, usageError{err}
		}
		return in, nil
	}
}

// seeThrough follows a workflow that has just been submitted or retried, unless it is to detach.
func (a *app) seeThrough(ctx context.Context, c *client.Client, w api.Workflow, detach bool) error {
	a.warnings(w.Warnings)
	if detach {
		return a.show(w, func() {
			a.out.Linef("%s", w.ID)
			a.err.Linef("Accepted. To follow it: muster wait %s", w.ID)
		})
	}
	return a.waitWorkflow(ctx, c, w.ID)
}

func (a *app) waitWorkflow(ctx context.Context, c *client.Client, id string) error {
	w, err := a.followWorkflow(ctx, c, id)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return a.detached("workflow", id)
	} else if err != nil {
		return err
	}
	if err := a.showResults(w); err != nil {
		a.err.Linef("To run again what did not complete: muster retry %s", w.ID)
		return err
	}
	return nil
}

// detached says what an interrupted wait leaves behind.
func (a *app) detached(kind, id string) error {
	a.err.Linef("Detached: the %s goes on.\n  To follow it: muster wait %s\n  To cancel it: muster cancel %s", kind, id, id)
	return statusUnproved
}

// showResults prints how a workflow's jobs ended, and gives the exit status that says the same.
func (a *app) showResults(w api.Workflow) error {
	err := a.show(w, func() {
		for _, j := range w.Jobs {
			a.printOutcome(j)
		}
		a.out.Linef("Workflow %s %s: %s", cmp.Or(w.Key, w.Name, w.ID), jobStatus(w.Status), countsOf(w.Counts))
	})
	if err == nil && w.Status != events.StatusCompleted {
		return statusFailed
	}
	return err
}

// printOutcome prints an ended job's status and result, and the end of its log if it failed.
func (a *app) printOutcome(j api.AgentJob) {
	failure := orZero(j.Failure)
	a.out.Linef("%s %s%s%s", cmp.Or(j.Name, j.Key, j.ID), jobStatus(j.Status), when(failure.Message != "", ": "+failure.Message),
		term.Warn(when(!j.Confirmed, " (unconfirmed: its process may still be running)")))
	a.out.Quote("  | ", cmp.Or(j.Result, failure.LogTail))
	if j.ResultCut {
		a.out.Linef("  %s", term.Warn("The result was cut."))
	}
}

func (a *app) warnings(warnings []string) {
	for _, warning := range warnings {
		a.err.Linef("%s %s", term.Warn("warning:"), warning)
	}
}

func init() { register(groupAgents, (*app).runCommand) }
