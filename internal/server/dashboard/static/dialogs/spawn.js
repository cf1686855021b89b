import { get } from "../api.js";
import { h, show } from "../dom.js";
import { agentState, exitSummary, harnesses } from "../format.js";
import { checkbox, field } from "../parts.js";
import { invokeDialog } from "./invoke.js";

const mostSuggestions = 200;

export function openSpawn() {
  const text = (name, more) => h("input", { name, autocomplete: "off", spellcheck: "false", ...more });
  const harness = text("cli", { required: true, list: "harnesses" });
  const [harnessList, nodeList] = [h("datalist", { id: "harnesses" }), h("datalist", { id: "nodes" })];

  invokeDialog({
    title: "Spawn an agent",
    about: "It succeeds once a node has proved that the process is alive.",
    fields: [
      field("Name", text("name", { required: true })),
      h("div", { class: "pair" }, field("Harness", harness), field("Node", text("node", { list: "nodes", placeholder: "Any" }))),
      field("Task", h("textarea", { name: "task", rows: 2 })),
      field("Arguments", h("textarea", { name: "args", rows: 2, class: "mono", spellcheck: "false" }), "One on each line, with no quoting."),
      field("Labels", text("labels", { placeholder: "team=web", pattern: "\\s*([^\\s=]+=\\S+(\\s+|$))*", title: "name=value, with spaces between" })),
      checkbox("queue", "Wait for a node", "Queue it if none can take it now."),
      checkbox("short", "Short job", "Do not require it to stay alive for 2 seconds."),
      harnessList, nodeList,
    ],
    verb: "Spawn",
    tone: "primary",
    path: "agents/spawn",
    input: (form) => ({
      name: form.name.trim(),
      cli: form.cli.trim(),
      node: form.node.trim() || undefined,
      task: form.task || undefined,
      args: form.args.trim() ? form.args.split(/\r?\n/).filter(Boolean) : undefined,
      labels: form.labels.trim() ? Object.fromEntries([...form.labels.matchAll(/([^\s=]+)=(\S+)/g)].map((pair) => pair.slice(1))) : undefined,
      queue: form.queue ? true : undefined,
      stable_ms: form.short ? 0 : undefined,
    }),
    success,
  });

  const suggest = (datalist, values) => show(datalist, values.map((value) => h("option", { value })));
  get("nodes", { status: "online", limit: mostSuggestions }).then(({ data }) => {
    const offered = [...new Set(data.flatMap(harnesses))].sort();
    suggest(harnessList, offered);
    suggest(nodeList, data.filter((node) => node.ready).map((node) => node.name));
    if (offered.length === 1 && document.activeElement !== harness) harness.value ||= offered[0];
  }, () => {}); // the form works without suggestions
}

async function success(output) {
  const { data: agent } = await get(`agents/${output.agent_id}`);
  const [state, tone] = agentState(agent);
  const started = `${agent.name} started on ${agent.node_name}`;
  if (agent.exit) return [tone, `Started, and has ended: ${state.toLowerCase()}`, `${started}. ${exitSummary(agent)}.`, agent.exit.log_tail];
  if (!output.confirmed) return ["warn", "Not confirmed", "The request was accepted, and no node has proved that a process started."];
  if (agent.status !== "active") return [tone, state, `${started}, and is now ${agent.status}.`];
  return ["good", "Spawned", `${started}${agent.pid ? `, as pid ${agent.pid}` : ""}.`];
}
