import { read } from "../api.js";
import { h, show } from "../dom.js";
import { count, nodeState, number, words } from "../format.js";
import { jobLink, retryButton } from "../jobs/parts.js";
import { refresh } from "../live.js";
import { notifySwitch } from "../needs/notify.js";
import { mostCards, questionColumn } from "../needs/questions.js";
import { dismiss, followNeeds, mostRows } from "../needs/read.js";
import { ago, badge, button, empty, heading, whyLink } from "../parts.js";
import { href, moment } from "../route.js";
import { showSteady } from "../steady.js";

export function needs() {
  const column = questionColumn(drawRest);
  const rest = h("div", { class: "stack" });
  const jobs = troubles("Jobs that failed in the last day", href("jobs", "", { show: "Failed" }), jobRow);
  const nodes = troubles("Nodes that are not ready", href("nodes", "", { show: "Not ready" }), nodeRow);
  let found;

  function drawRest() {
    const hidden = Object.keys(found).filter((kind) => !found[kind]);
    const unshown = (found.questions?.length ?? 0) - mostCards;
    const nothing = !column.size() && !found.jobs?.length && !found.nodes?.length;
    show(rest,
      unshown > 0 && h("p", { class: "muted" }, `${count(unshown, "newer question")} will follow as you answer these.`),
      nothing && h("section", { class: "card" }, empty("Nothing needs you", "Questions, approvals, failed jobs and nodes in trouble appear here.")),
      hidden.length > 0 && h("p", { class: "muted" }, `This token may not read ${hidden.join(" or ")}, so they are left out.`));
  }

  async function draw(all, moreNodes) {
    await column.set(all.questions ?? []);
    found = all;
    jobs.set(all.jobs ?? []);
    nodes.set(all.nodes ?? [], moreNodes);
    drawRest();
  }

  return {
    element: h("div", { class: "needs" },
      heading("Needs you", "What waits for an answer.", notifySwitch()),
      h("h2", { class: "unseen" }, "Questions"),
      h("div", { class: "stack" }, column.element, jobs.element, nodes.element, rest)),
    ...followNeeds(read, draw),
    past: true,
    close: column.close,
  };
}

function troubles(title, all, row) {
  const [rows, more] = [h("ul", { class: "troubles" }), h("footer", {})];
  const element = h("section", { class: "card panel", hidden: true }, h("h2", {}, title), rows, more);
  return {
    element,
    set(items, unread = 0) {
      const unshown = Math.max(0, items.length - mostRows) + unread;
      element.hidden = !items.length;
      more.hidden = !unshown;
      showSteady(rows, items.slice(0, mostRows).map(row));
      show(more, h("a", { href: all }, `And ${number(unshown)} more`));
    },
  };
}

const trouble = (key, name, state, time, reason, controls) =>
  h("li", { "data-key": key },
    h("div", {}, h("p", {}, h("strong", {}, name), badge(state), h("span", { class: "muted" }, ago(time))), h("p", { class: "muted" }, reason)),
    controls && h("div", { class: "buttons" }, controls));

const jobRow = (job) =>
  trouble(job.job_id, jobLink(job), [words(job.failure?.code ?? job.status), "bad"], job.ended_at, job.failure?.message, [
    !moment() && button("Dismiss", `dismiss ${job.job_id}`, () => (dismiss(job), refresh())),
    retryButton(job),
  ]);

const nodeRow = (node) => trouble(node.id, whyLink(node.id, node.name), nodeState(node), node.status === "offline" && node.status_since, node.reason_detail);
