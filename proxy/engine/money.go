package engine

import (
	"cmp"
	"errors"
	"time"

	"codex-adapter/catalog"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

// longestUnlimitedAnswer is what a budget reserves for an answer that has no output limit, in tokens.
const longestUnlimitedAnswer = 128_000

// reserveBudget refuses a request that the provider's daily_budget does not allow. Otherwise it returns the function
// that charges the budget, once the request's cost is in the record.
func (j *job) reserveBudget(prompt *turn.Prompt) (settle func(), err error) {
	route, record := j.attempt.route, &j.x.Record
	p := &route.Provider
	if p.DailyBudget == 0 || j.kind == kindWarmUp { // a warm-up goes only to a server of the user's own
		return func() {}, nil
	}
	input := prompt.Tokens()
	most, known := route.Price.Cost(turn.Usage{Input: input, Output: cmp.Or(j.attempt.target.OutputLimit, longestUnlimitedAnswer)})
	if !known {
		return nil, turn.Faultf(turn.FaultPermanent,
			`its price is not known, so the daily_budget of %s could not count it. Give its price in dollars for a million tokens: `+
				`"codex-adapter models set %s input_price=N output_price=N"`, p.Name, route.ID).Because(turn.CauseNoPrice)
	}
	// The count of tokens is an estimate, and writing them to the cache can cost more than reading them.
	const margin = 2
	charge, spent, err := j.x.Reserve(p.Name, p.DailyBudget, most*margin)
	if errors.Is(err, exchange.ErrBudgetSpent) {
		return nil, turn.Faultf(turn.FaultPermanent,
			`%s has cost $%.2f today, and its daily_budget is $%.2f. It serves again after midnight; until then switch model, `+
				`or run "codex-adapter provider add %[1]s --daily-budget DOLLARS"`, p.Name, spent, p.DailyBudget).Because(turn.CauseBudget)
	} else if err != nil {
		return nil, err
	}
	before := record.LastAttempt().Cost
	return func() { charge.Settle(record.LastAttempt().Cost - before) }, nil
}

// noteUsage fills in what the provider did not count, because without usage Codex never compacts.
// The journal adds up every request of the job, since each is paid for, even if it then fails.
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
	} else if dollars, known := route.Price.CostAt(*usage, time.Now()); known {
		record.AddCost(dollars, dollars > 0) // the cost of a free model is exact
		if usage.Cached > 0 && route.Price.LacksCachePrice() && x.Settings.Models[route.ID].CacheReadPrice == nil {
			record.NoCachePrice = true
		}
	}
	if x.FirstRead.Prompt == nil {
		x.FirstRead = journal.Reading{Prompt: prompt, Usage: *usage, Cost: route.Price.Cost}
	}
}
