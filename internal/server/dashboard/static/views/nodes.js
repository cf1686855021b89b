import { post, read } from "../api.js";
import { h, show, svg } from "../dom.js";
import { awaitsLink, count, harnesses, nodeState, number } from "../format.js";
import { list } from "../list.js";
import { action, age, badge, chips, empty, heading, note, whyLink } from "../parts.js";
import { may } from "../session.js";

export function nodes() {
  const totals = h("dl", { class: "totals card" });
  let unlinked = false;
  const rows = list({
    noun: "nodes",
    async source(query) {
      const reply = await read("nodes", query);
      if (reply.counts) show(totals, summarise(reply.counts));
      unlinked = reply.counts?.unlinked > 0 || reply.data?.some(awaitsLink);
      return reply;
    },
    tabs: { All: {}, Ready: { ready: true }, "Not ready": { ready: false }, Offline: { status: "offline" } },
    tally: ({ total = 0, ready: n = 0, status: by }, { ready, status }) => (status ? (by?.[status] ?? 0) : ready ? n : ready === false ? total - n : total),
    key: (node) => node.id,
    columns: [
      ["Node", "name", (node) => whyLink(node.id, node.name)],
      ["State", "state", (node) => badge(nodeState(node))],
      ["Load", "load", load],
      ["Harnesses and tags", "wide", (node) => [chips(harnesses(node)), note([node.pool && `pool ${node.pool}`, ...(node.tags ?? [])].filter(Boolean).join(", "))]],
      ["Reason", "wide", (node) => note(awaitsLink(node) ? "The server has not heard from it since it started." : node.reason_detail || brokenHarnesses(node))],
      ["Link", "when link", link],
      ["", "actions", drainButton],
    ],
    whenEmpty: () => empty("No nodes yet", "A node is a machine that runs agents. Enrol one, and it appears here.", "muster node enrol NAME"),
  });
  return {
    element: h("div", {}, heading("Nodes", "The machines that run agents, and whether each can take another."), totals, rows.element),
    types: "node.*,pool.node.*,agent.registered,agent.exited,invocation.*",
    // A node that links again before it is called offline makes no event.
    get everyMs() {
      return unlinked ? 1000 : 30_000;
    },
    past: true,
    load: rows.load,
  };
}

function summarise({ total = 0, ready = 0, unlinked = 0, agents = 0, free_slots: free = 0, status }) {
  const figure = (label, n, aside) => h("div", {}, h("dt", {}, label), h("dd", {}, number(n), h("small", {}, aside)));
  return [
    figure("Ready", ready, `of ${count(total, "node")}${unlinked ? `, and ${number(unlinked)} not linked yet` : ""}`),
    figure("Agents", agents),
    figure("Free slots", free, "on nodes with a limit"),
    figure("Offline", status?.offline ?? 0),
  ];
}

const brokenHarnesses = (node) =>
  (node.capabilities ?? []).filter((c) => c.metadata?.problem).map((c) => `${c.name} is broken: ${c.metadata.problem}`).join("; ");

function link(node) {
  if (awaitsLink(node)) return "none yet";
  if (node.status === "online") return ["up ", age(node.status_since)];
  return node.offline_reason ? ["down ", age(node.status_since)] : "never linked";
}

function load(node) {
  const used = node.active_agents + node.reserved_slots;
  if (!node.max_agents) return note(used ? `${used}, no limit` : "No limit");
  return [
    svg("svg", { class: `meter ${used >= node.max_agents ? "warn" : "busy"}`, "aria-hidden": "true" },
      svg("rect", { width: `${Math.min(100, (100 * used) / node.max_agents)}%`, height: "100%" })),
    `${used} / ${node.max_agents}`,
  ];
}

export function drainButton(node) {
  const [label, verb, said] = node.drained
    ? ["Undrain", "undrain", "is no longer drained."]
    : ["Drain", "drain", "takes no new agents. Those it has keep running."];
  return may("drain") && action(label, `drain ${node.id}`, () => post(`nodes/${encodeURIComponent(node.id)}/${verb}`).then(() => `${node.name} ${said}`));
}
