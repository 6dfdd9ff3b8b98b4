package catalog

import (
	"fmt"
	"math"
	"strings"

	"codex-adapter/internal/display"
	"codex-adapter/internal/provider"
)

// Description returns the text that Codex's picker shows beside a model.
func (c *Catalog) Description(r *Route) string { return c.table.Load().description(r) }

// description is the text beside a model in Codex's picker. A parent model reads it too, when it chooses a model
// for a sub-agent, so each fact names its unit.
func (t *table) description(r *Route) string {
	window := "window unknown"
	if r.Window > 0 {
		window = display.Count(r.Window) + "-token window"
	}
	price := PriceText(r.Price)
	switch {
	case r.Price == nil && r.Provider.Preset.Plan:
		price = "paid by subscription"
	case r.Price == nil:
		price = "price unknown"
	case r.Price.Input > 0 || r.Price.Output > 0:
		price += " per 1M in/out"
	}
	images := "text only"
	if r.TakesImages() {
		images = "sees images"
	} else if t.serves(r.Vision) {
		images = "images described by " + r.Vision
	}
	facts := []string{window, price, images}
	if r.DisplayName != "" || !strings.HasPrefix(r.ID, r.Provider.Name+"/") { // otherwise the picker's name shows the provider
		facts = append(facts, "via "+r.Provider.Name)
	}
	return strings.Join(facts, " · ")
}

// PriceText returns the prices of a million input and output tokens as "$0.28/$0.42", or else "free" or "unknown".
func PriceText(p *provider.Price) string {
	dollars := func(amount float64) string {
		if 0 < amount && amount < 0.1 && amount != math.Round(amount*100)/100 {
			return fmt.Sprintf("$%.2g", amount)
		}
		return fmt.Sprintf("$%.2f", amount)
	}
	switch {
	case p == nil:
		return "unknown"
	case p.Input == 0 && p.Output == 0:
		return "free"
	}
	return dollars(p.Input) + "/" + dollars(p.Output)
}
