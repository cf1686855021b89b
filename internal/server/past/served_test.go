package past_test

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/projections"
)

// cast is what a whole log names. Each is asked for at every moment, so also before it exists.
type cast struct{ agents, names, nodes, invocations, jobs, workflows, parents []string }

func castOf(log []events.Event) (c cast) {
	seen := map[string]bool{"": true}
	note := func(list *[]string, name string) {
		if !seen[name] {
			seen[name], *list = true, append(*list, name)
		}
	}
	for _, e := range log {
		switch d := e.Data.(type) {
		case *events.AgentRegistered:
			note(&c.agents, d.AgentID)
			note(&c.names, d.AgentName)
		case *events.NodeEnrolled:
			note(&c.nodes, d.NodeName)
		case *events.InvocationRequested:
			note(&c.invocations, d.InvocationID)
			note(&c.parents, d.CallerID)
		case *events.JobSubmitted:
			note(&c.jobs, d.JobID)
			note(&c.jobs, d.Key)
		case *events.WorkflowSubmitted:
			note(&c.workflows, d.WorkflowID)
		}
	}
	return c
}

// answers holds what a Store said to each query, as JSON.
type answers map[string]string

func (a answers) put(query string) func(any, error) {
	return func(answer any, err error) {
		text, encodeErr := json.Marshal(answer)
		a[query] = fmt.Sprint(string(text), err, encodeErr)
	}
}

// putPages reads a list in small pages, with its counts.
func putPages[T any](a answers, query string, list func(projections.Page) (projections.List[T], error)) {
	for page, n := (projections.Page{Limit: 17, Count: true}), 0; n == 0 || page.Before != ""; n++ {
		found, err := list(page)
		a.put(fmt.Sprint(query, ", page ", n))(found, err)
		page.Before, page.Count = found.Next, false
	}
}

// served asks a Store all that has a past.
func (c cast) served(s *projections.Store) answers {
	a := answers{}
	c.putLists(a, "", s)
	for _, id := range c.parents[:min(2, len(c.parents))] {
		c.putLists(a, "for "+id+": ", s.For(&projections.Principal{Kind: events.TokenAgent, ID: id, Rights: events.RightsOwn}))
	}
	for _, agent := range append(c.agents, c.names...) {
		view, err := s.AgentView(agent)
		view.LastTurn = nil // The past lacks it if there has been a later one.
		a.put("agent "+agent)(view, err)
	}
	for _, name := range c.nodes {
		a.put("node " + name)(s.Node(name))
		a.put("roster of " + name)(s.Roster(name))
	}
	for _, id := range c.invocations {
		a.put("invocation " + id)(s.Invocation(id))
	}
	for _, job := range c.jobs {
		j, err := s.JobRows().Job(job)
		a.put("job "+job)(cmp.Or(j, new(jobrow.Job)).View(), err)
	}
	for _, id := range c.workflows {
		w, members, err := s.JobRows().WorkflowWithJobs(id)
		a.put("workflow "+id)(cmp.Or(w, new(jobrow.Workflow)).View(members...), err)
	}
	return a
}

func (c cast) putLists(a answers, reader string, s *projections.Store) {
	a.put(reader + "nodes")(s.Nodes())
	a.put(reader + "pools")(s.Pools())
	a.put(reader + "questions")(s.Questions(""))
	a.put(reader + "worktrees")(s.Worktrees("", "", projections.Page{Limit: api.MaxPage}))
	for _, f := range []projections.AgentFilter{{}, {Status: api.AgentExited}, {Status: api.AgentsAny, Search: "1"}, {Status: api.AgentExited, Bad: true}} {
		putPages(a, fmt.Sprint(reader, "agents ", f), func(p projections.Page) (projections.List[api.Agent], error) { return s.Agents(f, p) })
	}
	filters := []projections.InvocationFilter{{}, {Status: api.Failed}, {Status: api.InvocationsOpen}}
	for _, name := range c.names[:min(2, len(c.names))] {
		filters = append(filters, projections.InvocationFilter{Agent: name})
	}
	for _, f := range filters {
		putPages(a, fmt.Sprint(reader, "invocations ", f), func(p projections.Page) (projections.List[api.Invocation], error) { return s.Invocations(f, p) })
	}
	for _, status := range []events.JobStatus{"", events.StatusWaiting, events.StatusFailed, events.StatusCancelled} {
		putPages(a, fmt.Sprint(reader, "jobs ", status), func(p projections.Page) (projections.List[api.AgentJob], error) {
			return s.Jobs(jobrow.Filter{Status: status}, p)
		})
		putPages(a, fmt.Sprint(reader, "workflows ", status), func(p projections.Page) (projections.List[api.Workflow], error) {
			return s.Workflows(status, "", p)
		})
	}
}
