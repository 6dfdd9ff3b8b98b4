package journal

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/turn"
)

// Usage sums up the requests that pass a filter.
type Usage struct {
	First  time.Time `json:"first_turn,omitzero"`
	Models []Total   `json:"models"` // the one with the most tokens first
	All    Total     `json:"total"`

	// SummedUp counts the requests that rotation has left only in daily totals. They have no waits and no threads.
	SummedUp int `json:"turns_in_daily_totals,omitempty"`
}

// Total sums up the requests of one model, or of all.
type Total struct {
	Model string `json:"model,omitempty"`
	Sum

	// The median and the 95th percentile of the time to first token. They are zero if no request got that far.
	MedianMS float64 `json:"first_token_median_ms"`
	SlowMS   float64 `json:"first_token_p95_ms"`
}

// Usage sums up the requests that pass the filter, by model. The total of all has no waits, since those of
// different models do not compare.
func (h *History) Usage(f Filter) Usage {
	type tally struct {
		Sum
		waits []float64
	}
	usage, tallies, first := Usage{Models: []Total{}}, map[string]*tally{}, int64(math.MaxInt64)
	for _, e := range h.matching(f) {
		t := tallies[e.model]
		if t == nil {
			t = &tally{}
			tallies[e.model] = t
		}
		t.Add(&e.Sum)
		if e.waitMS > 0 {
			t.waits = append(t.waits, e.waitMS)
		}
		if e.isDay() {
			usage.SummedUp += e.Requests
		}
		first = min(first, e.began)
	}
	for model, t := range tallies {
		total := Total{Model: model, Sum: t.Sum}
		total.MedianMS, total.SlowMS = percentiles(t.waits)
		usage.Models, usage.First = append(usage.Models, total), time.UnixMicro(first)
	}
	slices.SortFunc(usage.Models, func(a, b Total) int {
		return cmp.Or(cmp.Compare(b.InputTokens+b.OutputTokens, a.InputTokens+a.OutputTokens), strings.Compare(a.Model, b.Model))
	})
	for i := range usage.Models {
		usage.All.Add(&usage.Models[i].Sum)
	}
	return usage
}

// percentiles sorts the waits, and returns their median and 95th percentile, or zeros if there are none.
func percentiles(waits []float64) (median, slow float64) {
	n := len(waits)
	if n == 0 {
		return 0, 0
	}
	slices.Sort(waits)
	return waits[(n-1)/2], waits[(n*95-1)/100]
}

// Models lists every model that the journal knows, in alphabetical order.
func (h *History) Models() []string {
	models := map[string]bool{}
	for _, e := range h.matching(Filter{}) {
		models[e.model] = true
	}
	return slices.Sorted(maps.Keys(models))
}

// Thread sums up the requests of one thread.
type Thread struct {
	ID     string    `json:"id"`
	Models []string  `json:"models"` // the one used last comes first
	Last   time.Time `json:"last_turn"`

	// Purpose is that of all its requests, such as "title", or empty if they differ.
	Purpose string `json:"purpose,omitempty"`

	Sum
}

// Threads sums up the requests that pass the filter by thread, the one used last first.
func (h *History) Threads(f Filter) []Thread {
	threads, positions := []Thread{}, map[string]int{}
	for _, e := range h.matching(f) {
		if e.thread == "" {
			continue
		}
		position, known := positions[e.thread]
		if !known {
			position, positions[e.thread] = len(threads), len(threads)
			threads = append(threads, Thread{ID: e.thread, Models: []string{}, Last: e.time(), Purpose: e.purpose})
		}
		t := &threads[position]
		t.Add(&e.Sum)
		if e.purpose != t.Purpose {
			t.Purpose = ""
		}
		if e.cause != turn.CauseKeptPrivate && !slices.Contains(t.Models, e.model) { // such a model never saw the thread
			t.Models = append(t.Models, e.model)
		}
	}
	return threads
}
