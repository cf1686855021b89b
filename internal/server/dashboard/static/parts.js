// Small pieces that views share.

import { h, show } from "./dom.js";
import { relative, roughly } from "./format.js";
import { href } from "./route.js";

export const badge = ([label, tone]) => h("span", { class: `badge ${tone}` }, label);

export const chips = (labels) => labels.map((label) => h("span", { class: "chip" }, label));

/** One line, with the whole text on hover. */
export const note = (text) => text && h("span", { class: "muted", title: text }, text);

export const whyLink = (id, label, key = id) => id && h("a", { href: href("why", id), title: label, "data-key": key }, label ?? id);

const tickers = { ago: relative, age: (time) => roughly(Math.max(0, Date.now() - Date.parse(time))) };
const ticking = (kind) => (time) =>
  time && h("time", { datetime: time, title: new Date(time).toLocaleString(), "data-ticks": kind }, tickers[kind](time));

/** Times that keep themselves current: "5 min ago", and "5 min". */
export const ago = ticking("ago");
export const age = ticking("age");

setInterval(() => {
  for (const time of document.querySelectorAll("[data-ticks]")) show(time, tickers[time.dataset.ticks](time.dateTime));
}, 1000);

export const button = (label, key, onclick) => h("button", { type: "button", "data-key": key, onclick }, label);

/** A button for a call that needs no dialog. call resolves to what to say of its success. */
export const action = (label, key, call) =>
  button(label, key, () => call().then((said) => toast(said, "good"), (error) => toast(error.message, "bad")));

function toast(text, tone) {
  const element = h("p", { class: `toast ${tone}` }, text);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 10_000 : 4000);
}

export const heading = (title, about, ...controls) =>
  h("header", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about)), controls);

export const empty = (title, advice, command) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", { class: "muted" }, advice), command && h("code", {}, command));

export const logTail = (text) => text && h("pre", { class: "log", tabindex: 0, "data-key": "log" }, text);

export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", { class: "muted" }, hint));

export const checkbox = (name, label, hint) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", name }), h("span", {}, label, h("small", { class: "muted" }, hint)));
