import { get, post } from "../api.js";
import { h, show, svg } from "../dom.js";
import { count, harnesses, nodeState, number } from "../format.js";
import { list, table } from "../loaded.js";
import { action, age, badge, chips, empty, heading, note, whyLink } from "../parts.js";
import { may } from "../session.js";

export function nodes() {
  const totals = h("dl", { class: "totals card" });
  const rows = list({
    noun: "nodes",
    tabs: {
      All: () => true,
      Ready: (node) => node.ready,
      "Not ready": (node) => !node.ready && node.status === "online",
      Offline: (node) => node.status === "offline",
    },
    text: (node) => [node.name, node.id, nodeState(node)[0], node.pool, node.version, node.tags, harnesses(node)],
    draw: table([
      ["Node", "name", (node) => whyLink(node.id, node.name)],
      ["State", "state", (node) => badge(nodeState(node))],
      ["Load", "load", load],
      ["Harnesses and tags", "wide", (node) => [chips(harnesses(node)), note((node.tags ?? []).join(", "))]],
      ["Reason", "wide", (node) => note(node.reason_detail || brokenHarnesses(node))],
      ["Link", "when link", link],
      ["", "actions", drainButton],
    ]),
    whenEmpty: () => empty("No nodes yet", "A node is a machine that runs agents. Enrol one, and it appears here.", "muster node enrol NAME"),
  });
  return {
    element: h("div", {}, heading("Nodes", "The machines that run agents, and whether each can take another."), totals, rows.element),
    types: "node.*,agent.*,invocation.*",
    async load() {
      const { data, sequence } = await get("nodes");
      show(totals, summarise(data));
      rows.set(data);
      return sequence;
    },
  };
}

function summarise(all) {
  const sum = (some, value) => some.reduce((total, node) => total + value(node), 0);
  const ready = all.filter((node) => node.ready);
  const offline = all.filter((node) => node.status === "offline");
  const free = sum(ready, (node) => Math.max(0, node.max_agents - node.active_agents - node.reserved_slots));
  const unlimited = ready.filter((node) => !node.max_agents).length;
  const total = (label, value, aside) => h("div", {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, aside)));
  return [
    total("Ready", number(ready.length), `of ${count(all.length, "node")}`),
    total("Agents", number(sum(all, (node) => node.active_agents)), `on ${count(all.filter((node) => node.active_agents).length, "node")}`),
    total("Free slots", unlimited && !free ? "No limit" : number(free), unlimited > 0 && `${free ? "and no limit " : ""}on ${count(unlimited, "node")}`),
    total("Offline", number(offline.length), offline.length > 0 && `with ${count(sum(offline, (node) => node.active_agents), "agent")} unreachable`),
  ];
}

const brokenHarnesses = (node) =>
  (node.capabilities ?? []).filter((c) => c.metadata?.problem).map((c) => `${c.name} is broken: ${c.metadata.problem}`).join("; ");

function link(node) {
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
