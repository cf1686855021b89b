package reconciler

import (
	"time"

	"github.com/muster/muster/internal/core/jobs"
)

// jobTask sees a job through. What it does is in package jobs.
type jobTask string

func (t jobTask) run(r *Reconciler) { r.jobs.Run(string(t)) }

func (r *Reconciler) takeUpJobs() {
	r.jobs = jobs.NewScheduler(r.tx, func(jobID string, at time.Duration) { r.agenda.add(jobTask(jobID), at) })
}
