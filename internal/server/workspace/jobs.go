package workspace

import (
	"context"

	"github.com/muster/muster/internal/core/jobs/jobrow"
)

// AwaitJob returns a job once it has ended, or as it is when ctx ends.
func (w *Workspace) AwaitJob(ctx context.Context, id string) (j *jobrow.Job, err error) {
	w.await(ctx, id, func() bool {
		j, err = w.cfg.Store.JobRows().Job(id)
		return err != nil || !j.Open()
	})
	return j, err
}

// AwaitWorkflow returns once a workflow has ended or cannot be read, or when ctx ends.
func (w *Workspace) AwaitWorkflow(ctx context.Context, id string) {
	w.await(ctx, id, func() bool {
		workflow, err := w.cfg.Store.JobRows().Workflow(id)
		return err != nil || workflow.Status.Ended()
	})
}
