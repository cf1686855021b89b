package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) jobsCommand() *cobra.Command {
	var q client.JobQuery
	cmd := &cobra.Command{
		Use:   "jobs [KEY|ID]",
		Short: "List jobs, newest first, or show one",
		Example: `  muster jobs --status waiting
  muster jobs T12/review --json | jq -r .result`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.complete(jobKeys),
	}
	choiceVar(cmd, &q.Status, "status", "only jobs with this status", jobrow.Statuses...)
	selector := addSelector(cmd, "only jobs with the label `KEY=VALUE`")
	flags := cmd.Flags()
	flags.StringVar(&q.Workflow, "workflow", "", "only those of this workflow")
	flags.StringVar(&q.Group, "group", "", "only those of this group")
	flags.IntVar(&q.Limit, "limit", 0, "the size of a page")
	flags.StringVar(&q.Before, "before", "", "go on from an earlier page")
	addSearch(cmd, &q.Search)
	a.addAt(cmd)

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) == 1 {
			j, err := c.Job(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.show(j, func() { a.printJob(j) })
		}
		labels, err := selector()
		if err != nil {
			return err
		}
		q.Labels = orZero(labels)
		page, err := c.Jobs(cmd.Context(), q)
		if err != nil {
			return err
		}
		a.showMoment(page.At)
		defer a.showNext(page.Next)
		return showList(a, page.Items, "No jobs. 'muster run' and 'muster submit' start some.", jobHeader, jobRow)
	})
	return cmd
}

var jobHeader = term.Row{"ID", "KEY", "STATUS", "ATTEMPTS", "SUBMITTED", "DETAIL"}

func jobRow(j api.AgentJob) term.Row {
	attempts, detail := 0, cmp.Or(j.WaitingFor, orZero(j.Failure).Message)
	if len(j.Attempts) > 0 {
		last := j.Attempts[len(j.Attempts)-1]
		attempts, detail = last.Attempt, cmp.Or(detail, when(j.Status == events.StatusRunning, agentOn(last)))
	}
	return term.Row{j.ID, j.Key, jobStatus(j.Status), attempts, term.Ago(j.CreatedAt.Time), detail}
}

func agentOn(a api.Attempt) string { return a.AgentName + when(a.NodeName != "", " on "+a.NodeName) }

func (a *app) printJob(j api.AgentJob) {
	var needs []string
	for _, need := range j.Needs {
		needs = append(needs, need.Name)
	}
	rows := []term.Row{
		{"ID", j.ID},
		{"Key", j.Key},
		{"Workflow", j.WorkflowID},
		{"Status", jobStatus(j.Status)},
		{"Waiting for", j.WaitingFor},
		{"Unconfirmed", when(!j.Confirmed, "the process of an attempt may still be running")},
		{"Caller", cmp.Or(j.CallerName, "the workspace key")},
		{"Submitted", term.Ago(j.CreatedAt.Time)},
		{"Needs", when(len(needs) > 0, withDetail(strings.Join(needs, ", "), "when "+string(j.When)))},
		{"Group", when(j.Group != "", fmt.Sprintf("%s, %d at a time", j.Group, j.GroupLimit))},
		{"Labels", showLabels(j.Labels)},
		{"Spawn", string(j.Spawn)},
	}
	for _, attempt := range j.Attempts {
		rows = append(rows, term.Row{fmt.Sprint("Attempt ", attempt.Attempt), withDetail(agentOn(attempt)+", "+string(attempt.Status), orZero(attempt.Failure).Message)})
	}
	if j.Failure != nil {
		rows = append(rows, term.Row{"Failure", j.Failure.Error()})
	}
	a.out.Fields(rows...)
	a.out.Quote("  | ", cmp.Or(j.Result, orZero(j.Failure).LogTail))
}

// waitJob reports how a job ended, and gives the exit status that says the same.
func (a *app) waitJob(ctx context.Context, c *client.Client, id string, resultOnly bool) error {
	j, err := c.WaitJob(ctx, id)
	if !j.Status.Ended() || j.ID == "" {
		return err
	}
	err = a.show(j, func() {
		if resultOnly {
			a.out.Verbatim(j.Result)
		} else {
			a.printOutcome(j)
		}
	})
	if err == nil && j.Failure != nil {
		return statusFailed
	}
	return err
}

func jobStatus(status events.JobStatus) term.Styled {
	switch status {
	case events.StatusCompleted:
		return term.Good(string(status))
	case events.StatusFailed, events.StatusCancelled:
		return term.Bad(string(status))
	case events.StatusSkipped:
		return term.Faint(string(status))
	}
	return term.Warn(string(status))
}

func jobKeys(ctx context.Context, c *client.Client) (keys []string) {
	jobs, _ := c.Jobs(ctx, client.JobQuery{})
	for _, j := range jobs.Items {
		keys = append(keys, cmp.Or(j.Key, j.ID))
	}
	return keys
}

func init() { register(groupWatch, (*app).jobsCommand) }
