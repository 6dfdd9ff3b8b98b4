package journal

import (
	"time"

	"codex-adapter/internal/turn"
)

// CacheMiss is the part of an unchanged prompt that a provider read again. Its costs are estimates in dollars.
type CacheMiss struct {
	Tokens   int     `json:"tokens"`
	Cost     float64 `json:"cost,omitempty"`       // of those tokens, at the price of new input
	Extra    float64 `json:"extra_cost,omitempty"` // what cache hits would have saved; zero if no cache price is known
	Unpriced bool    `json:"unpriced,omitempty"`
}

func (m CacheMiss) isFree() bool { return m.Cost == 0 && !m.Unpriced }

// miss compares the reading with one in which all reusable tokens had come from the cache.
func (r Reading) miss(reusable int) CacheMiss {
	miss := CacheMiss{Tokens: reusable - r.Usage.Cached, Unpriced: true}
	if r.Cost == nil {
		return miss
	}
	withHits := r.Usage
	withHits.Cached, withHits.CacheWrite = reusable, max(0, r.Usage.CacheWrite-miss.Tokens)
	paid, known := r.Cost(r.Usage)
	ideal, _ := r.Cost(withHits)
	miss.Cost, _ = r.Cost(turn.Usage{Input: miss.Tokens})
	miss.Unpriced = !known
	if paid-ideal > 1e-9 { // less is a rounding error
		miss.Extra = paid - ideal
	}
	return miss
}

// Uncached sums up the requests with an unchanged prompt that a model has served since its last cache hit.
type Uncached struct {
	Model, Provider string
	Requests        int
	Latest          string // the id of the newest one
	CacheMiss
}

// Uncached lists the models whose recent requests since that time had no cache hits, the one used last first.
func (h *History) Uncached(since time.Time) (models []*Uncached) {
	byModel, hasHit := map[string]*Uncached{}, map[string]bool{}
	for _, e := range h.recent(Filter{Since: since}) {
		if e.CachedTokens > 0 {
			hasHit[e.model] = true
		}
		if hasHit[e.model] || e.cacheBreak != BreakNoHits || e.miss == nil {
			continue
		}
		u := byModel[e.model]
		if u == nil {
			u = &Uncached{Model: e.model, Provider: e.provider, Latest: e.id}
			byModel[e.model], models = u, append(models, u)
		}
		u.Requests++
		u.CacheMiss = CacheMiss{u.Tokens + e.miss.Tokens, u.Cost + e.miss.Cost, u.Extra + e.miss.Extra, u.Unpriced || e.miss.Unpriced}
	}
	return models
}
