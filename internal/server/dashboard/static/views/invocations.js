import { h } from "../dom.js";
import { duration, invocationState } from "../format.js";
import { list } from "../list.js";
import { ago, badge, empty, heading, labelChips, note, whyLink } from "../parts.js";

export function invocations() {
  const rows = list({
    noun: "invocations",
    path: "invocations",
    tabs: { All: {}, Open: { status: "open" }, Failed: { status: "failed" }, Completed: { status: "completed" } },
    tally: ({ total = 0, status: n = {} }, { status }) => (status === "open" ? (n.pending ?? 0) + (n.dispatched ?? 0) : status ? (n[status] ?? 0) : total),
    key: (v) => v.invocation_id,
    columns: [
      ["Invocation", "name", (v) => whyLink(v.invocation_id, `${v.action_name} ${v.agent_name ?? ""}`)],
      ["State", "state", (v) => badge(invocationState(v))],
      ["Node", "short", (v) => whyLink(v.handler_node_id, v.node_name, `node of ${v.invocation_id}`)],
      ["Detail", "wide", (v) => [labelChips(v.labels), detail(v)]],
      ["Caller", "state", (v) => v.caller_name ?? "a key"],
      ["Took", "figure", (v) => v.duration_ms != null && duration(v.duration_ms)],
      ["Asked", "when", (v) => ago(v.created_at)],
    ],
    whenEmpty: () => empty("No invocations yet", "Each spawn and release appears here, with what it waits for or why it failed."),
  });
  return {
    element: h("div", {}, heading("Invocations", "Every request for an action. Each ends once, by its deadline."), rows.element),
    types: "invocation.*,agent.registered,agent.stop.*,node.status.*",
    past: true,
    load: rows.load,
  };
}

/** An invocation is history, so this says what was so at its end. */
function detail(v) {
  if (v.failure) return [h("code", { class: "bad" }, v.failure.code), " ", note(v.failure.message)];
  if (!v.completed_at) return [`Waiting for ${v.waiting_for}. `, h("span", { class: "muted deadline" }, "Deadline ", ago(v.deadline_at))];
  if (v.output?.confirmed === false) return note("It ended with no proof from a node.");
  if (v.output?.released) return note("The process is gone.");
  return note(v.output?.pid && `Started as pid ${v.output.pid}.`);
}
