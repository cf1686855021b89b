// Keeps a view true: it is loaded again when the feed says that it may have changed.
// The page does not fold events into rows, so it cannot come to disagree with the server.

import { Fault } from "./api.js";
import { feed, listen } from "./feed.js";
import { hearsAll } from "./session.js";

/** The rest between two loads. It doubles while events keep coming, so a busy fleet costs one load in two seconds. */
const restMs = { least: 125, most: 2000 };
const quietMs = 1000;
const retryMs = 2000;
const pollMs = { shown: 3000, hidden: 15_000 };

/** For each running watch, a function that has it load soon. */
const watches = new Set();

/** Loads everything on the page again, as after an action. */
export const refresh = () => watches.forEach((hurry) => hurry());

/**
 * Loads a view, and again whenever that is due, one load at a time, until signal aborts. A view has:
 *   load()        reads and draws. It may resolve to the sequence that it reflects
 *   types         the events that may change it, such as "agent.*,node.removed"
 *   hears(event)  optional: returns false for an event that does not
 *   everyMs       how often to load anyway, for what changes with no event
 *   background()  optional: keeps it running in a hidden tab, on the feed if it returns true
 * report is told "live", "polling", "stale" or "refused", the last two with the error.
 */
export function watch(view, signal, report = () => {}) {
  const prefixes = (view.types || "").split(",").filter(Boolean).map((type) => type.replace("*", ""));
  let timer, following, failure;
  let [due, loading, loaded] = [true, false, false];
  let [sequence, rest, endedAt] = [0, restMs.least, -Infinity];

  const polls = () => prefixes.length > 0 && (!following || feed.state !== "open" || !hearsAll(prefixes));

  const refused = () => failure?.status >= 400 && failure.status < 500 && !failure.retryable;

  function schedule() {
    clearTimeout(timer);
    if (signal.aborted || loading || (document.hidden && !view.background)) return;
    const polled = polls() ? pollMs[document.hidden ? "hidden" : "shown"] : Infinity;
    const wait = due ? rest : Math.min(view.everyMs ?? 30_000, failure && !refused() ? retryMs : polled);
    if (wait < Infinity) timer = setTimeout(load, endedAt + wait - performance.now());
  }

  function wake() {
    if (due) return;
    due = true;
    schedule();
  }

  function hurry() {
    [due, rest] = [true, restMs.least];
    schedule();
  }

  async function load() {
    const start = performance.now();
    rest = start - endedAt < Math.max(2 * rest, quietMs) ? Math.min(2 * rest, restMs.most) : restMs.least;
    [due, loading] = [false, true];
    try {
      [sequence, failure] = [(await view.load()) ?? 0, null];
    } catch (error) {
      if (!(error instanceof Fault)) reportError(error);
      failure = error;
    }
    [loading, loaded, endedAt] = [false, true, performance.now()];
    rest = Math.max(rest, Math.min(endedAt - start, restMs.most)); // a slow server is asked less often
    tell();
    schedule();
  }

  function tell() {
    if (signal.aborted || !loaded) return;
    const error = failure ?? (following && feed.error);
    if (!error) report(polls() ? "polling" : "live");
    else report(refused() ? "refused" : "stale", error);
  }

  const listener = {
    event(event) {
      const concerns = prefixes.some((prefix) => event.type.startsWith(prefix)) && view.hears?.(event) !== false;
      if (concerns && Number(event.sequence) > sequence) wake();
    },
    changed() {
      sequence = 0; // the log may have been restored meanwhile
      wake(); // the feed starts at the log's end, so what came before must be read
      if (feed.state !== "open") tell();
    },
  };

  // A hidden tab lets go of the feed: over HTTP/1.1 a browser has only six connections to a server.
  function followIfShown() {
    following?.abort();
    following = prefixes.length > 0 && (!document.hidden || view.background?.()) ? new AbortController() : null;
    if (following) listen(listener, AbortSignal.any([signal, following.signal]));
    due = true;
    schedule();
  }

  watches.add(hurry);
  signal.addEventListener("abort", () => (watches.delete(hurry), clearTimeout(timer)));
  document.addEventListener("visibilitychange", followIfShown, { signal });
  followIfShown();
}
