import type { components } from "./generated.js";

/** Every body of the HTTP API, by its name in the OpenAPI document. */
export type Schemas = components["schemas"];

export type Agent = Schemas["Agent"];
export type Exit = Schemas["AgentExited"];
export type Failure = Schemas["Error"];
export type Invocation = Schemas["Invocation"];
export type Job = Schemas["AgentJob"];
export type Node = Schemas["Node"];
export type Question = Schemas["OpenQuestion"];
export type Workflow = Schemas["Workflow"];

/** What to start. The API also knows `harness` as `cli`. */
export type SpawnInput = Omit<Schemas["SpawnInput"], "cli"> & { harness: string };
/** A job's spawn needs no name. */
export type JobInput = Omit<Schemas["JobInput"], "spawn"> & { spawn: Omit<SpawnInput, "name"> & { name?: string } };
export type WorkflowInput = Omit<Schemas["WorkflowInput"], "jobs"> & { jobs: JobInput[] };

/** What an action gave, beside the invocation that asked for it. */
export type Outcome<Output> = Output & { invocation: Invocation };

/** One page of a list. */
export interface List<Item> {
  items: Item[];
  /** Where to follow events from, so as to miss nothing after this list. */
  cursor: string;
  /** Set when there are more pages. Pass it as the query's `before`. */
  next?: string;
  /** The parts of the query that the server did not know, and so ignored. */
  warnings: string[];
}

export type EventType = keyof Schemas["EventData"];

type PrefixOf<Type> = Type extends `${infer Head}.${infer Rest}` ? `${Head}.*` | `${Head}.${PrefixOf<Rest>}` : never;

/** A type of event, or a prefix such as `node.*`. */
export type EventPattern = EventType | PrefixOf<EventType> | "*";

/** The types of event that a pattern selects. */
export type Matching<Pattern> = Pattern extends `${infer Prefix}*`
  ? Extract<EventType, `${Prefix}${string}`>
  : Extract<EventType, Pattern>;

/** An event, whose `type` narrows its `data`. A later server may send types that are not listed: pass over those. */
export type MusterEvent<Type extends EventType = EventType> = {
  [T in Type]: Schemas["EventEnvelope"] & { type: T; data: Schemas["EventData"][T] };
}[Type];

/** The choices of every call. */
export interface CallOptions {
  /** Ends the call. It ends the wait for a spawn or a job, and not the spawn or the job. */
  signal?: AbortSignal | undefined;
}

/** The choices of an action. */
export interface InvokeOptions extends CallOptions {
  /** Makes separate calls, even from separate processes, one invocation. Without it each call has a key of its own. */
  idempotencyKey?: string | undefined;
  /** Called about once a second while the invocation is open. */
  onProgress?: ((invocation: Invocation) => void) | undefined;
}
