// Package explain puts the journal into words: its sums, and one request with role-model's account of how it routed it.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/display"
	"codex-adapter/internal/journal"
)

// Explanation is everything that is known about one request. The command and the dashboard both show its Facts.
type Explanation struct {
	Request journal.Record `json:"turn"`
	Routing *Routing       `json:"routing,omitempty"`
	Facts   []Fact         `json:"facts"`
}

// Fact is one line of an Explanation. Its text may hold names that came from outside.
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

var outcomeMeanings = map[journal.Outcome]string{
	journal.Incomplete: "the output limit or a filter stopped the answer",
	journal.Cancelled:  "Codex hung up or interrupted",
}

func (e *Explanation) add(label string, parts ...string) {
	if parts = present(parts...); len(parts) > 0 {
		e.Facts = append(e.Facts, Fact{label, strings.Join(parts, ", ")})
	}
}

// present leaves out the parts that are empty.
func present(parts ...string) []string {
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

// when returns the formatted text if it applies, and else nothing.
func when(applies bool, format string, args ...any) string {
	if !applies {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func describe(r journal.Record) Explanation {
	e := Explanation{Request: r}
	e.add("Request", r.ID)
	e.add("Began", r.Time.Local().Format(time.DateTime), when(r.Transport != "", "over %s", r.Transport))
	e.add("Thread", r.Thread)
	e.add("Purpose", r.Purpose)
	e.addOutcome(&r)
	e.add("Timing", when(r.FirstTokenMS > 0, "first token after %s", display.Span(r.FirstTokenMS)), display.Span(r.TotalMS)+" in all")
	e.add("Overhead", when(r.OverheadMS > 0, "%s in the adapter", display.Span(r.OverheadMS)))
	e.add("Sent", when(r.Requests > 1, "%d requests went to providers to answer this one", r.Requests))
	e.addUsage(&r)
	e.add("Tool calls", when(r.Calls > 0, "%d", r.Calls))
	e.add("Searches", when(r.Searches > 0, "%d", r.Searches))
	e.addMendings("Repair", r.Repairs)
	e.addMendings("Recovery", r.Recoveries)
	e.addLessons(r.Lessons)
	e.add("Endpoint", r.Endpoint)
	return e
}

// addOutcome says who was asked, how each fared, and what to do about a failure.
func (e *Explanation) addOutcome(r *journal.Record) {
	last := r.LastAttempt()
	ending := string(r.Outcome) + when(outcomeMeanings[r.Outcome] != "", ": %s", outcomeMeanings[r.Outcome])
	if r.Outcome == journal.Failed || r.Cause != "" {
		ending = string(r.Outcome) + ": " + Failure(last)
	}
	answered := r.Outcome == journal.Completed || r.Outcome == journal.Incomplete || r.FirstTokenMS > 0

	switch {
	case r.Fallback == "" && len(r.Attempts) == 0:
		e.add("Model", r.Model, fate(last, answered))
	case len(r.Attempts) == 0: // an older record, which names only the provider that failed
		e.add("Model", r.Model)
		e.add("Fallback", r.Fallback+" took over, because "+r.Model+" failed before its first output")
	default:
		e.add("Model", r.Model, when(r.Fallback != "", "then %s as its fallback", r.Fallback))
		for i, a := range r.Attempts {
			e.add(fmt.Sprint("Attempt ", i+1), a.Model, fate(a, false), "failed after "+display.Span(a.TotalMS)+": "+Failure(a))
			e.add("Fix", fixAfterFallback(a))
		}
		e.add(fmt.Sprint("Attempt ", len(r.Attempts)+1), last.Model, fate(last, answered),
			string(r.Outcome)+" after "+display.Span(last.TotalMS)+when(r.Outcome == journal.Failed, ": %s", Failure(last)))
	}
	e.add("Outcome", ending)
	e.add("Fix", Fix(last))
}

// fate says whether an attempt was sent to its provider, and whether the provider answered.
func fate(a journal.Attempt, answered bool) string {
	_, exact := fixes[a.Cause]
	switch {
	case a.Provider == "":
		return when(exact, "nothing was sent")
	case answered:
		return "served by " + a.Provider
	case a.Requests > 0 || a.Status != 0:
		return "sent to " + a.Provider
	case exact:
		return "nothing was sent to " + a.Provider
	}
	return "meant for " + a.Provider // older records do not count requests
}

var cacheBreaks = map[string]string{
	journal.BreakModelSwitch: "the thread switched models, and each model has a cache of its own",
	journal.BreakCompaction:  "a compaction replaced the history with a summary",
	journal.BreakRestart:     "the adapter has restarted since the thread's previous request, so it cannot tell whether the prompt changed",
	journal.BreakNoHits:      "the provider reported no cache hit, although the prompt began exactly as the thread's previous one did",
	journal.BreakExpired:     "the prompt was unchanged, but the provider's cache had expired or no longer held it",
}

func cacheBreak(r *journal.Record) string {
	if r.CacheBreak == journal.BreakExpired && r.Provider == journal.NativeProvider {
		return "either OpenAI's cache had expired or Codex changed the prompt; the adapter does not read GPT's prompts, so it cannot tell which"
	}
	return cmp.Or(cacheBreaks[r.CacheBreak], when(r.CacheBreak != "", "%s changed since the thread's previous request", r.CacheBreak))
}

func (e *Explanation) addUsage(r *journal.Record) {
	sum := r.Sum()
	figures := Spell(sum)
	e.add("Tokens", when(figures.Input != None, "%s in, %s out", figures.Input, figures.Output),
		when(r.Estimated, "estimated because the provider reported none"))
	e.add("Cache", when(r.InputTokens > 0 && !r.Estimated, "%s of the input was cached", figures.Cached),
		when(r.CacheWriteTokens > 0, "%s tokens were written to the cache", display.Count(r.CacheWriteTokens)))
	e.add("Cache break", cacheBreak(r))
	if r.CacheMiss != nil {
		e.add("Cost of the miss", MissCost(*r.CacheMiss))
	}
	if r.CacheBreak == journal.BreakNoHits {
		e.add("Fix", CacheFix(r.LastModel()))
	}
	switch {
	case sum.Cost.Dollars > 0:
		e.add("Cost", figures.Cost, when(r.CostEstimated, "estimated from the tokens and the model's price"),
			when(!r.CostEstimated, "as the provider reported it"), when(sum.UnpricedRequests > 0, "not counting a model whose price is unknown"))
		e.add("Cache price", when(r.NoCachePrice, "%s", noCachePrice("this cost", r.LastModel())))
	case sum.PlanRequests > 0:
		e.add("Cost", "part of your ChatGPT plan")
	case sum.UnpricedRequests > 0:
		e.add("Cost", "unknown", when(figures.Input != None, "because the model had no known price"))
	case sum.Cost.Known:
		e.add("Cost", figures.Cost)
	}
	if r.Quota != nil {
		e.add("ChatGPT", Quota(*r.Quota, r.Time.Local()))
	}
}
