// Keeps a view true: list, follow the feed from the list's sequence, and list again when it says so.
// The page never folds events itself, so it cannot come to disagree with the server.

import { Fault, send } from "./api.js";

/** The server sends a keep-alive every 15 seconds. */
const silenceMs = 35_000;
const retryMs = { first: 500, most: 10_000 };
const pollMs = 5000;

/**
 * Runs until signal aborts. A view has:
 *   load()   reads and draws, and resolves to the sequence that it reflects, if it knows
 *   types    the events that may change it
 *   everyMs  how often to load anyway, for what changes without an event
 * report is told "live", "polling", "stale" or "refused", the last two with the error.
 */
export async function watch(view, signal, report) {
  let delay = retryMs.first;
  while (!signal.aborted) {
    const broken = new AbortController();
    try {
      await listThenFollow(view, AbortSignal.any([signal, broken.signal]), (state) => {
        delay = retryMs.first;
        report(state);
      });
    } catch (error) {
      if (!(error instanceof Fault)) reportError(error);
      if (!signal.aborted) report(error.status >= 400 && error.status < 500 && !error.retryable ? "refused" : "stale", error);
    }
    broken.abort();
    await sleep(delay * (0.5 + Math.random()));
    delay = Math.min(2 * delay, retryMs.most);
  }
}

async function listThenFollow(view, signal, report) {
  const sequence = await view.load();
  let everyMs = view.everyMs ?? 30_000;
  let dueAt = Date.now() + everyMs;

  const follow = async () => {
    try {
      await readFeed({ after: sequence ?? "latest", type: view.types }, signal, () => report("live"), () => (dueAt = 0));
    } catch (error) {
      if (error.status !== 403) throw error;
      report("polling"); // the token lacks stream:read
      everyMs = Math.min(everyMs, pollMs);
      dueAt = 0;
    }
  };

  // However many events come, one load runs at a time, and a slow one earns a longer rest.
  const refresh = async () => {
    for (let rest = 0; ; ) {
      await sleep(Math.max(200, rest));
      if (signal.aborted) return;
      const start = Date.now();
      if (start >= dueAt) {
        dueAt = start + everyMs;
        await view.load();
      }
      rest = Math.min(2 * (Date.now() - start), pollMs);
    }
  };
  await Promise.all([follow(), refresh()]);
}

/** Reads server-sent events until they fail. EventSource would need the token in its URL. */
async function readFeed(query, signal, onOpen, onEvent) {
  const silent = new AbortController();
  let timer = setTimeout(() => silent.abort(), silenceMs);
  const response = await send(`events?${new URLSearchParams(query)}`, {
    headers: { Accept: "text/event-stream" },
    signal: AbortSignal.any([signal, silent.signal]),
  });
  onOpen();
  if (query.after === "latest") onEvent(); // something may have happened since the load
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let partial = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    clearTimeout(timer);
    if (done) throw new Fault(0, { message: "The connection to the server was lost." });
    timer = setTimeout(() => silent.abort(), silenceMs);
    const lines = (partial + value).split("\n");
    partial = lines.pop();
    if (lines.some((line) => line.startsWith("data:"))) onEvent();
  }
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
