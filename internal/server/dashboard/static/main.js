// Signs in, draws the frame, and runs the view that the address names.

import { canAct, forgetToken, get, token } from "./api.js";
import { openSpawn } from "./dialogs/spawn.js";
import { h, show } from "./dom.js";
import { clock } from "./format.js";
import { hints, onKey } from "./keys.js";
import { watch } from "./live.js";
import { badge, empty } from "./parts.js";
import { href, route } from "./route.js";
import { agents } from "./views/agents.js";
import { invocations } from "./views/invocations.js";
import { login } from "./views/login.js";
import { nodes } from "./views/nodes.js";
import { timeline } from "./views/timeline.js";
import { webhooks } from "./views/webhooks.js";
import { why } from "./views/why.js";

const tabs = { nodes, agents, invocations, timeline, webhooks };
const views = new Map(Object.entries({ ...tabs, why }));
const states = { live: ["Live", "good"], polling: ["Polling", "quiet"], stale: ["Reconnecting", "warn"], refused: ["Not live", "quiet"] };

const nav = h("nav", { "aria-label": "Views" });
const status = h("span", { id: "status", role: "status" });
const banner = h("div", { role: "alert" });
const main = h("main", { tabindex: -1 });
let view, watching;

function signIn(problem) {
  watching?.abort();
  view = null;
  forgetToken();
  document.title = "muster";
  document.body.replaceChildren(login(enter, problem));
  document.querySelector("input").focus();
}

function enter(workspace) {
  const ask = (event) => {
    event.preventDefault();
    const subject = event.target.elements.ask.value.trim();
    event.target.reset();
    if (subject) location.hash = href("why", subject);
  };
  document.body.replaceChildren(
    h("header", { class: "top" },
      h("a", { class: "brand", href: href("nodes") }, h("img", { src: "icon.svg", alt: "" }), "muster"),
      h("span", { class: "workspace muted", title: "Workspace" }, workspace?.name),
      nav,
      status,
      h("form", { role: "search", onsubmit: ask },
        h("input", { id: "ask", placeholder: "Why… name or id", "aria-label": "Explain an agent, invocation or node", autocomplete: "off" })),
      canAct() ? h("button", { id: "spawn", class: "primary", onclick: openSpawn }, "Spawn") : h("span", { class: "chip" }, "Read-only"),
      h("button", { class: "plain", onclick: () => signIn() }, "Sign out")),
    banner,
    main,
    h("footer", { class: "hints muted" },
      hints.filter(([key]) => key !== "s" || canAct()).map(([key, what]) => h("span", {}, h("kbd", {}, key), what))),
    h("div", { id: "toasts", role: "status" }));
  navigate();
}

function navigate() {
  const { name, subject } = route();
  const current = views.has(name) ? name : "nodes";
  show(nav, Object.keys(tabs).map((tab) => h("a", { href: href(tab), "aria-current": tab === current && "page" }, tab)));
  document.title = `${subject || current} · muster`;
  view = views.get(current)(subject);
  main.replaceChildren(view.element);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  show(banner);
  follow();
}

// A hidden tab lets go of the feed: over HTTP/1.1 a browser has only six connections to a server.
function follow() {
  watching?.abort();
  if (!view || document.hidden) return;
  watching = new AbortController();
  const { signal } = watching;
  let staleSince;
  watch(view, signal, (state, error) => {
    if (signal.aborted) return;
    if (error?.status === 401) return signIn(error.message);
    staleSince = state === "stale" ? (staleSince ?? Date.now()) : null;
    show(status, badge(states[state]));
    show(banner, staleSince && h("p", { class: "banner" }, `This may be out of date. Reconnecting since ${clock(staleSince)}. ${error.message}`));
    main.classList.toggle("stale", state === "stale");
    if (state === "refused") show(main, refusal(error));
    else if (!view.element.isConnected) main.replaceChildren(view.element);
  });
}

const refusal = (error) => h("section", { class: "card" }, empty(error.status === 404 ? "Not found" : "This cannot be shown", error.message));

addEventListener("hashchange", () => view && navigate());
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", follow);

if (!token()) signIn();
else get("workspace").then(({ data }) => enter(data), () => enter()); // the view then says what is wrong
