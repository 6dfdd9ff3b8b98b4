// @ts-check
// The shapes of what the adapter sends, which state.go defines. A list that is empty may be null.

/**
 * @typedef {{turns: string, failed: string, input: string, cached: string, output: string, cost: string}} Text
 * @typedef {{turns: number, failed: number, gave_way?: number, input_tokens: number, cached_tokens: number,
 *   output_tokens: number, cost?: number, unpriced_turns?: number, plan_turns?: number, estimated: boolean,
 *   no_cache_price?: boolean, text: Text}} Sum
 * @typedef {Sum & {model: string, first_token_median_ms: number, first_token_p95_ms: number, median: string, slow: string}} Model
 * @typedef {Sum & {label: string, name: string, since: string, until: string, median_ms: number, median: string}} Period
 * @typedef {Sum & {id: string, models: string[], last: string}} Thread
 * @typedef {Text & {id: string, began: string, model: string, tags: string[], outcome: string, note: string, wait: string}} RequestRow
 * @typedef {{name: string, title: string, failing: boolean, doubtful?: boolean, state: string, fix?: string, turn?: string,
 *   warnings?: {text: string, fix: string, request: string}[]}} Provider
 * @typedef {{now: string, zone: string, about: string, verdict: string,
 *   health: {healthy: boolean, problems: string[], providers: Provider[]}, live: (RequestRow & {age: string})[] | null,
 *   known_models: string[] | null, total: Sum, models: Model[] | null, notes: string[] | null, step: string, timeline: Period[],
 *   threads: Thread[] | null, all_threads: number, turns: RequestRow[] | null, newer_turns: number, all_turns: number}} State
 * @typedef {{turn: {id: string, thread?: string}, facts: {label: string, text: string}[]}} Explanation
 */

export {};
