package journeys

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// awaitTurns waits until the journal holds n turns, since Codex may have its answer a moment before.
func awaitTurns(t *testing.T, w *harness.World, n int64) {
	t.Helper()
	fake.Eventually(t, fmt.Sprint("the journal has ", n, " turns"), func() bool {
		return gjson.Get(w.MustRun("usage", "--json").Stdout, "total.turns").Int() == n
	})
}

func said(w *harness.World, args ...string) string {
	return strings.Join(strings.Fields(w.Run(args...).Stdout), " ")
}

func TestEachFailureHasItsExactCauseAndNoneOfItsText(t *testing.T) {
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	w.Up()
	w.MustRun("provider", "add", "lab", "--url", lab.BaseURL())
	thread, turns := w.AppServer().Thread(labModel), int64(0)
	for _, failure := range []struct {
		status         int
		message, cause string
	}{
		{http.StatusPaymentRequired, "Insufficient Balance", "no credit"},
		{http.StatusNotFound, "The model does not exist", "unknown model"},
		{http.StatusBadRequest, "This model does not support tools", "no tool support"},
		{http.StatusUnauthorized, "Incorrect API key provided", "bad key"},
	} {
		lab.Reply(fake.HTTPError(failure.status, `{"error":{"message":"`+failure.message+`. You wrote: PRIVATE"}}`))
		thread.Ask("PRIVATE").WantFailure(failure.message)
		turns++
		awaitTurns(t, w, turns)
		wantIn(t, "explain", said(w, "explain"), "sent to lab", fmt.Sprintf("failed: %s (HTTP %d) Fix ", failure.cause, failure.status))
	}
	wantNotIn(t, "the journal", w.Read(w.CodexHome.Journal()+"/turns.jsonl"), "PRIVATE")
	wantIn(t, "status", said(w, "status"), "Health Needs attention lab the last 4 requests failed", "bad key")
	wantIn(t, "doctor", said(w, "doctor"), "the last 4 requests failed", "provider add lab")

	lab.Reply(fake.Text("Better."))
	thread.Ask("Again.").Want("Better.")
	awaitTurns(t, w, turns+1)
	wantIn(t, "status", said(w, "status"), "Health Healthy")
	wantIn(t, "explain", said(w, "explain"), "served by lab")
}

func TestStatusTellsOfASpentQuotaAfterARestartToo(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	adapter := w.Up()
	resets := time.Now().Add(3 * time.Hour)
	w.ChatGPT.Reply(fake.HTTPError(http.StatusTooManyRequests, fmt.Sprintf(`{"error":{"type":"usage_limit_reached","resets_at":%d}}`, resets.Unix())))
	w.Exec("Hello.").WantFailure("usage limit")
	awaitTurns(t, w, 1)
	parts := []string{"quota spent until", resets.Format("15:04"), "these still work:", fake.Alias, "Desktop may lock", "--login-free"}
	wantIn(t, "status", said(w, "status"), parts...)
	adapter.Kill()
	w.Start()
	wantIn(t, "status after a restart", said(w, "status"), parts...)
	wantIn(t, "doctor after a restart", said(w, "doctor"), parts...)
}

func TestRunAndTheServiceShareCostsAndABudget(t *testing.T) {
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	w.Up()
	w.MustRun("provider", "add", "lab", "--url", lab.BaseURL(), "--daily-budget", "0.3")
	override(w, settings.Model{InputPrice: new(100.0), OutputPrice: new(1000.0)})
	for range 2 {
		lab.Reply(fake.Text("That was 20 cents."), fake.Usage(1000, 0, 100))
	}
	w.Exec("-m", labModel, "Hello.").Want("That was 20 cents.")
	w.MustRun("run", "--", "exec", "--skip-git-repo-check", "-m", labModel, "Hello.")
	awaitTurns(t, w, 2)
	wantIn(t, "usage", said(w, "usage", "--since", "today"), labModel+" 2 0 2,000 0% 200 ~$0.40")
	w.Exec("-m", labModel, "Hello.").WantFailure("codex-adapter provider add lab --daily-budget DOLLARS")
	awaitTurns(t, w, 3)
	wantIn(t, "explain", said(w, "explain"), "nothing was sent to lab", "daily budget spent")
}
