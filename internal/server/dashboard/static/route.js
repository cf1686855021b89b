// The address after "#" says what is shown, with its filters and its moment, so that it can be shared and reloaded.

export function route() {
  const [, name, subject, query] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  return { name, subject: new URLSearchParams(`s=${subject ?? ""}`).get("s"), query: new URLSearchParams(query) };
}

/** The past time that the page shows, in RFC 3339, or null for the present. */
export function moment() {
  const at = route().query.get("at");
  return /^\d{4}-\d\d-\d\dT/.test(at) && Date.parse(at) ? at : null;
}

/** The time that the page shows, in milliseconds. */
export const now = () => Date.parse(moment()) || Date.now();

/** Makes a query from an object. Empty values are left out, and an array repeats its name. */
export const toQuery = (values) =>
  new URLSearchParams(Object.entries(values).flatMap(([name, value]) => [value].flat().filter((v) => v != null && v !== "").map((v) => [name, v])));

/** The address of a view. It keeps the chosen moment unless query has another. */
export function href(name, subject, query) {
  const search = toQuery({ at: moment(), ...query });
  return `#/${name}${subject ? `/${encodeURIComponent(subject)}` : ""}${search.size ? `?${search}` : ""}`;
}

/** The present address, with some of its query changed. */
export function hrefWith(changes) {
  const { name, subject, query } = route();
  return href(name, subject, { ...Object.fromEntries(query), ...changes });
}

/** Records a filter, with no new entry in the browser's history. */
export const remember = (key, value) => history.replaceState(history.state, "", hrefWith({ [key]: value || null }));
