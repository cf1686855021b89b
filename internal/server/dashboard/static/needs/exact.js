// Shows an agent's words to someone who must decide on them, so that nothing in them can hide or pose as something else.
// needs.css adds the rest: the text runs strictly from left to right, wraps, and is never cut or scrolled.

import { h } from "../dom.js";
import { count } from "../format.js";

const lookalike = String.raw`[\p{Script=Cyrillic}\p{Script=Greek}]`;
const disguises = new RegExp([
  // Blanks that could push the rest out of sight. Indentation is shorter than this.
  String.raw`(?<lines>(?:[ \t]{0,40}\n){4,})`,
  String.raw`(?<blanks>[ \t]{41,}|(?:[ ]{0,40}\t){8,})`,
  // Characters that draw nothing, or that look like a space and are none. A run of one of them is told once.
  String.raw`(?<unseen>(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])\k<unseen>*`,
  // Accents that pile up over their neighbours, and letters that pass for Latin in a Latin word.
  String.raw`(?<=\p{M}{3})\p{M}`,
  `(?<=[A-Za-z])${lookalike}|${lookalike}(?=[A-Za-z])`,
].join("|"), "gu");

const names = { "\r": "carriage return", "\x1b": "escape", "\b": "backspace" };

function describe({ 0: text, groups }) {
  if (groups.lines) return count(text.split("\n").length - 2, "blank line");
  if (groups.blanks) return count(text.length, "blank");
  const [first, ...repeats] = text;
  const name = names[first] ?? `U+${first.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return repeats.length ? `${name} × ${repeats.length + 1}` : name;
}

/** Returns the pieces of a text, with a label in place of each disguise. */
export function exact(text) {
  const pieces = [];
  let from = 0;
  for (const match of text.matchAll(disguises)) {
    const lineBreak = match.groups.lines && "\n";
    pieces.push(text.slice(from, match.index), lineBreak, h("mark", {}, describe(match)), lineBreak);
    from = match.index + match[0].length;
  }
  return [...pieces, text.slice(from)];
}

/** Says what a reader of the text could miss. It goes beside the buttons, where the start of a long text is out of sight. */
export function cautions(text) {
  const lines = text.split("\n").length;
  return [
    text.search(disguises) >= 0 && "It has hidden characters or padding, which are labelled above.",
    text.endsWith("[cut]") && "It was too long, and its end is missing.",
    (lines > 20 || text.length > 1000) && `It is long: ${count(text.length, "character")} in ${count(lines, "line")}. Read it from the top.`,
  ].filter(Boolean);
}
