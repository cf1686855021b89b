// Small pieces that the views of jobs and workflows share. Where one takes "work", that is a job or a workflow.

import { post } from "../api.js";
import { confirmDialog } from "../dialogs/confirm.js";
import { h } from "../dom.js";
import { words } from "../format.js";
import { newKey } from "../idempotency.js";
import { button, checkbox, field } from "../parts.js";
import { href } from "../route.js";
import { may } from "../session.js";

export const tones = { completed: "good", running: "busy", waiting: "quiet", failed: "bad", cancelled: "warn", skipped: "quiet" };

export function workState({ status, wait_reason }) {
  if (wait_reason === "approval") return ["Needs approval", "warn"];
  if (wait_reason === "proof") return [status === "running" ? "Stopping" : "Waits for proof", "warn"];
  return [words(status), tones[status] ?? "quiet"];
}

export const titleOf = (work) => work.key ?? work.name ?? work.job_id ?? work.workflow_id;
const pathOf = (work) => (work.job_id ? ["jobs", work.job_id] : ["workflows", work.workflow_id]);

export const jobLink = (work, label = titleOf(work)) => h("a", { href: href(...pathOf(work)), "data-key": `open ${pathOf(work)[1]}` }, label);

/** One sentence on why a job is where it is. The command that would approve it is of no use on a page with a button. */
export function standing(job) {
  if (job.wait_reason === "approval") return "Waiting for someone to allow it.";
  return job.waiting_for ? `Waiting for ${job.waiting_for}` : job.failure?.message;
}

const isOpen = (work) => ["waiting", "running"].includes(work.status);
const jobsOf = (work) => work.jobs ?? [work];

function outcome(work) {
  const state = work.job_id && work.waiting_for ? `waits for ${work.waiting_for}` : `is ${work.status}`;
  return [`${titleOf(work)} ${state}.`, "good"];
}

export const cancelButton = (work) =>
  may("cancel-job") && isOpen(work) && button("Cancel", `cancel ${pathOf(work)[1]}`, () => confirmDialog({
    title: `Cancel ${titleOf(work)}`,
    about: "What runs is stopped, and what waits does not start. A job ends once its node proves that its process is gone.",
    fields: [
      field("Reason", h("input", { name: "reason", autocomplete: "off" }), "Optional. It is recorded with the job."),
      checkbox("force", "Force", "End it now, with no proof."),
    ],
    verb: work.job_id ? "Cancel the job" : "Cancel the workflow",
    tone: "danger",
    async act({ reason, force }) {
      const { data } = await post(`${pathOf(work).join("/")}/cancel?wait=2000`, { reason: reason.trim(), force: Boolean(force) });
      return isOpen(data) ? [`${titleOf(data)} ends once its agents have stopped.`, "busy"] : outcome(data);
    },
  }));

const canRetry = (job) => ["failed", "cancelled"].includes(job.status) || (job.status === "skipped" && job.failure) || (job.status === "waiting" && job.wait_reason === "proof");

export const retryButton = (work) =>
  may("retry-job") && jobsOf(work).some(canRetry) && button("Retry", `retry ${pathOf(work)[1]}`, () => {
    const key = newKey();
    confirmDialog({
      title: `Retry ${titleOf(work)}`,
      about: work.job_id ? "It gets all its attempts again, as do the jobs that were skipped because of it." : "The jobs that did not complete run again. The rest keep their results.",
      fields: jobsOf(work).some((job) => !job.confirmed) && checkbox("force", "Force", "Do not wait for proof that the last process is gone. Two may then run at once."),
      verb: "Retry",
      act: async ({ force }) => outcome((await post(`${pathOf(work).join("/")}/retry`, { force: Boolean(force) }, { "Idempotency-Key": key })).data),
    });
  });

/** A bar of a workflow's jobs by status, and the same in words. */
export function progress({ counts }) {
  const present = Object.keys(tones).filter((status) => counts[status]);
  return h("span", { class: "progress" },
    h("span", { class: "shares", "aria-hidden": "true" }, present.map((status) => h("span", { class: tones[status], style: { "flex-grow": counts[status] } }))),
    h("span", { class: "muted" }, present.map((status) => `${counts[status]} ${status}`).join(", ")));
}
