// Draws one node's launches as bars.

import { h, visible } from "../dom.js";
import { activityState, agentState, clock, count, exitSummary } from "../format.js";
import { whyLink } from "../parts.js";
import { href } from "../route.js";

/** A lane with more rows than this draws them thin, and names only those that the filter marks. */
const roomyRows = 12;
const px = { row: 24, thinRow: 5, padding: 16, gap: 4 };

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `600 11px ${getComputedStyle(document.body).fontFamily}`;
/** The pixels that a bar's name takes. */
const widthOf = (name) => ruler.measureText(visible(name)).width + px.padding;

/** chart has the scale, the width in pixels, the activity, and the ids that the filter marks, if there is one. */
export function lane(node, chart) {
  const bars = node.agents.map((agent) => measure(agent, chart)).sort((a, b) => a.began - b.began);
  let [named, thin] = [bars, []];
  if (pack(bars, chart) > roomyRows) {
    ({ named = [], thin = [] } = Object.groupBy(bars, (bar) => (chart.marked?.has(bar.agent.id) ? "named" : "thin")));
    thin.forEach((bar) => (bar.name = ""));
  }
  const top = pack(named, chart) * px.row;
  const height = top + pack(thin, chart) * px.thinRow;
  const running = node.agents.filter((agent) => !agent.exit).length;
  return h("div", { class: "lane", "data-key": `lane ${node.id}` },
    h("div", {}, whyLink(node.id, node.name), h("small", { class: "muted" }, `${count(running, "agent")}, ${count(bars.length - running, "exit")}`)),
    h("div", { class: "track", style: { "min-height": `${height + 16}px` } },
      chart.scale.ticks.map((time) => h("span", { class: "tick", style: { left: `${chart.scale.x(time)}%` } })),
      named.map((bar) => draw(bar, bar.row * px.row, chart)),
      thin.map((bar) => draw(bar, top + bar.row * px.thinRow, chart))));
}

/** An exit may be reported long after it happened, so a bar is as long as its process ran. */
function measure(agent, { scale, width }) {
  const began = Date.parse(agent.created_at);
  const ended = agent.exit ? Math.min(began + agent.exit.ran_ms, Date.parse(agent.exited_at)) : scale.to;
  return { agent, began, ended, start: scale.x(began), end: scale.x(ended), name: shorten(agent.name, width) };
}

/** Names often differ only at their end, so one that is wider than the chart loses its middle. */
function shorten(name, width) {
  const letters = [...name];
  let short = name;
  for (let half = letters.length >> 1; half > 0 && widthOf(short) > width; half--) short = `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
  return short;
}

/** Gives each bar the first row that has room for it and its name, and returns the number of rows. */
function pack(bars, { width }) {
  const rowEnds = [];
  for (const bar of bars) {
    const wide = bar.name ? (100 * widthOf(bar.name)) / width : 0;
    // A name that its bar cannot hold goes after the bar, or else before it.
    const fits = { inside: wide <= bar.end - bar.start, after: bar.end + wide <= 100, before: bar.start >= wide, over: true };
    bar.side = Object.keys(fits).find((side) => fits[side]);
    const [left, right] = { inside: [bar.start, bar.end], after: [bar.start, bar.end + wide], before: [bar.start - wide, bar.end], over: [0, 100] }[bar.side];
    bar.nameAt = { inside: bar.start, after: bar.end, before: left, over: Math.max(0, Math.min(bar.start, 100 - wide)) }[bar.side];
    bar.row = rowEnds.findIndex((end) => end + (100 * px.gap) / width < left);
    if (bar.row < 0) bar.row = rowEnds.length;
    rowEnds[bar.row] = right;
  }
  return rowEnds.length;
}

function draw({ agent, began, ended, start, end, name, nameAt, side }, top, { scale, activity, marked }) {
  const [state, tone] = agentState(agent);
  const story = `${agent.name}: ${activityState(agent)?.[0] ?? state}. Started at ${clock(began)}. ${agent.exit ? exitSummary(agent) : ""}`;
  const between = (from, to) => ({ left: `min(${from}%, 100% - 3px)`, width: `${to - from}%` });
  const classes = ["bar", tone, !name && "thin", agent.exit && "ended", marked && (marked.has(agent.id) ? "marked" : "passed")];
  return h("a", { class: classes.filter(Boolean).join(" "), href: href(agent.exit ? "why" : "agents", agent.id), title: story, tabindex: !name && -1,
    "data-key": agent.id, style: { top: `${top + 10}px` } },
    h("span", { class: "life", style: between(start, end) }),
    activity.spans(agent, Math.max(began, scale.from), ended).map(([doing, from, to]) => h("span", { class: `span ${doing}`, style: between(scale.x(from), scale.x(to)) })),
    name && h("span", { class: `label ${side}`, style: side === "before" ? { right: `${100 - start}%` } : { left: `${nameAt}%` } }, name));
}
