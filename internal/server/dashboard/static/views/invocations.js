import { get, newest } from "../api.js";
import { h } from "../dom.js";
import { duration, invocationState } from "../format.js";
import { list, table } from "../loaded.js";
import { ago, badge, empty, heading, note, whyLink } from "../parts.js";

const isOpen = (v) => !v.completed_at;

export function invocations() {
  let wanted = 200;
  const rows = list({
    noun: "invocations",
    tabs: { All: () => true, Open: isOpen, Failed: (v) => v.status === "failed", Completed: (v) => v.status === "completed" },
    text: (v) => [v.invocation_id, v.request_id, v.action_name, v.agent_name, v.node_name, v.caller_name, v.error, v.waiting_for],
    draw: table([
      ["Invocation", "name", (v) => whyLink(v.invocation_id, `${v.action_name} ${v.agent_name ?? ""}`)],
      ["State", "state", (v) => badge(invocationState(v))],
      ["Node", "short", (v) => whyLink(v.handler_node_id, v.node_name, `node of ${v.invocation_id}`)],
      ["Detail", "wide wraps", detail],
      ["Caller", "state", (v) => note(v.caller_name ?? "workspace key")],
      ["Took", "figure", (v) => v.duration_ms != null && duration(v.duration_ms)],
      ["Asked", "when", (v) => ago(v.created_at)],
    ]),
    whenEmpty: () => empty("No invocations yet", "Each spawn and release appears here, with what it waits for or why it failed."),
    older: () => ((wanted += 1000), load()),
  });

  async function load() {
    const { data, sequence, next } = await newest("invocations", {}, wanted);
    // One that has waited long must not drop out of sight behind newer ones.
    const open = next ? await Promise.all(["pending", "dispatched"].map((status) => get(`invocations?status=${status}&limit=1000`))) : [];
    const byID = new Map([data, ...open.map((page) => page.data)].flat().map((v) => [v.invocation_id, v]));
    rows.set([...byID.values()].sort((a, b) => isOpen(b) - isOpen(a)), next);
    return sequence;
  }

  return {
    element: h("div", {}, heading("Invocations", "Every request for an action. Each ends once, by its deadline."), rows.element),
    types: "invocation.*,agent.*,node.status.*",
    load,
  };
}

function detail(v) {
  if (v.failure) return [h("code", { class: "bad" }, v.failure.code), " ", note(v.failure.message)];
  if (isOpen(v)) return [`Waiting for ${v.waiting_for}. `, h("span", { class: "muted deadline" }, "Deadline ", ago(v.deadline_at))];
  if (v.output?.confirmed === false) return note("No node has proved this.");
  if (v.output?.released) return note("The process is gone.");
  return note(v.output?.pid && `Started as pid ${v.output.pid}.`);
}
