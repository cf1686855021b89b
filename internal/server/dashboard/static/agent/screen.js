// Draws a terminal's cells as text. The node has already run the agent's escape sequences, so none reaches the page.

import { h } from "../dom.js";

// These are the terminal's own colours, as in agent.css.
const [ink, paper] = ["#d7dae0", "#101116"];

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const mix = (from, to, part) => from.map((value, i) => Math.round(value + (to[i] - value) * part));

/** Relative luminance and contrast, as WCAG defines them. */
function luminance(colour) {
  const [r, g, b] = colour.map((value) => (value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}
function contrast(...colours) {
  const [darker, lighter] = colours.map(luminance).sort((a, b) => a - b);
  return (lighter + 0.05) / (darker + 0.05);
}

/** Moves a colour towards black or white until it can be read, so that no text is hidden in its background. */
function readable(colour, background) {
  const extreme = Array(3).fill(luminance(background) > 0.179 ? 0 : 255);
  for (let tenths = 0; tenths < 10; tenths++) {
    const moved = mix(colour, extreme, tenths / 10);
    if (contrast(moved, background) >= 4.5) return moved;
  }
  return extreme;
}

function run({ text, fg = ink, bg = paper, reverse, faint, bold, italic, underline }) {
  const [colour, background] = (reverse ? [bg, fg] : [fg, bg]).map(channels);
  const style = { color: `rgb(${readable(mix(colour, background, faint ? 0.4 : 0), background)})`, "background-color": `rgb(${background})` };
  return h("span", { class: Object.entries({ bold, italic, underline }).flatMap(([name, on]) => (on ? name : [])).join(" "), style }, text);
}

/**
 * Makes the element for a reply of GET …/screen?styled. A run of empty rows is drawn as two, because a full-screen
 * program keeps its input at the bottom, however far that is from what it has written.
 */
export function cells({ lines, text, cursor }) {
  const rows = text.split("\n");
  const used = (y) => rows[y] || y === cursor?.row;
  const row = (runs, y) =>
    h("span", { class: "row" }, runs.map(run), y === cursor?.row && h("span", { class: "cursor", style: { "--col": cursor.col } }), "\n");
  const last = Math.max(rows.length - 1, cursor?.row ?? 0);
  return h("pre", { class: "cells", style: { "--cols": Math.max(80, ...rows.map(({ length }) => length)) } },
    lines.slice(0, last + 1).map((runs, y) => (used(y) || used(y - 1) || used(y - 2)) && row(runs, y)));
}
