// Draws a story, as GET /v1/why tells it.

import { h } from "./dom.js";
import { clock, dateAndTime } from "./format.js";
import { code, note, panel, whyLink } from "./parts.js";
import { now } from "./route.js";

/** Sets the ids in a sentence as code, so that the words stand out. */
const prose = (text) => text.split(/\b([a-z]+_[0-9A-Z]{26})\b/).map((part, i) => (i % 2 ? code(part) : part));

export const verdict = ({ state, next }, tone = "quiet") =>
  h("section", { class: `card verdict ${tone}` }, h("p", {}, prose(state)), next && h("p", { class: "muted" }, prose(next)));

export function steps({ steps: all, incomplete }, exitTone = "quiet") {
  const tone = (type) => {
    if (type === "agent.exited") return exitTone;
    if (/failed|offline|quarantined|outage.started/.test(type)) return "bad";
    return /completed|agent.started|online|recovered/.test(type) ? "good" : "quiet";
  };
  // A step says its day where that is not the day of the step before, or for the first, the day that the page shows.
  const day = (time) => new Date(time).toLocaleDateString([], { month: "short", day: "numeric" });
  const dayOf = (time, i) => day(time) !== day(all[i - 1]?.time ?? now()) && h("small", {}, day(time));
  const step = ({ time, sequence, type, text }, i) =>
    h("li", { class: tone(type) },
      h("time", { datetime: time, title: new Date(time).toLocaleString() }, clock(time), dayOf(time, i)),
      h("p", {}, prose(text)),
      h("code", { class: "muted", title: `Event ${sequence}` }, type));
  return panel("What happened", [
    h("ol", { class: "steps" }, all?.map(step)),
    incomplete && h("footer", { class: "muted" }, "Steps may be missing: the log was trimmed, the story is long, or this token may not see them."),
  ]);
}

/** The other launches that have had the same name. */
export const launches = ({ launches: all }) =>
  all?.length > 0 && panel("Other launches of this name",
    h("ul", { class: "launches" }, all.map(({ agent_id: id, invocation_id: spawn, created_at: time, node_name: node, status }) =>
      h("li", { "data-key": `launch ${spawn}` }, whyLink(id ?? spawn, dateAndTime(time)), note([node, status !== "completed" && `spawn ${status}`].filter(Boolean).join(", "))))));
