// An agent's live screen. Watching is all that it does, until someone takes the keyboard.

import { get } from "../api.js";
import { confirmDialog } from "../dialogs/confirm.js";
import { h, show } from "../dom.js";
import { badge, button, toast } from "../parts.js";
import { may } from "../session.js";
import { attach } from "./keyboard.js";
import { cells } from "./screen.js";

const everyMs = 700;

/** Keys that a phone lacks, or that the page needs for moving the focus. */
const extraKeys = [
  ["Esc", { key: "Escape" }], ["Tab", { key: "Tab" }], ["Shift-Tab", { key: "ShiftTab" }], ["Up", { key: "ArrowUp" }],
  ["Down", { key: "ArrowDown" }], ["Ctrl-C", { key: "c", ctrlKey: true }], ["Enter", { key: "Enter" }],
];

/** Shows the screen from now until close(). It stays hidden for an agent that has no terminal. */
export function terminal(agent) {
  const bar = h("header", {});
  const screen = h("div", { class: "screen", tabindex: 0, role: "region", "aria-label": "The agent's screen" });
  const field = h("input", {
    "aria-label": "Keys for the terminal", placeholder: "Each key goes straight to the terminal", autocomplete: "off", autocapitalize: "off", spellcheck: "false",
    onkeydown, oninput: sendText, oncompositionend: sendText,
    onpaste: (event) => (event.preventDefault(), keyboard.paste(event.clipboardData.getData("text"))),
  });
  const keys = h("div", { class: "keys", hidden: true }, field, extraKeys.map(([label, key]) => button(label, label, () => keyboard.press(key))));
  const element = h("section", { class: "card terminal", hidden: true }, bar, screen, keys);
  let keyboard, problem, closed, changed, wake;

  function drawBar() {
    element.classList.toggle("taken", !keys.hidden);
    screen.classList.toggle("frozen", Boolean(problem));
    const state = problem ? ["Not live", "warn"] : keys.hidden ? ["Watching", "quiet"] : ["You have the keyboard", "warn"];
    show(bar,
      h("h2", {}, "Terminal"), h("span", { role: "status" }, badge(state), problem && h("span", { class: "muted" }, problem)),
      keyboard ? button("Give it back", "keyboard", giveBack) : may("steer") && !problem && button("Take the keyboard", "keyboard", ask));
  }

  const ask = () => confirmDialog({
    title: `Take the keyboard of ${agent.name}`,
    about: "Each key goes to whatever is on its screen, and can answer a question there. The log records who attached, and never the keys. Ctrl-] gives the keyboard back.",
    verb: "Take the keyboard",
    act: take,
  });

  function take() {
    if (closed) return;
    keyboard = attach(agent.id, {
      onOpen: () => ((keys.hidden = false), drawBar(), field.focus()),
      onOutput: () => ((changed = true), wake?.()),
      onClose: (reason) => (giveBack(), toast(reason, "bad")),
    });
    drawBar();
  }

  function giveBack() {
    if (keys.contains(document.activeElement)) screen.focus();
    keyboard?.close();
    keyboard = null;
    keys.hidden = true;
    drawBar();
  }

  function onkeydown(event) {
    event.stopPropagation();
    const pasting = event.ctrlKey && event.key.toLowerCase() === "v";
    if (event.isComposing || event.metaKey || event.altKey || event.key === "Tab" || pasting) return;
    if (event.ctrlKey && event.key === "]") giveBack();
    else if (keyboard.press(event)) event.preventDefault();
  }

  // Text is taken from the field and not from key events, which a phone or an input method does not give.
  function sendText(event) {
    if (event.isComposing || !field.value) return;
    keyboard.type(field.value);
    field.value = "";
  }

  async function draw() {
    try {
      const { data } = await get(`agents/${agent.id}/screen`, { styled: true });
      const atEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 8;
      element.hidden = Boolean(closed);
      problem = null;
      show(screen, cells(data));
      if (atEnd) screen.scrollTop = screen.scrollHeight;
    } catch (error) {
      if (error.status === 403) closed = true;
      problem = error.message;
    }
    drawBar();
  }

  async function follow() {
    while (!closed) {
      if (!changed) await new Promise((resolve) => ((wake = resolve), setTimeout(resolve, problem ? 5 * everyMs : everyMs)));
      changed = false;
      if (!document.hidden && !closed) await draw();
    }
  }

  const placed = draw();
  placed.then(follow);
  return {
    element,
    /** Resolves once it is known whether there is a screen, and so where the rest of the page will be. */
    placed,
    close() {
      closed = element.hidden = true;
      giveBack();
    },
  };
}
