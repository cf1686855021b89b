// Keyboard shortcuts. Every control can also be reached with Tab.

const click = (selector) => document.querySelector(selector)?.click();
const focus = (selector) => document.querySelector(selector)?.focus();

function moveRow(by) {
  const rows = [...document.querySelectorAll("main :is(tbody tr, .lane, [data-row]):not(.gone)")].filter((row) => row.querySelector("a, button"));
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
for (let n = 1; n <= 9; n++) shortcuts[n] = () => click(`nav a:nth-child(${n})`);

export const hints = [["1–9", "views"], ["/", "filter"], ["j k", "rows"], ["w", "why"], ["s", "spawn"]];

export function onKey(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key !== "Escape") return;
    event.preventDefault(); // the browser would empty a search box
    document.querySelector("main").focus({ preventScroll: true });
  } else if (Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key]();
  }
}
