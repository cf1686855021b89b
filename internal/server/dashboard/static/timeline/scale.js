// Maps a stretch of time to the width of the chart, and draws its axis.

import { h } from "../dom.js";
import { clock } from "../format.js";
import { hrefWith, moment } from "../route.js";

const minute = 60_000;

/** Each range is [its length, the time between ticks], in minutes. */
export const ranges = new Map([["5 minutes", [5, 1]], ["15 minutes", [15, 3]], ["1 hour", [60, 10]], ["6 hours", [360, 60]], ["24 hours", [1440, 240]]]);

export function newScale(range, to) {
  const [length, step] = ranges.get(range).map((minutes) => minutes * minute);
  const from = to - length;
  const zone = new Date(to).getTimezoneOffset() * minute;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time < to; time += step) ticks.push(time);
  /** Gives a time's place, as a percentage of the width. */
  const x = (time) => Math.max(0, Math.min(100, (100 * (time - from)) / length));
  return { range, from, to, ticks, x };
}

/** Shows every view as it was at a time, or at the present if that time has not come. */
export function goTo(time) {
  location.hash = hrefWith({ at: time < Date.now() ? new Date(time).toISOString() : null, before: null });
}

/** The axis. A click on it chooses a moment. */
export function axis(scale) {
  const label = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23", hour: "2-digit", minute: "2-digit" });

  function timeAt({ currentTarget, clientX }) {
    const box = currentTarget.getBoundingClientRect();
    return Math.round((scale.from + ((scale.to - scale.from) * (clientX - box.left)) / box.width) / 1000) * 1000;
  }

  // The marker is the style sheet's, so that following the mouse draws nothing.
  function onpointermove(event) {
    const chart = event.currentTarget.closest(".card");
    chart.style.setProperty("--pointer", `${scale.x(timeAt(event))}%`);
    chart.style.setProperty("--pointer-time", JSON.stringify(clock(timeAt(event))));
  }

  return h("div", { class: "axis" }, h("span", {}, "Node"),
    h("div", { class: "ruler", "aria-hidden": "true", onpointermove, onclick: (event) => goTo(timeAt(event)) },
      scale.ticks.filter((time) => scale.x(time) > 5 && scale.x(time) < 86).map((time) => h("span", { style: { left: `${scale.x(time)}%` } }, label(time))),
      h("strong", {}, moment() ? label(scale.to) : "now")));
}
