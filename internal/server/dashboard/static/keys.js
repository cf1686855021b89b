// Keyboard shortcuts. Every control can also be reached with Tab.

const click = (selector) => document.querySelector(selector)?.click();
const focus = (selector) => document.querySelector(selector)?.focus();

function moveRow(by) {
  const rows = [...document.querySelectorAll("main tbody tr, main .lane")].filter((row) => row.querySelector("a, button"));
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[at < 0 ? 0 : at + by]?.querySelector("a, button").focus();
}

const shortcuts = {
  "/": () => focus("#filter"),
  w: () => focus("#ask"),
  s: () => click("#spawn"),
  j: () => moveRow(1),
  k: () => moveRow(-1),
};
for (const n of [1, 2, 3, 4, 5]) shortcuts[n] = () => click(`nav a:nth-child(${n})`);

export const hints = [["1–5", "views"], ["/", "filter"], ["j k", "rows"], ["w", "why"], ["s", "spawn"]];

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") focus("main");
  } else if (Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key]();
  }
}
