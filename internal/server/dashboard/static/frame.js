// What surrounds every view: the tabs, how live the page is, and the moment that it shows.

import { openSpawn } from "./dialogs/spawn.js";
import { h, show } from "./dom.js";
import { clock, dateAndTime, number } from "./format.js";
import { hints } from "./keys.js";
import { badge } from "./parts.js";
import { href, hrefWith, moment } from "./route.js";
import { may, me } from "./session.js";
import { views } from "./views.js";

const states = {
  live: ["Live", "good"],
  polling: ["Polling", "quiet"],
  stale: ["Reconnecting", "warn"],
  refused: ["Not live", "quiet"],
  past: ["Past", "busy"],
};

export function frame(signOut) {
  const workspace = h("span", { class: "workspace muted" });
  const nav = h("nav", { "aria-label": "Views" });
  const status = h("span", { id: "status", role: "status" });
  const controls = h("div", { class: "controls" });
  const past = h("div", {});
  const alert = h("div", { role: "alert", class: "alert" });
  const main = h("main", { tabindex: -1 });
  const footer = h("footer", { class: "hints muted" });
  let staleSince;

  function ask(event) {
    event.preventDefault();
    const subject = event.target.elements.ask.value.trim();
    event.target.reset();
    if (subject) location.hash = href("why", subject);
  }

  const tab = (view, current, count) =>
    h("a", { href: href(view.name), "aria-current": view.name === current && "page", "data-key": view.name },
      view.label, count > 0 && h("span", { class: "count" }, number(count)));

  return {
    main,
    elements: [
      h("header", { class: "top" },
        h("div", { class: "bar-row" },
          h("a", { class: "brand", href: "#/", "aria-label": "muster" }, h("img", { src: "icon.svg", alt: "" }), h("span", {}, "muster")),
          workspace, nav, status,
          h("form", { role: "search", onsubmit: ask },
            h("input", { id: "ask", placeholder: "Why… name or id", "aria-label": "Explain an agent, invocation or node", autocomplete: "off" })),
          controls),
        past),
      alert, main, footer,
      h("div", { id: "toasts", role: "status" }),
    ],

    /** Draws what depends on the address and the token. counts has the badges' numbers, by view. */
    draw(current, counts) {
      show(workspace, me().workspace_name);
      show(nav, views.filter((view) => view.label).map((view) => tab(view, current, !moment() && counts.get(view.name))));
      show(controls,
        may("spawn") ? h("button", { id: "spawn", class: "primary", onclick: openSpawn }, "Spawn") : h("span", { class: "chip" }, "Read-only"),
        h("button", { class: "plain", onclick: () => signOut() }, "Sign out"));
      show(past, moment() && h("p", { class: "moment" },
        h("span", {}, "You are looking at the past: ", h("strong", {}, dateAndTime(moment())), ". Nothing can be changed here."),
        h("a", { href: hrefWith({ at: null, before: null }), "data-key": "present" }, "Back to now")));
      show(footer, hints.filter(([key]) => key !== "s" || may("spawn")).map(([key, what]) => h("span", {}, h("kbd", {}, key), what)));
    },

    /** Says how far the view can be trusted. */
    report(state, error) {
      staleSince = state === "stale" ? (staleSince ?? Date.now()) : null;
      show(status, state && badge(states[moment() && !error ? "past" : state]));
      show(alert, staleSince && h("p", { class: "banner" }, `This may be out of date. Reconnecting since ${clock(staleSince)}. ${error.message}`));
      main.classList.toggle("stale", state === "stale");
    },
  };
}
