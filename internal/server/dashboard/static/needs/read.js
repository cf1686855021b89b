// Finds what needs a person: open questions, jobs that failed lately, and nodes that should be ready and are not.

import { ifForbidden } from "../api.js";
import { now } from "../route.js";

const failedWithinMs = 24 * 3600 * 1000;
const dismissedKey = "muster.dismissed";

/** How many nodes are read, and how many jobs or nodes are listed. The rest are only counted. */
export const mostRows = 20;

/** Names one failure. A job that is retried and fails again has a new one. */
export const failureKey = (job) => `${job.job_id} ${job.ended_at}`;

const dismissed = () => JSON.parse(localStorage.getItem(dismissedKey) ?? "[]");

/** Leaves a failure out from now on, in this browser. */
export const dismiss = (job) => localStorage.setItem(dismissedKey, JSON.stringify([...dismissed(), failureKey(job)].slice(-500)));

/** Resolves to null if the token may not read something. */
export const ifAllowed = (reply) => reply.then(({ data }) => data, ifForbidden(null));

/**
 * Returns the parts of a view that follow what needs a person. draw is given {questions, jobs, nodes}, each of which is
 * null if the token may not read it, and then the number of nodes that are beyond mostRows. fetch is get or read from
 * api.js, and clock gives the time of what it reads.
 */
export function followNeeds(fetch, draw, clock = now) {
  // Most changes of activity open and close no question. These are the agents for which the next one may close one.
  const asking = new Set();
  let loaded = false;
  return {
    types: "agent.activity.changed,agent.exited,job.*,node.*",
    hears({ type, data }) {
      if (type.startsWith("job.")) return /approval|ended|retried/.test(type) && type !== "job.attempt.ended";
      if (!type.startsWith("agent.")) return true;
      if (data.question) asking.add(data.agent_id);
      return Boolean(data.question) || asking.delete(data.agent_id) || !loaded;
    },
    async load() {
      const [questions, jobs, nodes] = await Promise.all([
        ifAllowed(fetch("questions")),
        ifAllowed(fetch("jobs", { status: "failed", limit: 100 })),
        fetch("nodes", { bad: true, counts: true, limit: mostRows }).catch(ifForbidden(null)),
      ]);
      questions?.forEach((question) => asking.add(question.agent_id));
      loaded = true;
      const seen = dismissed();
      const isNews = (job) =>
        clock() - Date.parse(job.ended_at) < failedWithinMs && job.failure?.code !== "approval_denied" && !seen.includes(failureKey(job));
      await draw({
        questions,
        jobs: jobs && jobs.filter(isNews).reverse(),
        nodes: nodes && nodes.data,
      }, nodes?.next ? nodes.counts.bad - nodes.data.length : 0);
    },
  };
}
