package journeys

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestGPTOverWebSocket(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.ChatGPT.Reply(fake.Thought("Multiply."), fake.CustomCall("exec", `text((await tools.exec_command({cmd: "echo product=$((6*7))"})).output)`))
		w.ChatGPT.Reply(fake.Text("It is 42."))
		w.Up()
		turn := ask("", "What is six times seven?").Want("It is 42.")

		second := w.ChatGPT.Turn(1)
		wantIn(t, "the command's result", second.Last().Text, "product=42")
		if !second.WebSocket || second.Get("previous_response_id").Str == "" {
			t.Errorf("the second request does not continue the first on its socket: %s", second)
		}
		if got := second.Header.Get("Thread-Id"); got != turn.Thread || second.Header.Get("Originator") == "" {
			t.Errorf("Codex's headers did not all pass: %v", second.Header)
		}
		if len(w.Runtime.Turns()) > 0 {
			t.Error("a GPT turn reached the runtime")
		}
	})
}

func TestGPTWhenOpenAIRefusesTheWebSocket(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.ChatGPT.RefuseUpgrades(http.StatusForbidden) // left to itself, Codex shows five retries for this
		w.ChatGPT.Reply(fake.Text("Over HTTP."))
		w.Up()
		ask("", "Hello.").Want("Over HTTP.")
		if r := w.ChatGPT.Turn(0); r.WebSocket || r.Header.Get("Content-Encoding") != "zstd" {
			t.Errorf("want a zstd body over HTTP; got %s with encoding %q", r, r.Header.Get("Content-Encoding"))
		}
	})
}

func TestGPTOnARoutedSocketWhenOpenAIRefusesItsOwn(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.ChatGPT.RefuseUpgrades(http.StatusForbidden)
	w.Runtime.Reply(fake.Text("Routed."))
	w.ChatGPT.Reply(fake.CustomCall("exec", `text("product=" + 6*7)`))
	w.ChatGPT.Reply(fake.Text("Native."))
	w.Up()
	server := w.AppServer()
	thread := server.Thread(fake.Alias)
	thread.Ask("First.").Want("Routed.")
	_, thread.Model = server.Models()
	thread.Ask("Second.").Want("Native.")
	wantIn(t, "GPT's history", w.ChatGPT.Turn(1).Text(), "First.", "Routed.", "Second.", "product=42")
}

func TestGPTWorksWhileTheRuntimeIsDown(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.ChatGPT.Reply(fake.Text("Still here."))
	w.Up()
	w.Runtime.Stop()
	w.Exec("Hello.").Want("Still here.")
}

// withoutWebSockets puts a gateway that knows no WebSockets between Codex and the adapter.
func withoutWebSockets(t *testing.T, w *harness.World) {
	adapter := fmt.Sprintf("http://127.0.0.1:%d", w.Port)
	target, _ := url.Parse(adapter)
	relay := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ErrorHandler: func(http.ResponseWriter, *http.Request, error) {}}
	gateway := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			rw.WriteHeader(http.StatusUpgradeRequired)
			return
		}
		_ = http.NewResponseController(rw).EnableFullDuplex() // or a quick reply can close the request under the relay
		relay.ServeHTTP(rw, r)
	}))
	t.Cleanup(gateway.Close)
	config := w.Read(w.CodexHome.Config())
	wantIn(t, "config.toml", config, adapter)
	w.Write(w.CodexHome.Config(), strings.Replace(config, adapter, gateway.URL, 1))
}

func TestRoutedOverHTTP(t *testing.T) {
	harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
		w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"echo product=$((6*7))"}`))
		w.Runtime.Reply(fake.Text("It is 42."))
		w.Up()
		withoutWebSockets(t, w)
		ask(fake.Alias, "What is six times seven?").Want("It is 42.")
		wantIn(t, "the command's result", w.Runtime.Turn(1).Last().Text, "product=42")
	})
}

func TestInterruptCancelsTheUpstream(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		overHTTP bool
		model    string
		reply    []fake.Step
	}{
		"in the answer":                {model: fake.Alias, reply: []fake.Step{fake.Text("Once upon"), fake.Hang()}},
		"before the headers":           {model: fake.Alias, reply: []fake.Step{fake.Hang()}},
		"in the answer over HTTP":      {model: fake.Alias, overHTTP: true, reply: []fake.Step{fake.Text("Once upon"), fake.Hang()}},
		"before the headers over HTTP": {model: fake.Alias, overHTTP: true, reply: []fake.Step{fake.Hang()}},
		"of GPT":                       {reply: []fake.Step{fake.Text("Once upon"), fake.Hang()}},
		"of GPT over HTTP":             {overHTTP: true, reply: []fake.Step{fake.Text("Once upon"), fake.Hang()}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			upstream := w.Runtime.Server
			if c.model == "" {
				upstream = w.ChatGPT.Server
			}
			upstream.Reply(c.reply...)
			upstream.Reply(fake.Text("The end."))
			if w.Up(); c.overHTTP {
				withoutWebSockets(t, w)
			}
			server := w.AppServer()
			thread := server.Thread(c.model)
			thread.Begin("Tell a long story.")
			request := upstream.Turn(0)
			if len(c.reply) > 1 {
				server.Until("the text streams in, ahead of the reply's end", func() bool { return len(server.Notifications("item/agentMessage/delta")) > 0 })
			}
			if turn := thread.Interrupt(); turn.Status != "interrupted" {
				t.Errorf("the turn is %s", turn.Status)
			}
			request.WaitForHangUp()
			thread.Ask("Make it short.").Want("The end.")
		})
	}
}

func TestCtrlCOfExecCancelsTheUpstream(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Runtime.Reply(fake.Text("Once upon"), fake.Hang())
	w.Up()
	codex := w.StartExec("-m", fake.Alias, "Tell a long story.")
	request := w.Runtime.Turn(0)
	if err := codex.Signal(os.Interrupt); err != nil {
		t.Skipf("this system cannot interrupt a program: %v", err)
	}
	request.WaitForHangUp()
	if turn := codex.Turn(); turn.Status == "completed" {
		t.Error("the turn is shown as completed")
	}
}

func TestEachLoginKeepsToItsOwnSide(t *testing.T) {
	const private = "the-merger-is-on-tuesday"
	t.Parallel()
	for login, credential := range map[harness.Login]string{harness.ChatGPTLogin: fake.AccessToken, harness.APIKeyLogin: fake.APIKey, harness.NoLogin: ""} {
		t.Run(string(login), func(t *testing.T) {
			harness.ByExecAndAppServer(t, func(t *testing.T, w *harness.World, ask harness.Ask) {
				w.SignIn(login)
				w.Runtime.Reply(fake.Call("exec_command", `{"cmd":"echo `+private+`"}`))
				w.Runtime.Reply(fake.Text("Noted: " + private))
				w.Up()
				ask(fake.Alias, "Remember that "+private).Want("Noted: " + private)
				if credential != "" {
					// The fake checks that the credential came to the right one of OpenAI's two addresses.
					w.ChatGPT.Reply(fake.Text("GPT here."))
					w.Exec("Hello.").Want("GPT here.")
					if !w.ChatGPT.Saw(credential) {
						t.Error("OpenAI never saw its credential")
					}
				}

				if i := slices.IndexFunc([]string{fake.AccessToken, fake.RefreshToken, fake.AccountID, fake.APIKey, w.Settings().Secret}, w.Runtime.Saw); i >= 0 {
					t.Errorf("credential %d reached the runtime", i)
				}
				if i := slices.IndexFunc([]string{private, w.Settings().Secret}, w.ChatGPT.Saw); i >= 0 {
					t.Errorf("private value %d reached OpenAI", i)
				}
				wantUnnamed(t, w, fake.Alias)
			})
		})
	}
}

func TestMistypedModelGoesNowhere(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Up()
	w.Exec("-m", "baseline.remote-ohly", "A private prompt.").WantFailure(fake.Alias)
	if w.ChatGPT.Saw("A private prompt.") || w.Runtime.Saw("A private prompt.") {
		t.Error("the prompt left the adapter")
	}
}
