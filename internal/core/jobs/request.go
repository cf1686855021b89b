package jobs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/text/names"
)

// Problem is a refusal of a request, with its place, so that a workflow file can be given the line.
type Problem struct {
	// Job is the key of the workflow's job, and Field the field within it. Either is "" if it is not known.
	Job, Field string
	Refusal    *fault.Error
}

func problem(field, format string, args ...any) *Problem {
	return &Problem{Field: field, Refusal: fault.New(fault.InvalidRequest, format, args...)}
}

// at turns a refusal into a Problem, or nil into nil. It takes the first word for the field's name, which is how
// most refusals begin.
func at(refusal *fault.Error) *Problem {
	if refusal == nil {
		return nil
	}
	field, _, _ := strings.Cut(refusal.Message, " ")
	return &Problem{Field: strings.Trim(field, `:"`), Refusal: refusal}
}

// in says which job of a workflow has the problem.
func (p *Problem) in(job string) *Problem {
	refusal := *p.Refusal
	refusal.Message = fmt.Sprintf("job %.128q: %s", job, refusal.Message)
	return &Problem{job, p.Field, &refusal}
}

// request is one job as a caller asked for it, with its defaults filled in. Its needs have no ids yet.
type request struct {
	key   string
	terms events.JobTerms
	spawn spec.Spawn
	// labels are the spawn's labels. usesResults is true if its texts still have blanks for other jobs' results.
	labels      events.Labels
	usesResults bool
	warnings    []string
}

// readJob reads the fields of an [api.JobInput]. It does not check the spawn's values, which may have blanks.
func readJob(raw json.RawMessage) (request, *Problem) {
	var (
		given api.JobInput
		spawn json.RawMessage
	)
	in := input.Read(raw)
	input.Take(in, &given.Key, "key")
	input.Take(in, &spawn, "spawn")
	input.Take(in, &given.Attempts, "attempts")
	input.Take(in, &given.BackoffMs, "backoff_ms")
	input.Take(in, &given.RetryUnconfirmed, "retry_unconfirmed")
	input.Take(in, &given.KeepAlive, "keep_alive")
	input.Take(in, &given.Until, "until")
	input.Take(in, &given.Group, "group")
	input.Take(in, &given.GroupLimit, "group_limit")
	input.Take(in, &given.Needs, "needs")
	input.Take(in, &given.When, "when")
	input.Take(in, &given.Approval, "approval")
	refuseExtras(in, "a job", ": the fields of its spawn go in \"spawn\"")
	if spawn == nil {
		in.Refuse("spawn is required")
	}

	spawnIn := input.Read(spawn)
	r := request{key: names.Normal(given.Key), spawn: spec.Read(spawnIn, events.ActionSpawn)}
	r.warnings = spawnIn.Warnings()
	terms, p := checkTerms(given)
	r.terms = terms
	return r, cmp.Or(at(in.Failure()), at(spawnIn.Failure()), checkKey(given.Key), p)
}

// refuseExtras refuses any unknown field, because a misspelt "approval" or "needs" would let work start that was
// meant to wait.
func refuseExtras(in *input.Object, what, hint string) {
	for _, extra := range slices.Sorted(maps.Keys(in.Extra())) {
		if near := slices.IndexFunc(in.Absent(), func(field string) bool { alike, _ := names.LooksLike(extra, field); return alike }); near >= 0 {
			hint = fmt.Sprintf(": did you mean %q?", in.Absent()[near])
		}
		in.Refuse("%.128q is not a field of %s%s", extra, what, hint)
		in.Meant(extra)
	}
}

func checkTerms(given api.JobInput) (events.JobTerms, *Problem) {
	t := events.JobTerms{
		MaxAttempts: cmp.Or(given.Attempts, 1), BackoffMs: *cmp.Or(given.BackoffMs, new(int64(api.DefaultBackoffMs))),
		RetryUnconfirmed: given.RetryUnconfirmed, KeepAlive: given.KeepAlive, Until: given.Until,
		When: cmp.Or(given.When, events.WhenSuccess), Approval: given.Approval,
	}
	switch {
	case t.MaxAttempts < 1 || t.MaxAttempts > api.MaxAttempts:
		return t, problem("attempts", "attempts is %d, and must be from 1 to %d", t.MaxAttempts, api.MaxAttempts)
	case t.KeepAlive && t.MaxAttempts != 1:
		return t, problem("attempts", "a job with keep_alive has attempts without end, so it takes no number of them")
	case !slices.Contains([]events.Until{"", events.UntilExit, events.UntilTurn}, t.Until):
		return t, problem("until", "until is %.64q, and must be exit or turn", t.Until)
	case !slices.Contains([]events.When{events.WhenSuccess, events.WhenFailure, events.WhenAlways}, t.When):
		return t, problem("when", "when is %.64q, and must be success, failure or always", t.When)
	case t.When == events.WhenFailure && len(given.Needs) == 0:
		return t, problem("when", "when is failure, and the job has no needs that could fail")
	case len(given.Needs) > api.MaxWorkflowJobs:
		return t, problem("needs", "needs has %d jobs, and the limit is %d", len(given.Needs), api.MaxWorkflowJobs)
	case given.GroupLimit < 0:
		return t, problem("group_limit", "group_limit is %d, and must be 1 or more", given.GroupLimit)
	case given.GroupLimit != 0 && given.Group == "":
		return t, problem("group_limit", "group_limit needs a group")
	}
	for _, name := range given.Needs {
		if need := (events.JobNeed{Name: names.Normal(name)}); !slices.Contains(t.Needs, need) {
			t.Needs = append(t.Needs, need)
		}
	}
	var groupErr *fault.Error
	if given.Group != "" {
		t.Group, groupErr = names.Clean("group", given.Group)
		t.GroupLimit = cmp.Or(given.GroupLimit, 1)
	}
	return t, at(cmp.Or(groupErr, input.CheckMs("backoff_ms", t.BackoffMs)))
}

// checkKey checks the key of a job or a workflow, if there is one.
func checkKey(key string) *Problem {
	if key == "" {
		return nil
	}
	key, err := names.Clean("key", key)
	if kind := names.Kind(key); kind == jobKind || kind == workflowKind {
		return problem("key", "key %q would be mistaken for an id", key)
	}
	return at(err)
}

// The ids of jobs and of workflows begin with these.
const (
	jobKind      = "job"
	workflowKind = "wf"
)

// checkSpawn refuses a spawn that no attempt could be made of. Its blanks must have been filled.
func checkSpawn(s spec.Spawn) *Problem {
	switch {
	case s.AllowUnconfirmed:
		return problem("allow_unconfirmed", "allow_unconfirmed is not for a job, which must hear of its agent's exit")
	case s.Reuse || s.Eager != nil && !*s.Eager:
		return problem("reuse", "reuse and eager are not for a job: each attempt is a new agent")
	case s.StableMs != nil && *s.StableMs != 0:
		return problem("stable_ms", "stable_ms is not for a job, which is judged by how it ends")
	}
	s = asAttempt(s)
	s.Name = cmp.Or(s.Name, "attempt")
	return at(s.Check())
}
