//go:build unix

package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/internal/version"
	"codex-adapter/test/fake"
)

// fakeCodex refuses a catalog without models, and has a daemon that always runs.
const fakeCodex = `#!/bin/sh
case "$*" in
--version) echo "codex-cli ${FAKE_VERSION:-` + version.NewestCodex + `}" ;;
"debug models --bundled") echo '{"models":[{"slug":"gpt-6","visibility":"list"}]}' ;;
"debug models") grep -q slug "$CODEX_HOME/catalog.json" || { echo "no models" >&2; exit 1; } ;;
"app-server daemon version") echo '{"status":"running"}' ;;
*"login status") echo "$FAKE_LOGIN"; [ -z "$FAKE_LOGIN" ] ;;
esac
`

// world is a healthy installation, with stand-ins for Codex, the adapter and a provider.
type world struct {
	*testing.T
	Options
	bin      string
	adapter  *httptest.Server
	status   control.Status
	token    string
	hanging  bool
	answers  []func(*turn.Reply)
	requests []string
}

func newWorld(t *testing.T) *world {
	root := t.TempDir()
	w := &world{T: t, bin: filepath.Join(root, "bin"), token: "made-up-token"}
	w.Home, w.Dir = settings.Home(filepath.Join(root, ".codex")), filepath.Join(root, "project", "src")
	w.status = control.Status{Version: version.Adapter, Providers: []provider.Health{{Name: "acme", Models: 1}}}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasSuffix(strings.ToUpper(name), "_PROXY") || strings.HasPrefix(name, "ROLE_MODEL_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", root)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(root, ".config"))
	t.Setenv("PATH", w.bin+":/usr/bin:/bin")
	w.program("codex", fakeCodex)
	systemProxy = func() outbound.SystemProxy { return outbound.SystemProxy{} }
	w.adapter = w.serve(http.HandlerFunc(w.handle))
	provider := w.serve(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(out, `{"data":[{"id":"big","max_model_len":100000}]}`)
	}))
	w.write(w.Home.Settings(), fmt.Sprintf("port = %d\nsecret = 'made-up-secret'\ntoken = %q\ncodex = %q\n"+
		"[native]\nchatgpt_url = %[4]q\napi_url = %[4]q\n[providers.acme]\nurl = '%[4]s/v1'\ndialect = 'chat'\n",
		w.adapter.Listener.Addr().(*net.TCPAddr).Port, w.token, filepath.Join(w.bin, "codex"), provider.URL))
	w.write(w.Home.File("service"), string(service.Foreground))
	w.refresh()
	_, err := configtoml.Apply(w.Home, w.settings(), false)
	w.must(err)
	return w
}

func (w *world) handle(out http.ResponseWriter, r *http.Request) {
	if w.hanging {
		<-r.Context().Done()
	}
	switch r.URL.Path {
	case control.HelloPath:
		_ = json.NewEncoder(out).Encode(control.Greet(w.token, r.FormValue("challenge")))
	case control.ReloadPath:
		w.refresh()
		fallthrough
	case control.StatusPath:
		_ = json.NewEncoder(out).Encode(w.status)
	case "/k/made-up-secret/v1/responses":
		body, _ := io.ReadAll(r.Body)
		if w.requests = append(w.requests, string(body)); !json.Valid(body) || len(w.requests) > len(w.answers) {
			http.Error(out, "no model is called that", http.StatusBadRequest)
			return
		}
		w.answers[len(w.requests)-1](turn.NewReply(stream{out}, "id"))
	}
}

type stream struct{ io.Writer }

func (s stream) Send(event []byte) { fmt.Fprintf(s, "data: %s\n\n", event) }

func (w *world) must(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *world) serve(handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	return server
}

func (w *world) settings() settings.Settings { return install.Open(w.Home).Settings }

func (w *world) refresh() {
	if _, err := catalog.Open(w.Home, w.settings(), &http.Transport{DisableKeepAlives: true}).Refresh(w.Context()); err != nil {
		w.Error(err)
	}
}

func (w *world) read(path string) string {
	data, err := os.ReadFile(path)
	w.must(err)
	return string(data)
}

func (w *world) write(path, text string) { w.must(safefile.Write(path, []byte(text), 0o600)) }
func (w *world) add(path, text string)   { w.write(path, w.read(path)+text) }
func (w *world) use(model string)        { w.add(w.Home.Config(), "model = '"+model+"'\n") }
func (w *world) at(name string) string   { return filepath.Join(string(w.Home), name) }

func (w *world) program(name, script string) {
	w.must(safefile.Write(filepath.Join(w.bin, name), []byte(script), 0o700))
}

// expect wants exactly one finding that is not good news, beginning as "level check" and holding the text after the colon.
func (w *world) expect(want string) {
	w.Helper()
	var got []string
	for _, f := range Run(w.Context(), w.Options) {
		if f.Level == Warning || f.Level == Failed {
			got = append(got, fmt.Sprintf("%s %s: %s; %s", f.Level, f.Check, f.Message, f.Fix))
			if f.Fix == "" {
				w.Errorf("no fix for %+v", f)
			}
		}
	}
	start, text, _ := strings.Cut(want, ": ")
	if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], start+":") || !strings.Contains(got[0], text)) {
		w.Errorf("want %q, got %q", want, got)
	}
}

func TestEachCauseGivesOneFinding(t *testing.T) {
	tests := []struct {
		want  string
		spoil func(*world)
	}{
		{"", func(w *world) { w.use("acme/big") }},
		{"failed codex: npm install", func(w *world) { w.Setenv("PATH", w.bin); w.must(os.Remove(filepath.Join(w.bin, "codex"))) }},
		{"failed codex: reinstall", func(w *world) { w.program("codex", "#!/bin/sh\nexit 1") }},
		{"warning codex: older", func(w *world) { w.Setenv("FAKE_VERSION", "0.99.0") }},
		{"warning codex: newer", func(w *world) { w.Setenv("FAKE_VERSION", "0.1000.0-alpha.1") }},
		{"failed setup: not set up", func(w *world) { w.must(os.RemoveAll(string(w.Home))) }},
		{"failed setup: settings.toml:11", func(w *world) { w.add(w.Home.Settings(), "oops\n") }},
		{"warning setup: last good", func(w *world) {
			w.write(settings.Home(w.Home.File("last-good")).Settings(), w.read(w.Home.Settings()))
			w.add(w.Home.Settings(), "oops\n")
			w.status.SettingsError = "the same cause"
		}},
		{"warning setup: directly", func(w *world) {
			_, err := configtoml.Pause(w.Home, func(string) bool { return false })
			w.must(err)
			w.adapter.Close()
		}},
		{"failed adapter: not running", func(w *world) { w.adapter.Close() }},
		{"failed adapter: another Codex home", func(w *world) { w.token = "another" }},
		{"warning adapter: is 0.0.1", func(w *world) { w.status.Version = "0.0.1" }},
		{"warning adapter: bad bundle", func(w *world) { w.status.SettingsError = "bad bundle" }},
		{"warning adapter: disk full", func(w *world) { w.status.JournalError = "disk full" }},
		{"warning service: out of date", func(w *world) { w.write(w.Home.File("service"), string(service.Systemd)) }},
		{"warning service: nothing restarts it", func(w *world) {
			w.write(w.Home.File("service"), string(service.Systemd))
			w.program("systemctl", "#!/bin/sh\ncase \"$*\" in *is-active*) exit 3;; *show-environment) echo PATH=/bin;; esac")
			w.must(install.Open(w.Home).Service.Start(w.Context()))
		}},
		{"failed catalog: no models", func(w *world) { w.write(w.Home.Catalog(), "{}"); w.status.CatalogError = "the same cause" }},
		{"warning catalog-updates: read-only", func(w *world) { w.status.CatalogError = "read-only" }},
		{"failed config: config.toml:6", func(w *world) { w.add(w.Home.Config(), "oops\n") }},
		{"failed config: config.toml:6: model_provider", func(w *world) { w.add(w.Home.Config(), "model_provider = 'other'\n"); w.use("theirs") }},
		{"failed config: missing or out of date", func(w *world) { w.write(w.Home.Config(), "") }},
		{"warning overrides: --profile work", func(w *world) { w.write(w.at("work.config.toml"), "model_provider = 'other'") }},
		{"", func(w *world) { w.write(w.at("work.config.toml"), "model_provider = 'openai'") }},
		{"warning overrides: model_catalog_json", func(w *world) {
			w.write(filepath.Join(w.Dir, "..", ".git"), "")
			w.write(filepath.Join(w.Dir, "..", ".codex", "config.toml"), "model_provider = 'ignored'\nmodel_catalog_json = 'theirs.json'")
		}},
		{"", func(w *world) { w.write(w.at("app-server-daemon/daemon.pid"), "") }},
		{"warning picker: daemon restart", func(w *world) {
			w.write(w.at("app-server-daemon/daemon.pid"), "")
			w.must(os.Chtimes(w.at("app-server-daemon/daemon.pid"), time.Time{}, time.Now().Add(-time.Hour)))
		}},
		{"warning providers: refused", func(w *world) { w.status.Providers[0].Error = "refused" }},
		{"failed providers: refused", func(w *world) { w.status.Providers[0].Error = "refused"; w.use("acme/big") }},
		{"warning providers: no models", func(w *world) { w.status.Providers[0].Models = 0 }},
		{"failed providers: provider add acme", func(w *world) {
			w.use("acme/big")
			refused := journal.Record{ID: "1", Time: time.Now(), Model: "acme/big", Provider: "acme"}
			refused.Fail(turn.CauseBadKey, 0)
			requests := journal.Open(w.Home.Journal())
			requests.End(refused)
			requests.Close()
		}},
		{"failed providers: still work: acme/big", func(w *world) {
			w.status.Quota = &journal.Quota{UsedPercent: 100, Spent: true, Resets: time.Now().Add(time.Hour)}
		}},
		{"warning login: sign-in screen", func(w *world) { w.Setenv("FAKE_LOGIN", "Not logged in") }},
		{"failed models: acme/gone", func(w *world) { w.use("acme/gone") }},
		{"failed models: provider add deepseek", func(w *world) { w.use("deepseek/flash") }},
		{"failed models: ollama/gemma, cannot call tools", func(w *world) {
			ollama := w.serve(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(out, `{"models":[{"name":"gemma:latest"}],"capabilities":["completion"]}`)
			}))
			w.add(w.Home.Settings(), fmt.Sprintf("[providers.ollama]\nurl = '%s/v1'\n", ollama.URL))
			w.refresh()
			w.use("ollama/gemma")
		}},
		{"warning models: too small", func(w *world) { w.add(w.Home.Settings(), "[models.'acme/big']\nwindow = 4096\n") }},
		{"failed models: too small", func(w *world) { w.add(w.Home.Settings(), "[models.'acme/big']\nwindow = 4096\n"); w.use("acme/big") }},
		{"", func(w *world) { w.add(w.Home.Config(), "agents.default_subagent_model = 'gpt-6'\n") }},
		{"warning sub-agents: models workers acme/big", func(w *world) { w.add(w.Home.Config(), "agents.default_subagent_model = 'acme/big'\n") }},
		{"warning sub-agents: acme/gone, is not in", func(w *world) { w.add(w.Home.Config(), "agents.default_subagent_model = 'acme/gone'\n") }},
		{"warning sub-agents: r.toml:1", func(w *world) {
			w.add(w.Home.Config(), "[agents.reader]\nconfig_file = 'roles/r.toml'\n")
			w.write(w.at("roles/r.toml"), "model = 'acme/big'")
		}},
		{"warning sub-agents: no effort", func(w *world) {
			w.write(filepath.Join(w.Dir, ".codex", "agents", "team", "r.toml"), "model = 'acme/big'\nmodel_reasoning_effort = 'max'")
		}},
		{"warning sub-agents: features.multi_agent_v2 keeps", func(w *world) {
			w.write(w.Home.Settings(), strings.Replace(w.read(w.Home.Settings()), "[native]\n", "[native]\nmulti_agent = 'v1'\n", 1))
			w.add(w.Home.Config(), "features.multi_agent_v2 = true\nagents.default_subagent_model = 'acme/big'\n")
		}},
		{"failed proxy: adds 127.0.0.1 to NO_PROXY", func(w *world) {
			w.Setenv("http_proxy", w.serve(http.NotFoundHandler()).URL)
			w.Setenv("NO_PROXY", "localhost")
		}},
		{"warning proxy: ALL_PROXY", func(w *world) {
			w.write(w.at(".env"), "ALL_PROXY="+w.serve(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{}}).URL)
		}},
		{"", func(w *world) {
			w.Setenv("HTTP_PROXY", w.serve(http.NotFoundHandler()).URL)
			w.write(w.at(".env"), "NO_PROXY='corp, 127.0.0.1'")
		}},
		{"warning proxy: the system's proxy", func(w *world) {
			systemProxy = func() outbound.SystemProxy { return outbound.SystemProxy{HTTP: "gate:1"} }
		}},
		{"failed openai: HTTPS_PROXY", func(w *world) { w.status.OpenAI = map[string]string{"chat.example": "refused"} }},
		{"warning openai: chat.example", func(w *world) { w.status.OpenAI = map[string]string{"chat.example": "refused", "api.example": ""} }},
		{"failed cloudflare: stop --direct", func(w *world) { w.status.Challenged = true }},
		{"warning cloudflare: challenge", func(w *world) { w.status.Challenged = true; w.use("acme/big") }},
		{"warning permissions: settings.toml", func(w *world) { w.must(os.Chmod(w.Home.Settings(), 0o644)) }},
		{"", func(w *world) { w.must(os.Chmod(w.Home.Config(), 0o644)) }},
		{"warning permissions: config.toml", func(w *world) { w.must(os.Chmod(w.Home.Config(), 0o644)); w.must(os.Chmod(string(w.Home), 0o755)) }},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			w := newWorld(t)
			test.spoil(w)
			w.expect(test.want)
		})
	}
	for i, c := range checks {
		for _, need := range c.needs {
			if !slices.ContainsFunc(checks[:i], func(earlier check) bool { return earlier.name == need }) {
				t.Errorf("%s needs %s, which does not precede it", c.name, need)
			}
		}
	}
}

func TestHangsDoNotHoldUpTheOtherChecks(t *testing.T) {
	w := newWorld(t)
	w.hanging = true
	w.program("codex", "#!/bin/sh\nexec sleep 600")
	levels := map[string]Level{}
	for _, f := range Run(t.Context(), w.Options) {
		levels[f.Check] = f.Level
	}
	if levels["codex"] != Warning || levels["adapter"] != Failed || levels["catalog"] != Skipped || levels["config"] != OK {
		t.Errorf("got %v", levels)
	}
}

func TestFixRepairsWhatIsSafe(t *testing.T) {
	w := newWorld(t)
	w.write(w.Home.Config(), "model = 'gpt-6'\n")
	w.must(os.Remove(w.Home.Catalog()))
	w.must(os.Chmod(w.Home.Dir(), 0o755))
	w.Fix = true
	var repaired []string
	for _, f := range Run(t.Context(), w.Options) {
		if f.Repaired {
			repaired = append(repaired, f.Check)
		}
	}
	if !slices.Equal(repaired, []string{"catalog", "config", "permissions"}) || !strings.Contains(w.read(w.Home.Config()), "model = 'gpt-6'") {
		t.Errorf("repaired %v", repaired)
	}
	w.Fix = false
	w.expect("")

	w.Fix = true
	for _, config := range []string{"model_provider = 'other'\n", "# the adapter is down\n"} {
		w.write(w.Home.Config(), config)
		if Run(t.Context(), w.Options); w.read(w.Home.Config()) != config {
			t.Errorf("%q was edited", config)
		}
		w.adapter.Close()
	}
}

func TestLive(t *testing.T) {
	calls := func(kind turn.ItemType, name, arguments string) func(*turn.Reply) {
		return func(r *turn.Reply) {
			r.Call(turn.ToolCall{Type: kind, Name: name, Arguments: arguments})
			r.End(turn.StopFinished, turn.Usage{})
		}
	}
	talks := func(r *turn.Reply) {
		r.Add(turn.Event{Text: turn.Text("Sure!")})
		r.End(turn.StopFinished, turn.Usage{})
	}
	reads := calls(turn.ItemFunctionCall, "read_note", `{"title":"greeting"}`)
	patches := calls(turn.ItemCustomCall, "apply_patch", "*** Begin Patch\n*** Add File: hello.txt\n+"+liveNote+"\n*** End Patch\n")
	for want, answers := range map[string][]func(*turn.Reply){
		"":                                  {reads, patches},
		"failed live-tool: no model is":     {},
		"failed live-tool: did not call":    {talks},
		"failed live-tool: its argument":    {calls(turn.ItemFunctionCall, "read_note", "{}")},
		"failed live-tool: bad key":         {func(r *turn.Reply) { r.Fail(turn.Fault{Message: "bad key"}) }},
		"failed live-tool: broke off":       {func(*turn.Reply) {}},
		"failed live-patch: max_output":     {reads, func(r *turn.Reply) { r.End(turn.StopLength, turn.Usage{}) }},
		"failed live-patch: did not write":  {reads, talks},
		"failed live-patch: that it was as": {reads, calls(turn.ItemCustomCall, "apply_patch", "echo "+liveNote+" > hello.txt")},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.Live, w.answers = true, answers
			if w.expect(want); want == "" && (!strings.Contains(w.requests[1], liveNote) || !strings.Contains(w.requests[1], `"acme/big"`)) {
				t.Errorf("the second request was %s", w.requests[1])
			}
		})
	}
	w := newWorld(t)
	w.Live, w.Model = true, "gpt-6"
	w.expect("failed live-tool: needs a routed model")
}

func TestLiveThroughTheRealAdapter(t *testing.T) {
	w, chat := newWorld(t), fake.NewChat(t)
	chat.Reply(fake.Call("read_note", `{"title":"greeting"}`))
	chat.Reply(fake.Call("apply_patch", `{"input":"*** Begin Patch\n*** Add File: hello.txt\n+`+liveNote+`\n*** End Patch"}`))
	w.add(w.Home.Settings(), fmt.Sprintf("[providers.strict]\nurl = %q\ndialect = 'chat'\n", chat.BaseURL()))
	w.refresh()
	w.adapter.Close()
	in, stopped := install.Open(w.Home), make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { stopped <- in.Serve(ctx, w.settings().Port, false) }()
	defer func() { stop(); w.must(<-stopped) }()
	fake.Eventually(t, "the adapter answers", func() bool { return install.Open(w.Home).Client().Hello(ctx) == nil })
	w.Live, w.Model = true, "strict/"+fake.Coder
	w.expect("")
}
