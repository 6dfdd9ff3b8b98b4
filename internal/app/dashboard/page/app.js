// @ts-check
// Polls the adapter, has the other scripts draw what it says, and requests clicks into changes of the view.

import { NoAnswer, WrongLink, get, takeToken } from "./api.js";
import { drawTotals } from "./charts.js";
import { byId, draw, unobtrusively } from "./dom.js";
import { drawDisconnected, drawPresent, drawVerdict } from "./health.js";
import { beginStep, currentStep, focusOn, selectorOf } from "./steps.js";
import { drawFacts, drawModels, drawRequests, drawThreads } from "./tables.js";
import { change, drawFilters, enableFilters, fillControls, query, view, viewInAddress } from "./view.js";

/** @typedef {import("./types.js").State} State */
/** @typedef {import("./types.js").Explanation} Explanation */
/** @typedef {import("./view.js").Change} Change */

const POLL_MS = 2000;
const TYPING_MS = 200;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** @type {State | undefined} */
let state;
/** @type {Explanation | undefined} */
let explanation;
let shownView = { ...view }; // the view that the figures on the page belong to
let connected = true;
let asked = 0; // counts calls, so that a late answer does not replace a newer one
let nextPoll = 0;

/**
 * Asks for the state and draws it. Paging holds "older" or "newer"; it is absent in a poll.
 * @type {(paging?: Record<string, string>) => Promise<void>}
 */
async function refresh(paging) {
  const request = ++asked;
  /** @type {(drawing: () => void) => void} */
  const show = paging ? (drawing) => drawing() : unobtrusively;
  clearTimeout(nextPoll);
  try {
    const fresh = /** @type {State} */ (await get("state", { ...query(), ...paging }));
    if (request !== asked) return;
    state = fresh;
    if (paging) change({ from: fresh.newer_turns ? (fresh.turns?.[0].id ?? "") : "" });
    shownView = { ...view };
    connected = true;
    enableFilters(true);
    const explained = view.turn || (fresh.turns?.[0].id ?? "");
    show(() => {
      for (const drawPart of [drawPresent, drawFilters, drawTotals, drawModels, drawThreads]) drawPart(fresh);
      drawRequests(fresh, explained);
    });
    main.hidden = false;
    const facts = await explain(explained);
    if (request !== asked) return;
    show(() => drawFacts(facts));
  } catch (error) {
    if (request !== asked) return;
    drawFailure(/** @type {Error} */ (error));
  }
  nextPoll = setTimeout(poll, POLL_MS);
}

function poll() {
  if (!document.hidden) refresh();
}

/**
 * Returns a request's explanation, or why there is none.
 * @type {(id: string) => Promise<Explanation | string>}
 */
async function explain(id) {
  if (!id) return "A request's details appear here.";
  try {
    if (explanation?.turn.id !== id) explanation = /** @type {Explanation} */ (await get("turn", { id }));
    return explanation;
  } catch (error) {
    if (error instanceof WrongLink || error instanceof NoAnswer) throw error;
    return /** @type {Error} */ (error).message;
  }
}

/** @type {(error: Error) => void} */
function drawFailure(error) {
  if (error instanceof NoAnswer) {
    connected = false;
    if (state) keepShownView(state);
    return drawDisconnected(state, error.message);
  }
  state = explanation = undefined;
  main.hidden = true;
  for (const part of document.querySelectorAll("[data-drawn]")) draw(part.id);
  if (error instanceof WrongLink) drawVerdict("Wrong link", "bad", [error.message]);
  else drawVerdict("No data", "bad", [`The adapter could not answer for this address: ${error.message}. Run "codex-adapter dashboard" for a new link.`]);
}

/**
 * Takes back any filter that the adapter has not applied, and turns the filters off until it answers again.
 * @type {(shown: State) => void}
 */
function keepShownView(shown) {
  change(shownView);
  drawFilters(shown);
  fillControls();
  enableFilters(false);
}

/** @type {(choice: Change) => Promise<void>} */
function choose(choice) {
  change(choice);
  return refresh({});
}

const noPeriod = { period: "", since: "", until: "" };

/** @type {(choice: Change) => Promise<void>} */
const filter = (choice) => choose({ ...choice, from: "", turn: "" });

/**
 * What a click does, by the data attribute of what was clicked.
 * @type {Record<string, (value: string, data: DOMStringMap) => unknown>}
 */
const actions = {
  range: (range) => filter({ range, ...noPeriod }),
  period: (period, { since, until }) => filter({ period, since, until }),
  model: (model) => filter({ model: model === view.model ? "" : model }),
  thread: (thread) => filter({ thread: thread === view.thread ? "" : thread }),
  clear: (what) => filter({ period: noPeriod, thread: { thread: "" } }[what] ?? { ...noPeriod, range: "all", model: "", outcome: "", thread: "", search: "" }),
  sort: (sort) => choose({ sort, ascending: (sort === view.sort ? !view.ascending : sort === "Model") ? "yes" : "" }),
  threads: (threads) => choose({ threads }),
  turn: (turn) => choose({ turn }),
  page: async (page) => {
    change({ turn: "", from: page === "newest" ? "" : state?.turns?.[0].id });
    await refresh({ [page]: "1" });
    byId("turns").scrollTop = 0;
  },
};

/** These actions only reorder or page through what is shown, so Back does not undo them one by one. */
const minorActions = ["sort", "threads", "page"];

let lastOpener = ""; // a selector for the control that opened the request on show

addEventListener("click", async ({ target }) => {
  const clicked = /** @type {Element} */ (target).closest(Object.keys(actions).map((name) => `[data-${name}]`).join());
  if (!(clicked instanceof HTMLElement) || clicked.ariaDisabled === "true" || !connected) return;
  if (clicked.tagName === "TR" && getSelection()?.isCollapsed === false && getSelection()?.containsNode(clicked, true)) return; // the end of a drag
  const name = /** @type {string} */ (Object.keys(actions).find((name) => name in clicked.dataset));
  const origin = selectorOf(clicked);
  if (!minorActions.includes(name)) beginStep(name, clicked);
  await actions[name](clicked.dataset[name] ?? "", clicked.dataset);
  if (name === "turn") {
    lastOpener = origin;
    byId("detail").scrollIntoView({ block: "nearest" });
    focusOn("#detail-title");
  } else {
    focusOn(name === "thread" ? "[data-clear=thread]" : origin);
  }
});

let typing = 0;
byId("filters").addEventListener("input", ({ target }) => {
  const control = /** @type {HTMLInputElement} */ (target);
  beginStep(control.id, control);
  change({ [control.id]: control.value });
  clearTimeout(typing);
  typing = setTimeout(() => filter({}), control.id === "search" ? TYPING_MS : 0);
});

addEventListener("popstate", async () => {
  if (location.hash) return; // a new link was pasted, which hashchange handles
  clearTimeout(typing);
  const earlier = viewInAddress();
  const origin = (view.turn && !earlier.turn && lastOpener) || currentStep().origin;
  Object.assign(view, earlier);
  fillControls();
  await refresh({});
  if (origin) focusOn(origin);
});

addEventListener("keydown", (event) => {
  const inOpenMenu = event.target instanceof HTMLOptionElement;
  if (event.key !== "Escape" || event.isComposing || inOpenMenu || !connected) return;
  event.preventDefault(); // or the search field would also clear itself
  if (currentStep().kind) return history.back();
  // The view came from a link, so there is no earlier entry of this page to go back to.
  if (view.turn) choose({ turn: "" });
  else filter({ ...noPeriod, range: "today", model: "", outcome: "", thread: "", search: "" });
  fillControls();
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => {
  takeToken();
  refresh();
});
document.addEventListener("visibilitychange", poll);

takeToken();
refresh();
