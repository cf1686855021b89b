package projections

import (
	"cmp"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/jobs/jobrow"
)

// JobRows returns the committed jobs and workflows.
func (s *Store) JobRows() jobrow.Store { return jobStore{s} }

type jobStore struct{ s *Store }

func (v jobStore) Job(idOrKey string) (*jobrow.Job, error) {
	return lookup(v.s, func(db rows) (*jobrow.Job, error) { return readKeyed(db, jobs, jobKeys, idOrKey, jobrow.NoSuchJob) })
}

func (v jobStore) Workflow(idOrKey string) (*jobrow.Workflow, error) {
	return lookup(v.s, func(db rows) (*jobrow.Workflow, error) { return readWorkflow(db, idOrKey) })
}

func (v jobStore) WorkflowWithJobs(idOrKey string) (_ *jobrow.Workflow, members []*jobrow.Job, _ error) {
	// This reads up to 500 rows, so it uses a snapshot and does not hold up the writer.
	w, err := query(v.s, func(db pebble.Reader) (*jobrow.Workflow, error) {
		w, err := readWorkflow(db, idOrKey)
		if err != nil {
			return nil, err
		}
		return w, jobs.scan(db, span{prefix: key("workflow", w.WorkflowID)}, func(_ string, j *jobrow.Job) bool {
			members = append(members, j)
			return true
		})
	})
	return w, members, err
}

func (v jobStore) Counts() (api.JobCounts, error) {
	counts, err := jobCounts.lookup(v.s, theWorkspace)
	return *cmp.Or(counts, new(api.JobCounts)), err
}

func readWorkflow(db rows, idOrKey string) (*jobrow.Workflow, error) {
	return readKeyed(db, workflows, workflowKeys, idOrKey, jobrow.NoSuchWorkflow)
}

func readKeyed[R any](db rows, t *table[R], keys *table[string], idOrKey string, missing func(string) *fault.Error) (*R, error) {
	if row, err := t.read(db, idOrKey); row != nil || err != nil {
		return row, err
	}
	for _, k := range slices.Compact([]string{ownName(db, idOrKey), idOrKey}) {
		id, err := keys.read(db, k)
		if err != nil {
			return nil, err
		} else if id == nil {
			continue
		}
		if row, err := t.read(db, *id); row != nil || err != nil {
			return row, err
		}
	}
	return nil, missing(idOrKey)
}
