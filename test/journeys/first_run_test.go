package journeys

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/provider"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const (
	exportedKey = "exported-key-4711"
	keyCheck    = `the model "" does not exist` // how a fake refuses the empty request that checks a key
)

// exportKeyOf sets a hosted preset's key variable, and puts a fake that wants that key in the place of its host.
func exportKeyOf(t *testing.T, w *harness.World, name string) fake.Provider {
	preset, _ := provider.PresetOfID(name + "/any")
	var host fake.Provider
	switch preset.Dialect {
	case "anthropic":
		host = fake.NewAnthropic(t).Provider
	case "responses":
		host = fake.NewResponses(t).Provider
	default:
		host = fake.NewChat(t).Provider
	}
	host.RequireKey(exportedKey)
	proxy, certificate := host.Impersonate(t, preset.URL)
	w.Write("host.pem", certificate)
	w.Env[preset.KeyEnv], w.Env["SSL_CERT_FILE"] = exportedKey, w.Path("host.pem")
	w.Env["HTTPS_PROXY"], w.Env["NO_PROXY"] = proxy, "127.0.0.1,localhost"
	return host
}

func wantKeyNotStored(t *testing.T, w *harness.World) {
	t.Helper()
	home := os.DirFS(w.Home)
	_ = fs.WalkDir(home, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := fs.ReadFile(home, path) // Codex may have removed the file meanwhile
			wantNotIn(t, path, string(data), exportedKey)
		}
		return nil
	})
}

func TestRunTakesAnyPresetWithItsKeyVariable(t *testing.T) {
	t.Parallel()
	for _, preset := range provider.Presets() {
		if !strings.HasPrefix(preset.URL, "https:") {
			continue
		}
		t.Run(preset.Name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			host := exportKeyOf(t, w, preset.Name)
			host.Reply(fake.Text("Hello from the preset."))
			run := startRun(t, w, "", "-m", preset.Name+"/"+fake.Coder, "Hello.")
			run.Turn().Want("Hello from the preset.")
			wantNotIn(t, "the warnings", run.Wait().Stderr, "codex-adapter:")
			wantKeyNotStored(t, w)
		})
	}
}

func TestRunTakesOneModelOfAVeryLongList(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.SignIn(harness.NoLogin)
	host := exportKeyOf(t, w, "openrouter")
	models := host.Models()
	for i := range 300 {
		models = append(models, fake.Model{ID: fmt.Sprintf("acme/filler-%d", i)})
	}
	host.SetModels(models...)
	host.Reply(fake.Text("One of many."))
	startRun(t, w, "", "--model=openrouter/"+fake.Coder, "Hello.").Turn().Want("One of many.")
}

func TestAPresetThatIsNotSetUpNamesProviderAdd(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	host := exportKeyOf(t, w, "deepseek")
	wantIn(t, "run without a key", w.Run("run", "--", "exec", "-m", "groq/any", "Hello.").Stderr, "set GROQ_API_KEY", "provider add groq")
	wantIn(t, "setup in a script", w.MustRun("setup", "--no-service").Stdout,
		"DEEPSEEK_API_KEY is set", "codex-adapter provider add deepseek", "codex-adapter models fallback ID")
	w.Start()
	w.Exec("-m", "deepseek/"+fake.Coder, "Hello.").WantFailure("codex-adapter provider add deepseek")
	if len(host.Requests()) > 0 {
		t.Error("the key was used unasked")
	}
	wantKeyNotStored(t, w)
}

func TestSetupOnATerminalOffersProvidersAndAFallback(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	host := exportKeyOf(t, w, "deepseek")
	host.ExpectRefusal(keyCheck)
	w.Env["ANTHROPIC_API_KEY"] = "declined-key-4711"
	ui := w.Terminal(harness.Adapter(t), "setup", "--no-service")
	ui.WaitFor("Add anthropic")
	ui.Press("Enter")
	ui.WaitFor("Add deepseek")
	if len(host.Requests()) > 0 {
		t.Error("the key was used before the user agreed")
	}
	ui.Press("y", "Enter")
	ui.WaitFor("press Enter for none")
	ui.Press("99", "Enter")
	ui.WaitFor(`no model is called "99"`)
	ui.Press("deepseek/"+fake.Coder, "Enter")
	ui.WaitFor("Restart open Codex windows")

	stored := w.Settings()
	if _, added := stored.Providers["anthropic"]; added || !slices.Equal(stored.Native.Fallback, []string{"deepseek/" + fake.Coder}) {
		t.Errorf("the providers are %v, and the fallback is %q", stored.Providers, stored.Native.Fallback)
	}
	wantNotIn(t, "settings.toml", w.Read(w.CodexHome.Settings()), "declined-key")
	w.Start()
	host.Reply(fake.Text("Added in setup."))
	w.Exec("-m", "deepseek/"+fake.Coder, "Hello.").Want("Added in setup.")
}

func TestSetupWithoutALoginMakesAnAcceptedProviderTheDefault(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.SignIn(harness.NoLogin)
	w.Runtime.Stop()
	host := exportKeyOf(t, w, "deepseek")
	host.ExpectRefusal(keyCheck)
	ui := w.Terminal(harness.Adapter(t), "setup", "--no-service")
	ui.WaitFor("Add deepseek")
	ui.Press("yes", "Enter")
	wantNotIn(t, "setup", ui.WaitFor("Restart open Codex windows"), "fallback")
	w.Start()
	host.Reply(fake.Text("The default."))
	w.Exec("Hello.").Want("The default.")
}

func TestLoginFreeSetupFirstSaysThatItHidesThreads(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Up()
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Routed.")} })
	w.ChatGPT.Reply(fake.Text("Made while signed in."))
	server := w.AppServer()
	thread := server.Thread("").Ask("Hello.").Want("Made while signed in.").Thread
	server.Close()
	listed := func() bool {
		server := w.AppServer()
		defer server.Close()
		return strings.Contains(server.Request("thread/list", harness.Params{}).Raw, thread)
	}

	ui := w.Terminal(harness.Adapter(t), "setup", "--login-free")
	wantIn(t, "the notice", ui.WaitFor("Go on?"), "while signed in", "codex resume ID", "--login-free=false")
	ui.Press("n", "Enter")
	if ui.WaitFor("nothing was changed"); w.Settings().LoginFree || !listed() {
		t.Fatal("setup went on without consent")
	}

	said := w.MustRun("setup", "--login-free").Stdout
	if !strings.HasPrefix(said, "Without a login") || listed() {
		t.Errorf("the thread should be hidden, after a notice. Setup said:\n%s", said)
	}
	resumed := w.TUI("resume", thread)
	resumed.WaitFor("Made while signed in.")
	w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Continued.")} })
	resumed.Submit("Go on.")
	resumed.WaitFor("Continued.")
	w.MustRun("setup", "--login-free=false")
	if !listed() {
		t.Error("the thread is not listed again")
	}
}

func TestSixOfManyRoutedModelsAreOnThePickersFirstScreen(t *testing.T) {
	t.Parallel()
	for _, login := range []harness.Login{harness.ChatGPTLogin, harness.APIKeyLogin} {
		t.Run(string(login), func(t *testing.T) {
			t.Parallel()
			w, lab := harness.New(t), fake.NewChat(t)
			w.SignIn(login)
			models := lab.Models()
			for i := range 30 {
				models = append(models, fake.Model{ID: fmt.Sprintf("filler-%d", i)})
			}
			lab.SetModels(models...)
			_, before := pickerOf(w, w.Direct())
			w.Up()
			w.MustRun("provider", "add", "lab", "--url", lab.BaseURL())
			w.MustRun("models", "set", labModel, "window=128000", "input_price=0.28", "output_price=0.42", "modalities=text,image")
			if _, after := pickerOf(w); after != before {
				t.Errorf("the default went from %s to %s", before, after)
			}
			ui := w.TUI()
			ui.Submit("/model")
			screen := ui.WaitFor("8. ")
			wantIn(t, "the first screen", screen, "1. GPT-", "2. GPT-", fake.Alias, fake.Big, fake.Small, labModel,
				"128,000-token window · $0.28/$0.42 per 1M in/out · sees images")
		})
	}
}
