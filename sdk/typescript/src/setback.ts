// This file judges one try of a request, by the same rules as the Go client.
import { fault, MusterError, messageOf } from "./error.js";
import type { Failure } from "./types.js";

/** The body of every reply from a muster server. */
export interface Envelope<Data> {
  ok: boolean;
  data: Data;
  error?: Failure;
  sequence?: number;
  next?: string;
  warnings?: string[];
}

/** A try that did not succeed. */
export class Setback {
  constructor(
    readonly error: MusterError,
    /** Trying again may help. */
    readonly transient: boolean,
    /** The server may have acted on the request. */
    readonly unsure: boolean,
    /** The least time that the server asked for. */
    readonly delayMs = 0,
  ) {}
}

const transientCodes = ["outcome_unknown", "workspace_busy", "unavailable", "storage_full"];
const proxyStatuses = [429, 502, 503, 504];

/** Judges a reply. */
export function readReply<Data>(server: string, response: Response, body: string): Envelope<Data> | Setback {
  const reply = response.status === 204 ? ({ ok: true } as Envelope<Data>) : parse<Data>(body);
  if (reply?.ok === true) return reply;
  const delayMs = retryAfterMs(response.headers.get("retry-after") ?? "");
  if (reply?.error?.code) {
    const { code, retry_after_ms } = reply.error;
    const error = new MusterError(reply.error);
    return new Setback(error, transientCodes.includes(code), code === "outcome_unknown", retry_after_ms || delayMs);
  }
  // The reply is not muster's, so it is a proxy's or the URL is wrong.
  const location = response.headers.get("location");
  const answer = `${response.status}${location ? ` to ${location}` : ""}`;
  if (proxyStatuses.includes(response.status)) {
    return new Setback(
      fault("unavailable", `a proxy at ${server} answered ${answer}`),
      true,
      response.status !== 429,
      delayMs,
    );
  }
  const message = `${server} answered ${answer}, and not as a muster server does: check the URL`;
  return new Setback(new MusterError({ code: "unavailable", message, retryable: false }), false, false);
}

function parse<Data>(body: string): Envelope<Data> | undefined {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

function retryAfterMs(header: string): number {
  return /^\d+$/.test(header) ? Number(header) * 1000 : Math.max(Date.parse(header) - Date.now(), 0) || 0;
}

/** Judges an error of `fetch`, which gives the system's own error as its cause. */
export function unreachable(server: string, error: unknown): Setback {
  const cause = (error instanceof Error && error.cause) || error;
  // A name with several addresses fails with one error for each.
  const reasons: NodeJS.ErrnoException[] = cause instanceof AggregateError ? cause.errors : [cause];
  const why = reasons.map(messageOf).join("; ");
  if (reasons.some((reason) => /CERT|^ERR_SSL_WRONG_VERSION|^UNABLE_TO_/.test(String(reason?.code)))) {
    return new Setback(fault("unavailable", `no secure connection to ${server}: ${why}`, error), false, false);
  }
  return new Setback(
    fault("unavailable", `no answer from ${server}: ${why}`, error),
    true,
    !reasons.every(neverConnected),
  );
}

function neverConnected(reason: NodeJS.ErrnoException | undefined): boolean {
  return (
    reason?.syscall === "connect" || reason?.syscall === "getaddrinfo" || reason?.code === "UND_ERR_CONNECT_TIMEOUT"
  );
}
