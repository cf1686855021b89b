package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

// groupLimits are the groups that jobs may join. Every job of one gives the same limit.
var groupLimits = map[string]int{"one": 1, "two": 2}

// orchestrator submits jobs and workflows, and answers, cancels and retries them at any moment.
type orchestrator struct {
	*jobLedger
	// keys counts the keys that it has used, and idOf has the answer that each was given.
	keys int
	idOf map[string]string
}

func init() {
	extend(func(w *world) {
		if w.calm || w.oneIn(2) {
			return
		}
		o := &orchestrator{jobLedger: newJobLedger(w), idOf: map[string]string{}}
		w.always("jobs: submit a job", 60, o.submitJob)
		w.always("jobs: submit a workflow", 25, o.submitWorkflow)
		w.always("jobs: answer an approval", 25, func() { o.answer(pick(w, api.Allow, api.Allow, api.Deny)) })
		w.always("jobs: an attempt finishes its work", 80, func() { o.finishAttempt(pick(w, 0, 0, 1)) })
		w.sometimes("jobs: cancel", 20, func() {
			w.request(jobs.Cancel{Target: o.target(), CancelInput: api.CancelInput{Force: w.oneIn(5)}}, nil)
		})
		w.sometimes("jobs: retry", 20, func() {
			w.request(jobs.Retry{Target: o.target(), RetryInput: api.RetryInput{Force: w.oneIn(5)}}, nil)
		})
		w.unsettled = append(w.unsettled, func() string {
			o.windDown()
			return o.unsettled()
		})
	})
}

// draw makes up a job that may need some of these others.
func (o *orchestrator) draw(key string, others []string) api.JobInput {
	w := o.w
	in := api.JobInput{
		Key: key, Spawn: api.SpawnInput{Harness: harness, DeadlineMs: pick[int64](w, 12_000, 40_000)},
		Attempts: pick(w, 1, 2, 4), BackoffMs: new(pick[int64](w, 0, 500, 4000)), RetryUnconfirmed: w.oneIn(6),
		Until: pick(w, "", "", "", events.UntilExit, events.UntilTurn), Group: pick(w, "", "one", "two"), Approval: w.oneIn(5),
	}
	in.GroupLimit = groupLimits[in.Group]
	if w.oneIn(12) {
		in.KeepAlive, in.Attempts = true, 0
	}
	if len(others) > 0 && w.oneIn(2) {
		in.Needs = []string{pick(w, others...), pick(w, others...)}
		in.When = pick(w, events.WhenSuccess, events.WhenSuccess, events.WhenFailure, events.WhenAlways)
	}
	return in
}

// key returns a new key, or now and then one that was used before, as an orchestrator does that runs from its top.
func (o *orchestrator) key(kind string) string {
	if o.keys++; o.w.oneIn(6) {
		return fmt.Sprint(kind, o.w.rand.IntN(o.keys))
	}
	return fmt.Sprint(kind, o.keys)
}

func (o *orchestrator) checkKey(key string) func(machine.Reply) {
	return func(r machine.Reply) {
		if earlier := o.idOf[key]; r.Refusal == nil && earlier != "" && earlier != r.Outcome.ID {
			o.w.failf("the key %s gave %s, and then %s", key, earlier, r.Outcome.ID)
		} else if r.Refusal == nil {
			o.idOf[key] = r.Outcome.ID
		}
	}
}

func (o *orchestrator) submitJob() {
	w, caller := o.w, jobs.Caller{}
	in := o.draw(o.key("j"), o.ids[max(0, len(o.ids)-6):])
	scopedKey := in.Key
	if roster := w.ledger.roster(); len(roster) > 0 && w.oneIn(4) {
		owner := pick(w, roster...)
		caller, in.Spawn.Owned = jobs.Caller{ID: owner.AgentID, Name: owner.AgentName}, true
		if owner.rights == events.RightsOwn { // Its keys are apart from everyone else's.
			scopedKey += " of " + owner.AgentID
		}
	}
	command, problem := jobs.NewSubmit(caller, wire.JSON(in))
	if problem != nil {
		w.failf("a caller's job is malformed: %v", problem.Refusal)
	}
	w.request(command, o.checkKey(scopedKey))
}

func (o *orchestrator) submitWorkflow() {
	in := api.WorkflowInput{Key: o.key("w")}
	var keys []string
	for i := range pick(o.w, 2, 3, 5) {
		in.Jobs = append(in.Jobs, o.draw(fmt.Sprint("step", i), keys))
		keys = append(keys, in.Jobs[i].Key)
	}
	command, problem := jobs.NewSubmitWorkflow(jobs.Caller{}, wire.JSON(in))
	if problem != nil {
		o.w.failf("a caller's workflow is malformed: %v", problem.Refusal)
	}
	o.w.request(command, o.checkKey(in.Key))
}

// target picks a recent job, or its workflow.
func (o *orchestrator) target() jobs.Target {
	if len(o.ids) == 0 {
		return jobs.Target{Job: "unknown"}
	}
	j := o.jobs[pick(o.w, o.ids[max(0, len(o.ids)-12):]...)]
	if j.WorkflowID != "" && o.w.oneIn(2) {
		return jobs.Target{Workflow: j.WorkflowID}
	}
	return jobs.Target{Job: j.JobID}
}

func (o *orchestrator) answer(answer string) {
	if asking := slices.Sorted(maps.Keys(o.questions)); len(asking) > 0 {
		input := map[string]string{"question_id": pick(o.w, asking...), "answer": answer}
		o.w.invoke(dispatcher.Invoke{Action: events.ActionAnswer, Input: wire.JSON(input)}, nil)
	}
}

func (o *orchestrator) finishAttempt(status int) {
	if running := slices.DeleteFunc(slices.Clone(o.processes), func(p *process) bool { return !p.alive() }); len(running) > 0 {
		pick(o.w, running...).end(wire.Exit{Code: &status})
	}
}

// windDown gives the jobs of a healed world all that only people and agents can: answers, and ends to their work.
func (o *orchestrator) windDown() {
	o.answer(api.Allow)
	for _, p := range o.processes {
		p.end(wire.Exit{Code: new(0)})
	}
	for _, id := range o.ids {
		if j := o.jobs[id]; j.open && j.KeepAlive && !j.cancelled {
			o.w.request(jobs.Cancel{Target: jobs.Target{Job: id}}, nil)
		}
	}
}
