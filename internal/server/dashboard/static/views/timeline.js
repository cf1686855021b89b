import { ifForbidden, read } from "../api.js";
import { h, show } from "../dom.js";
import { number } from "../format.js";
import { list } from "../list.js";
import { empty, heading, toast } from "../parts.js";
import { moment, now, remember, route } from "../route.js";
import { isAimedAt } from "../steady.js";
import { activitySince } from "../timeline/activity.js";
import { lane } from "../timeline/lane.js";
import { axis, goTo, newScale, ranges } from "../timeline/scale.js";

/** Up to this many launches are read at once. With more, the nodes are paged, and only a page's launches are read. */
const fewLaunches = 400;
const mostLaunches = 1000;
const legend = [["Running", "good"], ["Ended", "quiet"], ["Failed", "bad"], ["Unknown", "warn"]];

export function timeline() {
  const chosen = route().query.get("last");
  const range = h("select", { "aria-label": "Time range", onchange: () => (remember("last", range.value), lanes.reload()) },
    [...ranges.keys()].map((label) => h("option", { value: label, selected: label === (ranges.has(chosen) ? chosen : "15 minutes") }, label)));
  const caveat = h("p", { class: "caveat muted" });
  let chart = {};
  let many = false;

  const lanes = list({
    noun: "launches",
    source,
    hint: "Agent or node",
    pageSize: 20,
    controls: [key(), range],
    head: () => axis(chart.scale),
    row: (node) => lane(node, chart),
    whenEmpty: () => empty("Nothing ran in this time", "Each launch is drawn as a bar, from its start to its exit."),
  });

  /** Reads a page of lanes. A filter chooses the nodes on which something matches, and marks what does. */
  async function source({ q, label, limit, before }) {
    const sameRange = chart.scale?.range === range.value;
    // Time stands still while the pointer is over the bars.
    const scale = sameRange && isAimedAt(lanes.element) ? chart.scale : newScale(range.value, now());
    const activity = sameRange ? chart.activity : activitySince(scale.from);
    const launches = (query) => read("agents", { status: "any", since: new Date(scale.from).toISOString(), ...query });
    const filtered = Boolean(q) || label.length > 0;

    let found = (filtered || !many) && (await launches({ q, label, limit: fewLaunches }));
    many ||= !filtered && Boolean(found.next);
    const page = (!filtered && many && (await read("nodes", { limit, before }).catch(ifForbidden(null)))) ||
      nodesOf((found ||= await launches({ limit: mostLaunches })).data, limit, before);
    const nodes = page.data ?? [];
    const shown = (filtered || many) && nodes.length > 0 ? await launches({ nodes: nodes.map((node) => node.id).join(), limit: mostLaunches }) : found;
    await activity.readOn(shown.sequence, scale.from);

    const matches = (filtered && found.data) || [];
    const byNode = Map.groupBy(new Map([...matches, ...(shown.data ?? [])].map((agent) => [agent.id, agent])).values(), (agent) => agent.node_id);
    chart = { scale, activity, width: trackWidth(), marked: filtered ? new Set(matches.map((agent) => agent.id)) : null };
    show(caveat,
      filtered && found.next && `Only the first ${number(matches.length)} matches are marked. `,
      shown.next && `Only ${number(shown.data.length)} of these nodes' launches are drawn. Choose a shorter time, or use the filter.`);
    return { data: nodes.map(({ id, name }) => ({ id, name, agents: byNode.get(id) ?? [] })), next: page.next, sequence: shown.sequence };
  }

  /** As timeline.css lays it out. It is needed before there is a track to measure. */
  const trackWidth = () => lanes.element.clientWidth - (matchMedia("(max-width: 700px)").matches ? 28 : 196);

  const leaving = new AbortController();
  addEventListener("resize", () => trackWidth() === chart.width || lanes.reload(), { signal: leaving.signal });

  return {
    element: h("div", {},
      heading("Timeline", "Launches on each node, and what they were doing. Choose a time on the axis to see the whole fleet as it was.", momentForm()),
      lanes.element, caveat),
    types: "agent.*,node.status.*",
    everyMs: 5000,
    past: true,
    load: lanes.load,
    close: () => leaving.abort(),
  };
}

/** A page of the nodes that these agents are on, as the server would page them. It includes nodes that have been removed. */
function nodesOf(agents, limit, before) {
  const all = new Map((agents ?? []).filter((agent) => agent.node_id).map(({ node_id: id, node_name: name = id }) => [id, { id, name }]));
  const rest = [...all.values()].filter(({ name }) => name > (before ?? "")).sort((a, b) => (a.name < b.name ? -1 : 1));
  return { data: rest.slice(0, limit), next: rest.length > limit ? rest[limit - 1].name : null };
}

const key = () =>
  h("div", { class: "legend" },
    legend.map(([label, tone]) => h("span", {}, h("span", { class: `life ${tone}` }), label)),
    ["Working", "Idle", "Blocked"].map((label) => h("span", {}, h("span", { class: `span ${label.toLowerCase()}` }), label)));

/** Chooses a moment by keyboard, or one that is off the chart. */
function momentForm() {
  const local = (time) => new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  const input = h("input", { type: "datetime-local", id: "moment", step: 1, required: true, value: local(now()), "aria-label": "A moment, in local time" });

  /** Where the clocks were changed, Date would pick one of two instants, or another hour, and say nothing. */
  function problemWith(time) {
    if (time > Date.now()) return "That time has not come yet.";
    if (!local(time).startsWith(input.value.slice(0, 16))) return "That time never came here, as the clocks went forward over it.";
    const setBack = new Date(time + 24 * 3600_000).getTimezoneOffset() - new Date(time).getTimezoneOffset();
    return setBack > 0 && local(time + setBack * 60_000) === local(time) && "That time came twice here, as the clocks went back. Choose it on the axis.";
  }

  function onsubmit(event) {
    event.preventDefault();
    const time = new Date(input.value).getTime();
    const problem = problemWith(time);
    if (problem) toast(problem, "bad");
    else goTo(time);
  }

  return h("form", { class: "when-form", onsubmit }, input, h("button", {}, moment() ? "Go" : "Look back"));
}
