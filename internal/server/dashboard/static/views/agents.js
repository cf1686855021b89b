import { ifForbidden, read } from "../api.js";
import { releaseButton } from "../dialogs/release.js";
import { h } from "../dom.js";
import { activityState, agentState, exitSummary } from "../format.js";
import { list } from "../list.js";
import { agentLink, age, ago, badge, chips, empty, heading, labelChips, note, whyLink } from "../parts.js";

/** How many of the spawns that wait are shown above the agents. The rest are in a tab of their own. */
const waitingOnTop = 10;

export function agents() {
  const rows = list({
    noun: "agents",
    source,
    tabs: {
      All: { status: "any" },
      "On the roster": { status: "all" },
      Working: { activity: "working" },
      Idle: { activity: "idle" },
      Blocked: { activity: "blocked" },
      Waiting: { status: "waiting" },
      Exited: { status: "exited" },
      Trouble: { status: "exited", bad: true },
    },
    tally,
    key: (agent) => agent.id,
    columns: [
      ["Agent", "name", (agent) => (agent.spawn_id ? whyLink : agentLink)(agent.id, agent.name)],
      ["State", "state", (agent) => badge(state(agent))],
      ["Node", "short", (agent) => whyLink(agent.node_id, agent.node_name, `node of ${agent.id}`)],
      ["Harness", "state", (agent) => agent.harness && chips([agent.harness])],
      ["Detail", "wide", (agent) => [labelChips(agent.labels), note(detail(agent))]],
      ["Started", "when", (agent) => ago(agent.created_at)],
      ["Exited", "when", (agent) => ago(agent.exited_at)],
      ["", "actions", releaseButton],
    ],
    whenEmpty: () => empty("No agents yet", "Each launch appears here, and stays after its exit.", "muster spawn HARNESS --name NAME"),
  });
  return {
    element: h("div", {}, heading("Agents", "What runs, what waits, and how the rest ended."), rows.element),
    types: "agent.*,identity.*,invocation.*,node.status.*,node.removed",
    past: true,
    load: rows.load,
  };
}

/** Reads a page of agents, and the spawns that wait for a node, which have no agent yet. */
async function source(query) {
  const { q, label, counts, status, limit, before } = query;
  const onlyWaiting = status === "waiting";
  const [found, spawns] = await Promise.all([
    read("agents", onlyWaiting ? { q, label, counts, limit: 1 } : query),
    read("invocations", { q, label, counts, action: "spawn", status: "pending", ...(onlyWaiting ? { limit, before } : { limit: waitingOnTop }) })
      .catch(ifForbidden({})),
  ]);
  const waiting = (spawns.data ?? []).map((v) =>
    ({ id: v.invocation_id, spawn_id: v.invocation_id, name: v.agent_name, harness: v.input?.cli, labels: v.labels, waiting_for: v.waiting_for }));
  return {
    data: onlyWaiting ? waiting : [...(status === "any" && !before ? waiting : []), ...(found.data ?? [])],
    next: (onlyWaiting ? spawns : found).next,
    counts: found.counts && { ...found.counts, waiting: spawns.counts?.status?.pending ?? 0 },
    sequence: Math.min(found.sequence, spawns.sequence ?? Infinity),
  };
}

function tally(counts, { status, activity, bad }) {
  const [total, exited] = [counts.total ?? 0, counts.status?.exited ?? 0];
  if (bad) return counts.bad ?? 0;
  if (activity) return counts.activity?.[activity] ?? 0;
  return { any: total + counts.waiting, all: total - exited, waiting: counts.waiting, exited }[status];
}

const state = (agent) => (agent.spawn_id ? ["Waiting", "busy"] : (agent.status === "active" && activityState(agent)) || agentState(agent));

function detail(agent) {
  if (agent.spawn_id) return `Waiting for ${agent.waiting_for}.`;
  if (agent.exit) return exitSummary(agent);
  if (agent.status === "unreachable") return "Its node is offline. It may well be running.";
  if (agent.status === "deferred") return "A pool holds this name for a later spawn.";
  if (!agent.node_id) return "An identity, with no process";
  if (agent.activity?.question) return ["Has waited ", age(agent.activity.since), " for an answer"];
  if (activityState(agent)) return ["For ", age(agent.activity.since)];
  return agent.pid && `pid ${agent.pid}`;
}
