// @ts-check
// Draws the range's totals, and its cost, tokens and waits over time.

import { draw, element } from "./dom.js";

/** @typedef {import("./types.js").State} State */
/** @typedef {import("./types.js").Period} Period */
/** @typedef {import("./types.js").Sum} Sum */

/**
 * Parts are stacked from the bottom, each a class and an amount. Peak spells a period's whole amount.
 * @typedef {{id: string, parts: (period: Period) => [string, number][], peak: (period: Period) => string,
 *   detail: (period: Period) => string, empty: (total: Sum) => string}} Chart
 */

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** @type {(sum: Sum, tokens: number) => string} */
const roughly = (sum, tokens) => (sum.estimated ? "~" : "") + compact(tokens);

/** @type {(n: number, thing: string) => string} */
export const many = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

/** @type {Chart[]} */
const charts = [{
  id: "costs",
  parts: (period) => [["fresh", period.cost ?? 0]],
  peak: (period) => period.text.cost,
  detail: (period) => `${period.text.cost} for ${many(period.turns, "request")}`,
  empty: (total) => (total.unpriced_turns ? "No price is known for these requests." : "None of these requests was charged by the token."),
}, {
  id: "tokens",
  parts: (period) => [["cached", period.cached_tokens], ["fresh", period.input_tokens - period.cached_tokens], ["output", period.output_tokens]],
  peak: (period) => roughly(period, period.input_tokens + period.output_tokens),
  detail: ({ text }) => `${text.input} in (${text.cached} cached), ${text.output} out`,
  empty: () => "No tokens were counted.",
}, {
  id: "waits",
  parts: (period) => [["wait", period.median_ms]],
  peak: (period) => period.median,
  detail: (period) => `${period.median} over ${many(period.turns, "request")}`,
  empty: () => "No request produced a token.",
}];

/** @type {(chart: Chart, state: State) => void} */
function drawChart({ id, parts, peak, detail, empty }, { timeline, step, total }) {
  const heights = timeline.map((period) => parts(period).reduce((sum, [, amount]) => sum + amount, 0));
  const most = Math.max(...heights);
  if (most <= 0) return draw(id, element("p.empty", {}, total.turns ? empty(total) : "No request to show."));

  const highest = timeline[heights.indexOf(most)];
  const summary = `Highest ${step}: ${peak(highest)}, ${highest.name}`;
  const columns = timeline.map((period) => element("span.column",
    period.turns ? { title: `${period.name}: ${detail(period)}`, "data-period": period.name, "data-since": period.since, "data-until": period.until } : {},
    ...parts(period).map(([name, amount]) => amount > 0 && element(`span.${name}`, { style: `height: ${((100 * amount) / most).toFixed(2)}%;` }))));
  const ticks = new Set([0, Math.floor(timeline.length / 2), timeline.length - 1]);
  draw(id, element("p.note", {}, summary), element("div.columns", { role: "img", "aria-label": summary }, ...columns),
    element("div.axis", {}, ...timeline.map(({ label }, i) => element("span", {}, ticks.has(i) && element("bdi", { dir: "ltr" }, label)))));
}

/** @type {(state: State) => void} */
export function drawTotals(state) {
  const { total } = state;
  const leftOut = [
    total.unpriced_turns && `${many(total.unpriced_turns, "request")} of unknown price`,
    total.plan_turns && `${many(total.plan_turns, "request")} on your plan`,
  ].filter(Boolean).join(", ");
  const costNotes = [leftOut && total.cost ? `and ${leftOut}` : leftOut, total.no_cache_price && "may be too high: a cache price is missing"];
  const hasTokens = total.input_tokens + total.output_tokens > 0;
  draw("figures", ...[
    ["Cost", total.text.cost, costNotes.filter(Boolean).join("; ")],
    ["Requests", total.text.turns, `${total.failed.toLocaleString("en")} failed${total.gave_way ? `, ${total.gave_way.toLocaleString("en")} fell back` : ""}`],
    ["Tokens in", hasTokens ? roughly(total, total.input_tokens) : "-", total.text.cached === "-" ? "" : `${total.text.cached} from the cache`],
    ["Tokens out", hasTokens ? roughly(total, total.output_tokens) : "-", ""],
  ].map(([label, value, note]) => element("div", {}, element("dt", {}, label), element("dd.figure", {}, value), element("dd.note", {}, note))));
  for (const chart of charts) drawChart(chart, state);
}
