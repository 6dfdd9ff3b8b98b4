// @ts-check
// Builds nodes and puts them on the page. Every string arrives as a text node, never as markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined>} Attributes */

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(children: Child[]) => Node[]} */
const nodes = (children) => children.flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(child) : child));

/**
 * The name is a tag and its classes, as in "td.number". An attribute that is false or undefined is left out.
 * @type {(name: string, attributes: Attributes, ...children: Child[]) => HTMLElement}
 */
export function element(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ").trim();
  for (const [attribute, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) setAttribute(node, attribute, String(value));
  }
  node.append(...nodes(children));
  return node;
}

/** @type {(node: HTMLElement, name: string, value: string) => void} */
function setAttribute(node, name, value) {
  if (name === "style") node.style.cssText = value; // the page's policy forbids the attribute
  else node.setAttribute(name, value);
}

/**
 * Text that loses its beginning when there is no room, because threads' ids differ at their ends.
 * @type {(text: string) => HTMLElement}
 */
export const keepEnd = (text) => element("span.keep-end", { title: text }, element("bdi", { dir: "ltr" }, text));

/**
 * A model's id, which wraps and is never clipped, because two ids may differ in any part.
 * @type {(text: string) => HTMLElement}
 */
export const wholeName = (text) => element("span.whole-name", {}, ...text.split(/(?<=[/:])/).flatMap((part) => [part, element("wbr", {})]));

/** @type {(text: string, tags: string[]) => HTMLElement} */
export const named = (text, tags) => element("span.name", {}, wholeName(text), ...tags.map((tag) => element("span.tag", {}, tag)));

/**
 * Sets the quoted commands in a piece of advice apart.
 * @type {(text: string) => Child[]}
 */
export const advice = (text) => text.split(/"(codex[^"]*)"/).map((part, i) => (i % 2 ? element("code", {}, part) : part));

let polling = false;

/**
 * Runs drawing that the user did not ask for, which must take neither the focus nor a selection.
 * @type {(drawing: () => void) => void}
 */
export function unobtrusively(drawing) {
  const focused = document.querySelector(":focus-visible");
  const wasInView = focused && isInView(focused);
  polling = true;
  try {
    drawing();
  } finally {
    polling = false;
  }
  if (wasInView) focused.scrollIntoView({ block: "nearest" }); // new rows may have pushed it out of view
}

/** @type {(node: Element) => boolean} */
function isInView(node) {
  const [box] = node.getClientRects();
  return Boolean(box) && node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}

/**
 * Makes a part of the page show these children. It changes only what differs, so focus, scrolling and tooltips stay.
 * A poll leaves a part alone while text in it is selected, unless the part is marked data-urgent.
 * @type {(id: string, ...children: Child[]) => void}
 */
export function draw(id, ...children) {
  const part = byId(id);
  const selection = getSelection();
  const isSelected = selection && !selection.isCollapsed && selection.containsNode(part, true);
  if (polling && isSelected && !("urgent" in part.dataset)) return;
  reconcile(part, nodes(children));
}

/**
 * Nodes are the same if their data-key is, or else if they have the same rank among those of their kind.
 * @type {(list: Node[]) => Map<string, Node>}
 */
function byKey(list) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return new Map(list.map((node) => {
    const kind = `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;
    const rank = seen.get(kind) ?? 0;
    seen.set(kind, rank + 1);
    return [`${kind} ${rank}`, node];
  }));
}

/** @type {(node: Node) => boolean} */
const hasFocus = (node) => node.contains(document.activeElement);

/** @type {(parent: Node, children: Node[]) => void} */
function reconcile(parent, children) {
  const old = byKey([...parent.childNodes]);
  const wanted = byKey(children);
  for (const [key, node] of old) {
    if (!wanted.has(key) && !(polling && hasFocus(node))) parent.removeChild(node);
  }
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = old.get(key) ?? fresh;
    if (node !== fresh) update(node, fresh);
    // A node loses the focus when it is moved, so the others move around it.
    if (node === next || hasFocus(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @type {(node: Node, fresh: Node) => void} */
function update(node, fresh) {
  if (!(node instanceof HTMLElement && fresh instanceof HTMLElement)) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  reconcile(node, [...fresh.childNodes]);
}
