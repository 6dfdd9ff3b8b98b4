// @ts-check
// Draws the present: the verdict, the providers and the requests in flight.

import { advice, draw, element, named } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./types.js").State} State */
/** @typedef {import("./types.js").Provider} Provider */

/** @type {(verdict: string, tone: string, problems: string[]) => void} */
export function drawVerdict(verdict, tone, problems) {
  draw("health", element(`span.pill.${tone}`, {}, verdict));
  draw("problems", ...problems.map((text) => element(`p.${tone}`, {}, ...advice(text))));
}

/** @type {(id: string | undefined) => Child} */
const explainButton = (id) => id && element("button.link", { "data-turn": id }, "Explain");

/** @type {(fix: string | undefined) => Child} */
const fixLine = (fix) => fix && element("span.fix", {}, ...advice(fix[0].toUpperCase() + fix.slice(1)));

/** @type {(provider: Provider) => HTMLElement} */
function providerRow({ name, title, failing, doubtful, state, fix, turn, warnings = [] }) {
  const [tone, meaning] = failing ? ["bad", "failing"] : doubtful || warnings.length ? ["warn", "has a warning"] : ["good", "working"];
  return element(failing ? "li.failing" : "li", { "data-key": name },
    element(`i.dot.${tone}`, { role: "img", "aria-label": meaning }),
    named(title, []),
    element("span.state", {}, state, " ", explainButton(turn)),
    fixLine(fix),
    ...warnings.flatMap((warning) => [element("span.warning", {}, warning.text, " ", explainButton(warning.request)), fixLine(warning.fix)]));
}

/** @type {(state: State) => void} */
export function drawPresent({ about, zone, verdict, health, live }) {
  drawVerdict(verdict, health.healthy ? "good" : "warn", health.problems);
  draw("about", `${about} · times in ${zone}`);
  draw("providers", ...health.providers.map(providerRow));
  draw("live", ...(live?.map((row) =>
    element("li", { "data-key": row.id }, element("i.dot.busy", {}), named(row.model, row.tags), element("span.age", {}, row.age)),
  ) ?? [element("li.empty", {}, "No request is in flight.")]));
}

/**
 * Removes everything that describes the present. The history stays, since it is still true.
 * @type {(last: State | undefined, why: string) => void}
 */
export function drawDisconnected(last, why) {
  drawVerdict("Not connected", "bad", [last ? `${why} The figures below are from ${last.now}, and filters are off until it answers.` : why]);
  draw("about", last && `times in ${last.zone}`);
  for (const id of ["providers", "live"]) draw(id, element("li.empty", {}, "Not known while the adapter does not answer."));
}
