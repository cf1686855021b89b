// When each agent was working, idle or blocked. An agent's row has only its present activity,
// so the rest is read from the log, each event once.

import { get, ifForbidden } from "../api.js";
import { moment } from "../route.js";

/** On a busy fleet, activity is read only this many events back. */
const mostEvents = 20_000;

/** Starts a record of activity from a time on. */
export function activitySince(start) {
  /** Each agent's changes, oldest first. */
  const changes = new Map();
  let after;
  /** Every change from this time on is in the record. It is Infinity while that time is not known. */
  let completeFrom = Infinity;

  async function readPage() {
    const query = { type: "agent.activity.changed", limit: 1000, until: moment() };
    const { data } = await get("events", after ? { ...query, after } : { ...query, since: new Date(start).toISOString() });
    if (!after) completeFrom = start;
    after = data.next;
    return data;
  }

  /** The log has been trimmed or restored, so the record starts again with what is kept. */
  function startAgain(error) {
    if (!error.code?.startsWith("cursor_")) throw error;
    [after, completeFrom] = ["earliest", Infinity];
    changes.clear();
    return readPage();
  }

  /** Reads on to the log's end, whose sequence is end, and forgets what came before from. */
  async function readOn(end, from) {
    for (let more = true; more; ) {
      const page = await readPage().catch(startAgain).catch(ifForbidden(null));
      if (!page) return;
      for (const { time, data } of page.events) {
        completeFrom = Math.min(completeFrom, Date.parse(time));
        if (!changes.has(data.agent_id)) changes.set(data.agent_id, []);
        changes.get(data.agent_id).push({ since: Date.parse(data.since), state: data.state, previous: data.previous });
      }
      const left = end - parseInt(after);
      more = left > 0 && !page.ended;
      if (left > mostEvents) {
        [after, completeFrom] = [String(end - mostEvents), Infinity];
        changes.clear();
      }
    }
    for (const [id, all] of changes) {
      while (all.length > 0 && all[0].since < from) all.shift();
      if (all.length === 0) changes.delete(id);
    }
  }

  /** Gives an agent's spans between two times, each [state, from, to]. */
  function spans(agent, from, to) {
    const all = [...(changes.get(agent.id) ?? [])];
    if (all.length > 0) all.unshift({ since: Math.min(completeFrom, all[0].since), state: all[0].previous });
    const present = agent.activity && { since: Date.parse(agent.activity.since), state: agent.activity.state };
    if (present && !(present.since < all.at(-1)?.since)) all.push(present);
    return all
      .map(({ since, state }, i) => [state, Math.max(from, since), Math.min(to, all[i + 1]?.since ?? to)])
      .filter(([state, begin, end]) => state !== "unknown" && end > begin);
  }

  return { readOn, spans };
}
