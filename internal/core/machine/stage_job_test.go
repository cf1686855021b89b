package machine_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// doJob runs a command that begins with "job" or "workflow":
//
//	job|workflow [as=] [key=] {input}
//	job|workflow cancel|retry KEY {input}
//	job start KEY         the node of its attempt registers the agent and confirms it
//	job exit KEY {exit}   that node reports the agent's exit
//	job list
func (s *stage) doJob(words []string, options map[string]string, object json.RawMessage) {
	caller := jobs.Caller{ID: options["as"], Name: options["named"], IdempotencyKey: options["key"]}
	key := words[len(words)-1]
	target := jobs.Target{Job: key}
	if words[0] == "workflow" {
		target = jobs.Target{Workflow: key}
	}
	switch strings.Join(words[:min(2, len(words))], " ") {
	case "job":
		submit(s, jobs.NewSubmit, caller, object)
	case "workflow":
		submit(s, jobs.NewSubmitWorkflow, caller, object)
	case "job cancel", "workflow cancel":
		decodeAndRequest(s, object, jobs.Cancel{Target: target})
	case "job retry", "workflow retry":
		decodeAndRequest(s, object, jobs.Retry{Caller: caller, Target: target})
	case "job start":
		s.startAttempt(key)
	case "job exit":
		a, link := s.lastAttempt(key)
		s.receive(link, "agent.deregister", fmt.Appendf(nil, `{"agent_id":%q,"exit":%s}`, a.AgentID, object))
	case "job list":
		s.listJobs()
	default:
		s.t.Fatalf("unknown command %q", words)
	}
}

func submit[C decide.Command](s *stage, read func(jobs.Caller, json.RawMessage) (C, *jobs.Problem), caller jobs.Caller, object json.RawMessage) {
	if c, p := read(caller, object); p != nil {
		s.say("= refused %s", fields(wire.JSON(p.Refusal)))
	} else {
		s.request(c)
	}
}

func (s *stage) lastAttempt(key string) (api.Attempt, decide.LinkID) {
	j, err := s.store.JobRows().Job(key)
	s.must(err)
	if j.Status != events.StatusRunning {
		s.t.Fatalf("job %s is %s:\n%s", key, j.Status, s.transcript.String())
	}
	return j.Last().Attempt, s.nodes[j.Last().NodeName].link
}

func (s *stage) startAttempt(key string) {
	a, link := s.lastAttempt(key)
	s.step(machine.Received{Link: link, Frame: &wire.AgentRegister{Name: a.AgentName, InvocationID: a.InvocationID}})
	s.step(machine.Received{Link: link, Frame: &wire.Result{InvocationID: a.InvocationID, Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})}})
}

// listJobs prints a line for each job, oldest first.
func (s *stage) listJobs() {
	list, err := s.store.Jobs(jobrow.Filter{}, projections.Page{Limit: api.MaxPage})
	s.must(err)
	for i := len(list.Items) - 1; i >= 0; i-- {
		j := list.Items[i]
		var nodes []string
		for _, a := range j.Attempts {
			nodes = append(nodes, a.NodeName)
		}
		var code fault.Code
		if j.Failure != nil {
			code = j.Failure.Code
		}
		summary := map[string]string{"on": strings.Join(nodes, ","), "for": j.WaitingFor, "failure": string(code), "result": j.Result}
		if !j.Confirmed {
			summary["confirmed"] = "false"
		}
		s.say("%s", strings.TrimSpace(fmt.Sprintf("%s %s %s", j.Key, j.Status, fields(wire.JSON(summary)))))
	}
}
