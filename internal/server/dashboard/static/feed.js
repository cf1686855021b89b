// The page's one connection to the event feed. It is open while anyone listens.

import { Fault, send } from "./api.js";

/** The server sends a keep-alive every 15 seconds. */
const silenceMs = 35_000;
const retryMs = { first: 500, most: 5000 };

const listeners = new Set();
let connection;

/** state is "opening", "open", "forbidden" for a token without stream:read, or "broken", with its error. */
export const feed = { state: "opening", error: null };

/** Calls listener.event with each event, and listener.changed when the feed's state changes, until signal aborts. */
export function listen(listener, signal) {
  listeners.add(listener);
  if (!connection) stayConnected((connection = new AbortController()).signal);
  signal.addEventListener("abort", () => {
    listeners.delete(listener);
    // The next view takes the connection over, if it comes at once.
    queueMicrotask(() => listeners.size || disconnect());
  });
}

function disconnect() {
  connection?.abort();
  connection = null;
  Object.assign(feed, { state: "opening", error: null });
}

async function stayConnected(signal) {
  let delay = retryMs.first;
  const become = (state, error) => {
    if (signal.aborted) return;
    Object.assign(feed, { state, error });
    listeners.forEach((listener) => listener.changed());
  };
  while (!signal.aborted) {
    try {
      await readEvents(signal, () => ((delay = retryMs.first), become("open")));
    } catch (error) {
      if (!(error instanceof Fault)) reportError(error);
      if (error.status === 403) return become("forbidden");
      become("broken", error);
    }
    await new Promise((resolve) => setTimeout(resolve, delay * (0.5 + Math.random())));
    delay = Math.min(2 * delay, retryMs.most);
  }
}

/** Reads server-sent events until they fail. EventSource would need the token in its URL. */
async function readEvents(signal, onOpen) {
  const silent = new AbortController();
  let timer = setTimeout(() => silent.abort(), silenceMs);
  const response = await send("events?after=latest", {
    headers: { Accept: "text/event-stream" },
    signal: AbortSignal.any([signal, silent.signal]),
  });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let partial = null; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    clearTimeout(timer);
    if (done) throw new Fault(0, { message: "The connection to the server was lost." });
    timer = setTimeout(() => silent.abort(), silenceMs);
    // The first keep-alive shows that the stream has its position, and that no proxy holds it back.
    if (partial === null) onOpen();
    const lines = ((partial ?? "") + value).split("\n");
    partial = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      if (event.type) listeners.forEach((listener) => listener.event(event));
    }
  }
}
