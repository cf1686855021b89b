import { detailsPanel, familyPanel, stateOf, usePanel } from "../agent/facts.js";
import { promptBox } from "../agent/prompt.js";
import { terminal } from "../agent/terminal.js";
import { turnsPanel } from "../agent/turns.js";
import { post, read } from "../api.js";
import { releaseButton } from "../dialogs/release.js";
import { h, show } from "../dom.js";
import { activityState } from "../format.js";
import { logPanel } from "../log.js";
import { questionColumn } from "../needs/questions.js";
import { ifAllowed } from "../needs/read.js";
import { action, badge, heading, logTail, panel } from "../parts.js";
import { resultPanel, workPanel } from "../results.js";
import { moment } from "../route.js";
import { may } from "../session.js";
import { launches, steps, verdict } from "../story.js";

/** How long the rest of the page may go unread while no event concerns the agent. Its resources change without one. */
const restMs = 30_000;

export function agentPage(subject) {
  const part = (name = "stack") => h("div", { class: name });
  const [head, outcome, live, prompting, turns, logging, story] = [part(""), part(), part(), part(), part(), part(), part()];
  const side = h("aside", { class: "stack" });
  const questions = questionColumn();
  const related = new Set(); // the ids whose events concern this page
  let id, screen, log, rest, restKey, restDue, closed;

  async function readRest(agent) {
    const optional = (path, query) => read(path, query).then(({ data }) => data, (error) => ([403, 404].includes(error.status) ? null : Promise.reject(error)));
    const [told, ended, prompts, spawn, parent, children, asked] = await Promise.all([
      optional(`why/${id}`),
      optional(`agents/${id}/turns`),
      optional("invocations", { agent: id, action: "muster:prompt", limit: 50 }),
      agent.invocation_id && optional(`invocations/${agent.invocation_id}`),
      agent.parent_id && optional(`agents/${agent.parent_id}`),
      read("agents", { parent: id, status: "any", since: agent.created_at, limit: 50 }),
      // The list, unlike the agent's activity, keeps a question while its node is offline.
      (agent.activity?.question || agent.status === "unreachable") && ifAllowed(read("questions")),
    ]);
    [id, agent.node_id, agent.parent_id, ...children.data.map((child) => child.id)].forEach((relative) => relative && related.add(relative));
    await questions.set((asked || []).filter((question) => question.agent_id === id));
    return { told, ended: ended ?? { count: 0, latest: [] }, prompts: prompts ?? [], spawn, parent, children };
  }

  async function load() {
    const { data: agent } = await read(`agents/${encodeURIComponent(id ?? subject)}`, { include_exited: true });
    id = agent.id; // A name in the address means this launch from now on.
    const key = agent.last_seen + agent.status;
    if (key !== restKey || Date.now() >= restDue) {
      [restKey, restDue] = [null, Date.now() + restMs];
      [rest, restKey] = [await readRest(agent), key];
    }
    if (closed) return;
    draw(agent);
    await log?.load(agent.exit?.log_tail);
  }

  function draw(agent) {
    const { told, ended, prompts, spawn, parent, children } = rest;
    const [state, running] = [stateOf(agent), agent.node_id && !agent.exit];
    const steerable = running && may("steer") && activityState(agent);
    show(head, heading([h("bdi", {}, agent.name), badge(state)], ["Agent ", h("code", {}, id)],
      h("span", { class: "buttons" }, steerable && action("Interrupt", "interrupt", () => interrupt(agent)), releaseButton(agent))));
    show(outcome, told && agent.status !== "active" && verdict(told, state[1]), agent.exit && resultPanel(agent.exit));
    show(turns, turnsPanel(ended, prompts), workPanel(spawn?.input));
    show(story, moment() && told?.log_tail && panel("The end of its log", logTail(told.log_tail)), told && steps(told, agent.exit ? state[1] : "quiet"));
    show(side, usePanel(agent, ended, spawn?.limits), familyPanel(agent, parent, children), detailsPanel(agent), told && launches(told));

    // These keep state of their own, so each is made once. Screens and logs are on the node, which has no past.
    if (running && !moment() && !screen) live.append((screen = terminal(agent)).element);
    if (!running) screen?.close();
    if (steerable) screen.placed.then(() => prompting.firstChild || prompting.append(promptBox(agent)));
    prompting.hidden = !running;
    if (agent.node_id && !moment() && !log) logging.append((log = logPanel(id)).element);
  }

  return {
    element: h("div", { class: "agent" }, head, h("h2", { class: "unseen" }, "Now"),
      h("div", { class: "stack" }, questions.element, outcome, live,
        h("div", { class: "columns" }, h("div", { class: "stack" }, prompting, turns, logging, story), side))),
    types: "agent.*,identity.*,invocation.*,node.status.*",
    hears({ type, data }) {
      if (data.caller_id === id && data.invocation_id) related.add(data.invocation_id); // It may be the spawn of a child.
      const concerns = !rest || related.has(type.startsWith("node.") ? data.node_id : data.agent_id) || related.has(data.invocation_id);
      if (concerns) restDue = 0;
      return concerns;
    },
    everyMs: 3000,
    past: true,
    load,
    close() {
      closed = true;
      screen?.close();
      questions.close();
    },
  };
}

async function interrupt(agent) {
  const { data: v } = await post(`agents/${agent.id}/interrupt?wait=20000`);
  if (v.failure) throw v.failure;
  if (!v.output) return `${agent.name} has been asked to stop its turn, and has not yet.`;
  return v.output.interrupted ? `${agent.name} has stopped its turn.` : `${agent.name} was idle already.`;
}
