package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/projections"
)

// maxJobsTold is how many of a workflow's jobs its present state names.
const maxJobsTold = 10

// findWork returns the present state of the job or the workflow with a key or an id, and the trails of its story.
func (t Teller) findWork(wanted, kind string) (api.Story, []projections.Trail, error) {
	rows := t.Store.JobRows()
	if kind != api.StoryWorkflow {
		if j, err := rows.Job(wanted); err == nil {
			return jobNow(shown(t, j)), []projections.Trail{j.Trail}, nil
		} else if !errors.Is(err, fault.JobNotFound) {
			return api.Story{}, nil, err
		}
	}
	w, members, err := rows.WorkflowWithJobs(wanted)
	if kind == api.StoryJob || errors.Is(err, fault.WorkflowNotFound) {
		return api.Story{}, nil, fault.NotFound
	} else if err != nil {
		return api.Story{}, nil, err
	}
	trails := []projections.Trail{w.Trail}
	for _, j := range members {
		trails = append(trails, j.Trail[len(j.Trail)-1:]) // The job's own story has the rest.
	}
	return workflowNow(w, shown(t, members)), trails, nil
}

// tellWork returns the story of a job or a workflow, or fails with fault.NotFound.
func (t Teller) tellWork(ctx context.Context, wanted, kind string) (api.Story, error) {
	story, trails, err := t.findWork(wanted, kind)
	if err != nil {
		return story, err
	}
	c := chronicle{Teller: t, nodes: map[string]*projections.Node{}}
	for _, trail := range trails {
		if err := c.read(ctx, trail, 0, forever); err != nil {
			return story, err
		}
	}
	for _, e := range c.events {
		if id := e.Refs().NodeID; id != "" && c.nodes[id] == nil {
			if c.nodes[id], err = optional(t.Store.Node(id)); err != nil {
				return story, err
			}
		}
	}
	story.Steps, story.Incomplete = c.steps(), c.incomplete
	return story, nil
}

func jobNow(j *jobrow.Job) api.Story {
	story := api.Story{Kind: api.StoryJob, ID: j.JobID, Name: j.Title(), State: jobState(j) + ".", Next: jobAdvice(j)}
	if a := j.Last(); a != nil {
		story.AgentID, story.InvocationID, story.NodeID = a.AgentID, a.InvocationID, a.NodeID
		if a.Failure != nil {
			story.LogTail = a.Failure.LogTail
		}
	}
	if !j.Open() && !j.Confirmed() {
		story.State += " Nothing proves that its process is gone."
	}
	return story
}

func jobState(j *jobrow.Job) string {
	view, name := j.View(), "Job "+cmp.Or(j.Name, j.Title())
	switch a := j.Last(); {
	case view.WaitingFor != "":
		return name + " waits for " + view.WaitingFor
	case j.Status == events.StatusRunning:
		return fmt.Sprintf("%s runs attempt %d, as %s%s", name, a.AttemptRef.Attempt, a.AgentName, labelled(" on ", a.NodeName))
	case j.End != nil:
		return name + " " + jobEnding(j.End)
	}
	return name + " is about to be looked at"
}

func jobEnding(end *events.JobEnded) string {
	how := map[events.JobStatus]string{events.StatusCancelled: "was cancelled", events.StatusSkipped: "was skipped"}[end.Status]
	switch {
	case end.Failure != nil:
		return cmp.Or(how, string(end.Status)) + ": " + end.Failure.Message
	case end.Status == events.StatusSkipped:
		return how + ": its needs did not end as it asked"
	}
	return string(end.Status)
}

func jobAdvice(j *jobrow.Job) string {
	a := j.Last()
	switch {
	case j.QuestionID != "":
		return "To let it start: muster answer " + j.QuestionID + " allow"
	case j.WaitReason == events.WaitProof && j.Cancel == nil:
		return "It goes on by itself once the node returns and proves that. If the machine is gone for good: muster retry --force " + j.JobID
	case j.Open() && j.Cancel != nil:
		return "It ends once the node proves that. To do without: muster cancel --force " + j.JobID
	case j.WaitReason == events.WaitGroup:
		return "'muster jobs --group' with the group's name shows what holds its places. A job that has ended unconfirmed still holds one."
	case j.WaitReason == events.WaitNode:
		return "It starts by itself once a node can take it: free a slot, or bring a node online that fits it."
	case j.Status == events.StatusRunning && a.AgentID != "":
		return "For what the agent is doing: muster why " + a.AgentID
	case !j.Open() && j.Group != "" && j.Uncleared() != nil:
		return "It keeps its place in its group until the node returns. To free that: muster cancel --force " + j.JobID
	case j.End == nil || j.End.Failure == nil:
		return ""
	case a != nil && a.AgentID != "":
		return "For all of the log: muster logs " + a.AgentID + ". To run it again: muster retry " + j.JobID
	}
	return "To run it again: muster retry " + cmp.Or(j.WorkflowID, j.JobID)
}

// workflowNow names the jobs that hold a workflow up or made it fail, and not those that only wait for them.
func workflowNow(w *jobrow.Workflow, members []*jobrow.Job) api.Story {
	story := api.Story{Kind: api.StoryWorkflow, ID: w.WorkflowID, Name: cmp.Or(w.Key, w.Name, w.WorkflowID)}
	sentences := []string{fmt.Sprintf("The workflow is %s, with %d of its %d jobs completed", w.Status, w.Counts.Completed, len(members))}
	inside := map[string]bool{}
	for _, j := range members {
		inside[j.JobID] = true
	}
	for _, j := range members {
		follows := j.WaitReason == events.WaitNeeds && !slices.ContainsFunc(j.Needs, func(need events.JobNeed) bool { return !inside[need.JobID] })
		if j.Status == events.StatusCompleted || j.Status == events.StatusSkipped || follows {
			continue
		}
		if len(sentences) <= maxJobsTold {
			sentences = append(sentences, jobState(j))
		}
		if story.Next == "" || j.QuestionID != "" {
			story.Next = cmp.Or(jobAdvice(j), "For that job's story: muster why "+j.JobID)
		}
	}
	if w.Status == events.StatusFailed || w.Status == events.StatusCancelled {
		story.Next = "To run again what did not complete: muster retry " + w.WorkflowID
	}
	story.State = strings.Join(sentences, ". ") + "."
	return story
}

func tellJob(e events.Event, node string, who actor) string {
	by := labelled(" by ", who.object())
	var name string
	if about, ok := e.Data.(interface{ Job() events.AgentJobRef }); ok {
		name = "Job " + cmp.Or(strings.TrimPrefix(about.Job().Key, about.Job().WorkflowID+"/"), about.Job().JobID)
	}
	switch d := e.Data.(type) {
	case *events.JobSubmitted:
		return name + " was submitted by " + cmp.Or(d.CallerName, who.object(), "the workspace key")
	case *events.JobWaiting:
		return name + " had to wait for " + d.WaitingFor
	case *events.JobApprovalRequested:
		return name + " asked for approval" + aside(d.QuestionID)
	case *events.JobApprovalAnswered:
		return name + " was " + map[bool]string{true: "allowed", false: "denied"}[d.Allowed] + by + aside(d.InvocationID)
	case *events.JobAttemptStarted:
		return fmt.Sprintf("%s began attempt %d, as %s%s", name, d.Attempt, d.AgentName, aside(d.InvocationID))
	case *events.JobAttemptEnded:
		how := "succeeded"
		if d.Failure != nil {
			how = "failed: " + d.Failure.Message
		}
		if !d.Confirmed {
			how += ". Its process may still be running"
		}
		return fmt.Sprintf("Attempt %d, on %s, %s", d.Attempt, node, how)
	case *events.JobAttemptCleared:
		if d.Confirmed {
			return fmt.Sprintf("The process of attempt %d was proved gone", d.Attempt)
		}
		return fmt.Sprintf("%s did without proof that the process of attempt %d is gone", name, d.Attempt)
	case *events.JobCancelRequested:
		if d.OwnerExited { // The actor is then the job's submitter.
			by = ""
		}
		return name + " was to be cancelled" + by + labelled(": ", d.Reason)
	case *events.JobEnded:
		return name + " " + jobEnding(d)
	case *events.JobRetried:
		return name + " was opened again" + by
	case *events.WorkflowSubmitted:
		return fmt.Sprintf("%s submitted the workflow, with %d jobs", cmp.Or(d.CallerName, who.subject(), "The workspace key"), len(d.JobIDs))
	case *events.WorkflowEnded:
		return "The workflow ended as " + string(d.Status)
	case *events.WorkflowRetried:
		return "The workflow was opened again" + by
	}
	return ""
}
