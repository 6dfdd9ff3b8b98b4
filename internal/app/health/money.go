package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"codex-adapter/catalog"
	"codex-adapter/internal/display"
	"codex-adapter/internal/explain"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

// Budget is a provider's daily budget and what it has cost today, in dollars.
type Budget struct {
	Spent float64 `json:"spent"`
	Limit float64 `json:"limit"`
}

func (b *Budget) usedUp() bool { return b != nil && b.Spent >= b.Limit }

// Warning is something that costs the user money although the provider works.
type Warning struct {
	Text    string `json:"text"`
	Fix     string `json:"fix"`
	Request string `json:"request"` // the id of the latest request that shows it
}

// noteBudgets adds today's spending to each provider that has a budget. One that has spent it is failing, even if no
// request has been refused yet.
func (e *Evidence) noteBudgets(routed []Provider) {
	for i := range routed {
		p := &routed[i]
		limit := e.Settings.Providers[p.Name].DailyBudget
		if limit == 0 {
			continue
		}
		p.Budget = &Budget{e.History.SpentToday(p.Name, e.Now), limit}
		spending := fmt.Sprintf("%s of %s today", display.Dollars(p.Budget.Spent), display.Dollars(limit))
		if !p.Budget.usedUp() {
			p.State += "; " + spending
			continue
		}
		state, fix := "daily budget spent: "+spending, explain.Fix(journal.Attempt{Provider: p.Name, Cause: turn.CauseBudget})
		if p.Failing { // raising the budget would not cure its other failure
			state, fix = p.State+"; "+state, p.Fix+". For the budget, "+fix
		}
		p.Failing, p.Doubtful, p.State, p.Fix = true, false, state, fix
	}
	// A fallback's own budget may be spent too, so this waits until all budgets are judged.
	for i := range routed {
		if p := &routed[i]; p.Budget.usedUp() {
			p.State += "; " + e.describeFallbacks(p.Name, routed)
		}
	}
}

// describeFallbacks says which models answer in place of a provider's.
func (e *Evidence) describeFallbacks(name string, routed []Provider) string {
	known := catalog.Open(e.Home, e.Settings, nil)
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(e.Settings.Models)) {
		fallbacks := e.Settings.Models[id].Fallback
		if route := known.Known(id); route == nil || route.Provider.Name != name || len(fallbacks) == 0 {
			continue
		}
		if i := slices.IndexFunc(fallbacks, func(id string) bool { return works(known.Known(id), routed) }); i >= 0 {
			parts = append(parts, fallbacks[i]+" answers in place of "+id)
		} else {
			parts = append(parts, fmt.Sprintf("the fallback of %s (%s) does not work either", id, strings.Join(fallbacks, ", ")))
		}
	}
	if len(parts) == 0 {
		return "no fallback is set, so its requests are refused"
	}
	return strings.Join(parts, "; ")
}

// noteUncached warns of each model whose provider keeps reporting no cache hits for prompts that did not change.
func (e *Evidence) noteUncached(routed []Provider) {
	const fewest = 2 // a working cache also misses now and then
	for _, u := range e.History.Uncached(e.Now.Add(-24 * time.Hour)) {
		i := slices.IndexFunc(routed, func(p Provider) bool { return p.Name == u.Provider })
		if i < 0 || u.Requests < fewest {
			continue
		}
		text := fmt.Sprintf("%s reported no cache hits on %s whose prompt prefix was unchanged: %s",
			u.Model, display.Many(u.Requests, "request"), explain.MissCost(u.CacheMiss))
		routed[i].Warnings = append(routed[i].Warnings, Warning{text, explain.CacheFix(u.Model), u.Latest})
	}
}
