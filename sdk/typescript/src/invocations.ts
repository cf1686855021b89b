import { randomUUID } from "node:crypto";
import { fault, MusterError, messageOf } from "./error.js";
import type { Transport } from "./transport.js";
import type { Invocation, InvokeOptions, Outcome } from "./types.js";

const progressEveryMs = 1000;

/** Asks for an action, and waits for its end. */
export async function invoke<Output>(
  api: Transport,
  action: string,
  input: object,
  options: InvokeOptions,
): Promise<Outcome<Output>> {
  // The first wait is short, so that the caller has the id even if the rest goes wrong.
  const accepted = await api.data<Invocation>({
    path: ["actions", action, "invoke"],
    body: { input },
    idempotencyKey: options.idempotencyKey || randomUUID(),
    waitMs: progressEveryMs,
    signal: options.signal,
  });
  // A pool that defers a spawn makes no invocation to wait for.
  if (accepted.path === "deferred") {
    const output: unknown = { spawned: false, name: accepted.agent_name, agent_id: accepted.agent_id };
    return { ...(output as Output), invocation: accepted };
  }
  const invocation = await awaitInvocation(api, accepted, options);
  if (accepted.path === "reuse") invocation.path = "reuse"; // Read back, it shows the path that first served it.
  return { ...(invocation.output as Output), invocation };
}

/** Waits for an invocation's end, and throws its failure. It outlasts an outage as long as the invocation may take. */
export async function awaitInvocation(
  api: Transport,
  accepted: Invocation,
  { signal, onProgress }: InvokeOptions,
): Promise<Invocation> {
  const allowedMs = Date.parse(accepted.deadline_at) - Date.parse(accepted.created_at) || 0;
  const poll = {
    path: ["invocations", accepted.invocation_id],
    waitMs: onProgress ? progressEveryMs : api.timeoutMs,
    retryForMs: api.retryForMs > 0 ? Math.max(api.retryForMs, allowedMs) : 0,
    signal,
  };
  let invocation = accepted;
  while (invocation.status !== "completed" && invocation.status !== "failed") {
    onProgress?.(invocation);
    invocation = await api.data<Invocation>(poll).catch((error) => {
      const message = `${accepted.invocation_id} was accepted, and its end was not seen (${messageOf(error)})`;
      throw fault("outcome_unknown", message, error, { invocation });
    });
  }
  if (invocation.status === "completed") return invocation;
  const unexplained = {
    code: "internal_error",
    message: "it failed, and the server did not say why",
    retryable: false,
  };
  throw new MusterError(invocation.failure ?? unexplained, { invocation });
}
