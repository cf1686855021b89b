// Who is signed in, and so which controls to offer. The server decides what is allowed.

import { get, ifForbidden } from "./api.js";
import { moment } from "./route.js";

/** The operation of the API that stands for each kind of control, where their names differ. */
const operations = { drain: "drain-node", steer: "prompt", webhooks: "replay-subscription" };

/** The events that each scope puts in a token's feed, as docs/feed.md lists them. */
const scoped = {
  "nodes:read": ["node.", "fleet.", "pool.", "worktree."],
  "agents:read": ["agent.", "identity."],
  "activity:read": ["invocation.", "action.", "job.", "workflow.", "agent.exited"],
};

let holder = { operations: [] };

/** What GET /v1/whoami says of this tab's token, and the name of its workspace. */
export const me = () => holder;

export async function identify() {
  const [self, workspace] = await Promise.all([get("whoami"), get("workspace").catch(ifForbidden(null))]);
  holder = { ...self.data, workspace_name: workspace?.data.name };
}

/** Says whether to offer a control, such as "spawn" or "drain". Nothing can be done to the past. */
export const may = (what) => !moment() && holder.operations.includes(operations[what] ?? what);

/** Says whether this token's feed has every event whose type begins with one of these. */
export function hearsAll(prefixes) {
  const { scopes, filters, limits, rights } = holder;
  if (Object.keys(filters ?? {}).length > 0 || limits?.labels || rights === "own") return false;
  const heard = scopes?.flatMap((scope) => scoped[scope] ?? []);
  return !heard || prefixes.every((prefix) => heard.some((start) => prefix.startsWith(start)));
}
