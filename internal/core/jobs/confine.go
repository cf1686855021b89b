package jobs

import (
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs/jobrow"
)

// This file holds jobs to the limits of the narrow key that they descend from.

// confine checks a new job against the key of its caller, and gives it that key's id and labels.
func confine(tx *decide.Tx, j *events.JobSubmitted, harness string) (err *fault.Error) {
	key := tx.AskingKey()
	if j.KeyID, j.Labels, err = decide.Confine(key, harness, j.Labels); key == nil || err != nil || slices.Contains(key.Scopes, api.ScopeLogs) {
		return err
	}
	for _, need := range j.Needs { // An attempt is handed the results of its needs.
		if needed := tx.JobRows().Job(need.JobID); needed != nil && needed.KeyID != key.TokenID {
			return fault.New(fault.InsufficientScope, "needs: the result of %s is another's output, and the key %q lacks the scope %s", need.Name, key.Name, api.ScopeLogs)
		}
	}
	return nil
}

// checkMayRetry keeps a narrow key from starting a job again that has other limits than its own.
func checkMayRetry(tx *decide.Tx, j *jobrow.Job) *fault.Error {
	if key := tx.AskingKey(); key != nil && key.TokenID != j.KeyID {
		return fault.New(fault.Forbidden, "the key %q and its agents can retry only the jobs that they submitted", key.Name)
	}
	return nil
}

// keyTaken refuses the key of a job or a workflow that the caller does not reach.
func keyTaken(key string) *fault.Error {
	return fault.New(fault.JobExists, "the key %q is taken: choose another", key)
}

func commonLabels(jobs []*events.JobSubmitted) events.Labels {
	common := maps.Clone(jobs[0].Labels)
	for _, j := range jobs[1:] {
		maps.DeleteFunc(common, func(name, value string) bool { return !j.Labels.Includes(events.Labels{name: value}) })
	}
	if len(common) == 0 {
		return nil
	}
	return common
}
