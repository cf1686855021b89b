package jobs

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/text/blanks"
)

// mapTexts returns a spawn with each text that may have blanks rewritten: its task,
// the values of its env and labels, and its worktree's name.
func mapTexts(s spec.Spawn, rewrite func(field, text string) string) spec.Spawn {
	values := func(field string, m map[string]string) map[string]string {
		m = maps.Clone(m)
		for _, name := range slices.Sorted(maps.Keys(m)) {
			m[name] = rewrite(field+"."+name, m[name])
		}
		return m
	}
	s.Task, s.Env, s.Labels = rewrite("task", s.Task), values("env", s.Env), values("labels", s.Labels)
	if w := s.Worktree; w != nil {
		s.Worktree = &events.Worktree{Repo: w.Repo, Name: rewrite("worktree.name", w.Name), Base: w.Base}
	}
	return s
}

// InputsUsed returns the names of the inputs that a valid spawn's texts have blanks for.
func InputsUsed(in api.SpawnInput) (used []string) {
	mapTexts(spec.Spawn{SpawnInput: in}, func(_, text string) string {
		parsed, _ := blanks.Parse(text)
		used = append(used, parsed.Names(blanks.Input)...)
		return text
	})
	return used
}

// fill replaces the blanks of one kind in each text of a spawn. If the result would be larger than a request may
// be, it refuses before building it.
func fill(s spec.Spawn, kind blanks.Kind, value func(field, name string) string, write func(blanks.Text) string) (spec.Spawn, *Problem) {
	var first *Problem
	room := api.MaxBodyBytes
	s = mapTexts(s, func(field, text string) string {
		parsed, err := blanks.Parse(text)
		parsed = parsed.Fill(kind, func(name string) string { return value(field, name) })
		switch room -= parsed.Len(); {
		case first != nil:
		case err != nil:
			first = problem(field, "%s: %v", field, err)
		case room < 0:
			first = &Problem{Field: field, Refusal: fault.New(fault.TooLarge, "with its blanks filled in, the spawn's texts are over %d bytes", api.MaxBodyBytes)}
		default:
			return write(parsed)
		}
		return ""
	})
	return s, first
}

// fillResults is the second and last pass over a spawn's texts.
func fillResults(s spec.Spawn, result func(job string) string) (spec.Spawn, *fault.Error) {
	s, p := fill(s, blanks.Result, func(_, job string) string {
		return strings.ReplaceAll(result(job), "\x00", "\uFFFD") // A process cannot be given a NUL.
	}, blanks.Text.Plain)
	if p != nil {
		return s, p.Refusal
	}
	return s, nil
}

// fillInputs is the first pass. It returns the jobs whose results are left to fill in, with the field that names each.
func (r *request) fillInputs(inputs map[string]string) (results map[string]string, p *Problem) {
	if p := r.checkOtherTexts(); p != nil {
		return nil, p
	}
	var missing *Problem
	escaped, p := fill(r.spawn, blanks.Input, func(field, name string) string {
		if _, given := inputs[name]; !given && missing == nil {
			missing = problem(field, "%s uses {{inputs.%s}}, and that input was not given", field, name)
		}
		return inputs[name]
	}, blanks.Text.String)
	if p != nil {
		return nil, p
	} else if missing != nil {
		return nil, missing
	}

	// A result is not known yet, so the job's name stands in for it while the spawn is checked.
	results = map[string]string{}
	var labelled []string
	sample, p := fill(escaped, blanks.Result, func(field, job string) string {
		results[job] = field
		if label, ok := strings.CutPrefix(field, "labels."); ok {
			labelled = append(labelled, label)
		}
		return job
	}, blanks.Text.Plain)
	if p != nil {
		return nil, p
	}
	r.spawn, r.labels, r.usesResults = sample, sample.Selectable(), len(results) > 0
	if r.usesResults {
		r.spawn = escaped
	}
	for _, label := range labelled {
		delete(r.labels, label) // Only the job's agents can have a label that holds a result.
	}
	return results, checkSpawn(sample)
}

// checkOtherTexts refuses a blank in a field whose blanks are never filled in, since it would reach the agent
// literally.
func (r *request) checkOtherTexts() *Problem {
	others := mapTexts(r.spawn, func(string, string) string { return "" })
	fields, _ := input.As[map[string]json.RawMessage](others.Shown())
	fields["group"] = []byte(r.terms.Group)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		switch has := blanks.Has(string(fields[field])); {
		case has && field == "args":
			return problem(field, "args cannot have a {{…}}, because they may reach a shell: put it in env or the task")
		case has:
			return problem(field, "%s cannot have a {{…}}: those are filled in only in task, env, labels and a worktree's name", field)
		}
	}
	return nil
}
