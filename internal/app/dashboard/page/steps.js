// @ts-check
// Makes each filter and each opened request an entry in the browser's history, so that Back and Escape undo it.
// It also keeps the keyboard's focus in view when the page changes under it.

import { byId } from "./dom.js";

/**
 * What is stored with an entry of the history. Kind is what the user did, and is absent in the page's first entry.
 * Origin is a selector for the control from which the next step was taken.
 * @typedef {{kind?: string, origin?: string}} Step
 */

/** @type {() => Step} */
export const currentStep = () => history.state ?? {};

/** Typing on, or opening one request after another, continues a step, so that one Back undoes it. */
const continuing = ["search", "turn"];

/** @type {(kind: string, origin: HTMLElement) => void} */
export function beginStep(kind, origin) {
  if (kind === currentStep().kind && continuing.includes(kind)) return;
  history.replaceState({ ...currentStep(), origin: selectorOf(origin) }, "");
  history.pushState({ kind }, "");
}

/**
 * Returns a selector that still finds a control after its part of the page has been drawn again.
 * @type {(control: HTMLElement) => string}
 */
export function selectorOf(control) {
  if (control.id) return `#${control.id}`;
  const attributes = Object.entries(control.dataset).map(([name, value = ""]) => `[data-${name}="${CSS.escape(value)}"]`);
  return `#${control.closest("[id]")?.id} ${attributes.join("")}${control.tagName === "TR" ? " button" : ""}`;
}

/**
 * Gives the focus to the control that a selector finds, or else to the filters, and scrolls it into view.
 * @type {(selector: string | undefined) => void}
 */
export function focusOn(selector) {
  const found = selector ? document.querySelector(selector) : null;
  const control = /** @type {HTMLElement} */ (found?.matches("button, input, select, [tabindex]") ? found : byId("ranges").firstElementChild);
  control.focus({ preventScroll: true });
  control.scrollIntoView({ block: "nearest" });
}
