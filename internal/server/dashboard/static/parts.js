// Small pieces that views share.

import { h } from "./dom.js";
import { relative, roughly } from "./format.js";
import { refresh } from "./live.js";
import { href, now } from "./route.js";

export const badge = ([label, tone]) => h("span", { class: `badge ${tone}` }, label);

export const chips = (labels) => labels.map((label) => h("span", { class: "chip" }, label));

export const labelChips = (labels) => chips(Object.entries(labels ?? {}).map(([name, value]) => `${name}=${value}`));

export const note = (text) => text && h("span", { class: "muted" }, text);

export const code = (text) => text && h("code", {}, text);

export const agentLink = (id, name, key = id) => id && h("a", { href: href("agents", id), "data-key": key }, name ?? id);

export const whyLink = (id, label, key = id) => id && h("a", { href: href("why", id), "data-key": key }, label ?? id);

const tickers = { ago: relative, age: (time) => roughly(Math.max(0, now() - Date.parse(time))) };
const ticking = (kind) => (time) =>
  time && h("time", { datetime: time, title: new Date(time).toLocaleString(), "data-ticks": kind }, tickers[kind](time));

/** Times that keep themselves current: "5 min ago", and "5 min". */
export const ago = ticking("ago");
export const age = ticking("age");

setInterval(() => {
  for (const time of document.querySelectorAll("[data-ticks]")) {
    const text = tickers[time.dataset.ticks](time.dateTime);
    if (time.firstChild.data !== text) time.firstChild.data = text;
  }
}, 1000);

export const button = (label, key, onclick) => h("button", { type: "button", "data-key": key, onclick }, label);

/** The keys of the actions whose calls have not been answered. */
const underWay = new Set();

/**
 * A button for a call that needs no dialog. call resolves to what to say of its success.
 * A double click has one effect, even if the button has become its own opposite in between.
 */
export function action(label, key, call, attributes) {
  async function onclick(event) {
    if (event.detail > 1 || underWay.has(key)) return;
    underWay.add(key);
    try {
      toast(await call(event), "good");
    } catch (error) {
      toast(error.status === 0 ? `${error.message} The request may or may not have been carried out.` : error.message, "bad");
    }
    underWay.delete(key);
    refresh();
  }
  return h("button", { type: "button", "data-key": key, onclick, ...attributes }, label);
}

export function toast(text, tone) {
  if (!text) return;
  const element = h("p", { class: `toast ${tone}` }, text);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 10_000 : 4000);
}

export const heading = (title, about, ...controls) =>
  h("header", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about)), controls);

export const empty = (title, advice, command) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", { class: "muted" }, advice), command && h("code", {}, command));

export const panel = (title, ...content) => h("section", { class: "card panel" }, h("h2", {}, title), content);

/** A list of labelled values. One with no value is left out. */
export const facts = (all) =>
  h("dl", { class: "facts" }, Object.entries(all).map(([label, value]) =>
    (Array.isArray(value) ? value.length > 0 : value) && [h("dt", { "data-key": `${label}?` }, label), h("dd", { "data-key": `${label}:` }, value)]));

/** Output in a box that opens at its end. */
export const logTail = (text) => text && h("div", { class: "log", tabindex: 0, role: "group", "aria-label": "Output", "data-key": "log" }, h("pre", {}, text));

export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", { class: "muted" }, hint));

export const checkbox = (name, label, hint) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", name }), h("span", {}, label, h("small", { class: "muted" }, hint)));
