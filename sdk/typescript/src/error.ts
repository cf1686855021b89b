import type { Failure, Invocation, Job, Workflow } from "./types.js";

/** What had been accepted when a call failed. */
export interface Accepted {
  invocation?: Invocation;
  job?: Job;
  workflow?: Workflow;
}

/**
 * A refusal or a failure. Branch on `code`, which is stable. With `outcome_unknown`
 * the call may have taken effect: repeat it under the same key.
 */
export class MusterError extends Error {
  override readonly name = "MusterError";
  readonly code: string;

  constructor(
    /** All that the server said, such as `exit_code` and `log_tail`. */
    readonly failure: Failure,
    readonly accepted: Accepted = {},
    cause?: unknown,
  ) {
    super(`${failure.code}: ${failure.message}`, cause === undefined ? {} : { cause });
    this.code = failure.code;
  }
}

/** Returns an error that the client raises itself. */
export function fault(code: string, message: string, cause?: unknown, accepted?: Accepted): MusterError {
  const retryable = code === "unavailable" || code === "outcome_unknown";
  return new MusterError({ code, message, retryable }, accepted, cause);
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof MusterError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
