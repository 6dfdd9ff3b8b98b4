package explain

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

func TestExplain(t *testing.T) {
	runtime := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/api/role-model/router/decisions/") {
		case "req-7":
			_, _ = io.WriteString(w, `{"selectedEndpointId":"local.coder","selectedModelId":"coder","strategyLabel":null,
				"request":{"text":"PRIVATE"},"decision":{"policy_snapshot":{"strategy":"balanced"},
				"selection_reasons":["BEST_TOTAL_SCORE","CACHE_AFFINITY_APPLIED"],
				"scored_candidates":[{"endpoint_id":"local.coder","total_score":0.6}],
				"eligibility":[{"endpoint_id":"local.coder","eligible":true,"exclusions":[]},
				{"endpoint_id":"far.big","eligible":false,"exclusions":[{"code":"TOO_DEAR"},"OFFLINE"]}]}}`)
		case "page":
			_, _ = io.WriteString(w, "<html>")
		default:
			http.NotFound(w, r)
		}
	}))
	defer runtime.Close()
	s := settings.Settings{Providers: map[string]settings.Provider{"role-model": {URL: runtime.URL + "/v1"}}}
	sample, err := journal.Newest("../journal/testdata", 2)
	if err != nil {
		t.Fatal(err)
	}
	slices.Reverse(sample)
	explain := func(record journal.Record) (text string) {
		for _, fact := range Request(t.Context(), record, s).Facts {
			if fact.Label != "Began" { // it is in local time
				text += fact.Label + ": " + fact.Text + "\n"
			}
		}
		return text
	}

	for i, want := range []string{`Request: FIRST
Model: gpt-6, meant for openai
Outcome: cancelled: Codex hung up or interrupted
Timing: 40 ms in all
Overhead: 0.05 ms in the adapter
`, `Request: SECOND
Thread: t1
Purpose: subagent
Model: acme/big
Fallback: hybrid took over, because acme/big failed before its first output
Outcome: failed: the stream broke off (HTTP 502)
Timing: first token after 812 ms, 4.2 s in all
Overhead: 0.31 ms in the adapter
Tokens: ~12,000 in, ~350 out, estimated because the provider reported none
Cache break: tools changed since the thread's previous request
Cost: unknown, because the model had no known price
Tool calls: 2
Searches: 1
Repair: a patch's opening or closing marker was added or corrected (patch-markers)
Repair: whole floats (whole-floats)
Endpoint: local.coder
Routing: chose coder, by the balanced strategy
Reasons: best total score, cache affinity applied
Candidate: local.coder, scored 0.60
Excluded: far.big, too dear, offline
`} {
		if got := explain(sample[i]); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}

	for want, record := range map[string]journal.Record{
		"Cache: 99% of the input":    {InputTokens: 1000, CachedTokens: 999},
		"the runtime answered 404":   {Provider: "role-model", Decision: "decision-forgotten"},
		"reply holds no decision":    {Provider: "role-model", Decision: "decision-page"},
		"is not among the providers": {Provider: "removed", Decision: "decision-req-7"},
	} {
		if got := explain(record); !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	runtime.Close()
	if got := explain(sample[1]); !strings.Contains(got, "decision-req-7 is not available: the runtime does not answer") {
		t.Errorf("with the runtime down:\n%s", got)
	}
}

func TestFailuresAndCostsInWords(t *testing.T) {
	failed := func(cause turn.Cause, requests, status int) journal.Record {
		return journal.Record{Model: "acme/big", Provider: "acme", Outcome: journal.Failed, Cause: cause, Requests: requests, Status: status}
	}
	fellBack := journal.Record{Model: "acme/big", Fallback: "zeta/small", Provider: "zeta", Outcome: journal.Completed, Requests: 2, TotalMS: 900,
		Attempts: []journal.Attempt{{Model: "acme/big", Provider: "acme", Cause: turn.CauseRateLimit, WaitMS: 20_000, Status: 429, Requests: 1, TotalMS: 100}}}
	for want, record := range map[string]journal.Record{
		"Model: acme/big, sent to acme\nOutcome: failed: bad key (HTTP 401)\nFix: give it a working key":    failed(turn.CauseBadKey, 1, 401),
		"Model: acme/big, nothing was sent to acme\nOutcome: failed: daily budget spent":                    failed(turn.CauseBudget, 0, 0),
		"Attempt 1: acme/big, sent to acme, failed after 100 ms: rate limit, asked to wait 20 s (HTTP 429)": fellBack,
		"Fix: if it keeps happening, raise your limit at acme\nAttempt 2":                                   fellBack,
		"Attempt 2: zeta/small, served by zeta, completed after 800 ms":                                     fellBack,
		"Cost: $0.20, as the provider reported it":                                                          {Cost: new(0.2)},
		"500 tokens were written to the cache\nCost: ~$0.20, estimated":                                     {InputTokens: 900, CacheWriteTokens: 500, Cost: new(0.2), CostEstimated: true},
		"Cost: part of your ChatGPT plan\nChatGPT: 60% of the 5 h quota left": {
			Outcome: journal.Completed, Plan: true, Quota: &journal.Quota{UsedPercent: 40, WindowMinutes: 300}, Time: time.Now()},
		"Cache break: the prompt was unchanged":   {CacheBreak: journal.BreakExpired},
		"(tool-name, 2 times)\nRecovery: the key": {Repairs: []string{"tool-name", "tool-name"}, Recoveries: []string{"renew-key"}},
	} {
		var got string
		for _, fact := range describe(record).Facts {
			got += fact.Label + ": " + fact.Text + "\n"
		}
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

// The names are declared in packages that this one may not import, so their source is read.
func TestEveryCauseRepairAndRecoveryHasWords(t *testing.T) {
	isCause := func(name string) bool { return fixes[turn.Cause(name)] != "" }
	isMending := func(name string) bool { return mendings[name] != "" }
	for _, source := range []struct {
		files, pattern string
		hasWords       func(string) bool
	}{
		{"../turn/*.go", ` Cause += "([a-z-]+)"`, isCause},
		{"../../toolbridge/*.go", `\t(?:repair|slip)\w+ += "([a-z-]+)"`, isMending},
		{"../../proxy/engine/*.go", `(?:\{name:|Recoveries,|Repairs,) "([a-z-]+)"(?:, times|\))`, isMending},
	} {
		paths, _ := filepath.Glob(source.files)
		found := 0
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range regexp.MustCompile(source.pattern).FindAllStringSubmatch(string(text), -1) {
				if found++; !source.hasWords(match[1]) {
					t.Errorf("%s: %q has no words", path, match[1])
				}
			}
		}
		if found < 10 {
			t.Errorf("only %d names were found in %s; has their form changed?", found, source.files)
		}
	}
}

func TestAFixNamesTheProviderOfAModelThatHadNoRoute(t *testing.T) {
	if got := Fix(journal.Attempt{Model: "acme/org/m", Cause: turn.CauseBadKey}); !strings.Contains(got, `"codex-adapter provider add acme"`) {
		t.Error(got)
	}
}
