import { read } from "../api.js";
import { releaseButton } from "../dialogs/release.js";
import { h, keep, show } from "../dom.js";
import { agentState, awaitsLink, exitSummary, harnesses, invocationState, nodeState, words } from "../format.js";
import { logPanel } from "../log.js";
import { agentLink, ago, badge, chips, code, facts, heading, labelChips, logTail, panel, whyLink } from "../parts.js";
import { href, moment } from "../route.js";
import { launches, steps, verdict } from "../story.js";
import { drainButton } from "./nodes.js";

/** For each kind of subject: its state, its control, and the facts beside its story. */
const kinds = {
  agent: {
    state: agentState,
    control: releaseButton,
    facts: (agent) => ({
      Agent: agentLink(agent.id, agent.name),
      Node: whyLink(agent.node_id, agent.node_name),
      Labels: labelChips(agent.labels),
      Harness: agent.harness && chips([agent.harness]),
      Spawn: agent.invocation_id && h("code", {}, whyLink(agent.invocation_id)),
      Process: agent.pid,
      Started: ago(agent.created_at),
      Exit: agent.exit && exitSummary(agent),
      Log: code(agent.log_path ?? agent.exit?.log_path),
    }),
  },
  invocation: {
    state: invocationState,
    facts: (v) => ({
      Action: v.action_name,
      Agent: agentLink(v.agent_id, v.agent_name),
      Node: whyLink(v.handler_node_id, v.node_name),
      Labels: labelChips(v.labels),
      Caller: v.caller_name ?? "a key",
      Request: code(v.request_id),
      Deadline: !v.completed_at && ago(v.deadline_at),
      Input: h("pre", {}, JSON.stringify(v.input, null, 2)),
    }),
  },
  node: {
    state: nodeState,
    control: drainButton,
    facts: (node) => ({
      Agents: h("a", { href: href("agents", "", { q: node.name }) }, node.active_agents, node.max_agents > 0 && ` of ${node.max_agents}`),
      Harnesses: harnesses(node).length > 0 && chips(harnesses(node)),
      Tags: node.tags?.join(", "),
      Pool: node.pool,
      Version: node.version,
      Heartbeat: awaitsLink(node) ? "None since the server started" : ago(node.last_heartbeat_at),
      Enrolled: ago(node.created_at),
    }),
  },
};

export function why(subject) {
  const [head, story, aside] = [h("div", {}), h("div", { class: "story" }), h("aside", { class: "story" })];
  let log, logOf, about;

  /** Output is not in the log of events, so the past has only the end that an exit recorded. */
  function output({ agent_id: id, log_tail: tail }, row) {
    if (moment() || !id || (row?.id === id && !row.node_id)) return tail && panel("The end of its log", logTail(tail));
    if (logOf !== id) [log, logOf] = [logPanel(id), id];
    log.load(tail); // a slow node must not hold up the story
    return keep(log.element);
  }

  return {
    element: h("div", {}, head, h("div", { class: "why" }, story, aside)),
    types: "agent.*,identity.*,invocation.*,node.*,job.*,workflow.*",
    hears: ({ data }) => !about || Object.values(data).some((value) => about.has(value)),
    everyMs: 5000,
    past: true,
    async load() {
      const { data } = await read(`why/${encodeURIComponent(subject)}`);
      about = new Set([data.id, data.name, data.agent_id, data.invocation_id, data.node_id].filter(Boolean));
      const kind = kinds[data.kind];
      // The story outlives a removed node, and a token may be allowed one and not the other.
      const row = kind && (await read(`${data.kind}s/${encodeURIComponent(data.id)}`).catch(() => null))?.data;
      show(head, heading([data.name || data.id, row && badge(kind.state(row))], [words(data.kind), " ", code(data.id)], row && kind.control?.(row)));
      const tone = row ? kind.state(row)[1] : "quiet";
      show(story, verdict(data, tone), steps(data, row?.exit ? tone : "quiet"), output(data, row));
      show(aside, row && panel("Details", facts(kind.facts(row))), launches(data));
    },
  };
}
