// A list with filters and pages. Only one page is in the document, however long the list.

import { h, show } from "./dom.js";
import { number } from "./format.js";
import { button, empty } from "./parts.js";
import { remember, route } from "./route.js";

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/**
 * options:
 *   noun      what the items are, in the plural
 *   tabs      {label: test}; the first is the default
 *   text      the strings of an item that the filter looks in
 *   draw      puts a page of items into an element
 *   whenEmpty makes what to show if there are no items at all
 *   controls  go beside the filter
 *   older     reads further back, for a list that the server pages
 */
export function list({ noun, tabs = {}, text, draw, whenEmpty, controls, older, pageSize = 50 }) {
  const { query } = route();
  const labels = Object.keys(tabs);
  let tab = labels.find((label) => label === query.get("show")) ?? labels[0];
  let items, hasOlder;
  let page = 0;

  const tabBar = h("div", { class: "tabs", role: "group", "aria-label": "Show" });
  const filter = h("input", {
    type: "search", id: "filter", placeholder: `Filter ${noun}`, "aria-label": `Filter ${noun}`, value: query.get("q"), autocomplete: "off",
    oninput: () => narrow("q", filter.value),
  });
  const content = h("div", { class: "scroll" });
  const blank = h("div", {}, h("p", { class: "empty muted" }, "Loading…"));
  const footer = h("footer", { hidden: true });

  function narrow(key, value) {
    remember(key, value);
    turn(0);
  }

  function turn(to) {
    page = to;
    render();
    if (element.getBoundingClientRect().top < 0) scrollTo(0, 0);
  }

  function render() {
    if (!items) return;
    const terms = fold(filter.value).split(/\s+/).filter(Boolean);
    const matching = !terms.length ? items : items.filter((item) => {
      const haystack = fold(text(item).flat().join(" "));
      return terms.every((term) => haystack.includes(term));
    });
    show(tabBar, labels.map((label) =>
      h("button", { type: "button", "aria-pressed": String(label === tab), "data-key": label, onclick: () => narrow("show", (tab = label)) },
        label, h("span", { class: "tally" }, number(matching.filter(tabs[label]).length)))));

    const chosen = tab ? matching.filter(tabs[tab]) : matching;
    const last = Math.max(0, Math.ceil(chosen.length / pageSize) - 1);
    page = Math.max(0, Math.min(page, last));
    const from = page * pageSize;
    const shown = chosen.slice(from, from + pageSize);
    content.hidden = !shown.length;
    draw(content, shown);
    show(blank, !shown.length && (items.length ? empty(`No ${noun} match`, "Try another filter.") : whenEmpty()));

    const step = (label, by, end) => h("button", { type: "button", "data-key": label, "aria-disabled": String(page === end), onclick: () => turn(page + by) }, label);
    footer.hidden = !last && !hasOlder;
    show(footer,
      h("span", { class: "muted" },
        shown.length > 0 && `${number(from + 1)}–${number(from + shown.length)} of ${number(chosen.length)}. `,
        hasOlder && "Older ones are not loaded, counted or filtered."),
      hasOlder && button("Load older", "older", older),
      last > 0 && [step("Previous", -1, 0), step("Next", 1, last)]);
  }

  const element = h("section", { class: "card" }, h("div", { class: "toolbar" }, tabBar, controls, filter), content, blank, footer);
  return {
    element,
    set(all, more) {
      [items, hasOlder] = [all, Boolean(more)];
      render();
    },
  };
}

/** Makes a list's draw from columns, each [heading, class, cell]. */
export function table(columns) {
  const body = h("tbody", {});
  const head = h("thead", {}, h("tr", {}, columns.map(([title, kind]) => h("th", { scope: "col", class: kind }, title))));
  const element = h("table", {}, head, body);
  return (content, items) => {
    if (!element.parentNode) content.append(element);
    show(body, items.map((item) => h("tr", {}, columns.map(([, kind, cell]) => h("td", { class: kind }, cell(item))))));
  };
}
