package journeys

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func searchFor(query string) fake.Step {
	return fake.Call("web_search", fmt.Sprintf(`{"query":%q}`, query))
}

func chatGPTSearches(w *harness.World) []*fake.Request {
	return slices.DeleteFunc(w.ChatGPT.Requests(), func(r *fake.Request) bool { return !strings.HasSuffix(r.Path, "/alpha/search") })
}

func wantUnseen(t *testing.T, who string, server *fake.Server, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if server.Saw(text) {
			t.Errorf("%s saw %q", who, text)
		}
	}
}

// wantUnnamed fails the test if OpenAI was told that a routed model is in use. Codex's description of spawn_agent may
// list the model among others, in backticks, which says nothing about the thread.
func wantUnnamed(t *testing.T, w *harness.World, model string) {
	t.Helper()
	for _, r := range w.ChatGPT.Requests() {
		sent := fmt.Sprint(r.Path, r.Query, r.Header) + string(r.Body)
		if strings.Count(sent, model) > strings.Count(sent, "- `"+model+"`: ") {
			t.Errorf("OpenAI saw %q in a request to %s", model, r.Path)
		}
	}
}

func searchesShown(turn harness.Turn) (queries []string) {
	for _, item := range turn.Items {
		if kind := item.Get("type").Str; kind == "web_search" || kind == "webSearch" {
			queries = append(queries, item.Get("query").Str)
		}
	}
	return queries
}

func TestSearchEvidenceSurvivesRestarts(t *testing.T) {
	t.Parallel()
	w, hit := harness.New(t), fake.HitFor("otter habitats")
	w.Runtime.Reply(fake.Text("I will look."), searchFor("otter habitats"), fake.Usage(5000, 0, 50))
	w.Runtime.Reply(fake.Text("Rivers."), fake.Usage(6000, 0, 7))
	w.Runtime.Reply(fake.Text("From the web."))
	adapter := w.Up()
	turn := w.Exec("-m", fake.Alias, "A private question.").Want("Rivers.")
	adapter.Kill()
	w.Start()
	w.AppServer().Resume(turn.Thread, "").Ask("How do you know?").Want("From the web.")

	if shown := searchesShown(turn); !slices.Equal(shown, []string{"otter habitats"}) {
		t.Errorf("Codex showed the searches %q", shown)
	}
	if usage := turn.Events[len(turn.Events)-1].Get("usage.[input_tokens,output_tokens]").Raw; usage != "[6000,7]" {
		t.Errorf("the usage is %s; want the last request's", usage)
	}
	evidence := w.Runtime.Turn(1).Last().Text
	wantIn(t, "the evidence", evidence, hit.Title, hit.URL, hit.Text, "untrusted")
	wantIn(t, "the history after the restarts", w.Runtime.Turn(2).Text(), "I will look.", evidence)
	if asked := len(chatGPTSearches(w)); asked != 1 || len(w.Search.Queries()) > 0 {
		t.Errorf("ChatGPT searched %d times and DuckDuckGo for %q", asked, w.Search.Queries())
	}
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, "A private question", "I will look", fake.Alias, turn.Thread, w.Work)
}

func TestSearchStreamsTextAndRunsInParallel(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	release := make(chan struct{})
	w.ChatGPT.Handle("POST /chatgpt/codex/alpha/search", func(rw http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			fmt.Fprint(rw, `{"output":"A finding."}`)
		case <-r.Context().Done():
		}
	})
	w.Runtime.Reply(fake.Text("Three searches."), searchFor("prices 2025"), searchFor("prices 2026"), searchFor("цены 2026"), searchFor("Prices  2025"))
	w.Runtime.Reply(searchFor("prices 2026"))
	w.Runtime.Reply(fake.Text("Higher."))
	w.Up()
	server := w.AppServer()
	thread := server.Thread(fake.Alias)
	thread.Begin("Compare.")
	searches := func() int { return len(chatGPTSearches(w)) }
	server.Until("the text shows while three searches are under way", func() bool {
		return searches() == 3 && len(server.Notifications("item/agentMessage/delta")) > 0
	})
	close(release)
	turn := thread.Wait().Want("Higher.")

	if found := strings.Count(w.Runtime.Turn(2).Text(), "A finding."); found != 5 || searches() != 3 || len(searchesShown(turn)) != 5 {
		t.Errorf("five calls got %d results from %d searches, and Codex showed %q", found, searches(), searchesShown(turn))
	}
}

func TestSearchBackEnds(t *testing.T) {
	t.Parallel()
	found := fake.HitFor("otters").Text
	for name, c := range map[string]struct {
		login           harness.Login
		backend         string
		live, broken    bool // broken: the first back end fails
		result          string
		chatGPT, engine int // searches
	}{
		"no login":                 {login: harness.NoLogin, result: found, engine: 1},
		"API key":                  {login: harness.APIKeyLogin, result: found, engine: 1},
		"bot challenge":            {login: harness.NoLogin, broken: true, result: "Error: the search failed. DuckDuckGo", engine: 1},
		"ChatGPT fails":            {login: harness.ChatGPTLogin, broken: true, result: "Error: the search failed. ChatGPT", chatGPT: 1},
		"ChatGPT fails while live": {login: harness.ChatGPTLogin, broken: true, live: true, result: found, chatGPT: 1, engine: 1},
		"chosen":                   {login: harness.ChatGPTLogin, backend: "searxng", result: found, engine: 1},
		"chosen fails while live":  {login: harness.ChatGPTLogin, backend: "searxng", broken: true, live: true, result: "Error: the search failed. SearXNG", engine: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, named := harness.New(t), "DuckDuckGo"
			w.SignIn(c.login)
			w.Configure(fmt.Sprintf("web_search = %q", map[bool]string{true: "live", false: "cached"}[c.live]))
			if c.backend != "" {
				named = "SearXNG"
				w.EditSettings(func(s *settings.Settings) { s.Search = settings.Search{Backend: c.backend, URL: w.Search.URL} })
			}
			if c.broken && c.chatGPT > 0 {
				w.ChatGPT.Handle("POST /chatgpt/codex/alpha/search", http.NotFound)
			} else if c.broken {
				w.Search.Challenge()
			}
			w.Runtime.Reply(searchFor("otters"))
			w.Runtime.Reply(fake.Text("Done."))
			wantIn(t, "setup's output", w.MustRun("setup", "--no-service").Output(), named)
			w.Start()
			w.Exec("-s", "read-only", "-m", fake.Alias, "A private question.").Want("Done.") // full access implies live

			wantIn(t, "the result", w.Runtime.Turn(1).Last().Text, c.result)
			if chatGPT, engine := len(chatGPTSearches(w)), len(w.Search.Queries()); chatGPT != c.chatGPT || engine != c.engine {
				t.Errorf("ChatGPT searched %d times and the engine %d; want %d and %d", chatGPT, engine, c.chatGPT, c.engine)
			}
			if offered := w.Runtime.Turn(0).Tool("open_page").Name != ""; offered != c.live {
				t.Errorf("open_page is offered: %t", offered)
			}
			wantUnseen(t, "the engine", w.Search.Server, "A private question", fake.Alias, fake.AccessToken, fake.AccountID, fake.APIKey)
		})
	}
}

func TestSearchWithAKey(t *testing.T) {
	t.Parallel()
	const key = "search-key-made-up-for-tests"
	for backend, reply := range map[string]string{
		"tavily": `{"results":[{"title":"Otters","url":"https://example.com/o","content":"A finding."}]}`,
		"brave":  `{"type":"search","web":{"results":[{"title":"Otters","url":"https://example.com/o","description":"A finding."}]}}`,
	} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.Search.Handle("/keyed", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, reply) })
			w.EditSettings(func(s *settings.Settings) {
				s.Search = settings.Search{Backend: backend, URL: w.Search.URL + "/keyed", Key: key}
			})
			w.Runtime.Reply(searchFor("otters"))
			w.Runtime.Reply(fake.Text("Done."))
			w.Up()
			w.Exec("-m", fake.Alias, "A private question.").Want("Done.")

			wantIn(t, "the result", w.Runtime.Turn(1).Last().Text, "Otters", "https://example.com/o", "A finding.")
			if !w.Search.Saw(key) || !w.Search.Saw("otters") {
				t.Error("the engine did not get the key and the query")
			}
			wantUnseen(t, "the engine", w.Search.Server, "A private question", fake.Alias, fake.AccessToken)
			wantUnseen(t, "OpenAI", w.ChatGPT.Server, key, "otters")
			wantUnseen(t, "the runtime", w.Runtime.Server, key)
		})
	}
}

func TestSearchBesideOtherCallsAndARefusedPage(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.Configure(`web_search = "live"`)
		w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"echo product=$((6*7))"}`), searchFor("otters"),
			fake.Call("open_page", fmt.Sprintf(`{"url":%q}`, w.Search.URL+"/page")))
		w.Runtime.Reply(fake.Text("Done."))
		w.Up()
		ask(fake.Alias, "Do all three.").Want("Done.")

		wantIn(t, "the results", w.Runtime.Turn(1).Text(), "product=42", fake.HitFor("otters").Text, "Error: the page could not be opened", "public")
		wantUnseen(t, "the loopback server", w.Search.Server, "/page")
	})
}

func TestSearchRoundsAreBounded(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Otherwise(func(r *fake.Request) []fake.Step {
		if r.Tool("web_search").Name == "" {
			return []fake.Step{fake.Text(fmt.Sprint("My own answer after ", len(r.Results)))}
		}
		return []fake.Step{searchFor(fmt.Sprint("attempt ", len(r.Results)))}
	})
	w.Up()
	w.Exec("-m", fake.Alias, "Never stop.").Want("My own answer after 6")
	if last := w.Runtime.Turn(6); last.Last().Role != "tool" || last.System != w.Runtime.Turn(0).System {
		t.Errorf("the adapter added words of its own: %s", last)
	}
}

func TestSearchVariables(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Env["ROLE_MODEL_CODEX_WEB_SEARCH_MODE"], w.Env["ROLE_MODEL_CODEX_SEARCH_MODEL"] = "hosted", "gpt-5.5"
	w.Env["ROLE_MODEL_CODEX_SEARCH_TIMEOUT_MS"] = "1000"
	w.ChatGPT.Handle("POST /chatgpt/codex/alpha/search", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	w.Runtime.Reply(searchFor("otters"))
	w.Runtime.Reply(fake.Text("Done."))
	w.Up()
	w.Exec("-s", "read-only", "-m", fake.Alias, "Search.").Want("Done.")

	if first := w.Runtime.Turn(0); !first.Get(`tools.#(type=="web_search")`).Exists() || first.Tool("web_search").Name != "" {
		t.Errorf("the hosted tool was not passed on: %s", first.Get("tools.#.[type,name]").Raw)
	}
	wantIn(t, "the result", w.Runtime.Turn(1).Last().Text, "no answer within 1s")
	wantIn(t, "the search", string(chatGPTSearches(w)[0].Body), `"model":"gpt-5.5"`)
}

func TestCodexsOwnSearchForARoutedModel(t *testing.T) {
	t.Parallel()
	for _, login := range []harness.Login{harness.ChatGPTLogin, harness.NoLogin} {
		t.Run(string(login), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.SignIn(login)
			w.Configure("suppress_unstable_features_warning = true")
			w.Runtime.Reply(fake.Call("web__run", `{"search_query":[{"q":"otters"}]}`))
			w.Runtime.Reply(fake.Text("Done."))
			w.Up("--login-free=false") // Codex has this tool only under its built-in provider
			w.Exec("--enable", "standalone_web_search", "-m", fake.Alias, "A private question.").Want("Done.")

			wantIn(t, "the result", w.Runtime.Turn(1).Last().Text, fake.HitFor("otters").Text)
			if signedIn := login == harness.ChatGPTLogin; w.ChatGPT.Saw("otters") != signedIn || w.Search.Saw("otters") == signedIn {
				t.Error("the query went to the wrong back end")
			}
			wantUnseen(t, "OpenAI", w.ChatGPT.Server, "A private question", fake.Alias)
			wantUnseen(t, "the engine", w.Search.Server, "A private question", fake.Alias)
		})
	}
}

func TestCodexsOwnSearchForGPTIsRelayed(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.ChatGPT.Reply(fake.CustomCall("exec", `text(await tools.web__run({search_query: [{q: "otters"}]}))`))
	w.ChatGPT.Reply(fake.Text("Done."))
	w.Up()
	w.Exec("-m", codeModeGPT, "A public question.").Want("Done.")

	result := w.ChatGPT.Turn(1).Last().Text
	wantIn(t, "the result", result, fake.HitFor("otters").Text)
	wantNotIn(t, "the result", result, "Results from")
	wantIn(t, "the search", string(chatGPTSearches(w)[0].Body), codeModeGPT, "A public question.")
}
