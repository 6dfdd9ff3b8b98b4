package provider

import (
	"testing"
	"time"

	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

func TestDeepSeeksPriceFollowsItsHours(t *testing.T) {
	usage, p := turn.Usage{Input: 1e6}, configured(t, "deepseek")
	m, _ := p.Merge(Model{Name: "deepseek-v4-pro"}, settings.Model{})
	own, _ := p.Merge(Model{Name: "deepseek-v4-pro"}, settings.Model{InputPrice: new(3.0)})
	for when, share := range map[string]float64{
		"2027-01-04T00:59:59Z": 0.5, "2027-01-04T01:00:00Z": 1, "2027-01-04T04:00:00Z": 0.5, "2027-01-08T09:59:59Z": 1,
		"2027-01-08T10:00:00Z": 0.5, "2027-01-09T02:00:00Z": 0.5, "2027-01-03T18:00:00-08:00": 1,
	} {
		at, _ := time.Parse(time.RFC3339, when)
		got, _ := m.Price.CostAt(usage, at)
		if set, _ := own.Price.CostAt(usage, at); got != m.Price.Input*share || set != 3 {
			t.Errorf("at %s it costs %g, and %g at the user's price", when, got, set)
		}
	}
}
