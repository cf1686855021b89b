import { agentsWithExits } from "../api.js";
import { h, show, svg } from "../dom.js";
import { agentState, clock, count, exitSummary } from "../format.js";
import { list } from "../loaded.js";
import { badge, empty, heading, whyLink } from "../parts.js";
import { href, remember, route } from "../route.js";

const minute = 60_000;
/** Each range is [its length, the time between ticks], in minutes. */
const ranges = new Map([["5 minutes", [5, 1]], ["15 minutes", [15, 3]], ["1 hour", [60, 10]], ["6 hours", [360, 60]], ["24 hours", [1440, 240]]]);
/** A lane with more rows than this draws them thin, without names. */
const roomyRows = 10;
/** The share of the chart's width that the past takes. The rest is a margin. */
const pastShare = 98;
const legend = [["Running", "good"], ["Starting or stopping", "busy"], ["Ended", "quiet"], ["Failed", "bad"], ["Unknown", "warn"]];

export function timeline() {
  let exits = 1000;
  let all, hasOlder, scale;
  const chosen = route().query.get("last");
  const range = h("select", { "aria-label": "Time range", onchange: () => (remember("last", range.value), draw()) },
    [...ranges.keys()].map((label) => h("option", { value: label, selected: label === (chosen ?? "15 minutes") }, `Last ${label}`)));

  const lanes = list({
    noun: "nodes",
    pageSize: 20,
    controls: [h("div", { class: "legend" }, legend.map(badge)), range],
    text: (node) => [node.name, node.agents.map((agent) => agent.name)],
    draw: (content, nodes) => show(content, axis(scale), nodes.map((node) => lane(node, scale))),
    whenEmpty: () => empty("Nothing ran in this time", "Each launch is drawn as a bar, from its start to its exit."),
    older: () => ((exits += 1000), load()),
  });

  function draw() {
    if (!all) return;
    scale = newScale(...ranges.get(range.value));
    const inRange = all.filter((agent) => agent.node_id && scale.end(agent) >= 0);
    const nodes = [...Map.groupBy(inRange, (agent) => agent.node_id)].map(([id, agents]) => ({ id, name: agents[0].node_name ?? id, agents }));
    lanes.set(nodes.sort((a, b) => a.name.localeCompare(b.name)), hasOlder);
  }

  async function load() {
    const { data, sequence, next } = await agentsWithExits(exits);
    [all, hasOlder] = [data, next];
    draw();
    return sequence;
  }

  return {
    element: h("div", {}, heading("Timeline", "Launches and exits on each node. Choose a bar to see why."), lanes.element),
    types: "agent.*,node.status.*",
    everyMs: 5000,
    load,
  };
}

/** Maps times to percentages of the chart's width. */
function newScale(minutes, tickMinutes) {
  const now = Date.now();
  const from = now - minutes * minute;
  const x = (time) => Math.min(pastShare, (pastShare * (time - from)) / (now - from));
  const step = tickMinutes * minute;
  const zone = new Date().getTimezoneOffset() * minute;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time < now; time += step) ticks.push({ time, x: x(time) });
  return {
    ticks,
    start: (agent) => Math.max(0, x(Date.parse(agent.created_at))),
    end: (agent) => x(agent.exited_at ? Date.parse(agent.exited_at) : now),
  };
}

function axis({ ticks }) {
  const label = (x, text) => svg("text", { x: `${x}%`, y: 21 }, text);
  const time = (tick) => new Date(tick.time).toLocaleTimeString([], { hourCycle: "h23", hour: "2-digit", minute: "2-digit" });
  return h("div", { class: "axis" }, h("span", {}, "Node"),
    svg("svg", { height: 33, "aria-hidden": "true" },
      ticks.filter(({ x }) => x > 2 && x < pastShare - 4).map((tick) => label(tick.x, time(tick))), label(pastShare, "now")));
}

/** Gives each agent the first row that is free when it starts. */
function pack(agents, scale) {
  const rowEnds = [];
  const bars = agents.map((agent) => ({ agent, start: scale.start(agent), end: scale.end(agent) }));
  for (const bar of bars.sort((a, b) => Date.parse(a.agent.created_at) - Date.parse(b.agent.created_at))) {
    bar.end = Math.max(bar.end, bar.start + 0.4); // wide enough to see and to click
    bar.row = rowEnds.findIndex((end) => end + 0.5 < bar.start);
    if (bar.row < 0) bar.row = rowEnds.length;
    rowEnds[bar.row] = bar.end;
  }
  return { bars, rows: rowEnds.length };
}

function lane(node, scale) {
  const { bars, rows } = pack(node.agents, scale);
  const [pitch, thickness] = rows > roomyRows ? [6, 4] : [24, 20];
  const rule = (x, kind) => svg("line", { class: kind, x1: `${x}%`, x2: `${x}%`, y2: "100%" });
  const running = node.agents.filter((agent) => !agent.exit).length;
  return h("div", { class: "lane" },
    h("div", {}, whyLink(node.id, node.name), h("small", { class: "muted" }, `${count(running, "agent")}, ${count(bars.length - running, "exit")}`)),
    svg("svg", { height: Math.max(58, rows * pitch + 20), role: "group", "aria-label": `Launches on ${node.name}` },
      scale.ticks.map(({ x }) => rule(x, "tick")), rule(pastShare, "now"),
      bars.map((placed) => bar(placed, 12 + placed.row * pitch, thickness))));
}

function bar({ agent, start, end }, y, height) {
  const [state, tone] = agentState(agent);
  const story = `${agent.name}: ${state}. Started at ${clock(agent.created_at)}. ${agent.exit ? exitSummary(agent) : ""}`;
  const box = { x: `${start}%`, width: `${end - start}%`, y, height };
  return svg("a", { class: `bar ${tone}`, href: href("why", agent.id), "data-key": agent.id },
    svg("title", {}, story),
    svg("rect", { ...box, rx: 3 }),
    height > 10 && end - start > 3 && svg("foreignObject", box, h("p", {}, agent.name)), // SVG's own text has no ellipsis
    agent.exit && svg("line", { x1: `${end}%`, x2: `${end}%`, y1: y, y2: y + height }));
}
