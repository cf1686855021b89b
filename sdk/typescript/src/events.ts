import { Webhook } from "standardwebhooks";
import { fault, messageOf } from "./error.js";
import type { Transport } from "./transport.js";
import type { CallOptions, EventPattern, Matching, MusterEvent, Schemas } from "./types.js";

/** Chooses events. With nothing set it asks for all, from the start of the log. */
export interface EventQuery<Pattern extends EventPattern = EventPattern> {
  /** The `cursorOf` an event, a list's `cursor`, `"latest"` or `"earliest"`. */
  after?: string | undefined;
  types?: Pattern[] | undefined;
  agent?: string | undefined;
  node?: string | undefined;
  invocation?: string | undefined;
}

/** Returns what to save once an event is handled, and to resume from. */
export function cursorOf(event: Pick<MusterEvent, "sequence" | "id">): string {
  return `${BigInt(event.sequence)}-${event.id}`;
}

export async function* follow<Pattern extends EventPattern>(
  api: Transport,
  query: EventQuery<Pattern>,
  { signal }: CallOptions,
): AsyncGenerator<MusterEvent<Matching<Pattern>>, void> {
  const { types, ...filters } = query;
  for (let after = query.after; ; ) {
    const page = await api.data<Schemas["EventPage"]>({
      path: ["events"],
      query: { ...filters, type: types?.join(","), after },
      // "latest" becomes a cursor at once. If a long poll were lost first, its retry would skip the events between.
      waitMs: after === "latest" ? 0 : api.timeoutMs,
      retryForMs: Infinity,
      signal,
    });
    for (const event of page.events ?? []) {
      signal?.throwIfAborted();
      yield event as MusterEvent<Matching<Pattern>>;
    }
    after = page.next;
  }
}

/**
 * Checks the signature and age of a webhook in the format `cloudevents`, and returns its event.
 * The body must be the bytes as they arrived. It throws `unauthorized` if the check fails.
 */
export function verifyWebhook(
  secret: string,
  body: string | Uint8Array,
  headers: Headers | Record<string, string | string[] | undefined>,
): MusterEvent {
  const pairs = headers instanceof Headers ? [...headers] : Object.entries(headers);
  const plain = Object.fromEntries(pairs.map(([name, value]) => [name, [value].flat().join(" ")]));
  try {
    return new Webhook(secret.trim()).verify(Buffer.from(body), plain) as MusterEvent;
  } catch (error) {
    throw fault("unauthorized", `the webhook cannot be trusted: ${messageOf(error)}`, error);
  }
}
