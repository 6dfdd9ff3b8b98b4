package journal

import (
	"fmt"
	"testing"
	"time"

	"codex-adapter/internal/turn"
)

func TestMissOfAnUnchangedPromptHasACauseAndACost(t *testing.T) {
	price := func(input, read, write float64) func(turn.Usage) (float64, bool) {
		return func(u turn.Usage) (float64, bool) {
			return (float64(u.Input-u.Cached-u.CacheWrite)*input + float64(u.Cached)*read + float64(u.CacheWrite)*write) / 1e6, true
		}
	}
	usual, free := price(10, 1, 12), price(0, 0, 0)
	cold, warm := turn.Usage{Input: 10_000}, turn.Usage{Input: 10_000, Cached: 9000}
	for name, test := range map[string]struct {
		cost                     func(turn.Usage) (float64, bool)
		elsewhere, first, second turn.Usage // elsewhere is a request of another thread
		pause                    time.Duration
		want                     string
	}{
		"no hits":                 {usual, cold, cold, turn.Usage{Input: 12_000}, 0, "no hits reported 10000 0.10 0.09 false"},
		"written but never read":  {usual, cold, cold, turn.Usage{Input: 12_000, CacheWrite: 12_000}, 0, "no hits reported 10000 0.10 0.11 false"},
		"no cache price":          {price(10, 10, 10), cold, cold, cold, 0, "no hits reported 10000 0.10 0.00 false"},
		"no price":                {nil, cold, cold, cold, 0, "no hits reported 10000 0.00 0.00 true"},
		"after a long pause":      {usual, cold, cold, cold, time.Hour, "expired 10000 0.10 0.09 false"},
		"after a hit":             {usual, cold, warm, cold, 0, "expired 10000 0.10 0.09 false"},
		"a small hit":             {usual, cold, cold, turn.Usage{Input: 10_000, Cached: 2000}, 0, "expired 8000 0.08 0.07 false"},
		"a local server's miss":   {free, warm, cold, cold, 0, "no hits reported 10000 0.00 0.00 false"},
		"a server that is silent": {free, cold, cold, cold, 0, ""},
		"a short prompt":          {usual, cold, turn.Usage{Input: 500}, cold, 0, ""},
		"a hit":                   {usual, cold, cold, warm, 0, ""},
	} {
		var prefixes Prefixes
		prefixes.Break(&Record{Thread: "other"}, Reading{newPrompt(), test.elsewhere, test.cost})
		prefixes.Break(&Record{Thread: "t"}, Reading{newPrompt(), test.first, test.cost})
		second := Record{Thread: "t", Time: time.Time{}.Add(test.pause)}
		got := prefixes.Break(&second, Reading{newPrompt(), test.second, test.cost})
		if m := second.CacheMiss; m != nil {
			got += fmt.Sprintf(" %d %.2f %.2f %t", m.Tokens, m.Cost, m.Extra, m.Unpriced)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
