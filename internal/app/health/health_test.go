package health

import (
	"slices"
	"strings"
	"testing"
	"time"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/control"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

func TestJudge(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.UTC)
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	served := func(name string, minutes int) journal.Record {
		return journal.Record{ID: "ok", Time: ago(minutes), Model: name + "/m", Provider: name, Outcome: journal.Completed}
	}
	failed := func(name string, minutes int, cause turn.Cause) journal.Record {
		r := served(name, minutes)
		r.Fail(cause, 0)
		return r
	}
	with := func(r journal.Record, change func(*journal.Record)) journal.Record { change(&r); return r }
	down := func(e *Evidence) { e.Adapter.Providers[0].Error = "connection refused" }
	loginFree := func(e *Evidence) { e.Config.LoginFree = true }
	fallBackTo := func(ids ...string) func(*Evidence) {
		return func(e *Evidence) {
			e.Settings.Native.Fallback = ids
			e.Settings.Providers = map[string]settings.Provider{"acme": {URL: "http://127.0.0.1:1/v1", Models: []string{"m"}}}
		}
	}
	spent := &journal.Quota{UsedPercent: 100, Spent: true, Resets: ago(-90)}
	refusedForQuota := with(failed("openai", 5, turn.CauseQuota), func(r *journal.Record) { r.Quota = spent })

	badKey := with(failed("acme", 5, turn.CauseBadKey), func(r *journal.Record) {
		r.Fingerprint = provider.Fingerprint(settings.Settings{}, "acme", r.Model, r.Cause)
	})
	configure := func(p settings.Provider, m settings.Model) func(*Evidence) {
		return func(e *Evidence) {
			e.Settings.Providers, e.Settings.Models = map[string]settings.Provider{"acme": p}, map[string]settings.Model{"acme/m": m}
		}
	}
	paid := func(minutes int, dollars float64) journal.Record {
		return with(served("acme", minutes), func(r *journal.Record) { r.AddCost(dollars, false) })
	}
	budget := func(dollars float64, fallbacks ...string) func(*Evidence) {
		return func(e *Evidence) {
			const url = "http://127.0.0.1:1/v1"
			configure(settings.Provider{URL: url, Models: []string{"m", "n"}, DailyBudget: dollars}, settings.Model{Fallback: fallbacks})(e)
			e.Settings.Providers["spare"] = settings.Provider{URL: url, Models: []string{"m"}}
			e.Adapter.Providers = append(e.Adapter.Providers, provider.Health{Name: "spare", Models: 1})
		}
	}
	hit := with(served("acme", 3), func(r *journal.Record) { r.CachedTokens = 9000 })
	missed := with(served("acme", 3), func(r *journal.Record) {
		r.CacheBreak, r.CacheMiss = journal.BreakNoHits, &journal.CacheMiss{Tokens: 10_000, Cost: 0.1, Extra: 0.09}
	})

	type requests = []journal.Record
	for name, test := range map[string]struct {
		requests requests
		change   func(*Evidence)
		healthy  bool
		want     string
	}{
		"nothing yet": {nil, nil, true, "GPT: no request yet | acme: 2 models"},
		"a bad key, though the list works": {requests{served("acme", 300), failed("acme", 200, turn.CauseBadKey), failed("acme", 100, turn.CauseBadKey)}, nil, false,
			`acme: the last 2 requests failed, the latest at 10:20: bad key (give it a working key with "codex-adapter provider add acme") | GPT`},
		"a new key since": {requests{badKey}, configure(settings.Provider{Key: "new"}, settings.Model{}), true,
			"acme: 2 models; not tried again since the last request failed, at 11:55: bad key"},
		"an unrelated change since":                 {requests{badKey}, configure(settings.Provider{DailyBudget: 9, Include: []string{"n"}}, settings.Model{Window: 9}), false, "bad key"},
		"a budget with room":                        {requests{paid(730, 3), paid(700, 1), paid(5, 3)}, budget(5), true, "acme: 2 models; $4.00 of $5.00 today |"},
		"a spent budget":                            {requests{paid(700, 6)}, budget(5), false, "acme: daily budget spent: $6.00 of $5.00 today; no fallback is set, so its requests are refused (wait until midnight"},
		"a budget spent exactly":                    {requests{paid(700, 5)}, budget(5), false, "$5.00 of $5.00 today"},
		"a budget spent before many other requests": {append(requests{paid(700, 6)}, slices.Repeat(requests{served("openai", 1)}, 9000)...), budget(5), false, "$6.00 of $5.00"},
		"a spent budget, with a fallback":           {requests{paid(700, 6)}, budget(5, "acme/n", "spare/m"), false, "today; spare/m answers in place of acme/m"},
		"a fallback under the same budget":          {requests{paid(700, 6)}, budget(5, "acme/n"), false, "the fallback of acme/m (acme/n) does not work either"},
		"a raised budget":                           {requests{paid(700, 6), failed("acme", 2, turn.CauseBudget)}, budget(7), true, "acme: 2 models; $6.00 of $7.00 today |"},
		"yesterday's budget":                        {requests{paid(740, 6), failed("acme", 730, turn.CauseBudget)}, budget(5), true, "$0.00 of $5.00 today"},
		"no cache hits": {requests{hit, missed, missed, missed}, nil, true,
			"acme/m reported no cache hits on 3 requests whose prompt prefix was unchanged: 30,000 tokens were read again, which cost about $0.27 more"},
		"one cache miss":           {requests{hit, missed}, nil, true, "acme: 2 models |"},
		"a cache that works again": {requests{missed, missed, hit}, nil, true, "acme: 2 models |"},
		"served again":             {requests{failed("acme", 5, turn.CauseBadKey), served("acme", 4)}, nil, true, "acme: 2 models |"},
		"served since it was down": {requests{served("acme", 1)}, down, true, "acme: 2 models |"},
		"down since it served":     {requests{served("acme", 20)}, down, false, "acme: connection refused (fix that"},
		"listed since unreachable": {requests{failed("acme", 20, turn.CauseUnreachable)}, nil, true, "not tried again"},
		"unreachable since listed": {requests{failed("acme", 2, turn.CauseUnreachable)}, nil, false, "acme: the last request failed, at 11:58: unreachable"},
		"cut off long ago":         {requests{failed("acme", 200, turn.CauseCutOff)}, nil, true, "not tried again"},
		"one thread's overflow":    {requests{failed("acme", 2, turn.CauseOverflow)}, nil, true, "acme: 2 models |"},
		"a cancelled request proves nothing": {requests{failed("acme", 3, turn.CauseSilent), with(served("acme", 2), func(r *journal.Record) { r.Outcome = journal.Cancelled })},
			nil, false, "no answer in time"},
		"a fallback hides nothing": {requests{with(served("other", 2), func(r *journal.Record) {
			r.Attempts = []journal.Attempt{{Model: "acme/m", Provider: "acme", Cause: turn.CauseNoCredit, Status: 402}}
		})}, nil, false, "acme: the last request failed, at 11:58: no credit (HTTP 402)"},
		"config.toml points elsewhere": {nil, func(e *Evidence) { e.Config = configtoml.State{} }, false, "config.toml does not point at the adapter"},
		"GPT's login":                  {requests{failed("openai", 2, turn.CauseNotSignedIn)}, nil, false, `not signed in (run "codex login"`},
		"quota left": {nil, func(e *Evidence) {
			e.Adapter.Quota = &journal.Quota{UsedPercent: 37.5, WindowMinutes: 10080, Resets: ago(-1440)}
		}, true, "GPT: 62% of the weekly quota left, resets Jan 11 12:00"},
		"quota spent before a restart":  {requests{refusedForQuota}, nil, false, "GPT: quota spent until 13:30 (no other model works now"},
		"quota spent, and GPT hidden":   {requests{refusedForQuota}, loginFree, true, "GPT: hidden, since Codex is set up to need no login; quota spent until 13:30 |"},
		"a GPT request without a login": {requests{failed("openai", 2, turn.CauseNotSignedIn)}, loginFree, true, "GPT: hidden, since Codex is set up to need no login |"},
		"a fallback that is gone":       {requests{refusedForQuota}, fallBackTo("gone/m"), false, "its fallback does not work either (these still work: acme/m."},
		"a fallback that fails":         {requests{refusedForQuota, failed("acme", 2, turn.CauseNoCredit)}, fallBackTo("acme/m"), false, "does not work either (no other model"},
		"no login and no provider":      {nil, func(e *Evidence) { e.Config.LoginFree, e.Adapter.Providers = true, nil }, false, "there is no other model (run"},
		"every model removed":           {nil, func(e *Evidence) { e.Adapter.Providers[0].Models = 0 }, false, `offers no models (find one with "codex-adapter models search acme"`},
		"a long list": {nil, func(e *Evidence) {
			e.Adapter.Providers[0] = provider.Health{Name: "acme", Error: "choose some", NeedsChoice: true}
		}, false, "acme: answers, but has no model in the picker yet (choose some)"},
		"quota spent, with a fallback": {requests{refusedForQuota}, fallBackTo("gone/m", "acme/m"), true,
			"GPT: quota spent until 13:30; acme/m answers in its place (Codex Desktop may lock"},
		"quota reset":           {requests{refusedForQuota}, func(e *Evidence) { e.Now = ago(-91) }, true, "GPT: the quota was reset at 13:30"},
		"served since refusing": {requests{refusedForQuota, served("openai", 1)}, nil, true, "GPT: served the last request at 11:59"},
	} {
		e := Evidence{Home: settings.Home(t.TempDir()), Now: now, Config: configtoml.State{Present: true, Current: true},
			Adapter: control.Status{Providers: []provider.Health{{Name: "acme", Models: 2, Checked: ago(10)}}}}
		w := journal.Open(e.Home.Journal())
		for _, r := range test.requests {
			w.End(r)
		}
		if w.Close(); test.change != nil {
			test.change(&e)
		}
		report := Judge(e)
		got := strings.Join(report.Problems, " | ")
		for _, p := range report.Providers {
			got += p.Title + ": " + p.State
			if p.Fix != "" {
				got += " (" + p.Fix + ")"
			}
			for _, warning := range p.Warnings {
				got += " " + warning.Text
			}
			got += " | "
		}
		if report.Healthy != test.healthy || !strings.Contains(got, test.want) {
			t.Errorf("%s: %s: %s", name, report.Verdict(), got)
		}
	}
}
