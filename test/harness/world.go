package harness

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
)

// World is one user's machine, for one test. Worlds share nothing, so their tests can run in parallel.
//
// In a new world the user is signed in to ChatGPT, ROLE_MODEL_ENDPOINT names Runtime, settings.toml holds Port and
// the addresses of ChatGPT and Search, and the adapter has not been set up.
type World struct {
	Home      string        // HOME
	CodexHome settings.Home // CODEX_HOME
	Work      string        // where programs run
	Bin       string        // an empty folder at the front of PATH, for stand-ins
	Port      int           // the adapter's

	// Env is the whole environment of the programs that start from now on.
	Env map[string]string

	Runtime *fake.Runtime
	ChatGPT *fake.ChatGPT
	Search  *fake.Search

	t testing.TB
}

// codexConfig keeps Codex off the network and free of questions. Its sandbox is off because many containers and
// desktops forbid the namespaces that it needs; the commands that it runs are the tests' own.
const codexConfig = `chatgpt_base_url = %q
cli_auth_credentials_store = "file"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
allow_login_shell = false

[analytics]
enabled = false

[features]
apps = false
plugins = false
shell_snapshot = false
daemon_auto_start = false

[projects.%q]
trust_level = "trusted"
`

// New makes a world.
func New(t testing.TB) *World {
	t.Helper()
	skipIfShort(t, "Codex or the built adapter")
	if os.Getenv(runVariable) == "" {
		t.Fatal("TestMain must call harness.Main")
	}
	// Codex withholds its helper programs from a home in the temporary folder, and would take a work folder
	// inside the repository for part of this project.
	home, err := os.MkdirTemp(os.Getenv(runVariable), "")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	work, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &World{
		t: t, Home: home, CodexHome: settings.Home(filepath.Join(home, ".codex")), Work: work, Bin: filepath.Join(home, "bin"),
		Port: fake.FreePort(t), Runtime: fake.NewRuntime(t), ChatGPT: fake.NewChatGPT(t), Search: fake.NewSearch(t),
	}
	w.Env = w.environment()
	must(t, os.Mkdir(w.Bin, 0o700))
	must(t, os.Mkdir(w.Env["TMPDIR"], 0o700))
	w.Write(w.CodexHome.Config(), fmt.Sprintf(codexConfig, w.ChatGPT.URL+"/backend-api", w.Work))
	w.SignIn(ChatGPTLogin)
	w.EditSettings(func(s *settings.Settings) {
		s.Port, s.Search.URL = w.Port, w.Search.DuckDuckGoURL()
		s.Native.ChatGPTURL, s.Native.APIURL = w.ChatGPT.BackendURL(), w.ChatGPT.APIURL()
	})
	if os.Getenv(codexVariable) != "" {
		w.ChatGPT.SetCatalog(w.bundledCatalog())
	}
	return w
}

func (w *World) environment() map[string]string {
	path := []string{w.Bin, "/usr/bin", "/bin"}
	if codex := os.Getenv(codexVariable); codex != "" {
		path = []string{w.Bin, filepath.Dir(codex), "/usr/bin", "/bin"}
	}
	env := map[string]string{
		"HOME": w.Home, "USERPROFILE": w.Home, "CODEX_HOME": string(w.CodexHome), "TMPDIR": filepath.Join(w.Home, "tmp"),
		"PATH": strings.Join(path, string(os.PathListSeparator)), "SHELL": "/bin/sh", "LANG": "C.UTF-8", "TERM": "xterm-256color",
		"ROLE_MODEL_ENDPOINT":              w.Runtime.URL,
		"CODEX_REFRESH_TOKEN_URL_OVERRIDE": w.ChatGPT.URL + "/oauth/token",
	}
	if !Isolated() { // whatever still has a real host's name goes to a proxy that connects nobody
		env["HTTPS_PROXY"], env["NO_PROXY"] = fake.NewSearch(w.t).URL, "127.0.0.1,localhost"
	}
	return env
}

var bundled struct {
	sync.Mutex
	catalog []byte
}

func (w *World) bundledCatalog() []byte {
	bundled.Lock()
	defer bundled.Unlock()
	if bundled.catalog == nil {
		var err error
		bundled.catalog, err = w.Command(Codex(w.t), "debug", "models", "--bundled").Output()
		must(w.t, err)
	}
	return bundled.catalog
}

// Login is a way of being signed in to Codex.
type Login string

// The logins. Their credentials are those that fake.ChatGPT accepts.
const (
	ChatGPTLogin Login = "chatgpt"
	APIKeyLogin  Login = "apikey"
	NoLogin      Login = "none"
)

// SignIn replaces the login.
func (w *World) SignIn(login Login) {
	w.t.Helper()
	path := filepath.Join(string(w.CodexHome), "auth.json")
	switch login {
	case ChatGPTLogin:
		w.Write(path, fmt.Sprintf(`{"auth_mode":"chatgpt","last_refresh":%q,"tokens":{"account_id":%q,"refresh_token":%q,"id_token":%[4]q,"access_token":%[4]q}}`,
			time.Now().UTC().Format(time.RFC3339), fake.AccountID, fake.RefreshToken, fake.AccessToken))
	case APIKeyLogin:
		w.Write(path, fmt.Sprintf(`{"auth_mode":"apikey","OPENAI_API_KEY":%q}`, fake.APIKey))
	case NoLogin:
		must(w.t, os.RemoveAll(path))
	}
}

// Direct returns the flag for Codex that puts ChatGPT in the place of its built-in address. Use it whenever
// config.toml does not name the adapter, or Codex waits for a network that is not there.
func (w *World) Direct() string {
	return fmt.Sprintf("--config=openai_base_url=%q", w.ChatGPT.BackendURL())
}

// Path resolves a path against the work folder.
func (w *World) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Work, path)
}

// Write writes a file and its folders.
func (w *World) Write(path, text string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.Path(path)), 0o700))
	must(w.t, os.WriteFile(w.Path(path), []byte(text), 0o600))
}

// Read returns a file's text, which is empty if there is no such file.
func (w *World) Read(path string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.Path(path))
	if !os.IsNotExist(err) {
		must(w.t, err)
	}
	return string(data)
}

// Configure adds to Codex's config.toml: at the end if toml begins with a table, and else at the top.
func (w *World) Configure(toml string) {
	w.t.Helper()
	if old := w.Read(w.CodexHome.Config()); strings.HasPrefix(toml, "[") {
		w.Write(w.CodexHome.Config(), old+"\n"+toml+"\n")
	} else {
		w.Write(w.CodexHome.Config(), toml+"\n"+old)
	}
}

// EditSettings changes settings.toml.
func (w *World) EditSettings(change func(*settings.Settings)) {
	w.t.Helper()
	must(w.t, settings.Edit(w.CodexHome, func(s *settings.Settings) error {
		change(s)
		return nil
	}))
}

// Settings returns what settings.toml itself holds, such as the secret and the token.
func (w *World) Settings() (current settings.Settings) {
	w.t.Helper()
	w.EditSettings(func(s *settings.Settings) { current = *s })
	return current
}

// Run runs a command of the adapter to its end.
func (w *World) Run(args ...string) Result {
	w.t.Helper()
	return w.Spawn(w.Command(Adapter(w.t), args...)).Wait()
}

// MustRun is Run for a command that has to succeed.
func (w *World) MustRun(args ...string) Result {
	w.t.Helper()
	result := w.Run(args...)
	if result.Code != 0 {
		w.t.Fatalf("codex-adapter %s exited with %d", strings.Join(args, " "), result.Code)
	}
	return result
}

// Up sets the adapter up without a service, and starts it. The flags are setup's.
func (w *World) Up(flags ...string) *Process {
	w.t.Helper()
	if os.Getenv(noCodexVariable) != withoutCodex {
		Codex(w.t) // setup needs it
	}
	w.MustRun(append([]string{"setup", "--no-service"}, flags...)...)
	return w.Start()
}

// Start runs `codex-adapter start` and waits until it serves. End it with Kill, a signal or the stop command.
func (w *World) Start() *Process {
	w.t.Helper()
	adapter := w.Spawn(w.Command(Adapter(w.t), "start"))
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}
	adapter.Until("the adapter serves", func() bool {
		response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d%s", w.Port, control.HelloPath))
		return err == nil && response.Body.Close() == nil
	})
	return adapter
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
