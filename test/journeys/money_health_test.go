//go:build unix

package journeys

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
	"codex-adapter/test/browser"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestNoCacheHitsAndASpentBudgetAreShown(t *testing.T) {
	chromium := harness.Need(t, "chromium")
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	w.Up()
	w.MustRun("provider", "add", "lab", "--url", lab.BaseURL(), "--daily-budget", "5")
	override(w, settings.Model{InputPrice: new(100.0), CacheReadPrice: new(10.0), OutputPrice: new(0.0), Fallback: []string{fake.Small}})
	thread := w.AppServer().Thread(labModel)
	ask := func(input int) {
		lab.Reply(fake.Text("Read."), fake.Usage(input, 0, 10))
		thread.Ask("Read on.").Want("Read.")
	}
	ask(10_000)
	ask(10_000)
	awaitTurns(t, w, 2)
	wantIn(t, "explain", said(w, "explain"), "the provider reported no cache hit", "10,000 tokens were read again, which cost about $0.90 more")
	ask(20_000)
	awaitTurns(t, w, 3)
	const warning = labModel + " reported no cache hits on 2 requests whose prompt prefix was unchanged: 20,000 tokens were read again, which cost about $1.80 more"
	wantIn(t, "status", said(w, "status"), "Health Healthy", "$4.00 of $5.00 today", warning)
	ask(20_000)
	awaitTurns(t, w, 4)
	const spent = "$6.00 of $5.00 today; " + fake.Small + " answers in place of " + labModel
	wantIn(t, "status", said(w, "status"), "Needs attention", spent)

	release := make(chan struct{})
	w.Runtime.Reply(fake.Pause(release), fake.Text("The fallback here."))
	thread.Begin("Go on.")
	b := browser.Start(t, chromium)
	b.Open(gjson.Get(w.MustRun("dashboard", "--json").Stdout, "url").Str)
	b.Shows("#live", fake.Small+" fallback")
	b.Shows("#providers", spent)
	b.Shows("#providers", "no cache hits on 3 requests")
	close(release)
	thread.Wait().Want("The fallback here.")

	w.MustRun("provider", "add", "lab", "--daily-budget", "10")
	wantIn(t, "status", said(w, "status"), "Health Healthy", "$6.00 of $10.00 today")
}

func TestOnlyItsOwnSettingsClearAProvidersFailure(t *testing.T) {
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	w.Up()
	w.MustRun("provider", "add", "lab", "--url", lab.BaseURL())
	override(w, settings.Model{InputPrice: new(10.0), OutputPrice: new(10.0)})
	thread := w.AppServer().Thread(labModel)
	lab.Reply(fake.Text("Hello."), fake.Usage(10_000, 8000, 10))
	thread.Ask("Hello.").Want("Hello.")
	awaitTurns(t, w, 1)
	for _, command := range []string{"explain", "usage"} {
		wantIn(t, command, said(w, command), "may be too high", "cache_read_price=N")
	}

	lab.Reply(fake.HTTPError(http.StatusPaymentRequired, `{"error":{"message":"Insufficient Balance"}}`))
	thread.Ask("Again.").WantFailure("Insufficient Balance")
	awaitTurns(t, w, 2)
	w.MustRun("models", "set", labModel, "name=Lab", "window=64000")
	w.MustRun("provider", "add", "lab", "--daily-budget", "10")
	wantIn(t, "status", said(w, "status"), "Needs attention", "no credit")
	w.MustRun("provider", "add", "lab", "--header", "X-Account=other")
	wantIn(t, "status", said(w, "status"), "Health Healthy", "not tried again")
}
