// Signs in, and runs the view that the address names.

import { forgetToken, token } from "./api.js";
import { h, keep, show, visible } from "./dom.js";
import { frame } from "./frame.js";
import { onKey } from "./keys.js";
import { watch } from "./live.js";
import { empty } from "./parts.js";
import { href, moment, route } from "./route.js";
import { identify } from "./session.js";
import { views } from "./views.js";
import { login } from "./views/login.js";

/** Each is aborted to end what runs for the token, or for the view. */
let session, visit;
let page;
/** The numbers on the tabs, by view. */
const counts = new Map();

function signOut(problem) {
  session?.abort();
  visit?.abort();
  page = null;
  counts.clear();
  forgetToken();
  document.querySelector("dialog")?.close(); // It would go on reading, with no token.
  document.title = "muster";
  document.body.replaceChildren(login(enter, problem));
  document.querySelector("input").focus();
}

async function enter() {
  const { signal } = (session = new AbortController());
  await Promise.all(views.filter((view) => view.badge).map((view) => watchBadge(view, signal)));
  if (signal.aborted) return;
  page = frame(signOut);
  document.body.replaceChildren(...page.elements);
  navigate();
}

/** Resolves once the number is known, or cannot be, since it decides the first view. */
const watchBadge = ({ name, badge }, signal) =>
  new Promise((resolve) => {
    const set = (n) => signal.aborted || (counts.set(name, n), page && drawFrame());
    watch({ background: () => false, ...badge(set) }, signal, resolve);
  });

function addressed() {
  const { name, subject } = route();
  return views.find((view) => view.name === name && (view.list || subject));
}

function drawFrame() {
  const view = addressed();
  if (!view) return; // the address has just changed, and navigate is about to run
  const waiting = [...counts.values()].reduce((sum, n) => sum + n, 0);
  document.title = `${waiting ? `(${waiting}) ` : ""}${visible(route().subject || view.label || view.name)} · muster`;
  page.draw(view.under ?? view.name, counts);
}

function navigate() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  if (!addressed()) history.replaceState(null, "", href(views.find((view) => counts.get(view.name))?.name ?? "nodes"));
  const [{ list, item }, { subject }] = [addressed(), route()];
  const view = subject && item ? item(subject) : list();
  signal.addEventListener("abort", () => view.close?.());
  drawFrame();
  page.report(null);
  page.main.focus({ preventScroll: true });
  scrollTo(0, 0);

  if (moment() && !view.past) {
    page.report("past");
    return show(page.main, notice("This is not kept for the past", "Go back to now to see it."));
  }
  show(page.main, keep(view.element));
  watch(moment() ? { load: () => view.load(), everyMs: Infinity } : view, signal, (state, error) => {
    if (error?.status === 401) return signOut(error.message);
    page.report(state, error);
    show(page.main, state === "refused" ? notice(error.status === 404 ? "Not found" : "This cannot be shown", error.message) : view.element);
  });
}

const notice = (title, advice) => h("section", { class: "card" }, empty(title, advice));

/** Goes on with the token that the tab has kept. While the server is away, it says so and asks again. */
function resume() {
  identify().then(enter, (error) => {
    if (error.status === 401) return signOut(error.message);
    show(document.body, h("main", {}, notice("Waiting for the server", error.message)));
    setTimeout(resume, 2000);
  });
}

addEventListener("hashchange", () => page && navigate());
addEventListener("keydown", onKey);

if (token()) resume();
else signOut();
