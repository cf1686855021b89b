// The pages of one job, and of one workflow.

import { read } from "../api.js";
import { h, show } from "../dom.js";
import { jobFacts, jobPanels } from "../jobs/detail.js";
import { graph } from "../jobs/graph.js";
import { cancelButton, jobLink, retryButton, titleOf, workState } from "../jobs/parts.js";
import { questionColumn } from "../needs/questions.js";
import { ifAllowed } from "../needs/read.js";
import { badge, heading } from "../parts.js";
import { remember, route } from "../route.js";
import { steps } from "../story.js";

const controls = (work) => h("span", { class: "buttons" }, retryButton(work), cancelButton(work));
const title = (work, ...about) => heading([h("bdi", {}, titleOf(work)), badge(workState(work))], about, controls(work));
const columns = (main, side) => h("div", { class: "columns" }, h("div", { class: "stack" }, main), h("aside", { class: "stack" }, side));

/** Resolves to the open approvals of some jobs. */
async function approvals(jobs) {
  const ids = jobs.map((job) => job.question_id).filter(Boolean);
  return ((ids.length > 0 && (await ifAllowed(read("questions")))) || []).filter((question) => ids.includes(question.id));
}

export function job(subject) {
  const [head, body, questions] = [h("div", {}), h("div", {}), questionColumn()];
  let id;
  return {
    element: h("div", {}, head, h("h2", { class: "unseen" }, "Now"), h("div", { class: "stack" }, questions.element, body)),
    types: "job.*",
    hears: ({ data }) => !id || data.job_id === id,
    past: true,
    close: questions.close,
    async load() {
      const { data } = await read(`jobs/${encodeURIComponent(subject)}`);
      id = data.job_id;
      const [story, asked] = await Promise.all([read(`why/${id}`), approvals([data])]);
      show(head, title(data, "Job ", h("code", {}, id)));
      await questions.set(asked);
      show(body, columns([jobPanels(data), steps(story.data)], jobFacts(data)));
    },
  };
}

/** The job that a reader most likely came for. */
const mostPressing = (jobs) =>
  jobs.find((job) => job.status === "failed") ?? jobs.find((job) => job.question_id) ?? jobs.find((job) => job.status === "running") ??
  jobs.findLast((job) => job.result) ?? jobs[0];

export function workflow(subject) {
  const [head, detail, questions] = [h("div", {}), h("div", { class: "stack" }), questionColumn()];
  const picture = graph((id) => (remember("job", (chosen = id)), draw()));
  let chosen = route().query.get("job");
  let shown;

  function draw() {
    const job = shown.jobs.find((job) => job.job_id === chosen) ?? mostPressing(shown.jobs);
    chosen = job.job_id;
    show(head, title(shown, "Workflow ", shown.key && shown.name, " ", h("code", {}, shown.workflow_id)));
    picture.set(shown, chosen);
    show(detail,
      h("header", { class: "chosen" }, h("h2", {}, jobLink(job, job.name)), badge(workState(job)), controls(job)),
      columns(jobPanels(job), jobFacts(job)));
  }

  return {
    element: h("div", {}, head, h("h2", { class: "unseen" }, "Now"), h("div", { class: "stack" }, picture.element, questions.element, detail)),
    types: "job.*,workflow.*",
    hears: ({ data }) => !shown || data.workflow_id === shown.workflow_id,
    past: true,
    close: () => (questions.close(), picture.close()),
    async load() {
      shown = (await read(`workflows/${encodeURIComponent(subject)}`)).data;
      draw();
      await questions.set(await approvals(shown.jobs));
    },
  };
}
