// A dialog that asks for an action and stays to show how it really ended.

import { get, post } from "../api.js";
import { h, show } from "../dom.js";
import { words } from "../format.js";
import { newKey } from "../idempotency.js";
import { watch } from "../live.js";
import { logTail } from "../parts.js";
import { href } from "../route.js";

/**
 * options:
 *   title, about, fields  what the dialog shows
 *   verb, tone            its button
 *   path, input           the route, and a function from the form's values to its body
 *   success               reads how things stand after the invocation, and resolves to [tone, title, sentence, output]
 */
export function invokeDialog({ title, about, fields, verb, tone, path, input, success }) {
  const outcome = h("div", { role: "status" });
  const controls = h("fieldset", {}, fields);
  const submit = h("button", { class: tone }, verb);
  const close = h("button", { type: "button", onclick: (event) => event.detail > 1 || dialog.close() }, "Close");
  const closed = new AbortController();
  // The second half of the double click that opened the dialog must not press what is now under the pointer.
  const onclick = (event) => event.detail > 1 && event.target.closest("button, label") && event.preventDefault();
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", onclick, onclose: () => (closed.abort(), dialog.remove()) },
    h("form", { onsubmit },
      h("header", {}, h("h2", { id: "dialog-title" }, title), h("p", { class: "muted" }, about)),
      controls, outcome, h("footer", {}, close, submit)));
  // The key is kept until its invocation is known to have failed, so that trying again cannot act twice.
  let key = newKey();

  function tell([tone, heading, sentence, output], id, ...more) {
    const link = id && h("a", { href: href("why", id), "data-key": id, onclick: () => dialog.close() }, "See what happened");
    const before = outcome.textContent;
    show(outcome, h("div", { class: `outcome ${tone}` }, h("h3", {}, heading), h("p", {}, sentence), more, logTail(output), link));
    if (outcome.textContent !== before) outcome.scrollIntoView({ block: "nearest" });
  }

  function fail(error, id) {
    const passedOver = error.passed_over?.slice(0, 5).map((node) => h("li", {}, `${node.node_name}: ${node.detail ?? node.reason}`));
    tell(["bad", words(error.code), error.message, error.log_tail], id, passedOver && h("ul", {}, passedOver));
    if (id || error.code === "idempotency_key_reused") key = newKey();
  }

  /** An invocation says what was so at its end, which may be long past. The dialog says what is so now, while it is open. */
  function keepTrue(v) {
    const id = v.output.agent_id ?? v.invocation_id;
    const view = {
      types: "agent.registered,agent.exited,agent.stop.*,node.status.*",
      hears: ({ data }) => !data.agent_name || data.agent_name === v.output.name,
      load: async () => tell(await success(v.output, v), id),
    };
    if (dialog.open) watch(view, closed.signal, (_, error) => error && tell(["warn", "Completed", `How things stand now is not known. ${error.message}`], id));
  }

  async function onsubmit(event) {
    event.preventDefault();
    const body = input(Object.fromEntries(new FormData(event.target)));
    controls.disabled = submit.disabled = true;
    close.focus();
    tell(["busy", "Asking", "The request is on its way."]);
    let v;
    try {
      v = (await post(path, body, { "Idempotency-Key": key })).data;
      while (dialog.open && !["completed", "failed"].includes(v.status)) {
        tell(["busy", "Waiting", `Waiting for ${v.waiting_for}. It goes on if you close this.`], v.invocation_id);
        v = (await get(`invocations/${v.invocation_id}?wait=1000`)).data;
      }
      if (v.status === "failed") fail(v.failure, v.invocation_id);
      if (v.status === "completed") {
        keepTrue(v);
        controls.hidden = submit.hidden = true;
      }
    } catch (error) {
      if (!v && error.status && error.code !== "outcome_unknown") fail(error);
      else tell(["warn", "Outcome unknown", `${error.message} It is safe to try again: the request will not be carried out twice.`], v?.invocation_id);
    }
    controls.disabled = submit.disabled = false;
  }

  document.body.append(dialog);
  dialog.showModal();
}
