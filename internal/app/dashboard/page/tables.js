// @ts-check
// Draws the tables of models, requests and threads, and the explanation of one request.

import { many } from "./charts.js";
import { advice, draw, element, keepEnd, named, wholeName } from "./dom.js";
import { view } from "./view.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./types.js").State} State */
/** @typedef {import("./types.js").Model} Model */
/** @typedef {import("./types.js").RequestRow} RequestRow */
/** @typedef {import("./types.js").Thread} Thread */
/** @typedef {import("./types.js").Explanation} Explanation */

/**
 * Kind is the class of the column's cells.
 * @template Row
 * @typedef {{title: string, kind: string, cell: (row: Row) => Child | Child[]}} Column
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => import("./dom.js").Attributes} attributes
 * @param {(column: Column<Row>) => HTMLElement | undefined} [sortingHead]
 */
function table(columns, rows, attributes, sortingHead) {
  return element("table", {},
    element("thead", {}, element("tr", {}, ...columns.map((column) => sortingHead?.(column) ?? element(`th.${column.kind}`, { scope: "col" }, column.title)))),
    element("tbody", {}, ...rows.map((row) => element("tr", attributes(row),
      ...columns.map(({ title, kind, cell }) => element(`td.${kind}`, { "data-title": title }, ...[cell(row)].flat()))))));
}

/** @type {(column: {title: string, kind: string}, order: string | false, action: Record<string, string>) => HTMLElement} */
const sortable = ({ title, kind }, order, action) =>
  element(`th.sortable.${kind}`, { scope: "col", "aria-sort": order }, element("button", action, title));

/** @type {(state: State) => HTMLElement} */
function nothing(state) {
  if (!state.known_models) return element("p.empty", {}, "No requests yet. Ask Codex something, and it appears here.");
  if (state.total.turns) return element("p.empty", {}, "Only daily totals remain of these requests.");
  if (view.range !== "all" || view.period) {
    return element("p.empty", {}, "No request matches in this range. ", element("button.link", { "data-range": "all" }, "Look in all days"));
  }
  return element("p.empty", {}, "No request matches. ", element("button.link", { "data-clear": "all" }, "Show all requests"));
}

/** @type {(Column<Model> & {value: (model: Model) => number | string})[]} */
const modelColumns = [
  { title: "Model", kind: "main", value: (m) => m.model, cell: (m) => element("button.name", { "data-model": m.model }, wholeName(m.model)) },
  { title: "Requests", kind: "number", value: (m) => m.turns, cell: (m) => m.text.turns },
  { title: "Failed", kind: "number", value: (m) => m.failed + (m.gave_way ?? 0), cell: (m) => m.text.failed },
  { title: "Input", kind: "number", value: (m) => m.input_tokens, cell: (m) => m.text.input },
  { title: "Cached", kind: "number", value: (m) => m.cached_tokens / (m.input_tokens || 1), cell: (m) => m.text.cached },
  { title: "Output", kind: "number", value: (m) => m.output_tokens, cell: (m) => m.text.output },
  { title: "Cost", kind: "number", value: (m) => m.cost ?? -1, cell: (m) => m.text.cost },
  { title: "Median wait", kind: "number", value: (m) => m.first_token_median_ms, cell: (m) => m.median },
  { title: "95% within", kind: "number", value: (m) => m.first_token_p95_ms, cell: (m) => m.slow },
];

/** @type {(state: State) => void} */
export function drawModels(state) {
  const models = [...(state.models ?? [])];
  const sorted = modelColumns.find((column) => column.title === view.sort);
  const direction = view.ascending ? 1 : -1;
  if (sorted) models.sort((a, b) => direction * (Number(sorted.value(a) > sorted.value(b)) - Number(sorted.value(a) < sorted.value(b))));
  const order = view.ascending ? "ascending" : "descending";
  draw("models", models.length
    ? table(modelColumns, models, (m) => ({ "data-key": m.model }), (column) => sortable(column, column === sorted && order, { "data-sort": column.title }))
    : nothing(state));
  draw("notes", ...advice(state.notes?.join(" ") ?? ""));
}

/** @type {Record<string, string>} */
const tones = { completed: "good", failed: "bad", incomplete: "warn" };

/** @type {Column<RequestRow>[]} */
const requestColumns = [
  { title: "Began", kind: "time", cell: (row) => element("button", {}, row.began) },
  { title: "Model", kind: "main", cell: (row) => [named(row.model, row.tags), row.note && element(`span.why.${row.outcome === "failed" ? "bad" : "warn"}`, {}, row.note)] },
  { title: "Outcome", kind: "outcome", cell: (row) => [element(`i.dot.${tones[row.outcome] ?? ""}`, {}), row.outcome] },
  { title: "Wait", kind: "number", cell: (row) => row.wait },
  { title: "Input", kind: "number.wide", cell: (row) => row.input },
  { title: "Cached", kind: "number.wide", cell: (row) => row.cached },
  { title: "Cost", kind: "number", cell: (row) => row.cost },
];

/** @type {(state: State, explained: string) => void} */
export function drawRequests(state, explained) {
  const rows = state.turns ?? [];
  draw("turns", rows.length
    ? table(requestColumns, rows, ({ id }) => ({ "data-key": id, "data-turn": id, "aria-current": id === explained }))
    : nothing(state));

  // A disabled button would lose the focus, so these only say that they are.
  const [first, last] = [state.newer_turns + 1, state.newer_turns + rows.length];
  /** @type {(page: string, label: string, usable: boolean) => HTMLElement} */
  const button = (page, label, usable) => element("button", { "data-page": page, "aria-disabled": !usable }, label);
  draw("pager", ...(rows.length ? [
    element("span.note", {}, `${first.toLocaleString("en")}–${last.toLocaleString("en")} of ${state.all_turns.toLocaleString("en")}`),
    element("span.choices", {}, button("newest", "Newest", first > 1), button("newer", "Newer", first > 1), button("older", "Older", last < state.all_turns)),
  ] : []));
}

/** @type {Column<Thread>[]} */
const threadColumns = [
  { title: "Last request", kind: "time", cell: (thread) => thread.last },
  { title: "Thread", kind: "id", cell: (thread) => element("button.name", { "data-thread": thread.id }, keepEnd(thread.id)) },
  { title: "Models", kind: "main", cell: (thread) => element("span.names", {}, ...thread.models.map(wholeName)) },
  { title: "Requests", kind: "number", cell: (thread) => thread.text.turns },
  { title: "Input", kind: "number.wide", cell: (thread) => thread.text.input },
  { title: "Output", kind: "number.wide", cell: (thread) => thread.text.output },
  { title: "Cost", kind: "number", cell: (thread) => thread.text.cost },
];

/** @type {Record<string, string>} */
const threadOrders = { "Last request": "", Cost: "cost" };

/** @type {(state: State) => void} */
export function drawThreads(state) {
  const threads = state.threads ?? [];
  draw("threads", threads.length
    ? table(threadColumns, threads, ({ id }) => ({ "data-key": id }), (column) => {
      const order = threadOrders[column.title];
      return order === undefined ? undefined : sortable(column, order === view.threads && "descending", { "data-threads": order });
    })
    : element("p.empty", {}, "No thread has a request here."));
  const which = view.threads ? "most expensive" : "latest";
  draw("thread-count", threads.length < state.all_threads && `the ${which} ${threads.length} of ${many(state.all_threads, "thread")}; search or narrow the range for others`);
}

/** @type {(explanation: Explanation | string) => void} */
export function drawFacts(explanation) {
  if (typeof explanation === "string") return draw("facts", element("p.empty", {}, ...advice(explanation)));
  draw("facts", element("dl", {}, ...explanation.facts.flatMap(({ label, text }) => [
    element("dt", {}, label),
    label === "Thread"
      ? element("dd", {}, element("button.link", { "data-thread": text, title: "Show only this thread" }, text))
      : element(label === "Fix" ? "dd.remedy" : "dd", {}, ...advice(text)),
  ])));
}
