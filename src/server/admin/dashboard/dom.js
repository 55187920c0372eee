/** Finding, making and updating elements. Text only ever becomes text nodes, so no name can turn into markup. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | (() => void) | undefined>} Attributes */

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [kind]
 */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof (kind ?? HTMLElement))) throw new Error(`the page has no such #${id}`);
  return /** @type {Kind} */ (found);
}

/** @param {Child[]} children */
function nodes(children) {
  return children.flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(child) : child));
}

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} made
 * @param {Attributes} attributes A function is what a click does.
 * @param {Child[]} children
 */
function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.onclick = value;
    else if (value !== undefined) made.setAttribute(name, String(value));
  }
  made.append(...nodes(children));
  return made;
}

/**
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Gives an element these children, and keeps those that it has where it can, so that an update disturbs neither the focus nor
 * a selection. A child with a `data-key` is matched by that, and any other by its place.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  reconcile(parent, nodes(children));
  // An element that moves loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function reconcile(parent, wanted) {
  const keyed = new Map([...parent.children].map((child) => [keyOf(child), child]));
  wanted.forEach((fresh, place) => {
    const [key, here] = [keyOf(fresh), parent.childNodes[place] ?? null];
    const old = key === null ? here : keyed.get(key);
    const kept = old && old.nodeName === fresh.nodeName && keyOf(old) === key ? update(old, fresh) : fresh;
    if (kept !== here) parent.insertBefore(kept, here);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    if (old instanceof HTMLElement && fresh instanceof HTMLElement) old.onclick = fresh.onclick;
    reconcile(old, [...fresh.childNodes]);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/**
 * What stands in the place of a list that is empty, loading or broken.
 * @param {Child[]} children
 */
export const note = (...children) => html("p", { class: "note" }, ...children);

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad" | ""} [tone]
 */
export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {string} [label] Says to a screen reader which of many such buttons it is.
 */
export const button = (text, onclick, label) => html("button", { type: "button", onclick, "aria-label": label }, text);

/**
 * A share as a bar. The figure must stand beside it, for those who cannot see it.
 * @param {number} share From 0 to 1.
 * @param {string} [tone]
 */
export function bar(share, tone = "") {
  const filled = svg("rect", { width: `${100 * Math.min(share, 1)}%`, height: "100%" });
  return svg("svg", { class: `bar ${tone}`, "aria-hidden": "true" }, filled);
}

/**
 * @param {[heading: string, kind?: string][]} columns The kind is the class of the column's cells.
 * @param {{key: string, cells: Child[][]}[]} rows
 */
export function table(columns, rows) {
  const headings = columns.map(([heading, kind]) =>
    html("th", { scope: "col", class: kind }, html("span", {}, heading)),
  );
  /** @type {(cell: Child[], column: number) => Node} */
  const cell = (children, column) => {
    const [heading, kind] = columns[column] ?? [];
    return html("td", { class: kind, "data-heading": heading }, ...children);
  };
  const body = rows.map(({ key, cells }) => html("tr", { "data-key": key }, ...cells.map(cell)));
  return html("table", { class: "list" }, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...body));
}
