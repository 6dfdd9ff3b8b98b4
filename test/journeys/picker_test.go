package journeys

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// pickerOf returns what a newly started Codex offers, and its default.
func pickerOf(w *harness.World, flags ...string) (ids []string, standard string) {
	server := w.AppServer(flags...)
	defer server.Close()
	return server.Models()
}

// waitUntilOffered waits for the running adapter to put an id in the catalog, and checks that Codex then offers it.
func waitUntilOffered(t *testing.T, w *harness.World, id string) {
	t.Helper()
	fake.Eventually(t, "the catalog has "+id, func() bool {
		return gjson.Get(w.Read(w.CodexHome.Catalog()), `models.#(slug=="`+id+`")`).Exists()
	})
	if ids, _ := pickerOf(w); !slices.Contains(ids, id) {
		t.Errorf("the picker lacks %s: %q", id, ids)
	}
}

func TestCodexAcceptsAndListsTheCatalog(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	native, standard := pickerOf(w, w.Direct())
	w.Up()

	loaded := w.RunCodex("debug", "models")
	if loaded.Code != 0 {
		t.Fatalf("Codex refuses the catalog: %s", loaded.Stderr)
	}
	for _, model := range w.Runtime.Models() {
		entry := gjson.Get(loaded.Stdout, `models.#(slug=="`+model.ID+`")`)
		if !model.NoEndpoints && (int(entry.Get("context_window").Int()) != model.Window ||
			len(entry.Get("supported_reasoning_levels").Array()) != len(model.Efforts) ||
			entry.Get(`input_modalities.#(=="image")`).Exists() != model.Images) {
			t.Errorf("Codex takes %+v for %s", model, entry.Get("{context_window,supported_reasoning_levels,input_modalities}").Raw)
		}
	}
	ids, now := pickerOf(w)
	gpt := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(native, id) })
	if !slices.Equal(gpt, native) || now != standard {
		t.Errorf("GPT's models were %q with the default %s; now the picker has %q with %s", native, standard, ids, now)
	}
	wantIn(t, "the picker", strings.Join(ids, " "), fake.Alias, fake.Big, fake.Small)
}

func TestSetupKeepsTheDefaultModelUntilUse(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	native, _ := pickerOf(w, w.Direct())
	chosen := native[1]
	w.Configure(`model = "` + chosen + `"`)
	w.ChatGPT.Reply(fake.Text("GPT."))
	w.Runtime.Reply(fake.Text("Routed."))
	w.Up()
	w.Exec("Who is it?").Want("GPT.")
	if got := w.ChatGPT.Turn(0).Model; got != chosen {
		t.Errorf("the default went from %s to %s", chosen, got)
	}
	w.MustRun("use", fake.Alias)
	w.Exec("And now?").Want("Routed.")
}

func TestModelsArriveWhenTheRuntimeStartsLate(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Stop()
	w.ChatGPT.Reply(fake.Text("GPT."))
	w.Runtime.Reply(fake.Text("Late, but here."))
	w.Up()
	w.Exec("Hello.").Want("GPT.")

	w.Runtime.Start()
	waitUntilOffered(t, w, fake.Alias)
	w.Exec("-m", fake.Alias, "Hello.").Want("Late, but here.")
}

func TestNewAliasAppears(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Reply(fake.Text("Old."))
	w.Runtime.Reply(fake.Text("New here."))
	w.Up()
	w.Exec("-m", fake.Alias, "Hello.").Want("Old.") // by now the discovery at start-up is over
	w.Runtime.SetModels(append(w.Runtime.Models(), fake.Model{ID: "team.nightly", Alias: true, Window: 100000, OutputLimit: 8000})...)
	waitUntilOffered(t, w, "team.nightly")
	w.Exec("-m", "team.nightly", "Hello.").Want("New here.")
}

func TestNewGPTModelAppears(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.ChatGPT.Reply(fake.Text("Old."))
	w.ChatGPT.Reply(fake.Text("New."))
	w.Up()
	w.ChatGPT.AddModel("gpt-99")
	w.Exec("Hello.").Want("Old.") // the adapter has no credentials but those of a passing request
	waitUntilOffered(t, w, "gpt-99")
	w.Exec("-m", "gpt-99", "Hello.").Want("New.")
}

func TestPickingARoutedModelInTheTUI(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Greetings from the runtime.")} })
	w.Up()
	ui := w.TUI()
	ui.Submit("/model")
	ui.WaitFor("Select Model")
	screen := ui.WaitFor(fake.Small)
	wantIn(t, "the picker's first screen", screen, fake.Alias, fake.Big, "1. GPT-", "-token window", "price unknown", "sees images", "text only")
	row := regexp.MustCompile(`(\d)\. ` + regexp.QuoteMeta(fake.Small)).FindStringSubmatch(screen)
	ui.Press(row[1])
	ui.WaitFor("Model changed to " + fake.Small)
	ui.Submit("A private greeting")
	ui.WaitFor("Greetings from the runtime.")

	if got := w.Runtime.Turn(0).Model; got != fake.Small {
		t.Errorf("the runtime was asked for %s", got)
	}
	fake.Eventually(t, "the runtime is asked for the title too", func() bool { return len(w.Runtime.Turns()) >= 2 })
	if w.ChatGPT.Saw("A private greeting") {
		t.Error("the prompt reached OpenAI")
	}
}
