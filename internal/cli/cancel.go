package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
)

// defaultCancelWait is as long as a release may take.
const defaultCancelWait = millis(api.DefaultReleaseDeadlineMs)

func (a *app) cancelCommand() *cobra.Command {
	var in api.CancelInput
	timeout := defaultCancelWait
	cmd := &cobra.Command{
		Use:   "cancel JOB|WORKFLOW",
		Short: "Cancel a job or a workflow, and wait for proof that nothing of it runs",
		Long: `Cancel a job, or every open job of a workflow, by its key or id. The command
succeeds only when the nodes have proved that no process is left. Repeating it is safe.`,
		Example: `  muster cancel T12 --reason "the ticket was closed"
  muster cancel T12/implement --force    # its node is down: end it now (exit status 3)`,
		Args:              needs("JOB|WORKFLOW"),
		ValidArgsFunction: a.complete(workAndJobKeys),
	}
	cmd.Flags().StringVar(&in.Reason, "reason", "", "why, for the job's failure")
	cmd.Flags().BoolVar(&in.Force, "force", false, "end it now, without proof; the process is stopped when its node can be told")
	cmd.Flags().Var(&timeout, "timeout", "stop waiting for the proof after this time; the cancel stands")

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		id, err := findWork(cmd.Context(), c, args[0])
		if err != nil {
			return err
		}
		cancel := a.cancelJob
		if names.Kind(id) == "wf" {
			cancel = a.cancelWorkflow
		}
		jobs, err := cancel(cmd.Context(), c, id, in, timeout.duration())
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(jobs, func(j api.AgentJob) bool { return !j.Status.Ended() }):
			a.err.Linef("The cancel stands, and nothing more starts. No node has proved yet that the process is gone: --force does without.")
			return statusUnproved
		case slices.ContainsFunc(jobs, func(j api.AgentJob) bool { return !j.Confirmed }):
			return statusUnproved
		}
		return nil
	})
	return cmd
}

func (a *app) cancelJob(ctx context.Context, c *client.Client, id string, in api.CancelInput, wait time.Duration) ([]api.AgentJob, error) {
	j, err := c.CancelJob(ctx, id, in)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeout(ctx, wait)
	defer stop()
	if ended, _ := c.WaitJob(ctx, id); ended.ID != "" { // Its error is the cancel, or the end of the wait.
		j = ended
	}
	return []api.AgentJob{j}, a.show(j, func() { a.printOutcome(j) })
}

func (a *app) cancelWorkflow(ctx context.Context, c *client.Client, id string, in api.CancelInput, wait time.Duration) ([]api.AgentJob, error) {
	w, err := c.CancelWorkflow(ctx, id, in)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeout(ctx, wait)
	defer stop()
	if ended, _ := c.WaitWorkflow(ctx, id); ended.ID != "" {
		w = ended
	}
	return w.Jobs, a.show(w, func() { a.out.Linef("Workflow %s is %s: %s", id, jobStatus(w.Status), countsOf(w.Counts)) })
}

// findWork returns the id of the job or the workflow that has a key or an id.
func findWork(ctx context.Context, c *client.Client, keyOrID string) (string, error) {
	j, jobErr := c.Job(ctx, keyOrID)
	if jobErr != nil && !errors.Is(jobErr, fault.JobNotFound) {
		return "", jobErr
	}
	switch w, err := c.Workflow(ctx, keyOrID); {
	case err != nil && !errors.Is(err, fault.WorkflowNotFound):
		return "", err
	case err == nil && jobErr == nil:
		return "", usagef("%q is the key of both a job and a workflow: give %s or %s", keyOrID, j.ID, w.ID)
	case err == nil:
		return w.ID, nil
	case jobErr == nil:
		return j.ID, nil
	}
	return "", fault.New(fault.JobNotFound, "no job or workflow has the key or id %.128q", keyOrID)
}

func workAndJobKeys(ctx context.Context, c *client.Client) []string {
	return append(workflowKeys(ctx, c), jobKeys(ctx, c)...)
}

func init() { register(groupAgents, (*app).cancelCommand) }
