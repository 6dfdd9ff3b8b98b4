// Package explain puts one turn of the journal into words, with role-model's account of how it routed that turn.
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

// Explanation is everything that is known about one turn. The command and the dashboard both show its Facts.
type Explanation struct {
	Turn    journal.Record `json:"turn"`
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
	if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
		e.Facts = append(e.Facts, Fact{label, strings.Join(parts, ", ")})
	}
}

// when returns the formatted text if it applies, and else nothing.
func when(applies bool, format string, args ...any) string {
	if !applies {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func describe(r journal.Record) Explanation {
	e := Explanation{Turn: r}
	cause := cmp.Or(r.Cause, outcomeMeanings[r.Outcome])
	e.add("Turn", r.ID)
	e.add("Began", r.Time.Local().Format(time.DateTime), when(r.Transport != "", "over %s", r.Transport))
	e.add("Thread", r.Thread)
	e.add("Purpose", r.Purpose)
	e.add("Model", r.Model, when(r.Provider != "", "served by %s", r.Provider))
	e.add("Fallback", when(r.Fallback != "", "%s took over, because %s failed before its first output", r.Fallback, r.Model))
	e.add("Outcome", string(r.Outcome)+when(cause != "", ": %s", cause)+when(r.Status >= 300, " (HTTP %d)", r.Status))
	e.add("Timing", when(r.FirstTokenMS > 0, "first token after %s", display.Span(r.FirstTokenMS)), display.Span(r.TotalMS)+" in all")
	e.add("Overhead", when(r.OverheadMS > 0, "%s in the adapter", display.Span(r.OverheadMS)))
	e.add("Tokens", when(r.InputTokens+r.OutputTokens > 0, "%s in, %s out", display.Count(r.InputTokens), display.Count(r.OutputTokens)),
		when(r.Estimated, "estimated because the provider reported none"))
	e.add("Cache", when(r.InputTokens > 0 && !r.Estimated, "%s of the input was cached", display.Share(r.CachedTokens, r.InputTokens)))
	e.add("Cache break", when(r.CacheBreak != "", "%s changed since the thread's previous turn", r.CacheBreak))
	e.add("Tool calls", when(r.Calls > 0, "%d", r.Calls))
	e.add("Searches", when(r.Searches > 0, "%d", r.Searches))
	e.add("Repairs", slices.Clone(r.Repairs)...)
	e.add("Endpoint", r.Endpoint)
	return e
}
