// @ts-check
// What the user has chosen to see, and the controls that show it. It is kept in the address, so a reload keeps it.

import { byId, draw, element, keepEnd } from "./dom.js";

/** @typedef {import("./types.js").State} State */

const defaults = {
  range: "today",
  period: "", since: "", until: "", // one bar of a chart, in place of the range
  model: "", outcome: "", thread: "", search: "",
  from: "", // the first request of the page; empty follows the newest
  turn: "", // the request that is explained; empty follows the page's first
  sort: "", ascending: "", // of the models; empty is the order of "codex-adapter usage"
  threads: "",
};

/** @typedef {Partial<typeof defaults>} Change */

/** @typedef {typeof defaults} View */

/** @type {() => View} */
export const viewInAddress = () => ({ ...defaults, ...Object.fromEntries(new URLSearchParams(location.search)) });

export const view = viewInAddress();

/** @type {Record<string, {since?: string, until?: string}>} */
const ranges = { today: { since: "today" }, yesterday: { since: "yesterday", until: "today" }, week: { since: "week" }, all: {} };

/**
 * Changes the view within the current entry of the browser's history.
 * @type {(change: Change) => void}
 */
export function change(change) {
  Object.assign(view, change);
  const chosen = Object.entries(defaults).flatMap(([name, usual]) => {
    const value = view[/** @type {keyof Change} */ (name)];
    return value === usual ? [] : [[name, value]];
  });
  history.replaceState(history.state, "", chosen.length ? `?${new URLSearchParams(chosen)}` : location.pathname);
}

/** @type {() => Record<string, string>} */
export function query() {
  const { since, until, model, outcome, thread, search, from, threads } = view;
  return { ...(view.period ? { since, until } : ranges[view.range]), model, outcome, thread, search, from, threads };
}

/**
 * Makes the fields and menus show the view. A poll skips the one that has the focus, which the user may be editing.
 * @type {(skipped?: Element | null) => void}
 */
export function fillControls(skipped) {
  for (const name of /** @type {const} */ (["model", "outcome", "search"])) {
    const control = /** @type {HTMLInputElement} */ (byId(name));
    if (control !== skipped) control.value = view[name];
  }
}

/** @type {(enabled: boolean) => void} */
export function enableFilters(enabled) {
  for (const control of /** @type {HTMLFormElement} */ (byId("filters")).elements) control.toggleAttribute("disabled", !enabled);
  document.body.classList.toggle("disconnected", !enabled);
}

/** @type {(state: State) => void} */
export function drawFilters(state) {
  for (const button of byId("ranges").querySelectorAll("button")) {
    button.ariaPressed = String(!view.period && button.dataset.range === view.range);
  }
  const models = [...new Set([...(state.known_models ?? []), view.model])].filter(Boolean);
  draw("model", element("option", { value: "" }, "All models"),
    ...models.map((id) => element("option", { value: id, "data-key": id }, id)));
  fillControls(document.activeElement);

  /** @type {(name: "period" | "thread", label: string) => HTMLElement | false} */
  const chip = (name, label) => view[name] !== "" &&
    element("button.chip", { type: "button", "data-key": name, "data-clear": name, "aria-label": `Remove the filter ${label} ${view[name]}` },
      label, keepEnd(view[name]), "×");
  draw("chips", chip("period", "Only"), chip("thread", "Thread"));
}
