package journeys

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const labModel = "lab/" + fake.Coder

// addWithKey runs `provider add` with a key on its standard input.
func addWithKey(t *testing.T, w *harness.World, key string, args ...string) harness.Result {
	t.Helper()
	cmd := w.Command(harness.Adapter(t), append([]string{"provider", "add", "--key-stdin"}, args...)...)
	cmd.Stdin = strings.NewReader(key + "\n")
	result := w.Spawn(cmd).Wait()
	wantNotIn(t, "the output of provider add", result.Output(), key)
	return result
}

// inEachDialect runs a journey in three worlds, where labModel was added while the adapter was running.
func inEachDialect(t *testing.T, journey func(t *testing.T, w *harness.World, lab fake.Provider)) {
	t.Parallel()
	for dialect, start := range map[string]func(*testing.T) fake.Provider{
		"chat":      func(t *testing.T) fake.Provider { return fake.NewChat(t).Provider },
		"anthropic": func(t *testing.T) fake.Provider { return fake.NewAnthropic(t).Provider },
		"responses": func(t *testing.T) fake.Provider { return fake.NewResponses(t).Provider },
	} {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			w, lab := harness.New(t), start(t)
			w.Up()
			wantIn(t, "provider add", w.MustRun("provider", "add", "lab", "--url", lab.BaseURL(), "--dialect", dialect).Stdout, labModel)
			journey(t, w, lab)
		})
	}
}

// override sets labModel's overrides. The command that follows makes the adapter read them at once.
func override(w *harness.World, model settings.Model) {
	w.EditSettings(func(s *settings.Settings) { s.Models = map[string]settings.Model{labModel: model} })
	w.MustRun("models")
}

func TestToolJourneyInEachDialect(t *testing.T) {
	const thought = "A command and a patch, «both» at once."
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		override(w, settings.Model{Modalities: []string{"text", "image"}, Efforts: []string{"low", "medium", "high"}})
		w.AddMCP("sums")
		lab.Reply(fake.Thought(thought), fake.Text("Starting."),
			fake.Call("apply_patch", `{"input":"*** Begin Patch\n*** Add File: new.txt\n+fresh\n*** End Patch\n"}`),
			fake.Call("exec_command", `{"cmd":"echo product=$((6*7))"}`))
		lab.Reply(fake.Call("tool_search", `{"query":"add numbers picture"}`))
		lab.ReplyWith(func(r *fake.Request) []fake.Step {
			return []fake.Step{fake.Call(r.Tool("get_picture").Name, `{}`), fake.Call(r.Tool("add_numbers").Name, `{"a":19,"b":23}`)}
		})
		lab.Reply(fake.Text("All done."), fake.Usage(5000, 4000, 7))
		turn := w.Exec("-m", labModel, "Use your tools.").Want("All done.")

		last := lab.Turn(3)
		if len(last.Results) != 5 || w.Read("new.txt") != "fresh\n" {
			t.Fatalf("the results are %q, and the file holds %q", last.Results, w.Read("new.txt"))
		}
		wantIn(t, "the command's result", last.Results[1].Text, "product=42")
		wantIn(t, "the MCP server's result", last.Results[4].Text, "sum=42")
		wantIn(t, "the reasoning that Codex showed", shown(turn, "reasoning"), thought)
		wantIn(t, "the usage", turn.Events[len(turn.Events)-1].Raw, `"cached_input_tokens":4000`)
		if !slices.ContainsFunc(last.Messages, func(m fake.Message) bool { return m.Thought == thought && len(m.Calls) == 2 }) {
			t.Errorf("the reasoning did not come back with its two calls: %.2000q", last.Messages)
		}
		if want := "data:image/png;base64," + base64.StdEncoding.EncodeToString(fake.Picture()); !slices.Equal(last.Images, []string{want}) {
			t.Errorf("the model got the images %.100q", last.Images)
		}
	})
}

func TestOverridesReachCodexAndTheProvider(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		override(w, settings.Model{
			Window: 90000, OutputLimit: 4321, Instructions: "You are «terse».", Efforts: []string{"low", "high"},
			Headers: map[string]string{"X-Team": "blue"}, Body: map[string]any{"service_tier": "flex", "temperature": 0.25},
		})
		w.Configure(`model_reasoning_effort = "xhigh"`) // left over from GPT
		lab.Reply(fake.Text("Yes."))
		w.Exec("-m", labModel, "Hello.").Want("Yes.")

		r := lab.Turn(0)
		limit := r.Get("[max_tokens,max_completion_tokens,max_output_tokens].0").Int()
		got := fmt.Sprintln(windowInCatalog(w, labModel), limit, r.Effort, r.Header.Get("X-Team"), r.Get("service_tier"), r.Get("temperature"))
		if want := "90000 4321 high blue flex 0.25\n"; got != want || !strings.HasPrefix(r.System, "You are «terse».") {
			t.Errorf("got %q and the instructions %.60q; want %q", got, r.System, want)
		}

		override(w, settings.Model{Efforts: []string{}})
		lab.Reply(fake.Text("Still yes."))
		w.Exec("-m", labModel, "Hello.").Want("Still yes.")
		if r := lab.Turn(1); r.Effort != "" || r.Header.Get("X-Team") != "" {
			t.Errorf("without overrides, the effort is %q and the header %q", r.Effort, r.Header.Get("X-Team"))
		}
	})
}

func TestFallbackServesOnlyBeforeTheFirstOutput(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		override(w, settings.Model{Fallback: []string{fake.Small}})
		lab.Reply(fake.HTTPError(http.StatusServiceUnavailable, `{"error":{"message":"Overloaded."}}`))
		w.Runtime.Reply(fake.Text("The fallback speaks."))
		lab.Reply(fake.Text("I have be"), fake.Cut())
		lab.Reply(fake.Text("I am back."))
		thread := w.AppServer().Thread(labModel)
		thread.Ask("Hello.").Want("The fallback speaks.")
		fake.Eventually(t, "explain names the fallback", func() bool { return strings.Contains(w.Run("explain").Stdout, fake.Small) })
		if turn := thread.Ask("Again."); turn.Answer != "I am back." || len(w.Runtime.Turns()) != 1 {
			t.Errorf("want Codex's own retry; got %q after %d turns of the fallback", turn.Answer, len(w.Runtime.Turns()))
		}
	})
}

func TestProviderWithAKeyComesAndGoes(t *testing.T) {
	const key, model = "the-right-key", "openrouter/" + fake.Coder
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	lab.RequireKey(key)
	lab.Handle("GET /v1/models", func(rw http.ResponseWriter, _ *http.Request) { // OpenRouter shows its list to anyone
		fmt.Fprintf(rw, `{"data":[{"id":%q},{"id":"unwanted"}]}`, fake.Coder)
	})
	lab.Handle("GET /v1/key", func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			rw.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(rw, `{}`)
	})
	w.Up()
	args := []string{"openrouter", "--url", lab.BaseURL(), "--model", fake.Coder}
	if refused := addWithKey(t, w, "a-wrong-key", args...); refused.Code == 0 || w.Settings().Providers["openrouter"].URL != "" {
		t.Fatalf("a wrong key passed: %s", refused.Output())
	}
	wantNotIn(t, "provider add", addWithKey(t, w, key, args...).Output(), "unwanted")
	lab.Reply(fake.Text("Paid for."))
	thread := w.Exec("-m", model, "Hello.").Want("Paid for.").Thread

	w.MustRun("provider", "remove", "openrouter")
	if turn := w.Exec("resume", thread, "-m", model, "A private question."); w.ChatGPT.Saw("private question") || w.Runtime.Saw(key) {
		t.Error("the thread or the key went elsewhere")
	} else {
		turn.WantFailure("provider add openrouter")
	}
}

func TestBadEditKeepsTheLastGoodSettings(t *testing.T) {
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	w.Up()
	w.MustRun("provider", "add", "lab", "--url", lab.BaseURL())
	good := w.Read(w.CodexHome.Settings()) + fmt.Sprintf("\n[models.%q]\n", labModel)
	place := fmt.Sprintf("settings.toml:%d", strings.Count(good, "\n")+1)
	for _, edit := range []string{`window = "large`, `window = "large"`, `widnow = 50000`, `window = -1`} {
		w.Write(w.CodexHome.Settings(), good+edit+"\n")
		for _, command := range []string{"status", "doctor", "models"} {
			wantIn(t, command+" after "+edit, w.Run(command).Output(), place)
		}
	}
	fake.Eventually(t, "the adapter has seen the edit", func() bool { return strings.Contains(w.Run("logs").Output(), place) })
	lab.Reply(fake.Text("Still here."))
	w.Exec("-m", labModel, "Hello.").Want("Still here.")

	w.Write(w.CodexHome.Settings(), good+"window = 50000\n")
	fake.Eventually(t, "the mended edit is in effect", func() bool { return windowInCatalog(w, labModel) == 50000 })
	wantNotIn(t, "status", w.MustRun("status").Output(), place)
}

// This test is not parallel, so no other world can find its servers.
func TestSetupFindsLocalServers(t *testing.T) {
	if !harness.Isolated() {
		t.Skip("the usual ports are not this test's to use")
	}
	for port, pages := range map[string]map[string]string{
		"11434": {"/api/version": `{"version":"0.24.0"}`, "/api/tags": `{"models":[{"name":"qwen:8b","digest":"d"}]}`,
			"/api/show": `{"capabilities":["completion","tools"]}`, "/api/ps": `{"models":[{"name":"qwen:8b","context_length":40000}]}`},
		"1234": {"/api/v1/models": `{"models":[{"type":"llm","key":"gemma","loaded_instances":[{"config":{"context_length":50000}}]}]}`},
		"8000": {"/v1/models": `{"data":[{"id":"org/big","owned_by":"vllm","max_model_len":60000}]}`},
		"3456": {"/v1/models": `{"data":[{"id":"stranger"}]}`}, // some other program has role-model's port
	} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if pages[r.URL.Path] == "" {
				rw.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(rw, pages[r.URL.Path])
		}))
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		server.Listener.Close()
		server.Listener = listener
		server.Start()
		t.Cleanup(server.Close)
	}
	w := harness.New(t)
	delete(w.Env, "ROLE_MODEL_ENDPOINT")
	startLlama(t, w, 8080, tinyModel(tinyAnswer), "-c", "32768", "-np", "1")
	w.Up()
	for id, want := range map[string]int64{"ollama/qwen:8b": 40000, "lm-studio/gemma": 50000, "vllm/org/big": 60000, "llama.cpp/tiny": 32768} {
		if got := windowInCatalog(w, id); got != want {
			t.Errorf("the window of %s is %d; want %d", id, got, want)
		}
	}
	wantNotIn(t, "the providers", w.MustRun("provider", "list").Output(), "role-model")
	w.Exec("-m", "llama.cpp/tiny", "Hello.").Want(tinyAnswer)
}

func TestLoginFree(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.SignIn(harness.NoLogin)
	original := w.Read(w.CodexHome.Config())
	w.Runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("No account needed.")} })
	wantIn(t, "setup", w.MustRun("setup", "--no-service", "--login-free").Stdout, "codex-adapter use")
	w.Start()
	w.MustRun("use", fake.Alias)
	w.Exec("Hello.").Want("No account needed.")
	ui := w.TUI()
	ui.Submit("Hello there")
	ui.WaitFor("No account needed.")
	if doctor := w.Run("doctor", "--json"); !gjson.Get(doctor.Stdout, "ok").Bool() {
		t.Errorf("doctor finds fault: %s", doctor.Output())
	}

	wantIn(t, "uninstall", w.MustRun("uninstall").Output(), "Threads that need the adapter: 2", "threads detach --all")
	wantNotIn(t, "config.toml", w.Read(w.CodexHome.Config()), "model_provider", fake.Alias)
	wantIn(t, "config.toml", w.Read(w.CodexHome.Config()), original)
	if auth := w.Read(string(w.CodexHome) + "/auth.json"); auth != "" || len(w.ChatGPT.Turns()) > 0 {
		t.Errorf("auth.json holds %q, and OpenAI got %q", auth, w.ChatGPT.Turns())
	}
}

// Gemini signs its calls, and refuses a history in which they have lost their signatures.
func TestSignaturesOfEveryKindOfCallSurviveCodex(t *testing.T) {
	t.Parallel()
	w, chat := harness.New(t), fake.NewChat(t)
	w.EditSettings(func(s *settings.Settings) {
		s.Providers = map[string]settings.Provider{"lab": {URL: chat.BaseURL(), Dialect: "chat"}}
	})
	w.AddMCP("sums")
	for name, arguments := range map[string]string{
		"exec_command": `{"cmd":"true"}`,
		"apply_patch":  `{"input":"*** Begin Patch\n*** Add File: a\n+t\n*** End Patch"}`,
		"tool_search":  `{"query":"add"}`,
	} {
		call := fmt.Sprintf(`{"index":0,"id":"x","function":{"name":%q,"arguments":%q},"extra_content":{"google":{"thought_signature":"signed %[1]s"}}}`, name, arguments)
		chat.Reply(fake.Raw(`data: {"choices":[{"delta":{"tool_calls":[`+call+`]},"finish_reason":"tool_calls"}]}`+"\n\n"), fake.Cut())
	}
	chat.Reply(fake.Text("Done."))
	chat.Reply(fake.Text("Again."))
	w.Up()
	thread := w.Exec("-m", labModel, "Go.").Want("Done.").Thread
	w.Exec("resume", thread, "-m", labModel, "Go on.").Want("Again.")
	wantIn(t, "the resumed history", string(chat.Turn(4).Body), "signed exec_command", "signed apply_patch", "signed tool_search")
}
