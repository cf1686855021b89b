// Builds the page and redraws it in place. Strings only ever become text nodes and attribute values.

/** Each element's listeners, by type of event. A redraw replaces them. */
const listeners = new WeakMap();
/** Elements that someone holds on to. A redraw puts them in or takes them out, and never patches them. */
const kept = new WeakSet();
const spoken = new Set(["title", "aria-label"]);

/**
 * Makes an element. An attribute that begins with "on" is a listener, and false and null are left out.
 * style is an object of properties, since the page's policy forbids the attribute.
 */
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) handlers[name.slice(2)] = value;
    else if (name === "style") Object.entries(value).forEach(([property, to]) => element.style.setProperty(property, to));
    else element.setAttribute(name, value === true ? "" : spoken.has(name) ? visible(String(value)) : value);
  }
  listen(element, handlers);
  for (const node of nodes(children)) element.append(node);
  return element;
}

function listen(element, handlers) {
  listeners.set(element, handlers);
  for (const type in handlers) element.addEventListener(type, dispatch);
}

const dispatch = (event) => listeners.get(event.currentTarget)[event.type]?.(event);

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : document.createTextNode(visible(String(child)))));

/** Shows control characters as symbols, and spells out the marks that would reorder the text around them. */
export const visible = (text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(/[\0-\x08\x0b-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u2028\u2029\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Marks an element that its maker holds on to, so that show uses that very element. */
export const keep = (element) => (kept.add(element), element);

/**
 * Makes parent's children look like these, by patching the ones that it has. An element is matched by
 * its data-key, or else by its place among those with no key. So a redraw leaves focus, selection,
 * scrolling and typed text as they were, and a click that has begun still lands.
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(keep(parent), nodes(children));
  if (focused === document.activeElement) return;
  // Moving an element takes the focus from it.
  const key = keyOf(focused);
  const heir = focused.isConnected ? focused : key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  heir?.focus({ preventScroll: true });
}

export const keyOf = (node) => node?.dataset?.key;

function patchChildren(parent, fresh) {
  const old = Map.groupBy([...parent.childNodes].filter((node) => !kept.has(node)), keyOf);
  const wanted = fresh.map((node) => {
    const match = !kept.has(node) && old.get(keyOf(node))?.shift();
    return match && match.nodeName === node.nodeName && match.namespaceURI === node.namespaceURI ? patch(match, node) : node;
  });
  const staying = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!staying.has(node)) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function patch(old, fresh) {
  if (old === fresh) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // what is open is the reader's choice
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  listen(old, listeners.get(fresh) ?? {});
  patchChildren(old, [...fresh.childNodes]);
  return old;
}
