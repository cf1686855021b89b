// The address after "#" says what is shown, filters included, so that it can be shared and reloaded.

export function route() {
  const [, name, subject, query] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  return { name, subject: new URLSearchParams(`s=${subject ?? ""}`).get("s"), query: new URLSearchParams(query) };
}

export function href(name, subject, query) {
  return `#/${name}${subject ? `/${encodeURIComponent(subject)}` : ""}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

/** Records a filter, with no new entry in the browser's history. */
export function remember(key, value) {
  const { name, subject, query } = route();
  if (value) query.set(key, value);
  else query.delete(key);
  history.replaceState(null, "", href(name ?? "nodes", subject, query.size ? query : null));
}
