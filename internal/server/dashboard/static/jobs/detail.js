// All about one job: how it stands, its result, its attempts and its terms.

import { h } from "../dom.js";
import { count, duration, words } from "../format.js";
import { age, agentLink, ago, badge, chips, facts, labelChips, logTail, panel, whyLink } from "../parts.js";
import { resultPanel, usageSummary, workPanel } from "../results.js";
import { jobLink, standing, tones, workState } from "./parts.js";

function attempt(a) {
  const took = a.ended_at ? duration(Date.parse(a.ended_at) - Date.parse(a.started_at)) : age(a.started_at);
  const notes = [a.failure?.message, a.ended_at && !a.confirmed && "Its process may still be running.", a.uncounted && "No node took it up, so it does not count.", usageSummary(a.usage)];
  return h("li", { "data-key": `attempt ${a.attempt}` },
    h("header", {}, h("h3", {}, `Attempt ${a.attempt}`), badge([words(a.status), tones[a.status]]), h("span", { class: "muted" }, took)),
    h("p", {}, a.agent_id ? agentLink(a.agent_id, a.agent_name) : whyLink(a.invocation_id, a.agent_name), a.node_name && [" on ", whyLink(a.node_id, a.node_name, `node ${a.attempt}`)]),
    notes.filter(Boolean).map((note) => h("p", { class: "muted" }, note)));
}

/** Makes the panels of the main column. */
export const jobPanels = (job) => [
  (standing(job) || !job.confirmed) && h("section", { class: `card verdict ${workState(job)[1]}`, "data-key": "standing" },
    h("p", {}, standing(job)), !job.confirmed && h("p", { class: "muted" }, "Nothing proves that the process of an earlier attempt is gone.")),
  resultPanel(job),
  job.failure?.log_tail && panel("The end of its log", logTail(job.failure.log_tail)),
  job.attempts.length > 0 && panel("Attempts", h("ol", { class: "turns" }, job.attempts.toReversed().map(attempt))),
  workPanel(job.spawn),
];

const conditions = { failure: "if one of them fails", always: "however they end" };

export const jobFacts = (job) =>
  panel("Details", facts({
    Workflow: job.workflow_id && jobLink({ workflow_id: job.workflow_id }, job.key.slice(0, -job.name.length - 1)),
    Harness: job.spawn.cli && chips([job.spawn.cli]),
    Needs: job.needs && [job.needs.map((need, i) => [i > 0 && ", ", jobLink(need, need.name)]), conditions[job.when] && `. It runs ${conditions[job.when]}.`],
    Allowed: job.keep_alive ? "Attempts until it is cancelled" : count(job.max_attempts, "attempt"),
    Retried: job.retries && count(job.retries, "time"),
    Group: job.group && `${job.group}, ${job.group_limit} at a time`,
    Labels: job.labels && labelChips(job.labels),
    Caller: job.caller_name,
    Submitted: ago(job.created_at),
    Ended: ago(job.ended_at),
  }));
