package engine

import (
	"cmp"

	"codex-adapter/catalog"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/turn"
)

// checkBudget refuses another request to a provider whose daily_budget is spent.
func checkBudget(x *exchange.Exchange, p *provider.Provider) error {
	if p.DailyBudget == 0 {
		return nil
	}
	spent := x.SpentToday(p.Name) + x.Record.LastAttempt().Cost
	if spent < p.DailyBudget {
		return nil
	}
	return turn.Faultf(turn.FaultPermanent,
		`%s has cost $%.2f today, and its daily_budget is $%.2f. It serves again after midnight; until then switch model, `+
			`or run "codex-adapter provider add %[1]s --daily-budget DOLLARS"`, p.Name, spent, p.DailyBudget).Because(turn.CauseBudget)
}

// noteUsage fills in what the provider did not count, because without usage Codex never compacts.
// The journal adds up every request of the turn, since each is paid for, even if it then fails.
func noteUsage(x *exchange.Exchange, route *catalog.Route, outcome *turn.Outcome, prompt *turn.Prompt, written int) {
	usage, record := &outcome.Usage, &x.Record
	if usage.Input == 0 {
		for _, call := range outcome.Calls {
			written += len(call.Name) + len(call.Arguments)
		}
		usage.Input, usage.Output = prompt.Tokens(), cmp.Or(usage.Output, turn.EstimateTokens(written))
		record.Estimated = true
	}
	record.InputTokens += usage.Input
	record.CachedTokens += usage.Cached
	record.CacheWriteTokens += usage.CacheWrite
	record.OutputTokens += usage.Output
	if usage.Cost != nil {
		record.AddCost(*usage.Cost, false)
	} else if dollars, known := route.Price.Cost(*usage); known {
		record.AddCost(dollars, dollars > 0) // that a model is free is no estimate
	}
	if x.FirstRead.Prompt == nil {
		x.FirstRead = journal.Reading{Prompt: prompt, Usage: *usage}
	}
}
