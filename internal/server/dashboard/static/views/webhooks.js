import { get, newest, post } from "../api.js";
import { h, show } from "../dom.js";
import { count, duration, number } from "../format.js";
import { list, table } from "../loaded.js";
import { action, ago, badge, chips, empty, heading, note } from "../parts.js";
import { href } from "../route.js";

/** Attempts are not events, so these views also look every few seconds. */
const live = { types: "webhook.*", everyMs: 3000 };

export const webhooks = (id) => (id ? deliveries(`subscriptions/${encodeURIComponent(id)}`) : overview());

function state(hook) {
  if (!hook.is_active) return hook.disabled_reason === "gone" ? ["Gone", "bad"] : ["Disabled", "quiet"];
  return hook.last_error ? ["Failing", "bad"] : ["Active", "good"];
}

function overview() {
  const rows = list({
    noun: "webhooks",
    tabs: { All: () => true, Trouble: (hook) => state(hook)[1] === "bad" || hook.dead_letters },
    text: (hook) => [hook.id, hook.url, hook.events],
    draw: table([
      ["Endpoint", "name url", (hook) => h("a", { href: href("webhooks", hook.id), title: hook.url, "data-key": hook.id }, hook.url)],
      ["State", "state", (hook) => badge(state(hook))],
      ["Events", "wide", (hook) => chips(hook.events)],
      ["Last error", "wide", (hook) => note(hook.last_error)],
      ["Waiting", "figure", ({ progress }) => progress && number(progress.pending + progress.unsettled)],
      ["Dead letters", "figure", (hook) => h("span", { class: hook.dead_letters > 0 && "bad" }, number(hook.dead_letters))],
    ]),
    whenEmpty: () => empty("No webhooks yet", "A webhook sends events to a URL, signed, at least once each.", "muster webhooks create URL --event agent.exited"),
  });
  return {
    ...live,
    element: h("div", {}, heading("Webhooks", "Where events are sent. Choose one to see its deliveries."), rows.element),
    async load() {
      const { data, sequence } = await get("subscriptions");
      rows.set(data);
      return sequence;
    },
  };
}

function deliveries(path) {
  let wanted = 200;
  const head = h("div", {});
  const replay = (label, key, body, what) => action(label, key, () => post(`${path}/replay`, body).then(() => `${what} will be sent again.`));
  const result = (row) => (row.dead ? ["Dead letter", "bad"] : row.delivered ? ["Delivered", "good"] : ["Failed", "warn"]);
  const rows = list({
    noun: "deliveries",
    tabs: { Attempts: (row) => !row.dead, Failed: (row) => !row.dead && !row.delivered, "Dead letters": (row) => row.dead },
    text: (row) => [row.sequence, row.event_id, row.event_type, row.status, row.error],
    draw: table([
      ["Event", "name", (row) => [row.event_type, " ", note(`#${row.sequence}`)]],
      ["Result", "state", (row) => badge(result(row))],
      ["Answer", "wide", (row) => note([row.error ?? `HTTP ${row.status}`, row.response].filter(Boolean).join(" · "))],
      ["Try", "figure", (row) => row.tries ?? (row.try || "replay")],
      ["Took", "figure", (row) => !row.dead && duration(row.duration_ms)],
      ["When", "when", (row) => ago(row.at)],
      ["Next try", "when", (row) => Date.parse(row.next_try_at) > Date.now() && ago(row.next_try_at)],
      ["", "actions", (row) => replay("Replay", `${row.sequence} ${row.at}`, { sequence: row.sequence }, `Event ${row.sequence}`)],
    ]),
    whenEmpty: () => empty("No deliveries yet", "The last 100 failures and 100 successes since the server started appear here."),
    older: () => ((wanted += 1000), load()),
  });

  async function load() {
    const [{ data: hook }, attempts, dead] = await Promise.all([get(path), get(`${path}/attempts`), newest(`${path}/dead-letters`, {}, wanted)]);
    const [label, verb] = hook.is_active ? ["Disable", "disable"] : ["Enable", "enable"];
    show(head, heading([hook.url, badge(state(hook))], ["Webhook ", h("code", {}, hook.id), " ", chips(hook.events)],
      hook.dead_letters > 0 && replay(`Replay ${count(hook.dead_letters, "dead letter")}`, "dead", { dead_letters: true }, "Each dead letter"),
      action(label, "switch", () => post(`${path}/${verb}`).then(() => `The webhook is ${verb}d.`))));
    const all = [...attempts.data, ...dead.data.map((letter) => ({ ...letter, dead: true, at: letter.failed_at }))];
    rows.set(all.sort((a, b) => Date.parse(b.at) - Date.parse(a.at)), dead.next);
    return dead.sequence;
  }

  return { ...live, element: h("div", {}, head, rows.element), load };
}
