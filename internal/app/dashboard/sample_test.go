package dashboard

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/control"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/internal/version"
)

const token = "DASHBOARD-TOKEN"

// newSource is an adapter that config.toml points at, and that has had these requests.
func newSource(t testing.TB, status control.Status, requests ...journal.Record) Source {
	home, s := settings.Home(t.TempDir()), settings.Settings{Port: 3460, Secret: "made-up-secret"}
	if err := safefile.Write(home.Catalog(), []byte(`{"models":[]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := configtoml.Apply(home, s, false); err != nil {
		t.Fatal(err)
	}
	status.Version, status.Port, status.Started = version.Adapter, s.Port, time.Now().Add(-31*time.Hour)
	source := Source{
		Home:     home,
		Token:    func() string { return token },
		Status:   func() control.Status { return status },
		Settings: func() settings.Settings { return s },
		Journal:  journal.Open(home.Journal()),
	}
	record(source, requests...)
	return source
}

// record writes requests as another adapter would.
func record(source Source, requests ...journal.Record) {
	for len(requests) > 0 {
		w, batch := journal.Open(source.Journal.Dir()), min(len(requests), 500)
		for _, r := range requests[:batch] {
			w.End(r)
		}
		w.Close()
		requests = requests[batch:]
	}
}

type sampleModel struct {
	id, provider   string
	waitMS, cached float64
	price          float64 // dollars for a million tokens; below zero means unknown
}

var usualModels = []sampleModel{
	{"deepseek/deepseek-chat", "deepseek", 900, 0.88, 0.28}, {"gpt-6-sol", journal.NativeProvider, 1500, 0.92, -1},
	{"openrouter/anthropic/claude-sonnet-4.5", "openrouter", 1900, 0.85, 3}, {"ollama/qwen3-coder:30b", "ollama", 2800, 0.7, 0},
}

var longModels = []sampleModel{
	{"ollama/hf.co/unsloth/Qwen3-Coder-30B-A3B-Instruct-1M-GGUF-with-a-very-long-name:UD-Q4_K_XL", "ollama", 2800, 0.7, 0},
	{"ollama/hf.co/unsloth/Qwen3-Coder-30B-A3B-Instruct-1M-GGUF-with-a-very-long-name:UD-Q8_K_XL", "ollama", 5200, 0.7, 0},
	{"hybrid.local-only", "role-model", 420, 0.5, -1},
}

// sampleRequests makes up n requests over the last days, oldest first.
func sampleRequests(n, days int, models []sampleModel) []journal.Record {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	requests := make([]journal.Record, n)
	var thread string
	var model sampleModel
	for i := range requests {
		if i == 0 || random.IntN(40) == 0 {
			thread = fmt.Sprintf("019c4e7a-%04x-7d30-a6f4-%012x", random.IntN(1<<16), random.Int64N(1<<48))
		}
		if i == 0 || random.IntN(12) == 0 {
			model = models[random.IntN(len(models))]
		}
		done := float64(i) / float64(n)
		age := (1 - done - math.Sin(done*6*math.Pi)/40) * float64(days) * 24 * float64(time.Hour) // some days are busier
		wait, input := model.waitMS*math.Exp(random.NormFloat64()*0.4), 9000+random.IntN(50_000)
		r := journal.Record{
			ID: fmt.Sprintf("%012x", random.Int64N(1<<48)), Time: now.Add(-time.Duration(age)), Thread: thread, Transport: "websocket",
			Model: model.id, Provider: model.provider, Outcome: journal.Completed, Status: 200, Requests: 1,
			FirstTokenMS: math.Round(wait), TotalMS: math.Round(wait * 6), OverheadMS: 0.31, Calls: 2,
			InputTokens: input, CachedTokens: int(float64(input) * (model.cached + random.Float64()*0.07)), OutputTokens: 200 + random.IntN(2500),
		}
		if model.price >= 0 {
			r.AddCost(model.price*float64(input-r.CachedTokens*9/10+4*r.OutputTokens)/1e6, model.provider == "deepseek")
		}
		if r.Plan = model.provider == journal.NativeProvider; r.Plan {
			r.Quota = &journal.Quota{UsedPercent: 38, WindowMinutes: 300, Resets: now.Add(2 * time.Hour)}
		}
		requests[i] = r
	}
	return requests
}

// sampleSource is an adapter in the middle of made-up work, whose last requests had some trouble.
func sampleSource(t testing.TB, requests []journal.Record) Source {
	last := requests[len(requests)-8:]
	last[0].Purpose, last[1].CacheBreak, last[1].CachedTokens = "compaction", journal.BreakCompaction, 3100
	last[4] = journal.Record{ID: "refused", Time: last[4].Time, Thread: last[4].Thread, Model: usualModels[0].id, Provider: "deepseek", Status: 429, Requests: 1, TotalMS: 310}
	last[4].Fail(turn.CauseRateLimit, 20*time.Second)
	last[5].Model, last[5].Provider, last[5].Plan, last[5].Quota, last[5].Cost, last[5].CostEstimated = usualModels[0].id, "deepseek", false, nil, new(0.0031), true
	r := &last[7]
	r.Model, r.Fallback, r.Provider, r.Requests = usualModels[3].id, usualModels[2].id, "openrouter", 1
	r.Attempts = []journal.Attempt{{Model: r.Model, Provider: "ollama", Cause: turn.CauseUnreachable, TotalMS: 12}}
	r.Plan, r.Quota, r.Cost, r.CostEstimated, r.CachedTokens, r.CacheBreak = false, nil, new(0.2), false, 0, journal.BreakModelSwitch
	listed := []provider.Health{{Name: "deepseek", Models: 2}, {Name: "ollama", Models: 3}, {Name: "openrouter", Models: 4}}
	source := newSource(t, control.Status{Providers: listed}, requests...)
	source.Journal.Begin(journal.Record{ID: "a", Time: time.Now().Add(-4 * time.Second), Model: usualModels[0].id})
	source.Journal.Begin(journal.Record{ID: "b", Time: time.Now(), Model: usualModels[1].id, Purpose: "subagent"})
	return source
}

// fullSource has more requests than the journal holds, so that the oldest are only daily totals.
func fullSource(t testing.TB) Source {
	return sampleSource(t, sampleRequests(54_000, 45, append(longModels, usualModels...)))
}
