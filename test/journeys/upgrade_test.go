package journeys

import (
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/app/service"
	"codex-adapter/test/fake"
)

// The last release sets a home up and fills it. This build then takes over with nothing but setup.
func TestUpgradeFromTheLastReleaseLosesNothing(t *testing.T) {
	program := os.Getenv("TEST_OLD_ADAPTER")
	if program == "" {
		t.Skip("TEST_OLD_ADAPTER does not name a build of the last release")
	}
	w := twoSides(t)
	lab := thinkingLab(t, w)
	w.UseManager(service.Detached)
	t.Cleanup(func() { w.Run("uninstall", "--purge") })
	old := func(args ...string) string {
		t.Helper()
		result := w.Spawn(w.Command(program, args...)).Wait()
		if result.Code != 0 {
			t.Fatalf("the old %s: %+v", args, result)
		}
		return result.Stdout
	}
	ownConfig := w.Read(w.CodexHome.Config())
	old("setup")
	w.Write(w.CodexHome.Settings(), w.Read(w.CodexHome.Settings())+"\n# The user's own note.\n[models.\""+labModel+"\"]\nwindow = 50_000\n")
	old("refresh-catalog")

	server := w.AppServer()
	thread := server.Thread(labModel)
	lab.Reply(fake.Text("The first answer."))
	lab.Reply(fake.Text("An old summary."))
	lab.Reply(fake.Thought("An old thought."), searchFor("wombats"))
	thread.Ask(privatePrompt)
	thread.Compact()
	thread.Ask("Look it up.").Want(routedAnswer)
	native := server.Thread("")
	native.Ask("A question for GPT.").Want(gptAnswer)
	server.Close()
	const turns, totals, ids = "#.id", "models.#.[model,turns,input_tokens,output_tokens]", "models.#.[id,window]"
	fake.Eventually(t, "the old journal", func() bool { return gjson.Get(old("requests", "--json"), "#").Int() == 4 })
	before := map[[2]string]string{{"requests", turns}: "", {"usage", totals}: "", {"models", ids}: ""}
	for query := range before {
		before[query] = gjson.Get(old(query[0], "--json"), query[1]).String()
	}
	ownSettings := w.Read(w.CodexHome.Settings())

	w.MustRun("setup")
	w.MustRun("doctor")
	for query, want := range before {
		if got := gjson.Get(w.MustRun(query[0], "--json").Stdout, query[1]).String(); got != want || len(want) < len(labModel) {
			t.Errorf("%s gave %s, and now gives %s", query[0], want, got)
		}
	}
	if got := w.Read(w.CodexHome.Settings()); got != ownSettings {
		t.Errorf("the settings became:\n%s", got)
	}

	w.Exec("resume", thread.ID, "Go on.").WantFailure(keptFromOpenAI)
	wantCompleted(t, w.Exec("resume", native.ID, "Go on."), gptAnswer)
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, privatePrompt, "An old summary.")
	wantCompleted(t, w.Exec("-m", labModel, "resume", thread.ID, "Go on."), routedAnswer)
	sent := lab.Turns()
	wantIn(t, "the resumed thread", string(sent[len(sent)-1].Body), "An old summary.", "An old thought.", fake.HitFor("wombats").URL)

	w.MustRun("uninstall")
	if got := w.Read(w.CodexHome.Config()); got != ownConfig {
		t.Errorf("uninstall left config.toml as:\n%s", got)
	}
	w.MustRun("threads", "detach", "--all")
	wantIn(t, "GPT's request", wantResumesOnGPT(t, w, thread.ID), "An old summary.")
}
