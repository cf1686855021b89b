import { setTimeout as pause } from "node:timers/promises";
import { fault, hasCode, type MusterError, messageOf } from "./error.js";
import { type Envelope, readReply, Setback, unreachable } from "./setback.js";

/** Where the servers are, and how patient to be with them. */
export interface Config {
  /** Servers of one cluster, as a list or joined by commas. The default is `$MUSTER_URL`, or else the local server. */
  url?: string | string[] | undefined;
  /** A workspace key, or the token of an agent or observer. The default is `$MUSTER_TOKEN`. */
  token?: string | undefined;
  /** Bounds the time in which one call is resent. The default is 30 s, and 0 tries each URL once. */
  retryForMs?: number | undefined;
  /** How long a server may take to answer, beyond any wait that was asked of it. The default is 15 s. */
  requestTimeoutMs?: number | undefined;
  /** Is told of each failure that will be retried, and the delay. */
  onRetry?: ((error: MusterError, delayMs: number) => void) | undefined;
  /** Replaces the global `fetch`, for a proxy or a client certificate. */
  fetch?: typeof fetch | undefined;
}

export type Query = Record<string, string | number | boolean | string[] | undefined>;

/** One call of the API. It is a POST if it has a key, and otherwise a GET. */
export interface Call {
  /** The segments after /v1, not escaped. */
  path: string[];
  query?: Query;
  body?: unknown;
  idempotencyKey?: string;
  /** Asks the server to hold its answer for up to this long. */
  waitMs?: number;
  /** Overrides the client's. */
  retryForMs?: number;
  signal?: AbortSignal | undefined;
}

const maxBodyBytes = 512 << 10;
const visibleASCII = /^[ -~]*$/;

/** Sends calls, and resends them while that is safe and may help. */
export class Transport {
  readonly retryForMs: number;
  readonly timeoutMs: number;
  readonly #urls: string[];
  readonly #token: string;
  readonly #config: Config;
  /** The index of the server to try first. */
  #current = 0;

  constructor(config: Config) {
    const given = [config.url ?? process.env.MUSTER_URL ?? ""].flat().flatMap((urls) => urls.split(","));
    const urls = given.map((url) => url.trim()).filter(Boolean);
    this.#urls = urls.length > 0 ? urls.map(baseURL) : ["http://127.0.0.1:7420"];
    this.#token = (config.token ?? process.env.MUSTER_TOKEN ?? "").trim();
    if (!visibleASCII.test(this.#token)) {
      throw fault("invalid_request", "the token holds a line break or a character outside ASCII: copy it again");
    }
    this.#config = config;
    this.retryForMs = config.retryForMs ?? 30_000;
    this.timeoutMs = config.requestTimeoutMs ?? 15_000;
  }

  async data<Data>(call: Call): Promise<Data> {
    return (await this.send<Data>(call)).data;
  }

  async send<Data>(call: Call): Promise<Envelope<Data>> {
    const [target, init] = this.#encode(call);
    call.signal?.throwIfAborted();
    const started = performance.now();
    let server = this.#current;
    let untried = this.#urls.length;
    let backoffMs = 50;
    let unsure = false;
    for (;;) {
      const result = await this.#try<Data>(call, this.#urls[server] as string, target, init);
      if (!(result instanceof Setback)) return result;
      unsure ||= result.unsure && init.method !== "GET";
      if (call.signal?.aborted) throw giveUp(call.signal.reason, unsure);
      if (!result.transient) throw giveUp(result.error, unsure);

      untried--;
      if (result.error.code === "workspace_busy") {
        untried = 0; // Every server feeds the same queue.
      } else {
        server = this.#current = (server + 1) % this.#urls.length;
      }
      let delayMs = 0;
      if (untried === 0) {
        untried = this.#urls.length;
        delayMs = result.delayMs + backoffMs * (0.5 + Math.random());
        backoffMs = Math.min(2 * backoffMs, 2000);
        if (performance.now() - started + delayMs > (call.retryForMs ?? this.retryForMs))
          throw giveUp(result.error, unsure);
      }
      this.#config.onRetry?.(result.error, delayMs);
      await pause(Math.min(delayMs, 2 ** 31 - 1), undefined, { signal: call.signal }).catch(() => {
        throw giveUp(call.signal?.reason, unsure);
      });
    }
  }

  async #try<Data>(call: Call, server: string, target: string, init: RequestInit): Promise<Envelope<Data> | Setback> {
    // AbortSignal.any would leak one signal for each poll of a long wait on Node 20.
    const ending = new AbortController();
    const abort = () => ending.abort(new Error("the request timed out or was aborted"));
    const timer = setTimeout(abort, (call.waitMs ?? 0) + this.timeoutMs);
    call.signal?.addEventListener("abort", abort);
    try {
      const response = await (this.#config.fetch ?? fetch)(server + target, { ...init, signal: ending.signal });
      return readReply<Data>(server, response, await response.text());
    } catch (error) {
      return unreachable(server, error);
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener("abort", abort);
    }
  }

  #encode(call: Call): [target: string, init: RequestInit] {
    const bad = call.path.find((segment) => ["", ".", ".."].includes(segment));
    if (bad !== undefined) throw fault("invalid_request", `"${bad}" is not a name or an id`);
    const query = new URLSearchParams();
    for (const [name, values] of Object.entries<Query[string]>({ ...call.query, wait: call.waitMs })) {
      // An empty filter is most likely an unset variable, and the server would take it to mean everything.
      if (values === "") throw fault("invalid_request", `${name} is empty: give a value, or leave it out`);
      for (const value of [values].flat()) if (value) query.append(name, String(value));
    }
    const target = `/v1/${call.path.map(encodeURIComponent).join("/")}${query.size > 0 ? `?${query}` : ""}`;
    const headers: Record<string, string> = { accept: "application/json" };
    if (this.#token) headers.authorization = `Bearer ${this.#token}`;
    // Following a redirect would turn a POST into a GET.
    if (call.idempotencyKey === undefined) return [target, { method: "GET", headers, redirect: "manual" }];

    if (!visibleASCII.test(call.idempotencyKey)) {
      throw fault("invalid_idempotency_key", "an idempotency key is 1 to 255 visible ASCII characters");
    }
    const body = JSON.stringify(call.body);
    const bytes = Buffer.byteLength(body);
    if (bytes > maxBodyBytes)
      throw fault("too_large", `the request is ${bytes} bytes, and the limit is ${maxBodyBytes}`);
    headers["content-type"] = "application/json";
    headers["idempotency-key"] = call.idempotencyKey;
    return [target, { method: "POST", headers, body, redirect: "manual" }];
  }
}

/**
 * Keeps a call that may have taken effect from looking like a refusal. A refusal
 * speaks for its own try alone: an earlier one may still wait in a paused server.
 */
function giveUp(error: unknown, unsure: boolean): unknown {
  if (!unsure || hasCode(error, "outcome_unknown")) return error;
  return fault("outcome_unknown", `the request may have taken effect (${messageOf(error)})`, error);
}

/** Checks a server's URL. It keeps a path prefix, for a server behind a proxy. */
function baseURL(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.username || url?.password) {
    throw fault("invalid_request", `the URL of ${url.host} holds a user name: give the token apart from it`);
  }
  if (!url || !["http:", "https:"].includes(url.protocol) || url.search || url.hash) {
    throw fault("invalid_request", `${JSON.stringify(text)} is not a server's URL, such as http://127.0.0.1:7420`);
  }
  return url.href.replace(/\/+$/, "").replace(/\/v1$/, "");
}
