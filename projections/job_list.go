package projections

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/text/search"
)

// Jobs lists jobs, newest first.
func (s *Store) Jobs(f jobrow.Filter, page Page) (List[api.AgentJob], error) {
	return list(s, func(db pebble.Reader, out *List[api.AgentJob]) error {
		f.Group = ownName(db, f.Group)
		prefix, err := jobIndex(db, f)
		if err != nil {
			return err
		}
		words := search.For(f.Search)
		matches := func(j *jobrow.Job) bool {
			return (f.Group == "" || f.Group == j.Group) && j.Labels.Includes(f.Labels) && words.Match(j.JobID, func() []string { return shownOfJob(j) })
		}
		if page.Count {
			out.Counts = newCounts()
			if prefix == "" && len(f.Labels)+len(words) == 0 && seesAllNow(db) {
				err = jobs.tallied(db, out.Counts)
			} else {
				err = jobs.countMatches(db, prefix, out.Counts, matches)
			}
		}
		if f.Status != "" && f.Workflow == "" {
			prefix = key("status", string(f.Status))
		}
		examined := 0
		return errors.Join(err, jobs.scan(db, span{prefix: prefix, backward: true, before: page.Before}, func(id string, j *jobrow.Job) bool {
			if (f.Status == "" || f.Status == j.Status) && matches(j) {
				out.Items = append(out.Items, j.View())
			}
			examined++
			return out.goesOn(page, examined, id)
		}))
	})
}

// jobIndex returns an index that has every job of a filter's workflow or group. "" is the table itself.
func jobIndex(db rows, f jobrow.Filter) (string, error) {
	switch {
	case f.Workflow != "":
		w, err := readWorkflow(db, f.Workflow)
		if err != nil {
			return "", err
		}
		return key("workflow", w.WorkflowID), nil
	case f.Group != "":
		return key("group", f.Group), nil
	}
	return "", nil
}

func shownOfJob(j *jobrow.Job) []string {
	shown := append(search.Pairs(j.Labels), j.Key, j.Name, j.Group)
	if j.End != nil && j.End.Failure != nil {
		shown = append(shown, string(j.End.Failure.Code))
	}
	return shown
}

// Workflows lists workflows without their jobs, newest first. An empty status or search selects all.
func (s *Store) Workflows(status events.JobStatus, searched string, page Page) (List[api.Workflow], error) {
	return list(s, func(db pebble.Reader, out *List[api.Workflow]) (err error) {
		words := search.For(searched)
		matches := func(w *jobrow.Workflow) bool {
			return words.Match(w.WorkflowID, func() []string { return []string{w.Key, w.Name} })
		}
		if page.Count {
			out.Counts = newCounts()
			if len(words) == 0 && seesAllNow(db) {
				err = workflows.tallied(db, out.Counts)
			} else {
				err = workflows.countMatches(db, "", out.Counts, matches)
			}
		}
		in, examined := span{backward: true, before: page.Before}, 0
		if status != "" {
			in.prefix = key("status", string(status))
		}
		return errors.Join(err, workflows.scan(db, in, func(id string, w *jobrow.Workflow) bool {
			if matches(w) {
				out.Items = append(out.Items, w.View())
			}
			examined++
			return out.goesOn(page, examined, id)
		}))
	})
}
