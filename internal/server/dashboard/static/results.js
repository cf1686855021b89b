// Shows what agents were asked, what they gave back, and what they used.

import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { note, panel } from "./parts.js";

/** An agent's or a caller's own text. A long one scrolls, so it can then be reached by keyboard. */
export function longText(text, label, cut) {
  if (!text) return null;
  const long = text.length > 400 || text.split("\n").length > 10;
  return [
    h("div", { class: `words ${long ? "long" : ""}`, ...(long && { tabindex: 0, role: "group", "aria-label": label }) }, text),
    cut && h("p", { class: "muted" }, "It was longer, and is cut at 64 KiB."),
  ];
}

/** What a spawn's input asks for: its task, or else its arguments. */
export const workOf = (input) => input?.task ?? input?.args?.join(" ");

export const resultPanel = ({ result, result_cut, result_problem }) =>
  (result || result_problem) && panel("Result", h("div", { class: "result" }, longText(result, "Its result", result_cut), note(result_problem)));

export const workPanel = (input) =>
  workOf(input) && panel(input.task ? "Its task" : "Its arguments", h("div", { class: "result" }, longText(workOf(input), "What it is to do")));

export const megabytes = (mb) => (mb < 1024 ? `${mb} MiB` : `${(mb / 1024).toFixed(1)} GiB`);

export const dollars = (usd) => `$${usd.toFixed(usd < 0.1 ? 4 : 2)}`;

export const usageSummary = ({ input_tokens = 0, output_tokens = 0, cost_usd, cpu_ms, peak_memory_mb } = {}) =>
  [
    input_tokens + output_tokens > 0 && `${number(input_tokens)} tokens in, ${number(output_tokens)} out`,
    cost_usd && dollars(cost_usd),
    cpu_ms && `${duration(cpu_ms)} of processor time`,
    peak_memory_mb && `${megabytes(peak_memory_mb)} at most`,
  ].filter(Boolean).join(" · ");
