package machine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/jobs"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/wire"
)

func workflowOf(tb testing.TB, key string, count int, job func(i int) api.JobInput) machine.Request {
	in := api.WorkflowInput{Key: key}
	for i := range count {
		j := job(i)
		j.Key, j.Spawn.Harness = fmt.Sprint("j", i), "sh"
		in.Jobs = append(in.Jobs, j)
	}
	command, problem := jobs.NewSubmitWorkflow(jobs.Caller{}, wire.JSON(in))
	if problem != nil {
		tb.Fatal(problem.Refusal)
	}
	return machine.Request{Command: command}
}

// Requests that arrive while a commit is in flight share the next. The largest workflows must not overfill it.
func TestTheLargestWorkflowsFitInCommitsAndDoNotQueueSpawns(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	var inFlight *machine.Group
	for i, count := range []int{1, 280, api.MaxWorkflowJobs, api.MaxWorkflowJobs} {
		effects, err := s.machine.Step(workflowOf(t, fmt.Sprint("w", i), count, func(int) api.JobInput { return api.JobInput{} }), s.now)
		if s.must(err); i == 0 {
			inFlight = effects.Commit
		}
	}
	s.log = append(s.log, inFlight.Events...)
	s.must(s.store.Write(inFlight.Changes))
	s.step(machine.Committed{})
	s.quiet = false
	s.do(`spawn {"name":"plain","cli":"sh","queue":true}`)
	if strings.Contains(s.transcript.String(), "refused") {
		t.Errorf("with over 1,000 jobs waiting: %s", s.transcript.String())
	}
	s.quiet = true
	s.do("workflow cancel w2")
	s.do("workflow retry w2")
	for _, e := range s.log {
		if size := e.CommitEnd - e.Sequence + 1; size > journal.MaxBatch {
			t.Fatalf("a commit has %d events", size)
		}
	}
	s.checkLog()
}

func TestTheResultsOfManyNeedsAreCutToFitAFrame(t *testing.T) {
	t.Parallel()
	const long = 8
	s := newStage(t)
	s.do(`node n1 {"capabilities":[{"name":"muster:results"}]}`)
	s.step(workflowOf(t, "w", long+2, func(i int) (j api.JobInput) {
		for need := 0; i == long+1 && need < i; need++ {
			j.Needs = append(j.Needs, fmt.Sprint("j", need))
		}
		return j
	}))
	for i := range long {
		s.do(fmt.Sprint("job start w/j", i))
		s.do(fmt.Sprintf(`job exit w/j%d {"exit_code":0,"result":%q}`, i, strings.Repeat("é", api.MaxResultBytes/2)))
	}
	s.do(fmt.Sprint("job start w/j", long))
	a, link := s.lastAttempt(fmt.Sprint("w/j", long))
	var launch wire.Launch
	drive(s, machine.Received{Link: link, Frame: &wire.AgentDeregister{AgentID: a.AgentID, Exit: &wire.Exit{Code: new(0), Result: "short"}}}, func(effects machine.Effects) {
		for _, out := range effects.Frames {
			if invoke, ok := out.Frame.(*wire.Invoke); ok {
				s.must(json.Unmarshal(invoke.Input, &launch))
			}
		}
	})
	var needs map[string]api.NeedResult
	s.must(json.Unmarshal(launch.Needs, &needs))
	if cut, whole := needs["j0"], needs[fmt.Sprint("j", long)]; !cut.ResultCut || strings.Trim(cut.Result, "é") != "" || len(cut.Result) < 47<<10 || whole.Result != "short" || whole.ResultCut {
		t.Errorf("the long result has %d bytes, and the short one is %+v", len(cut.Result), whole)
	}
}

// drive is stage.step with no transcript and no log.
func drive(s *stage, in machine.Input, see func(machine.Effects)) {
	for in != nil {
		effects, err := s.machine.Step(in, s.now)
		s.must(err)
		see(effects)
		if in = nil; effects.Commit != nil {
			s.must(s.store.Write(effects.Commit.Changes))
			in = machine.Committed{}
		}
	}
}

// BenchmarkExitWithJobsWaiting times the writer from an attempt's exit to the next job's dispatch, with a
// line of constant length. Jobs that wait for a node each have a group of their own.
func BenchmarkExitWithJobsWaiting(b *testing.B) {
	for _, line := range []string{"node", "group"} {
		for _, waiting := range []int{100, api.MaxWaitingJobs} {
			b.Run(fmt.Sprint(line, "/", waiting), func(b *testing.B) { benchmarkExit(b, line, waiting) })
		}
	}
}

func benchmarkExit(b *testing.B, line string, waiting int) {
	s := newStage(b)
	s.do(fmt.Sprintf(`node n1 {"max_agents":%d}`, map[string]int{"node": 1}[line]))
	link, submitted := s.nodes["n1"].link, 0
	var attempt events.AttemptRef
	var refusal *fault.Error
	note := func(effects machine.Effects) {
		for _, e := range effects.Events {
			if started, ok := e.Data.(*events.JobAttemptStarted); ok {
				attempt = started.AttemptRef
			} else if registered, ok := e.Data.(*events.AgentRegistered); ok {
				attempt.AgentID = registered.AgentID
			}
		}
		for _, r := range effects.Replies {
			refusal = r.Refusal
		}
	}
	submit := func(count int) {
		drive(s, workflowOf(b, "", count, func(int) api.JobInput {
			submitted++
			return api.JobInput{Group: map[string]string{"group": "g", "node": fmt.Sprint("g", submitted)}[line], Spawn: api.SpawnInput{Task: fmt.Sprint("Fix ticket ", submitted)}}
		}), note)
	}
	submit(1)
	for range waiting / 100 {
		submit(100)
	}
	if submit(1); (refusal != nil) != (waiting == api.MaxWaitingJobs) {
		b.Fatalf("one more than %d waiting jobs gave %v", waiting, refusal)
	}
	s.must(s.store.Sync())

	var spent time.Duration
	for b.Loop() {
		drive(s, machine.Received{Link: link, Frame: &wire.AgentRegister{Name: attempt.AgentName, InvocationID: attempt.InvocationID}}, note)
		drive(s, machine.Received{Link: link, Frame: &wire.Result{InvocationID: attempt.InvocationID, Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})}}, note)
		ended, began := attempt, time.Now()
		drive(s, machine.Received{Link: link, Frame: &wire.AgentDeregister{AgentID: attempt.AgentID, Exit: &wire.Exit{Code: new(0)}}}, note)
		if spent += time.Since(began); attempt == ended {
			b.Fatal("no job followed the exit")
		}
		submit(1)
	}
	b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "ns/exit")
}
