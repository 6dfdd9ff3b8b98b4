package explain

import (
	"fmt"
	"math"
	"strings"
	"time"

	"codex-adapter/internal/display"
	"codex-adapter/internal/journal"
)

// None stands in a table where there is no figure.
const None = "-"

// ListedTime is the layout of a time in a list.
const ListedTime = "Jan 02 15:04:05"

// Figures are a sum as the commands and the dashboard show it. An estimate begins with "~".
type Figures struct {
	Requests string `json:"turns"`
	Failed   string `json:"failed"`
	Input    string `json:"input"`
	Cached   string `json:"cached"` // the share of the input
	Output   string `json:"output"`
	Cost     string `json:"cost"`
}

// Spell returns the figures of a sum.
func Spell(s journal.Sum) Figures {
	f := Figures{display.Count(s.Requests), display.Count(s.Failed), None, None, None, s.Price()}
	f.Failed += when(s.GaveWay > 0, " (+%s fell back)", display.Count(s.GaveWay))
	if about := when(s.Estimated, "~"); s.InputTokens+s.OutputTokens > 0 {
		f.Input, f.Output = about+display.Count(s.InputTokens), about+display.Count(s.OutputTokens)
		if s.CachedTokens > 0 || !s.Estimated { // a provider that reports no usage may have a cache all the same
			f.Cached = about + display.Share(s.CachedTokens, s.InputTokens)
		}
	}
	return f
}

// Wait spells a time in a table, where zero means that there was none.
func Wait(ms float64) string {
	if ms == 0 {
		return None
	}
	return display.Span(ms)
}

// Notes explain the marks in a table of usage, and what its figures leave out.
func Notes(u journal.Usage) (notes []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	add(!u.First.IsZero(), "The first request counted began at %s.", u.First.Local().Format(time.DateTime))
	add(u.All.Estimated || u.All.CostEstimated, "~ marks an estimate: tokens that the provider did not count, or tokens times a list price.")
	add(u.All.UnpricedRequests > 0, `The cost leaves out %s of unknown price. To price future requests, run "codex-adapter models set ID input_price=N output_price=N".`,
		display.Many(u.All.UnpricedRequests, "request"))
	for _, t := range u.Models {
		add(t.NoCachePrice, "%s.", noCachePrice("The cost of "+t.Model, t.Model))
	}
	add(u.All.PlanRequests > 0, "Your ChatGPT plan paid for %s.", display.Many(u.All.PlanRequests, "request"))
	add(u.SummedUp > 0, "Only daily totals remain of the oldest %s. Filters count them by whole days, and their waits and threads are not known.", display.Many(u.SummedUp, "request"))
	return notes
}

// Quota says how much of GPT's quota is left, or until when it is spent.
func Quota(q journal.Quota, now time.Time) string {
	if q.Spent {
		return "quota spent" + when(!q.Resets.IsZero(), " until %s", display.Moment(q.Resets, now))
	}
	window := map[int]string{0: "", 24 * 60: "daily ", 7 * 24 * 60: "weekly "}
	name, named := window[q.WindowMinutes]
	if !named {
		name = display.Duration(time.Duration(q.WindowMinutes)*time.Minute) + " "
	}
	return fmt.Sprintf("%.0f%% of the %squota left", math.Floor(max(0, 100-q.UsedPercent)), name) +
		when(!q.Resets.IsZero(), ", resets %s", display.Moment(q.Resets, now))
}

// Row is a request as lists show it.
type Row struct {
	ID      string          `json:"id"`
	Began   string          `json:"began"`
	Model   string          `json:"model"`
	Tags    []string        `json:"tags"` // its purpose, and whether the model was a fallback
	Outcome journal.Outcome `json:"outcome"`
	Note    string          `json:"note"` // why it failed or fell back, and what broke the cache
	Wait    string          `json:"wait"`
	Total   string          `json:"total"`
	Figures
}

// List returns a request's row.
func List(r journal.Record) Row {
	row := Row{
		ID: r.ID, Began: r.Time.Local().Format(ListedTime), Model: r.LastModel(), Outcome: r.Outcome,
		Tags: present(r.Purpose, when(r.Fallback != "", "fallback")),
		Wait: Wait(r.FirstTokenMS), Total: Wait(r.TotalMS), Figures: Spell(r.Sum()),
	}
	notes := []string{causeName(r.Cause) + when(r.Cause != "" && r.Status >= 300, " (HTTP %d)", r.Status)}
	for _, a := range r.Attempts {
		notes = append(notes, fmt.Sprintf("%s fell back: %s", a.Provider, causeName(a.Cause)))
	}
	row.Note = strings.Join(present(append(notes, when(r.CacheBreak != "", "cache break: %s", r.CacheBreak))...), "; ")
	return row
}
