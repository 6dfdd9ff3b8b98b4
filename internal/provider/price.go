package provider

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// Price is what a model costs, in dollars for a million tokens. The zero value is free.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`

	// Long replaces this price for the whole of a request that has more than LongAbove tokens of input.
	Long      *Price `json:"long,omitempty"`
	LongAbove int    `json:"long_above,omitempty"`

	// hours is set if these are the prices of the provider's peak hours.
	hours *Hours
}

// price returns what a model costs at p, given the price that its list or the table has.
func (p Provider) price(m Model, stated *Price) *Price {
	// A local preset at an https address is mostly a rented server, or Ollama's cloud.
	usersOwn := p.Preset.Local && !p.Pools() && !m.Ollama.InCloud && !strings.HasPrefix(p.URL, "https:")
	switch {
	case p.Preset.Plan:
		return nil
	case usersOwn:
		return cmp.Or(stated, &Price{})
	case stated != nil && p.Preset.Hours != nil:
		timed := *stated
		timed.hours = p.Preset.Hours
		return &timed
	}
	return stated
}

// CostAt is Cost for a request that is served at a given time.
func (p *Price) CostAt(u turn.Usage, at time.Time) (dollars float64, known bool) {
	if dollars, known = p.Cost(u); known {
		dollars *= p.hours.share(at)
	}
	return dollars, known
}

// Cost estimates what the tokens of one request cost at peak hours. It ignores any cost that the provider reported.
// A nil Price is unknown, which is not the same as free.
func (p *Price) Cost(u turn.Usage) (dollars float64, known bool) {
	if p == nil {
		return 0, false
	}
	if p.Long != nil && u.Input > p.LongAbove {
		return p.Long.Cost(u)
	}
	fresh := max(0, u.Input-u.Cached-u.CacheWrite)
	return (float64(fresh)*p.Input + float64(u.Cached)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6, true
}

// LacksCachePrice reports whether cached tokens are counted at the price of new input, as they are when no other is known.
func (p *Price) LacksCachePrice() bool { return p.Input > 0 && p.CacheRead == p.Input }

// readPrice reads the pricing of a record in a list of models. OpenRouter, Groq and Vercel give dollars for one token,
// as text. Together and Hugging Face give dollars for a million, as a number, and zero where they have no price.
func readPrice(pricing gjson.Result) *Price {
	input, output := firstOf(pricing, "prompt", "input"), firstOf(pricing, "completion", "output")
	scale, least := 1e6, 0.0
	if input.Type == gjson.Number {
		scale, least = 1, 0.001
	}
	dollars := func(value gjson.Result) float64 { return math.Round(value.Float()*scale*1e6) / 1e6 }
	price := &Price{Input: dollars(input), Output: dollars(output)}
	price.CacheRead = cmp.Or(dollars(pricing.Get("input_cache_read")), price.Input)
	price.CacheWrite = cmp.Or(dollars(pricing.Get("input_cache_write")), price.Input)
	const most = 10_000 // more can only be in another unit
	for _, amount := range []float64{price.Input, price.Output, price.CacheRead, price.CacheWrite} {
		if plausible := least <= amount && amount <= most; !plausible {
			return nil
		}
	}
	if !isNumeral(input) || !isNumeral(output) {
		return nil
	}
	last := price
	addTier := func(above int, tier gjson.Result) {
		if long := readPrice(tier); above > 0 && long != nil {
			last.LongAbove, last.Long, last = above, long, long
		}
	}
	for _, tier := range firstTiers(pricing, "overrides") { // OpenRouter
		addTier(count(tier, "min_prompt_tokens"), tier)
	}
	for _, tier := range firstTiers(pricing, "input_tiers") { // Vercel
		from := count(tier, "min")
		addTier(from-1, pricingFrom(pricing, from))
	}
	return price
}

// firstTiers bounds a list of tiers, since each one makes a price's chain longer.
func firstTiers(pricing gjson.Result, field string) []gjson.Result {
	tiers := pricing.Get(field).Array()
	return tiers[:min(len(tiers), 8)]
}

// pricingFrom returns the flat pricing of a request with that many tokens. Vercel lists the tiers of each rate apart.
func pricingFrom(pricing gjson.Result, tokens int) gjson.Result {
	flat := "{}"
	for _, name := range []string{"input", "output", "input_cache_read", "input_cache_write"} {
		rate := pricing.Get(name)
		for _, tier := range firstTiers(pricing, name+"_tiers") {
			if count(tier, "min") <= tokens {
				rate = tier.Get("cost")
			}
		}
		flat, _ = sjson.Set(flat, name, rate.Str) // the path is plain
	}
	return gjson.Parse(flat)
}

func isNumeral(value gjson.Result) bool {
	_, err := strconv.ParseFloat(value.String(), 64)
	return err == nil
}

// with applies the user's prices, which hold for a request of any length, at any hour.
// An unknown price stays unknown unless
// they give both input and output. Cached tokens cost as much as fresh ones where nobody says otherwise.
func (p *Price) with(user settings.Model) *Price {
	if cmp.Or(user.InputPrice, user.OutputPrice, user.CacheReadPrice, user.CacheWritePrice) == nil {
		return p
	}
	if p == nil || *p == (Price{}) {
		if user.InputPrice == nil || user.OutputPrice == nil {
			return nil
		}
		p = &Price{CacheRead: *user.InputPrice, CacheWrite: *user.InputPrice}
	}
	return &Price{
		Input: *cmp.Or(user.InputPrice, &p.Input), Output: *cmp.Or(user.OutputPrice, &p.Output),
		CacheRead: *cmp.Or(user.CacheReadPrice, &p.CacheRead), CacheWrite: *cmp.Or(user.CacheWritePrice, &p.CacheWrite),
	}
}
