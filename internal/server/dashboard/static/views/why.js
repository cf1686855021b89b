import { get } from "../api.js";
import { releaseButton } from "../dialogs/release.js";
import { h, show } from "../dom.js";
import { agentState, duration, harnesses, invocationState, nodeState, words } from "../format.js";
import { ago, badge, chips, code, facts, heading, logTail, panel, whyLink } from "../parts.js";
import { href } from "../route.js";
import { steps, verdict } from "../story.js";
import { drainButton } from "./nodes.js";

/** For each kind of subject: its state, its control, and the facts beside its story. */
const kinds = {
  agent: {
    state: agentState,
    control: releaseButton,
    facts: (agent) => ({
      Node: whyLink(agent.node_id, agent.node_name),
      Harness: agent.harness && chips([agent.harness]),
      Spawn: agent.invocation_id && h("code", {}, whyLink(agent.invocation_id)),
      Process: agent.pid,
      Started: ago(agent.created_at),
      Ran: agent.exit && duration(agent.exit.ran_ms),
      Log: code(agent.log_path ?? agent.exit?.log_path),
    }),
  },
  invocation: {
    state: invocationState,
    facts: (v) => ({
      Action: v.action_name,
      Agent: whyLink(v.agent_id, v.agent_name),
      Node: whyLink(v.handler_node_id, v.node_name),
      Caller: v.caller_name ?? "workspace key",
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
      Heartbeat: ago(node.last_heartbeat_at),
      Enrolled: ago(node.created_at),
    }),
  },
};

export function why(subject) {
  const [head, story, aside] = [h("div", {}), h("div", { class: "story" }), h("aside", {})];
  return {
    element: h("div", {}, head, h("div", { class: "why" }, story, aside)),
    types: "agent.*,identity.*,invocation.*,node.*",
    everyMs: 10_000,
    async load() {
      const { data } = await get(`why/${encodeURIComponent(subject)}`);
      const kind = kinds[data.kind];
      // The story outlives a removed node, and a token may be allowed one and not the other.
      const row = kind && (await get(`${data.kind}s/${encodeURIComponent(data.id)}`).catch(() => null))?.data;
      show(head, heading([data.name || data.id, row && badge(kind.state(row))], [words(data.kind), " ", code(data.id)], row && kind.control?.(row)));
      const tone = row ? kind.state(row)[1] : "quiet";
      show(story, verdict(data, tone), steps(data, row?.exit ? tone : "quiet"), data.log_tail && panel("The end of its log", logTail(data.log_tail)));
      show(aside, row && panel("Details", facts(kind.facts(row))));
    },
  };
}
