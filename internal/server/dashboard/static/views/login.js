import { forgetToken, setToken } from "../api.js";
import { h, show } from "../dom.js";
import { field } from "../parts.js";
import { identify } from "../session.js";

/** The form that asks for a token. enter is called once the server has taken one. */
export function login(enter, problem) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "off", placeholder: "rk_live_…" });
  const alert = h("p", { class: "problem", role: "alert" }, problem);

  async function onsubmit(event) {
    event.preventDefault();
    const token = input.value.trim();
    if (!/^[!-~]+$/.test(token)) return show(alert, "A token has no spaces or accents. Check what was pasted.");
    setToken(token);
    try {
      await identify();
      enter();
    } catch (error) {
      forgetToken();
      show(alert, error.message);
      input.select();
    }
  }

  return h("main", { class: "login" },
    h("form", { class: "card", onsubmit },
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", {}, "Sign in to muster"),
      field("Token", input, "A workspace key, or an observer token to look without acting. It is kept only in this tab."),
      alert,
      h("button", { class: "primary" }, "Sign in")),
    h("p", { class: "muted" }, h("code", {}, "muster context token"), " prints the one that your terminal uses."));
}
