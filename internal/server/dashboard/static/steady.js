// Redraws rows so that nothing moves under a pointer that is aiming at one of them.

import { keyOf, show } from "./dom.js";
import { refresh } from "./live.js";

/** A mouse that has rested this long is no longer aiming, and nor is a finger that was lifted. */
const restMs = { mouse: 15_000, touch: 3000 };

let aim = null;
/** The parents whose rows are out of order, and are put right when the pointer leaves them. */
const held = new Set();
let resting;

function aimAt(target, ms) {
  aim = target;
  clearTimeout(resting);
  if (target) resting = setTimeout(aimAt, ms, null);
  for (const parent of held) if (!parent.contains(aim) && held.delete(parent)) refresh();
  if (held.size === 0) document.body.style.minHeight = "";
}

for (const type of ["pointermove", "pointerdown"]) {
  // The row is remembered by its parent, since a redraw may replace the very element that the pointer is on.
  addEventListener(type, (event) => aimAt(event.target.closest?.("[data-steady]"), restMs[event.pointerType] ?? restMs.touch), { passive: true });
}
document.documentElement.addEventListener("mouseleave", () => aimAt(null));

/** Says whether the pointer is over rows within this element. */
export const isAimedAt = (element) => element.contains(aim);

/**
 * Is show for children that each have a data-key. While the pointer is over them, they keep their
 * order and their places. New ones go to the end, and those that have left stay, dimmed and inert.
 */
export function showSteady(parent, ...children) {
  const fresh = children.flat(Infinity).filter(Boolean);
  parent.dataset.steady = "";
  if (!isAimedAt(parent)) return show(parent, fresh);

  const old = [...parent.children];
  const boxes = old.map((row) => row.getBoundingClientRect());
  const aimed = old.findIndex((row) => row.matches(":hover"));
  const byKey = new Map(fresh.map((row) => [keyOf(row), row]));
  const rows = old.map((row) => byKey.get(keyOf(row)) ?? markGone(row));
  old.forEach((row) => byKey.delete(keyOf(row)));
  const room = Math.max(0, 2 * fresh.length - old.length); // a list under a restless pointer does not grow for ever
  show(parent, rows, [...byKey.values()].slice(0, room));

  // A row may not shrink. If one grows, the page scrolls to make up for it.
  old.forEach((row, i) => row.style.setProperty(row.matches("tr") ? "height" : "min-height", `${boxes[i].height}px`));
  const moved = aimed < 0 ? 0 : old[aimed].getBoundingClientRect().top - boxes[aimed].top;
  if (moved > 0) document.body.style.minHeight = `${scrollY + innerHeight + moved}px`; // a short page has no room to scroll
  if (moved) scrollBy(0, moved);
  held.add(parent);
}

function markGone(row) {
  row.classList.add("gone");
  row.inert = true;
  return row;
}
