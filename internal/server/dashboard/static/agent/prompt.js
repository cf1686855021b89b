// The box in which to prompt an agent. What becomes of a prompt is shown among the turns.

import { post } from "../api.js";
import { h, show } from "../dom.js";
import { newKey } from "../idempotency.js";
import { refresh } from "../live.js";

export function promptBox(agent) {
  const text = h("textarea", {
    name: "prompt", rows: 2, required: true, "aria-label": `A prompt for ${agent.name}`, placeholder: `Prompt ${agent.name}`,
    onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && element.requestSubmit(),
  });
  const problem = h("p", { class: "problem", role: "alert" });
  const element = h("form", { class: "card prompt", onsubmit },
    text, problem,
    h("div", {}, h("small", { class: "muted" }, "It waits until the agent is idle. Ctrl-Enter sends it."), h("button", { class: "primary" }, "Send")));
  let unsent;

  async function onsubmit(event) {
    event.preventDefault();
    if (text.readOnly) return;
    // The same text keeps its key until it is known to have arrived, so that sending it again cannot prompt twice.
    if (unsent?.text !== text.value) unsent = { text: text.value, key: newKey() };
    text.readOnly = true;
    try {
      await post(`agents/${agent.id}/prompt`, { text: unsent.text }, { "Idempotency-Key": unsent.key });
      [text.value, unsent] = ["", null];
      show(problem);
      refresh();
    } catch (error) {
      show(problem, error.message, !error.status && " It is safe to send it again.");
    }
    text.readOnly = false;
  }

  return element;
}
