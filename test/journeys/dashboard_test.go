//go:build unix

package journeys

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
	"codex-adapter/test/browser"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestDashboardShowsWhatCodexDidOverWebSocket(t *testing.T) {
	chromium := harness.Need(t, "chromium")
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	adapter := w.Up()
	w.MustRun("provider", "add", "lab", "--url", lab.BaseURL())
	override(w, settings.Model{InputPrice: new(10.0), CacheReadPrice: new(1.0), OutputPrice: new(1000.0), Fallback: []string{fake.Small}})
	codex := w.AppServer()

	w.ChatGPT.Reply(fake.Raw(`{"type":"codex.rate_limits","rate_limits":{"primary":{"used_percent":38,"window_minutes":300,"reset_at":4000000000}}}`),
		fake.Text("GPT here."), fake.Usage(9000, 0, 20))
	codex.Thread("").Ask("Hello.").Want("GPT here.")
	lab.Reply(fake.Text("One."), fake.Usage(10_000, 0, 100))
	lab.Reply(fake.Text("Two."), fake.Usage(11_000, 10_000, 100))
	lab.Reply(fake.HTTPError(http.StatusPaymentRequired, `{"error":{"message":"Insufficient Balance"}}`))
	w.Runtime.Reply(fake.Text("Three."), fake.Usage(12_000, 0, 50))
	thread := codex.Thread(labModel)
	for _, answer := range []string{"One.", "Two.", "Three."} {
		thread.Ask("Count.").Want(answer)
	}
	awaitTurns(t, w, 4)

	b := browser.Start(t, chromium)
	b.Open(gjson.Get(w.MustRun("dashboard", "--json").Stdout, "url").Str)
	b.Click("[data-range=all]")
	b.Shows("#figures", "Cost ~$0.32+")
	for _, row := range strings.Split(w.MustRun("usage").Stdout, "\n")[1:4] {
		b.Shows("#models", strings.Join(strings.Fields(row), " "))
	}
	b.Shows("#providers li", "lab the last request failed")
	b.Shows("#providers", "GPT 62% of the 5 h quota left")
	b.Shows("#facts", "over websocket")
	b.Shows("#facts", "no credit (HTTP 402) Fix add credit to your account at lab")
	b.Shows("#facts", fake.Small+", served by role-model")
	b.Shows("#turns tbody tr", "cache break: model switch")
	b.Await(`document.querySelectorAll("#turns .why").length === 1`)
	b.Shows("#threads tbody tr", fake.Small+" "+labModel+" 3 ")
	b.InEveryLayout("codex")

	lab.Reply(fake.Text("Four."))
	thread.Ask("Count.").Want("Four.")
	b.Shows("#health", "Healthy")
	adapter.Kill()
	b.Shows("#health", "Not connected")
}
