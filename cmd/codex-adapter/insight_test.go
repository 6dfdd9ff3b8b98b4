package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/dashboard"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

func TestInsightCommands(t *testing.T) {
	const token = "made-up-token"
	adapter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(control.Greet(token, r.FormValue("challenge")))
	}))
	defer adapter.Close()
	home := settings.Home(t.TempDir())
	t.Setenv("CODEX_HOME", string(home))
	t.Setenv("ROLE_MODEL_CODEX_ADAPTER_PORT", "")
	port := adapter.Listener.Addr().(*net.TCPAddr).Port
	if err := safefile.Write(home.Settings(), fmt.Appendf(nil, "port = %d\ntoken = %q\n", port, token), 0o600); err != nil {
		t.Fatal(err)
	}
	expect := func(command, want string) {
		t.Helper()
		var out strings.Builder
		root := rootCommand()
		root.SetOut(&out)
		root.SetArgs(strings.Fields(command))
		if err := root.Execute(); err != nil {
			fmt.Fprint(&out, "error: ", err)
		}
		if got := out.String(); !strings.Contains(strings.Join(strings.Fields(got), " "), want) ||
			strings.ContainsAny(got, "\x1b\u009b\u202e") || strings.Contains(got, token) && !strings.HasPrefix(command, "dashboard") {
			t.Errorf("%s: want %q, got\n%s", command, want, got)
		}
	}

	expect("requests", "no request has been recorded")
	expect("requests --json", "[]")
	expect("explain", "error: no request has been recorded")
	expect("usage --json", `{ "models": [], "total": { "turns": 0,`)

	w := journal.Open(home.Journal())
	w.End(journal.Record{ID: "OLD", Time: time.Now().Add(-48 * time.Hour), Model: "odd\x1b[2J" + token + "\u009b\u202e", Outcome: journal.Failed})
	w.End(journal.Record{ID: "NEW", Time: time.Now().Add(-time.Hour), Model: "acme/big", Purpose: "title", Outcome: journal.Completed,
		FirstTokenMS: 420, TotalMS: 2500, InputTokens: 12000, CachedTokens: 9000, OutputTokens: 35, CacheBreak: "tools",
		Thread: "t-1", Cost: new(0.2), CostEstimated: true})
	w.Close()
	expect("requests", "acme/big (title) completed 420 ms 2.5 s 12,000 75% 35 ~$0.20 cache break: tools OLD")
	expect("requests --outcome failed --until 1d", "COST OLD")
	expect("requests --model acme/big --thread t-1 --search title", "COST NEW")
	expect("requests --model acme", "no request matches")
	expect("requests --outcome fine", `error: --outcome "fine" is none of`)
	expect("requests --since today --until today", "error: --until")
	expect("requests --json", `"model": "odd\u001b[2J[redacted]\u009b\u202e"`)
	expect("explain", "Cost ~$0.20, estimated")
	expect("requests 1 --json", `"cache_break": "tools" } ]`)
	expect("requests 0", `error: "0" is not a number of requests`)
	expect("explain latest", "Cache break tools changed")
	expect("explain OL", "Outcome failed")
	expect("explain OLD --json", `"turn": { "id": "OLD"`)
	expect("explain NONE", `error: the journal has no request "NONE"`)
	expect("usage", "[redacted] 1 1 - - -")
	expect("usage --since 1d", "PERCENTILE acme/big 1 0 12,000 75% 35 ~$0.20 420 ms 420 ms The first request")
	expect("usage --since 5m", "no request since")
	expect("usage --since soon", "error: --since")
	expect("dashboard --json", fmt.Sprintf(`"url": %q`, dashboard.Link(port, token)))
	expect("doctor acme/big", "error: a model is named only with --live")
	adapter.Close()
	expect("dashboard", "error: the adapter is not running")
}
