import { randomUUID } from "node:crypto";
import { fault, hasCode } from "./error.js";
import { type EventQuery, follow } from "./events.js";
import { awaitInvocation, invoke } from "./invocations.js";
import { awaitJob, awaitWorkflow } from "./jobs.js";
import { type Config, type Query, Transport } from "./transport.js";
import type {
  Agent,
  CallOptions,
  EventPattern,
  Exit,
  Invocation,
  InvokeOptions,
  Job,
  JobInput,
  List,
  Matching,
  MusterEvent,
  Node,
  Outcome,
  Question,
  Schemas,
  SpawnInput,
  Workflow,
  WorkflowInput,
} from "./types.js";

/** Narrows a list. `labels` selects the rows that have them all. */
export type ListQuery<Filter extends string> = { [Name in Filter]?: string } & { limit?: number; before?: string };
type Labelled = { labels?: Record<string, string> };

/**
 * Calls one workspace.
 *
 * A call takes effect at most once, however often it is resent. It returns the real outcome
 * and not an acknowledgement, and throws a `MusterError` for every refusal and failure.
 */
export class Muster {
  readonly #api: Transport;

  /** Checks the configuration. It makes no connection. */
  constructor(config: Config = {}) {
    this.#api = new Transport(config);
  }

  /** Starts an agent, and waits until its node has confirmed that it lives. */
  spawn(input: SpawnInput, options: InvokeOptions = {}): Promise<Outcome<Schemas["SpawnOutput"]>> {
    return invoke(this.#api, "spawn", input, options);
  }

  /** Stops an agent, and waits for the proof that it is gone. Check `confirmed` after `force`. */
  async release(
    agent: string | Schemas["ReleaseInput"],
    options: InvokeOptions = {},
  ): Promise<Outcome<Schemas["ReleaseOutput"]>> {
    const input = typeof agent === "string" ? { name: agent } : { ...agent };
    // A name is bound to the agent that holds it now, so that a late retry cannot stop a
    // successor. Under the caller's own key, a repeat must send the same input, so it is not.
    if (input.name && !input.agent_id && !input.spawn_id && !options.idempotencyKey) {
      const holder = await this.#holder(input.name, options);
      if (holder) Object.assign(input, { agent_id: holder.id, name: holder.name });
    }
    return invoke(this.#api, "release", input, options);
  }

  /** Gives an agent a message once it is idle, and waits for the end of that turn. Check its `outcome`. */
  prompt(
    agent: string,
    text: string | Schemas["PromptInput"],
    options: InvokeOptions = {},
  ): Promise<Outcome<Schemas["PromptOutput"]>> {
    return invoke(this.#api, "muster:prompt", { agent, ...(typeof text === "string" ? { text } : text) }, options);
  }

  /** Ends an agent's turn, and leaves the agent running. */
  interrupt(agent: string, options: InvokeOptions = {}): Promise<Outcome<Schemas["InterruptOutput"]>> {
    return invoke(this.#api, "muster:interrupt", { agent }, options);
  }

  /** Lists the questions that wait for the caller's answer, oldest first. */
  questions(options: CallOptions = {}): Promise<List<Question>> {
    return this.#list("questions", {}, options);
  }

  /** Answers with `"allow"`, `"deny"` or text. A question that is no longer asked gives `question_gone`. */
  answer(questionId: string, answer: string, options: InvokeOptions = {}): Promise<Outcome<Schemas["AnswerOutput"]>> {
    return invoke(this.#api, "muster:answer", { question_id: questionId, answer }, options);
  }

  /** Waits for the end of an invocation, as after `outcome_unknown`. */
  async waitInvocation(id: string, options: InvokeOptions = {}): Promise<Invocation> {
    return awaitInvocation(this.#api, await this.#get(["invocations", id], options), options);
  }

  /** Returns the exit of the latest agent with this name or id, through any outage. */
  async waitExit(nameOrId: string, options: CallOptions = {}): Promise<Exit> {
    let agent = await this.#latestLaunch(nameOrId, options);
    if (!agent.node_id) throw fault("invalid_request", `${agent.name} is an identity: it has no process to wait for`);
    const poll = {
      path: ["agents", agent.id],
      waitMs: this.#api.timeoutMs,
      retryForMs: Infinity,
      signal: options.signal,
    };
    while (!agent.exit) agent = await this.#api.data<Agent>(poll);
    return agent.exit;
  }

  /**
   * Submits a job and waits for its end, through any outage. The same `key` always gives
   * the same job, so a program that is started again can run from its top.
   */
  async runJob(input: JobInput, options: CallOptions = {}): Promise<Job> {
    return awaitJob(this.#api, await this.submitJob(input, options), options);
  }

  /** Returns once the job is in the log. */
  submitJob(input: JobInput, options: CallOptions = {}): Promise<Job> {
    return this.#post(["jobs"], input, options);
  }

  /** Waits for a job's end, as `runJob` does. */
  async waitJob(keyOrId: string, options: CallOptions = {}): Promise<Job> {
    return awaitJob(this.#api, await this.job(keyOrId, options), options);
  }

  /** Returns once the cancel is in the log. The job ends when its process is proved gone. */
  cancelJob(keyOrId: string, input: Schemas["CancelInput"] = {}, options: CallOptions = {}): Promise<Job> {
    return this.#post(["jobs", keyOrId, "cancel"], input, options);
  }

  /** Opens a job again that failed, was cancelled or was skipped. */
  retryJob(keyOrId: string, input: Schemas["RetryInput"] = {}, options: CallOptions = {}): Promise<Job> {
    return this.#post(["jobs", keyOrId, "retry"], input, options);
  }

  /** Submits a workflow, and waits for the end of all its jobs. */
  async runWorkflow(input: WorkflowInput, options: CallOptions = {}): Promise<Workflow> {
    return awaitWorkflow(this.#api, await this.submitWorkflow(input, options), options);
  }

  /** Returns once all the jobs are in the log. */
  submitWorkflow(input: WorkflowInput, options: CallOptions = {}): Promise<Workflow> {
    return this.#post(["workflows"], input, options);
  }

  /** Waits for a workflow's end, as `runWorkflow` does. */
  async waitWorkflow(keyOrId: string, options: CallOptions = {}): Promise<Workflow> {
    return awaitWorkflow(this.#api, await this.workflow(keyOrId, options), options);
  }

  /** Cancels every open job of a workflow. */
  cancelWorkflow(keyOrId: string, input: Schemas["CancelInput"] = {}, options: CallOptions = {}): Promise<Workflow> {
    return this.#post(["workflows", keyOrId, "cancel"], input, options);
  }

  /** Opens again the jobs that failed, were cancelled or were skipped. */
  retryWorkflow(keyOrId: string, input: Schemas["RetryInput"] = {}, options: CallOptions = {}): Promise<Workflow> {
    return this.#post(["workflows", keyOrId, "retry"], input, options);
  }

  /**
   * Yields the events after a cursor, each once and in order, and waits for more through any outage.
   * After `cursor_trimmed`, `cursor_ahead` or `cursor_mismatch`, list again and follow from the list's cursor.
   */
  events<Pattern extends EventPattern = "*">(
    query: EventQuery<Pattern> = {},
    options: CallOptions = {},
  ): AsyncGenerator<MusterEvent<Matching<Pattern>>, void> {
    return follow(this.#api, query, options);
  }

  /** Returns the agent on the roster with this name, or any agent by its id. */
  agent(nameOrId: string, options: CallOptions = {}): Promise<Agent> {
    return this.#get(["agents", nameOrId], options);
  }

  job(keyOrId: string, options: CallOptions = {}): Promise<Job> {
    return this.#get(["jobs", keyOrId], options);
  }

  workflow(keyOrId: string, options: CallOptions = {}): Promise<Workflow> {
    return this.#get(["workflows", keyOrId], options);
  }

  /** Tells the story of an agent, invocation, node, job or workflow. */
  why(subject: string, options: CallOptions = {}): Promise<Schemas["Story"]> {
    return this.#get(["why", subject], options);
  }

  agents(query: ListQuery<"status" | "node"> & Labelled = {}, options: CallOptions = {}): Promise<List<Agent>> {
    return this.#list("agents", query, options);
  }

  nodes(query: ListQuery<"status" | "capability" | "name"> = {}, options: CallOptions = {}): Promise<List<Node>> {
    return this.#list("nodes", query, options);
  }

  jobs(
    query: ListQuery<"status" | "workflow" | "group"> & Labelled = {},
    options: CallOptions = {},
  ): Promise<List<Job>> {
    return this.#list("jobs", query, options);
  }

  workflows(query: ListQuery<"status"> = {}, options: CallOptions = {}): Promise<List<Workflow>> {
    return this.#list("workflows", query, options);
  }

  #get<Data>(path: string[], { signal }: CallOptions, query: Query = {}): Promise<Data> {
    return this.#api.data({ path, query, signal });
  }

  #post<Data>(path: string[], body: object, { signal }: CallOptions): Promise<Data> {
    return this.#api.data({ path, body, idempotencyKey: randomUUID(), signal });
  }

  async #list<Item>(
    kind: string,
    { labels, ...filters }: Labelled & ListQuery<"agent" | "action">,
    { signal }: CallOptions,
  ): Promise<List<Item>> {
    const label = Object.entries(labels ?? {}).map(([name, value]) => `${name}=${value}`);
    if (labels && label.length === 0)
      throw fault("invalid_request", "the selector has no label, and would select everything");
    const reply = await this.#api.send<Item[]>({ path: [kind], query: { ...filters, label }, signal });
    // A server that is older than labels ignores them, and its whole list must not pass for a selection.
    if (labels && reply.data.some((item) => !(item as Labelled).labels)) {
      throw fault("not_supported", "the server cannot select by label: upgrade it");
    }
    const list = { items: reply.data, cursor: String(reply.sequence ?? 0), warnings: reply.warnings ?? [] };
    return reply.next ? { ...list, next: reply.next } : list;
  }

  async #holder(name: string, options: CallOptions): Promise<Agent | undefined> {
    return this.agent(name, options).catch((error) =>
      hasCode(error, "agent_not_found") ? undefined : Promise.reject(error),
    );
  }

  /** Finds a name's latest agent, which may have exited or may still be being spawned. */
  async #latestLaunch(nameOrId: string, options: CallOptions): Promise<Agent> {
    const holder = await this.#holder(nameOrId, options);
    if (holder) return holder;
    const [spawn] = (
      await this.#list<Invocation>("invocations", { action: "spawn", agent: nameOrId, limit: 1 }, options)
    ).items;
    // A spawn that failed after its agent registered still has an exit.
    const ended =
      spawn &&
      (await awaitInvocation(this.#api, spawn, options).catch((error) =>
        error.accepted?.invocation?.agent_id ? (error.accepted.invocation as Invocation) : Promise.reject(error),
      ));
    return this.#get(["agents", ended?.agent_id ?? nameOrId], options, { include_exited: true });
  }
}
