// What an agent was asked and what it answered, newest first.

import { h } from "../dom.js";
import { count, words } from "../format.js";
import { ago, badge, panel } from "../parts.js";
import { longText, usageSummary } from "../results.js";

const tones = { completed: "good", interrupted: "warn", failed: "bad" };

const entry = (key, title, state, time, ...content) =>
  h("li", { "data-key": key }, h("header", {}, h("h3", {}, title), badge(state), h("span", { class: "muted" }, ago(time))), content);

const said = (text) => text && h("blockquote", {}, longText(text, "What it was told"));
const aside = (text) => text && h("p", { class: "muted" }, text);

const turnEntry = (turn, prompt) =>
  entry(`turn ${turn.number}`, `Turn ${turn.number}`, [words(turn.outcome), tones[turn.outcome] ?? "quiet"], turn.ended_at,
    said(prompt?.input.text), longText(turn.result, `The result of turn ${turn.number}`, turn.result_cut), aside(turn.detail), aside(usageSummary(turn.usage)));

/** A prompt that has no turn to show: it is open, or it failed before one ended. */
const promptEntry = (v) =>
  entry(v.invocation_id, "Prompt", v.failure ? [words(v.failure.code), "bad"] : ["Open", "busy"], v.created_at,
    said(v.input.text), aside(v.failure?.message ?? (v.waiting_for && `Waiting for ${v.waiting_for}.`)));

/** turns is the reply of GET …/turns, and prompts are the agent's latest. */
export function turnsPanel(turns, prompts) {
  const withTurn = new Set(turns.latest.map((turn) => turn.prompt_id));
  const earlier = turns.count - turns.latest.length;
  const listedFrom = earlier > 0 ? (turns.latest.at(-1)?.ended_at ?? "") : "";
  const entries = [
    ...turns.latest.map((turn) => [turn.ended_at, turnEntry(turn, prompts.find((v) => v.invocation_id === turn.prompt_id))]),
    ...prompts.filter((v) => v.failure && !withTurn.has(v.invocation_id) && v.completed_at > listedFrom).map((v) => [v.completed_at, promptEntry(v)]),
  ].sort(([a], [b]) => Date.parse(b) - Date.parse(a));
  const items = [
    prompts.filter((v) => !v.completed_at).map(promptEntry),
    entries.map(([, item]) => item),
    earlier > 0 && h("li", { class: "muted" }, `${count(earlier, "earlier turn")} can be read with muster events, while the log keeps them.`),
  ].flat().filter(Boolean);
  return items.length > 0 && panel("Turns", h("ol", { class: "turns" }, items));
}
