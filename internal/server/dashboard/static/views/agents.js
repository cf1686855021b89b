import { agentsWithExits } from "../api.js";
import { releaseButton } from "../dialogs/release.js";
import { h } from "../dom.js";
import { agentState, exitSummary } from "../format.js";
import { list, table } from "../loaded.js";
import { ago, badge, chips, empty, heading, note, whyLink } from "../parts.js";

export function agents() {
  let exits = 200;
  const rows = list({
    noun: "agents",
    tabs: {
      All: () => true,
      "On the roster": (agent) => !agent.exit,
      Exited: (agent) => agent.exit,
      Trouble: (agent) => ["bad", "warn"].includes(agentState(agent)[1]),
    },
    text: (agent) => [agent.name, agent.id, agent.node_name, agent.harness, agentState(agent)[0]],
    draw: table([
      ["Agent", "name", (agent) => whyLink(agent.id, agent.name)],
      ["State", "state", (agent) => badge(agentState(agent))],
      ["Node", "short", (agent) => whyLink(agent.node_id, agent.node_name, `node of ${agent.id}`)],
      ["Harness", "state", (agent) => agent.harness && chips([agent.harness])],
      ["Detail", "wide", (agent) => note(detail(agent))],
      ["Started", "when", (agent) => ago(agent.created_at)],
      ["Exited", "when", (agent) => ago(agent.exited_at)],
      ["", "actions", releaseButton],
    ]),
    whenEmpty: () => empty("No agents yet", "Each launch appears here, and stays after its exit.", "muster spawn HARNESS --name NAME"),
    older: () => ((exits += 1000), load()),
  });

  async function load() {
    const { data, sequence, next } = await agentsWithExits(exits);
    const latest = (agent) => Date.parse(agent.exited_at ?? agent.created_at);
    rows.set(data.sort((a, b) => Boolean(a.exit) - Boolean(b.exit) || latest(b) - latest(a)), next);
    return sequence;
  }

  return {
    element: h("div", {}, heading("Agents", "What is running now, and how the rest ended."), rows.element),
    types: "agent.*,identity.*,node.status.*",
    load,
  };
}

function detail(agent) {
  if (agent.exit) return exitSummary(agent);
  if (agent.status === "unreachable") return "Its node is offline. It may well be running.";
  if (agent.status === "deferred") return "A pool holds this name for a later spawn.";
  if (!agent.node_id) return "An identity, with no process";
  return agent.pid && `pid ${agent.pid}`;
}
