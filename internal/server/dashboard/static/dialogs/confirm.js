// A dialog that asks before something is done, and stays open only to show a refusal.

import { h, show } from "../dom.js";
import { refresh } from "../live.js";
import { toast } from "../parts.js";

/** act takes the values of the fields. It may resolve to [text, tone], which says how things stand afterwards. */
export function confirmDialog({ title, about, fields, verb, tone = "primary", act }) {
  const outcome = h("div", { role: "alert" });
  // The second half of the double click that opened the dialog confirms nothing.
  const submit = h("button", { class: tone, onclick: (event) => event.detail > 1 && event.preventDefault() }, verb);
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() },
    h("form", { onsubmit },
      h("header", {}, h("h2", { id: "dialog-title" }, title), h("p", { class: "muted" }, about)),
      fields && h("fieldset", {}, fields),
      outcome,
      h("footer", {}, h("button", { type: "button", onclick: () => dialog.close() }, "Close"), submit)));

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const said = await act(Object.fromEntries(new FormData(event.target)));
      dialog.close();
      if (said) toast(...said);
      refresh();
    } catch (error) {
      const unknown = !error.status && " It may have been done, and it is safe to try again.";
      show(outcome, h("p", { class: `outcome ${unknown ? "warn" : "bad"}` }, error.message, unknown));
      submit.disabled = false;
    }
  }

  document.body.append(dialog);
  dialog.showModal();
}
