// Finds out what lies behind a question, for someone who has not been watching the agent or the job.

import { read } from "../api.js";
import { h } from "../dom.js";
import { agentLink, chips, labelChips } from "../parts.js";
import { jobLink } from "../jobs/parts.js";
import { workOf } from "../results.js";
import { exact } from "./exact.js";

const mostResults = 5;

// A question is worth showing without its context.
const optional = (path, query) => read(path, query).then(({ data }) => data, () => null);

const folded = (title, text) => text && h("details", {}, h("summary", {}, title), h("pre", { class: "exact" }, exact(text)));

async function ofAgent({ agent_id, agent_name }) {
  const [agent, prompts] = await Promise.all([
    optional(`agents/${agent_id}`),
    optional("invocations", { agent: agent_id, action: "muster:prompt", status: "dispatched" }),
  ]);
  const spawn = agent?.invocation_id && (await optional(`invocations/${agent.invocation_id}`));
  return () => ({
    who: agentLink(agent_id, agent_name),
    where: agent && [
      agent.harness && chips([agent.harness]), h("span", {}, "on ", agent.node_name),
      agent.worktree && h("span", {}, `in ${agent.worktree.repo}/${agent.worktree.name}`), labelChips(agent.labels),
    ],
    more: [folded("Its task", workOf(spawn?.input)), folded("Its present prompt", prompts?.at(-1)?.input.text)],
  });
}

async function ofJob({ job_id }) {
  const job = await optional(`jobs/${job_id}`);
  const needs = await Promise.all((job?.needs ?? []).slice(0, mostResults).map((need) => optional(`jobs/${need.job_id}`)));
  return () => ({
    who: jobLink(job ?? { job_id }),
    where: job && [job.spawn.cli && chips([job.spawn.cli]), labelChips(job.labels)],
    more: [
      folded("What it will do", workOf(job?.spawn)),
      job?.spawn.task != null && folded("Its arguments", job.spawn.args?.join(" ")),
      needs.map((need) => need && folded(`The result of ${need.name ?? need.key ?? need.job_id}`, need.result ?? need.failure?.message)),
    ],
  });
}

/** Resolves to a function that makes the parts of a question's card: who asks, where, and more to unfold. */
export const contextOf = (question) => (question.job_id ? ofJob(question) : ofAgent(question));
