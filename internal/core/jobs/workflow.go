package jobs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/blanks"
	"github.com/muster/muster/internal/text/names"
)

// maxWorkflowBytes bounds a workflow's jobs once their inputs are filled in, as they are all one commit.
const maxWorkflowBytes = 4 << 20

// SubmitWorkflow asks for several jobs at once. The outcome's id is the workflow's.
type SubmitWorkflow struct {
	caller    Caller
	key, name string
	jobs      []request
	content   strings.Builder
	// Differs is set by Decide when the key was known, with other input.
	Differs bool
}

// NewSubmitWorkflow checks all of an [api.WorkflowInput] that can be checked without the workspace.
func NewSubmitWorkflow(caller Caller, body json.RawMessage) (*SubmitWorkflow, *Problem) {
	var (
		c      = &SubmitWorkflow{caller: caller}
		inputs map[string]string
		given  []json.RawMessage
	)
	in := input.Read(body)
	input.Take(in, &c.key, "key")
	input.Take(in, &c.name, "name")
	input.Take(in, &inputs, "inputs")
	input.Take(in, &given, "jobs")
	refuseExtras(in, "a workflow", "")
	if len(given) == 0 || len(given) > api.MaxWorkflowJobs {
		in.Refuse("jobs has %d jobs, and a workflow has from 1 to %d", len(given), api.MaxWorkflowJobs)
	}
	if c.name != "" {
		_, err := names.Clean("name", c.name)
		in.Fail(err)
	}
	if p := cmp.Or(at(in.Failure()), checkKey(c.key)); p != nil {
		return nil, p
	}
	c.key, c.name = names.Normal(c.key), names.Normal(c.name)

	g := graph{index: map[string]int{}}
	for i, raw := range given {
		r, results, p := readMember(raw, inputs)
		if _, taken := g.index[r.key]; p == nil && taken {
			p = problem("key", "another job of the workflow has this key")
		}
		if p != nil {
			return nil, p.in(cmp.Or(r.key, fmt.Sprint("#", i+1)))
		}
		if c.content.WriteString(r.content()); c.content.Len() > maxWorkflowBytes {
			return nil, at(fault.New(fault.TooLarge, "with its inputs filled in, the workflow is over %d bytes", maxWorkflowBytes))
		}
		c.jobs, g.results, g.index[r.key] = append(c.jobs, r), append(g.results, results), i
	}
	g.jobs = c.jobs
	return c, g.check()
}

// readMember reads one job of a workflow, and returns it with the results that it uses.
func readMember(raw json.RawMessage, inputs map[string]string) (r request, results map[string]string, p *Problem) {
	if r, p = readJob(raw); p != nil {
		return r, nil, p
	}
	if !blanks.IsName(r.key) {
		return r, nil, problem("key", "a job of a workflow needs a key of letters, digits, - and _")
	}
	results, p = r.fillInputs(inputs)
	return r, results, p
}

// graph is a workflow's jobs, as they need each other.
type graph struct {
	jobs  []request
	index map[string]int
	// results has for each job the keys whose results it uses, with the field that names each.
	results []map[string]string
	// before holds, for each job that has been visited, the jobs that must end before it, as a set of bits by
	// index.
	before []*big.Int
}

// check refuses a cycle, and the use of a result that might not be there yet.
func (g *graph) check() *Problem {
	g.before = make([]*big.Int, len(g.jobs))
	for i, r := range g.jobs {
		if p := g.visit(i, nil); p != nil {
			return p
		}
		for _, key := range slices.Sorted(maps.Keys(g.results[i])) {
			other, sibling := g.index[key]
			if !slices.Contains(r.terms.Needs, events.JobNeed{Name: key}) && (!sibling || g.before[i].Bit(other) == 0) {
				field := g.results[i][key]
				return problem(field, "%s uses {{jobs.%s.result}}, and the job does not need %s, directly or through others", field, key, key).in(r.key)
			}
		}
	}
	return nil
}

func (g *graph) visit(i int, path []string) *Problem {
	key := g.jobs[i].key
	if g.before[i] != nil {
		return nil
	} else if from := slices.Index(path, key); from >= 0 {
		return problem("needs", "needs go round in a cycle: %s needs %s", strings.Join(path[from:], " needs "), key).in(key)
	}
	path = append(path, key)
	before := new(big.Int)
	for _, need := range g.jobs[i].terms.Needs {
		if other, sibling := g.index[need.Name]; sibling {
			if p := g.visit(other, path); p != nil {
				return p
			}
			before.Or(before, g.before[other]).SetBit(before, other, 1)
		}
	}
	g.before[i] = before
	return nil
}

// Sheddable marks new work as the first to be refused under load.
func (*SubmitWorkflow) Sheddable() {}

// Decide implements [decide.Command].
func (c *SubmitWorkflow) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	rows, asked := tx.JobRows(), c.caller.submission(tx, workflowKind, c.content.String())
	key := storedName(tx, c.caller.ID, c.key)
	if w := rows.Workflow(key); w != nil && !tx.WithinLabels(w.Labels) {
		return decide.Outcome{}, keyTaken(key)
	} else if w != nil {
		c.Differs = w.Fingerprint != asked.Fingerprint
		return decide.Outcome{ID: w.WorkflowID, Replayed: true}, nil
	}
	if w := rows.Workflow(rows.Requested(asked.IdempotencyKey)); w != nil {
		return repeated(w.WorkflowID, w.Submission, asked)
	}
	if err := cmp.Or(checkRoom(tx, len(c.jobs)), checkRoomToOwn(tx, c.caller.ID, c.jobs...)); err != nil {
		return decide.Outcome{}, err
	}

	w := &events.WorkflowSubmitted{WorkflowRef: events.WorkflowRef{WorkflowID: tx.NewID(workflowKind), Key: key, Name: c.name}, Submission: asked}
	ids := make(map[string]string, len(c.jobs))
	for _, r := range c.jobs {
		ids[r.key] = tx.NewID(jobKind)
		w.JobIDs = append(w.JobIDs, ids[r.key])
	}
	members := make([]*events.JobSubmitted, len(c.jobs))
	for i, r := range c.jobs {
		ref := events.AgentJobRef{JobID: ids[r.key], Key: cmp.Or(w.Key, w.WorkflowID) + "/" + r.key, WorkflowID: w.WorkflowID}
		if j := rows.Job(ref.Key); j != nil && !tx.WithinLabels(j.Labels) {
			return decide.Outcome{}, keyTaken(ref.Key)
		} else if j != nil {
			return decide.Outcome{}, fault.New(fault.JobExists, "the key %q is that of %s, which is not in this workflow: give the workflow another key", ref.Key, j.JobID)
		}
		var err *fault.Error
		if members[i], err = r.admit(tx, ref, events.Submission{CallerID: asked.CallerID, CallerName: asked.CallerName}, ids); err != nil {
			return decide.Outcome{}, at(err).in(r.key).Refusal
		}
		members[i].Name = r.key
	}

	w.Labels = commonLabels(members)
	tx.Reserve(1 + len(members))
	tx.Emit(tx.Request, w)
	for _, member := range members {
		tx.Emit(tx.Request, member)
	}
	return decide.Outcome{ID: w.WorkflowID}, nil
}
