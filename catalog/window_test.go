package catalog

import (
	"testing"
	"time"

	"codex-adapter/internal/provider"
)

func TestCompactionLimit(t *testing.T) {
	tiers := func(dollars float64, above ...int) *provider.Price {
		first := &provider.Price{Input: 1}
		last := first
		for _, tokens := range above {
			last.LongAbove, last.Long = tokens, &provider.Price{Input: last.Input + dollars}
			last = last.Long
		}
		return first
	}
	for name, test := range map[string]struct {
		model provider.Model
		want  int
	}{
		"a large window":           {provider.Model{Window: 1_000_000}, 200_000},
		"an unknown window":        {provider.Model{}, 200_000},
		"a small window":           {provider.Model{Window: 100_000}, 90_000},
		"a tier":                   {provider.Model{Window: 1_000_000, Price: tiers(1, 200_000)}, 180_000},
		"a far tier":               {provider.Model{Window: 1_000_000, Price: tiers(1, 272_000)}, 200_000},
		"a tier that is too low":   {provider.Model{Window: 1_000_000, Price: tiers(1, 32_000, 128_000)}, 108_000},
		"a tier that is no dearer": {provider.Model{Window: 1_000_000, Price: tiers(0, 128_000)}, 200_000},
		"the user's":               {provider.Model{Window: 1_000_000, Price: tiers(1, 200_000), CompactAt: 500_000}, 500_000},
		"the whole window":         {provider.Model{Window: 1_000_000, CompactAt: 1_000_000}, 900_000},
	} {
		if got := (&Route{Model: test.model}).CompactionLimit(); got != test.want {
			t.Errorf("%s: compacts at %d, want %d", name, got, test.want)
		}
	}
}

func TestStatedWindowIsKeptForAWhile(t *testing.T) {
	f := newFixture(t)
	f.provider("p", replies{"/v1/models": listOf("m")})
	c := f.refreshed()
	claimed := c.Known("p/m").Window
	for _, window := range []int{30_000, 20_000} {
		c.RememberWindow(c.Known("p/m").WithWindow(window))
		f.want(f.refreshed().Known("p/m").Window, window)
	}
	old := c.Known("p/m").WithWindow(20_000)
	old.stated.At = time.Now().Add(-statedWindowLasts - time.Hour)
	c.RememberWindow(old)
	c.remember((*memory).forgetOldWindows)
	f.want(c.Known("p/m").Window, claimed)
}
