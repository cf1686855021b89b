// A list that the server filters, counts and pages. Only one page is ever read, however long the list.
// The address holds the tab, the filter and the page.

import { read } from "./api.js";
import { h, show } from "./dom.js";
import { number } from "./format.js";
import { empty } from "./parts.js";
import { hrefWith, route } from "./route.js";
import { showSteady } from "./steady.js";

/** How long typing must pause before the server is asked. */
const typingMs = 150;
const mostFollowUps = 9;

/**
 * options:
 *   noun       what the items are, in the plural
 *   path       the route to read, or source(query), which resolves to {data, next, counts}
 *   tabs       {label: query}. The first is the default
 *   tally      gives a tab's count from the reply's counts and the tab's query
 *   key        gives an item's id
 *   columns    each [heading, class, cell(item)], or else row(item) and head(), which draw something other than a table
 *   whenEmpty  makes what to show if there are no items at all
 *   hint       says what the filter looks for
 *   controls   go beside the filter
 */
export function list(options) {
  const { noun, path, source = (query) => read(path, query), tabs = {}, tally = byStatus, key, columns, row, head, whenEmpty, controls } = options;
  const { hint = "Filter by name, or label=value", pageSize = 50 } = options;
  const labels = Object.keys(tabs);
  const tabBar = h("div", { class: "tabs", role: "group", "aria-label": "Show", hidden: !labels.length });
  const filter = h("input", {
    type: "search", id: "filter", placeholder: hint, "aria-label": `Filter ${noun}`,
    value: route().query.get("q"), autocomplete: "off", autocapitalize: "off", spellcheck: "false", oninput: onTyping,
  });
  const [top, body] = columns ? [h("thead", {}), h("tbody", {})] : [h("div", {}), h("div", {})];
  const content = h(columns ? "table" : "div", { hidden: true }, top, body);
  const blank = h("div", {}, h("p", { class: "empty muted" }, "Loading…"));
  const footer = h("footer", { hidden: true });
  const element = h("section", { class: "card" }, h("div", { class: "toolbar" }, tabBar, controls, filter), content, blank, footer);
  let typing, drawnFor;
  let [asked, answered] = [0, 0];

  function onTyping() {
    history.replaceState(null, "", hrefWith({ q: filter.value, before: null }));
    clearTimeout(typing);
    typing = setTimeout(reload, typingMs);
  }

  /** Shows another tab or page, as a step that Back undoes. trail has the cursor and the length of each page before it. */
  async function go(changes, trail = []) {
    history.pushState({ trail }, "", hrefWith(changes));
    await reload();
    if (element.getBoundingClientRect().top < 0) scrollTo(0, 0);
  }

  const reload = () => element.isConnected && load().catch((error) => showProblem(error.message));

  function showProblem(message) {
    content.hidden = footer.hidden = true;
    show(blank, empty("This cannot be shown", message));
  }

  async function load() {
    const [{ query }, turn] = [route(), ++asked];
    const tab = labels.find((label) => label === query.get("show")) ?? labels[0];
    const [typed, before] = [query.get("q") ?? "", query.get("before")];
    const reply = await readPage({ ...tabs[tab], ...search(typed), counts: true, limit: pageSize, before }).catch((error) => {
      // A filter that the server refuses must stay on the page, where it can be mended.
      if (error.status !== 400 || !typed) throw error;
      return { problem: error.message };
    });
    if (turn < answered) return; // a later read has been drawn
    answered = turn;
    if (reply.problem) return showProblem(reply.problem);

    const { data: items, counts } = reply;
    const counted = (label) => counts && tally(counts, tabs[label] ?? {});
    const figure = (n) => n != null && `${number(n)}${counts.partial ? "+" : ""}`;
    show(tabBar, labels.map((label) => tabButton(label, label === tab, figure(counted(label)))));
    show(top, head ? head() : h("tr", {}, columns.map(([title, kind]) => h("th", { scope: "col", class: kind }, title || h("span", { class: "unseen" }, "Actions")))));
    // Rows hold still for the server's changes, and not for the reader's own.
    if (drawnFor !== query.toString()) show(body);
    drawnFor = query.toString();
    showSteady(body, items.map(row ?? tableRow));
    content.hidden = !body.firstChild;
    const narrowed = typed.trim() || before || tab !== labels[0];
    const none = () => (reply.next ? empty(`No ${noun} match so far`, "The search stopped before the end. Next goes on with it.") : empty(`No ${noun} match`, "Try another filter."));
    show(blank, content.hidden && (narrowed || reply.next ? none() : whenEmpty()));
    drawPager(items.length, figure(counted(tab)), before, reply.next);
    return reply.sequence;
  }

  /** A search of history may come back short, with more to look through. */
  async function readPage(query) {
    const reply = await source(query);
    reply.data ??= [];
    for (let n = 0; reply.next && reply.data.length < pageSize && n < mostFollowUps; n++) {
      const more = await source({ ...query, counts: null, limit: pageSize - reply.data.length, before: reply.next });
      [reply.data, reply.next] = [reply.data.concat(more.data ?? []), more.next];
    }
    return reply;
  }

  const tabButton = (label, chosen, n) =>
    h("button", { type: "button", "aria-pressed": String(chosen), "data-key": label, onclick: () => chosen || go({ show: label, before: null }) },
      label, n && h("span", { class: "tally" }, n));

  const tableRow = (item) =>
    h("tr", { "data-key": `row ${key(item)}` }, columns.map(([title, kind, cell]) => h("td", { class: kind, "data-label": title }, cell(item))));

  function drawPager(shown, total, before, next) {
    const trail = (before && history.state?.trail) || []; // a shared address has none, and goes back to the first page
    const first = trail.reduce((sum, page) => sum + page.shown, 0);
    const step = (label, possible, onclick) =>
      h("button", { type: "button", "data-key": label, "aria-disabled": String(!possible), onclick: possible ? onclick : null }, label);
    footer.hidden = !before && !next;
    show(footer,
      h("span", { class: "muted" }, !total || !shown ? "" : before && !trail.length ? `${shown} of ${total}` : `${number(first + 1)}–${number(first + shown)} of ${total}`),
      step("Previous", before, () => go({ before: trail.at(-1)?.before }, trail.slice(0, -1))),
      step("Next", next, () => go({ before: next }, before && !trail.length ? [] : [...trail, { before, shown }])));
  }

  return { element, load, reload };
}

/** Splits what was typed into labels, such as team=red, and words to look for. */
function search(typed) {
  const { label = [], word = [] } = Object.groupBy(typed.split(/\s+/).filter(Boolean), (term) => (/^[^=]+=./.test(term) ? "label" : "word"));
  return { label, q: word.join(" ") };
}

const byStatus = (counts, { status }) => (status ? counts.status?.[status] : counts.total) ?? 0;
