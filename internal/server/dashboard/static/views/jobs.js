import { h } from "../dom.js";
import { cancelButton, jobLink, progress, retryButton, standing, workState } from "../jobs/parts.js";
import { list } from "../list.js";
import { ago, badge, empty, heading, labelChips, note } from "../parts.js";
import { href } from "../route.js";

const tabs = (...statuses) => ({ All: {}, ...Object.fromEntries(statuses.map((label) => [label, { status: label.toLowerCase() }])) });

function page(name, title, about, types, rows) {
  const link = (to, label) => h("a", { href: href(to), "aria-current": to === name && "page" }, label);
  const kinds = h("span", { class: "kinds" }, link("jobs", "Jobs"), link("workflows", "Workflows"));
  return { element: h("div", {}, heading(title, about, kinds), rows.element), types, past: true, load: rows.load };
}

const firstLine = (text) => text?.trim().split("\n", 1)[0].replace(/^(.{120}).+/u, "$1…");

export const jobs = () =>
  page("jobs", "Jobs", "Work that muster sees through, newest first.", "job.*", list({
    noun: "jobs",
    path: "jobs",
    tabs: tabs("Waiting", "Running", "Completed", "Failed", "Cancelled", "Skipped"),
    key: (job) => job.job_id,
    columns: [
      ["Job", "name", (job) => jobLink(job)],
      ["State", "state", (job) => badge(workState(job))],
      ["Detail", "wide", (job) => [note(standing(job) ?? firstLine(job.result)), " ", labelChips(job.labels)]],
      ["Attempts", "figure", (job) => job.attempts.at(-1)?.attempt],
      ["Submitted", "when", (job) => ago(job.created_at)],
      ["Ended", "when", (job) => ago(job.ended_at)],
      ["", "actions", (job) => cancelButton(job) || retryButton(job)],
    ],
    whenEmpty: () => empty("No jobs yet", "A job waits for a node, is tried again if it fails, and ends once.", "muster submit HARNESS --task TEXT"),
  }));

export const workflows = () =>
  page("workflows", "Workflows", "Jobs that were submitted together, newest first.", "job.*,workflow.*", list({
    noun: "workflows",
    path: "workflows",
    hint: "Filter by key or name",
    tabs: tabs("Running", "Completed", "Failed", "Cancelled"),
    key: (workflow) => workflow.workflow_id,
    columns: [
      ["Workflow", "name", (workflow) => [jobLink(workflow), " ", workflow.key && note(workflow.name)]],
      ["State", "state", (workflow) => badge(workState(workflow))],
      ["Jobs", "wide", progress],
      ["Submitted", "when", (workflow) => ago(workflow.created_at)],
      ["Ended", "when", (workflow) => ago(workflow.ended_at)],
      ["", "actions", (workflow) => cancelButton(workflow) || retryButton(workflow)],
    ],
    whenEmpty: () => empty("No workflows yet", "A workflow is jobs that may need each other.", "muster run FILE"),
  }));
