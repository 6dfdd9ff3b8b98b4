package journal

import (
	"encoding/json"
	"math"

	"codex-adapter/internal/display"
)

// Sum adds up requests. A request counts for the last model that was tried.
type Sum struct {
	Requests int `json:"turns"`
	Failed   int `json:"failed"`
	GaveWay  int `json:"gave_way,omitempty"` // failed attempts after which a fallback took the request

	InputTokens      int `json:"input_tokens"` // including those read from the cache or written to it
	CachedTokens     int `json:"cached_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens,omitempty"`
	OutputTokens     int `json:"output_tokens"`

	// Cost covers neither the requests that used tokens at an unknown price, nor those that a ChatGPT plan paid for.
	Cost             Money `json:"cost,omitzero"`
	UnpricedRequests int   `json:"unpriced_turns,omitempty"`
	PlanRequests     int   `json:"plan_turns,omitempty"`

	Estimated     bool `json:"estimated"` // some of the token counts are the adapter's guess
	CostEstimated bool `json:"cost_estimated,omitempty"`
	NoCachePrice  bool `json:"no_cache_price,omitempty"` // some cached tokens were counted at the full price
}

// Money is an amount that may be unknown, as the zero value is. In JSON it is a number, or left out.
type Money struct {
	Dollars float64
	Known   bool
}

// MarshalJSON rounds away the noise that adding floats leaves.
func (m Money) MarshalJSON() ([]byte, error) { return json.Marshal(math.Round(m.Dollars*1e10) / 1e10) }

// UnmarshalJSON reads a number.
func (m *Money) UnmarshalJSON(text []byte) error {
	m.Known = true
	return json.Unmarshal(text, &m.Dollars)
}

// Add adds another sum to s.
func (s *Sum) Add(other *Sum) {
	s.Requests += other.Requests
	s.Failed += other.Failed
	s.GaveWay += other.GaveWay
	s.InputTokens += other.InputTokens
	s.CachedTokens += other.CachedTokens
	s.CacheWriteTokens += other.CacheWriteTokens
	s.OutputTokens += other.OutputTokens
	s.Cost = Money{s.Cost.Dollars + other.Cost.Dollars, s.Cost.Known || other.Cost.Known}
	s.UnpricedRequests += other.UnpricedRequests
	s.PlanRequests += other.PlanRequests
	s.Cost.Known = s.Cost.Known && (s.Cost.Dollars > 0 || s.UnpricedRequests == 0) // free requests do not make unknown ones free
	s.Estimated = s.Estimated || other.Estimated
	s.CostEstimated = s.CostEstimated || other.CostEstimated
	s.NoCachePrice = s.NoCachePrice || other.NoCachePrice
}

// Price spells the cost: "$0.20", "~$0.20" for an estimate, and "$0.20+" if requests of unknown price come on top.
// Without a figure it is "unknown", "plan", or "-" when nothing was used.
func (s *Sum) Price() string {
	switch {
	case s.Cost.Dollars > 0:
	case s.UnpricedRequests > 0:
		return "unknown"
	case s.PlanRequests > 0:
		return "plan"
	case !s.Cost.Known:
		return "-"
	}
	price := display.Dollars(s.Cost.Dollars)
	if s.CostEstimated && s.Cost.Dollars > 0 {
		price = "~" + price
	}
	if s.UnpricedRequests > 0 {
		price += "+"
	}
	return price
}

// Sum counts this one request, with all its attempts.
func (r *Record) Sum() Sum {
	last := r.LastAttempt()
	sum := r.lastSum(&last)
	for i := range r.Attempts {
		sum.Add(new(r.earlierSum(&r.Attempts[i])))
	}
	sum.UnpricedRequests = min(sum.UnpricedRequests, 1)
	return sum
}

// lastSum counts the request for its last model, with only what that model used.
func (r *Record) lastSum(last *Attempt) Sum {
	sum := r.used(last)
	sum.Requests, sum.Cost.Known = 1, r.Cost != nil && !last.Unpriced && (last.Cost > 0 || r.worked(last))
	sum.NoCachePrice = r.NoCachePrice
	if r.Outcome == Failed {
		sum.Failed = 1
	}
	if r.Plan && r.worked(last) {
		sum.PlanRequests = 1
	}
	return sum
}

// earlierSum counts an attempt that gave way to a fallback.
func (r *Record) earlierSum(a *Attempt) Sum {
	sum := r.used(a)
	sum.GaveWay = 1
	return sum
}

func (r *Record) used(a *Attempt) Sum {
	sum := Sum{
		InputTokens: a.InputTokens, CachedTokens: a.CachedTokens, CacheWriteTokens: a.CacheWriteTokens, OutputTokens: a.OutputTokens,
		Estimated: r.Estimated && a.InputTokens > 0, Cost: Money{a.Cost, a.Cost > 0}, CostEstimated: r.CostEstimated && a.Cost > 0,
	}
	if a.Unpriced {
		sum.UnpricedRequests = 1
	}
	return sum
}
