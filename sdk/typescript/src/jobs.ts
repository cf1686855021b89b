import { fault, MusterError, messageOf } from "./error.js";
import type { Transport } from "./transport.js";
import type { CallOptions, Job, Workflow } from "./types.js";

/** Waits for a job's end, and throws its failure. */
export async function awaitJob(api: Transport, submitted: Job, options: CallOptions): Promise<Job> {
  const job = await awaitEnd(api, ["jobs", submitted.job_id], submitted, options);
  if (job.failure) throw new MusterError(job.failure, { job });
  return job;
}

/** Waits for a workflow's end, and throws the failure of the first job that failed or was cancelled. */
export async function awaitWorkflow(api: Transport, submitted: Workflow, options: CallOptions): Promise<Workflow> {
  const workflow = await awaitEnd(api, ["workflows", submitted.workflow_id], submitted, options);
  const job = workflow.jobs?.find(({ status }) => status === "failed" || status === "cancelled");
  if (!job?.failure) return workflow;
  throw new MusterError({ ...job.failure, message: `job ${job.name}: ${job.failure.message}` }, { workflow, job });
}

/** Polls a job or a workflow until it has ended. Neither has a deadline, so only the signal ends the tries. */
async function awaitEnd<Work extends Job | Workflow>(
  api: Transport,
  path: string[],
  submitted: Work,
  { signal }: CallOptions,
): Promise<Work> {
  let work = submitted;
  while (work.status === "waiting" || work.status === "running") {
    work = await api.data<Work>({ path, waitMs: api.timeoutMs, retryForMs: Infinity, signal }).catch((error) => {
      const message = `${path[1]} goes on, and its end was not seen (${messageOf(error)})`;
      throw fault("outcome_unknown", message, error, "job_id" in work ? { job: work } : { workflow: work });
    });
  }
  // Only the submission knows that a known key came with other input.
  return submitted.warnings ? { ...work, warnings: submitted.warnings } : work;
}
