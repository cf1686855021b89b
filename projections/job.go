package projections

import (
	"cmp"
	"iter"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/core/jobs/jobrow"
)

var jobs = define(table[jobrow.Job]{
	name:    "job",
	live:    (*jobrow.Job).Live,
	tally:   func(j *jobrow.Job) string { return string(j.Status) },
	dormant: func(j *jobrow.Job) bool { return j.WaitReason != "" },
	bulk: func(j *jobrow.Job) int {
		if j.End != nil {
			return len(j.Spawn) + len(j.End.Result)
		}
		return len(j.Spawn)
	},
	index: func(j *jobrow.Job) (found paths) {
		if a := j.Uncleared(); a != nil {
			found[0] = path{"spawn", a.InvocationID}
		}
		if j.Owned && j.Open() {
			found[1] = path{"owner", j.CallerID, j.JobID}
		}
		return found
	},
	stored: func(j *jobrow.Job) []string {
		keys := []string{key("status", string(j.Status), j.JobID)}
		if j.WorkflowID != "" {
			keys = append(keys, key("workflow", j.WorkflowID, j.JobID))
		}
		if j.Group != "" {
			keys = append(keys, key("group", j.Group, j.JobID))
		}
		return keys
	},
})

var workflows = define(table[jobrow.Workflow]{
	name:   "workflow",
	tally:  func(w *jobrow.Workflow) string { return string(w.Status) },
	live:   func(w *jobrow.Workflow) bool { return !w.Status.Ended() },
	stored: func(w *jobrow.Workflow) []string { return []string{key("status", string(w.Status), w.WorkflowID)} },
})

// These hold the id that each key stands for: a job's, a workflow's, or a hashed idempotency key. A key lasts as long as its row.
var (
	jobKeys      = define(table[string]{name: "job_key"})
	workflowKeys = define(table[string]{name: "workflow_key"})
	jobRequests  = define(table[string]{name: "job_request"})
)

// jobCounts has one row, so that neither the limit on waiting jobs nor a scrape needs a scan.
var jobCounts = define(table[api.JobCounts]{name: "job_counts", live: func(*api.JobCounts) bool { return true }})

// JobRows returns the jobs and workflows.
func (s *State) JobRows() jobrow.State { return jobState{s} }

type jobState struct{ s *State }

func (v jobState) Job(idOrKey string) *jobrow.Job { return getKeyed(v.s, jobs, jobKeys, idOrKey) }

func (v jobState) Workflow(idOrKey string) *jobrow.Workflow {
	return getKeyed(v.s, workflows, workflowKeys, idOrKey)
}

func getKeyed[R any](s *State, rows *table[R], keys *table[string], idOrKey string) *R {
	if row := rows.get(s, idOrKey); row != nil {
		return row
	}
	if id := keys.get(s, idOrKey); id != nil {
		return rows.get(s, *id)
	}
	return nil
}

func (v jobState) Requested(hashedKey string) string {
	return *cmp.Or(jobRequests.get(v.s, hashedKey), new(string))
}

func (v jobState) Live() iter.Seq[*jobrow.Job] { return slices.Values(jobs.allLive(v.s)) }

func (v jobState) Attempting(spawnID string) string {
	if jobs.cache(v.s).unused {
		return ""
	}
	for id := range jobs.ids(v.s, key("spawn", spawnID)) {
		return id
	}
	return ""
}

func (v jobState) OwnedBy(agentID string) iter.Seq[string] {
	return jobs.ids(v.s, key("owner", agentID))
}

func (v jobState) Counts() api.JobCounts {
	return *cmp.Or(jobCounts.getLive(v.s, theWorkspace), new(api.JobCounts))
}
