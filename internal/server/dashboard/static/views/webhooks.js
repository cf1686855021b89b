import { get, post } from "../api.js";
import { h, show } from "../dom.js";
import { count, duration, number } from "../format.js";
import { list } from "../list.js";
import { action, ago, badge, chips, code, empty, heading, note } from "../parts.js";
import { href } from "../route.js";
import { may } from "../session.js";

/** Attempts are not events, so these views also look every few seconds. */
const live = { types: "webhook.*", everyMs: 3000 };

function state(hook) {
  if (!hook.is_active) return hook.disabled_reason === "gone" ? ["Gone", "bad"] : ["Disabled", "quiet"];
  if (hook.last_error) return ["Failing", "bad"];
  if (hook.dead_letters) return ["Has dead letters", "warn"];
  return hook.progress?.unsettled ? ["Sending", "busy"] : ["Active", "good"];
}

const held = ({ held_replays: n }) => n > 0 && `${count(n, "replay")} ${n === 1 ? "waits" : "wait"} until it is enabled.`;

/** Webhooks have no labels, so a word with "=" is searched for like any other. */
const search = ({ q, label }) => ({ q: [q, ...label].join(" ").trim() });

export function webhooks() {
  const rows = list({
    noun: "webhooks",
    async source(query) {
      const all = (await get("subscriptions", search(query))).data;
      const trouble = all.filter((hook) => state(hook)[1] === "bad" || hook.dead_letters);
      return { data: query.status ? trouble : all, counts: { total: all.length, status: { trouble: trouble.length } } };
    },
    tabs: { All: {}, Trouble: { status: "trouble" } },
    hint: "Filter by address or event",
    key: (hook) => hook.id,
    columns: [
      ["Endpoint", "name url", (hook) => h("a", { href: href("webhooks", hook.id), "data-key": hook.id }, hook.url)],
      ["State", "state", (hook) => badge(state(hook))],
      ["Events", "wide", (hook) => chips(hook.events)],
      ["Detail", "wide", (hook) => note(held(hook) || hook.last_error)],
      ["Waiting", "figure", ({ progress, held_replays: replays = 0 }) => progress && number(progress.pending + progress.unsettled + replays)],
      ["Dead letters", "figure", (hook) => h("span", { class: hook.dead_letters > 0 && "bad" }, number(hook.dead_letters))],
    ],
    whenEmpty: () => empty("No webhooks yet", "A webhook sends events to a URL, signed, at least once each.", "muster webhooks create URL --event agent.exited"),
  });
  return { ...live, element: h("div", {}, heading("Webhooks", "Where events are sent. Choose one to see its deliveries."), rows.element), load: rows.load };
}

/** One webhook's attempts and dead letters. */
export function webhook(id) {
  const path = `subscriptions/${encodeURIComponent(id)}`;
  const head = h("div", {});
  const result = (row) => (row.dead ? ["Dead letter", "bad"] : row.delivered ? ["Delivered", "good"] : ["Failed", "warn"]);
  const answer = (row) => [row.error ?? `HTTP ${row.status}`, row.response].filter(Boolean).join(" · ");
  let hook;

  const replay = (label, key, body, what) =>
    may("webhooks") && action(label, key, async () => {
      await post(`${path}/replay`, body);
      return hook.is_active ? `${what} will be sent again.` : `${what} will wait until the webhook is enabled.`;
    });

  function drawHead() {
    const [label, verb] = hook.is_active ? ["Disable", "disable"] : ["Enable", "enable"];
    show(head, heading([hook.url, badge(state(hook))], ["Webhook ", code(hook.id), " ", chips(hook.events), h("strong", { class: "held" }, held(hook))],
      hook.dead_letters > 0 && replay(`Replay ${count(hook.dead_letters, "dead letter")}`, "dead", { dead_letters: true }, "Each dead letter"),
      may("webhooks") && action(label, "switch", () => post(`${path}/${verb}`).then(() => `The webhook is ${verb}d.`))));
  }

  async function deadLetters(query) {
    const { data, next } = await get(`${path}/dead-letters`, { ...search(query), limit: query.limit, before: query.before });
    return { data: data.map((letter) => ({ ...letter, dead: true, at: letter.failed_at })), next };
  }

  const rows = list({
    noun: "deliveries",
    async source(query) {
      const [read, { data: all }] = await Promise.all([get(path), get(`${path}/attempts`, search(query))]);
      hook = read.data;
      drawHead();
      const failed = all.filter((row) => !row.delivered);
      const counts = { all: all.length, failed: failed.length, dead: search(query).q ? null : hook.dead_letters };
      return { counts, ...(query.status === "dead" ? await deadLetters(query) : { data: query.status === "failed" ? failed : all }) };
    },
    tabs: { Attempts: { status: "all" }, Failed: { status: "failed" }, "Dead letters": { status: "dead" } },
    tally: (counts, { status }) => counts[status],
    hint: "Filter by event or answer",
    key: (row) => `${row.sequence} ${row.at}`,
    columns: [
      ["Event", "name", (row) => [row.event_type, " ", note(`#${row.sequence}`)]],
      ["Result", "state", (row) => badge(result(row))],
      ["Answer", "wide", (row) => note(answer(row))],
      ["Try", "figure", (row) => row.tries ?? (row.try || "replay")],
      ["Took", "figure", (row) => !row.dead && duration(row.duration_ms)],
      ["When", "when", (row) => ago(row.at)],
      ["Next try", "when", (row) => Date.parse(row.next_try_at) > Date.now() && ago(row.next_try_at)],
      ["", "actions", (row) => replay("Replay", `replay ${row.sequence} ${row.at}`, { sequence: row.sequence }, `Event ${row.sequence}`)],
    ],
    whenEmpty: () => empty("No attempts since the server started", "The last 100 failures and 100 successes appear here. Dead letters are kept."),
  });

  return { ...live, element: h("div", {}, head, rows.element), load: rows.load };
}
