//go:build wine

package main

import (
	"debug/pe"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
)

// TestLife is one story, because a prefix is slow to make. Each step begins where the last one ended.
func TestLife(t *testing.T) {
	m := newMachine(t)
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"run passes every argument as it is", m.runPassesArguments},
		{"Desktop's newest Codex is found", m.findsNewestCodex},
		{"setup sees Desktop's WSL mode", m.seesWSL},
		{"setup outlives an SSH login", m.setUp},
		{"GPT and routed turns", m.turns},
		{"a crash", m.crash},
		{"a new login", m.login},
		{"a login while the port is busy", m.busyPort},
		{"restart during a turn", m.restart},
		{"two upgrades during a turn", m.upgrade},
		{"the system's proxy", m.systemProxy},
		{"doctor sees open access, a disabled startup app and WSL", m.doctor},
		{"stop during a turn, and start", m.stop},
		{"an adapter that hangs, and damaged files", m.lockOut},
		{"uninstall during a turn", m.uninstall},
		{"upgrade from an earlier release", m.upgradeFromOlder},
		{"the service's own copy purges itself", m.purge},
		{"a home too long for the Run key is refused", m.longHome},
		{"a deleted home ends the service", m.deleteHome},
	} {
		began := time.Now()
		t.Log(step.name)
		step.run()
		t.Logf("    ok after %s", time.Since(began).Round(time.Second))
	}
}

func (m *machine) runPassesArguments() {
	args := []string{"exec", "a&b", "x&echo>ran", `say "hi" | more`, "%PATH% ^ !x!", `C:\dir\`, "", "two\nlines", "Zoë 日本"}
	result := m.adapter(append([]string{"run", "--"}, args...)...)
	m.want(result, 7)
	var got []string
	m.must(json.Unmarshal([]byte(result.Stdout), &got))
	if len(got) < len(args) || !slices.Equal(got[len(got)-len(args):], args) {
		m.t.Fatalf("Codex got %q", got)
	}
	m.copy(built("standin.exe"), m.drive+"/other/hidden.exe")
	m.Write(m.drive+"/other/codex.cmd", `@C:\other\hidden %*`+"\r\n")
	m.want(m.adapter("run", "--codex", `C:\other\codex.cmd`, "--", "x&echo>ran"), 1, "is a batch file")
	m.wantGone(m.Path("ran"))
}

func (m *machine) findsNewestCodex() {
	bin := m.profile + "/AppData/Local/OpenAI/Codex/bin"
	for age, release := range []string{"b", "a", "c"} {
		m.copy(built("standin.exe"), bin+"/"+release+"/codex.exe")
		m.must(os.Chtimes(bin+"/"+release+"/codex.exe", time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	delete(m.Env, "WINEPATH")
	m.want(m.adapter("run", "--", "exec"), 7, `\\bin\\b\\codex.exe`)
	m.Env["WINEPATH"] = `C:\npm`
}

func (m *machine) seesWSL() {
	m.Configure("[desktop]\nrunCodexInWindowsSubsystemForLinux = true")
	before := m.Read(m.CodexHome.Config())
	m.want(m.adapter("setup"), 1, "runs Codex in WSL", "networkingMode=mirrored")
	if m.Read(m.CodexHome.Config()) != before || m.serviceName() != "" {
		m.t.Fatal("the setup that was refused has changed something")
	}
	m.Write(m.profile+"/.wslconfig", "[wsl2]\r\nnetworkingMode=mirrored\r\n")
	m.want(m.adapter("setup"), 1, "Windows 11 22H2")
	for name, value := range map[string]string{"CurrentVersion": "10.0", "CurrentBuild": "22631", "CurrentBuildNumber": "22631"} {
		m.setValue(versionKey, name, "REG_SZ", value)
	}
	m.setValue(versionKey, "CurrentMajorVersionNumber", "REG_DWORD", "10")
	m.setValue(versionKey, "CurrentMinorVersionNumber", "REG_DWORD", "0")
}

func (m *machine) setUp() {
	m.want(m.windows(built("standin.exe"), "as-ssh-login", windowsPath(m.program), "setup"), 0, "Windows startup app", "mirrored network reaches")
	m.awaitProcesses(1, 1)
	m.want(m.windows("reg", "query", runKey), 0, watcherName+`" watch --port `+strconv.Itoa(m.Port))
	watcher, err := pe.Open(m.CodexHome.File("bin/" + watcherName))
	m.must(err)
	defer watcher.Close()
	if subsystem := watcher.OptionalHeader.(*pe.OptionalHeader64).Subsystem; subsystem != pe.IMAGE_SUBSYSTEM_WINDOWS_GUI {
		m.t.Fatalf("the watcher has subsystem %d, so Windows would give it a console", subsystem)
	}
	first := m.status()
	if m.want(m.adapter("setup"), 0, "already set up"); !m.status().Started.Equal(first.Started) {
		m.t.Fatal("a second setup has restarted the adapter")
	}
}

func (m *machine) turns() {
	m.ChatGPT.Reply(fake.Text("From GPT."))
	m.Exec("Hello.").Want("From GPT.")
	m.routedTurn()
	m.want(m.adapter("requests"), 0, fake.Alias)
}

func (m *machine) crash() {
	for range 2 {
		old := m.status()
		m.want(m.windows("taskkill", "/f", "/pid", strconv.Itoa(old.PID)), 0)
		m.awaitAdapter(old)
	}
	m.routedTurn()
	m.want(m.adapter("logs"), 0, "starting the adapter again")
}

func (m *machine) login() {
	m.reboot()
	m.awaitAdapter(control.Status{})
	m.routedTurn()
	first := m.status()
	m.must(m.Command("wine", "wineboot").Run()) // a second login, beside the first
	m.awaitAdapter(first)
	m.awaitProcesses(1, 1)
}

func (m *machine) busyPort() {
	m.want(m.adapter("stop"), 0)
	m.awaitProcesses(0, 0)
	var squatter net.Listener
	fake.Eventually(m.t, "the port is free", func() bool {
		squatter, _ = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(m.Port))
		return squatter != nil
	})
	failures := func() int { return strings.Count(m.Read(m.CodexHome.Log()), "cannot start") }
	before := failures()
	m.must(m.Command("wine", "wineboot").Run())
	fake.Eventually(m.t, "the adapter finds its port busy", func() bool { return failures() > before })
	m.must(squatter.Close())
	m.awaitAdapter(control.Status{})
}

func (m *machine) restart() {
	finish := m.beginTurn()
	m.want(m.adapter("restart"), 0, "requests in flight")
	m.routedTurn()
	m.awaitProcesses(2, 1)
	finish()
	m.awaitProcesses(1, 1)
}

// upgrade goes there and back, so that the second one finds an old program that is still in use.
func (m *machine) upgrade() {
	finish := m.beginTurn()
	m.want(m.windows(built("next.exe"), "setup"), 0)
	if version := m.status().Version; version != nextVersion {
		m.t.Fatalf("version %q serves", version)
	}
	m.want(m.adapter("setup"), 0)
	if m.routedTurn(); m.status().Version == nextVersion {
		m.t.Fatal("the second upgrade has not taken effect")
	}
	finish()
	m.awaitProcesses(1, 1)
}

func (m *machine) systemProxy() {
	const host = "models.example.test" // only the proxy knows where that is
	provider := fake.NewChat(m.t)
	target, err := url.Parse(provider.URL)
	m.must(err)
	var tunnel atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			tunnel.Store(r.Host)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	m.setValue(internetKey, "ProxyServer", "REG_SZ", proxy.Listener.Addr().String())
	m.setValue(internetKey, "ProxyEnable", "REG_DWORD", "1")
	m.EditSettings(func(s *settings.Settings) {
		s.Providers["far"] = settings.Provider{URL: "http://" + host + "/v1"}
		s.Providers["secure"] = settings.Provider{URL: "https://" + host + "/v1"}
	})
	m.want(m.adapter("restart"), 0)
	m.adapter("refresh-catalog") // it reports the tunnel that was refused
	provider.Reply(fake.Text("Through the proxy."))
	m.Exec("-m", "far/"+fake.Coder, "Hello.").Want("Through the proxy.")
	if got := tunnel.Load(); got != host+":443" {
		m.t.Fatalf("the proxy was asked for a tunnel to %v", got)
	}
	m.want(m.adapter("provider", "remove", "far"), 0)
	m.want(m.adapter("provider", "remove", "secure"), 0)
	m.setValue(internetKey, "ProxyEnable", "REG_DWORD", "0")
}

func (m *machine) doctor() {
	const private, running = "only you can read", "windows runs codex-adapter-"
	m.want(m.adapter("doctor", "--all"), 0, private, running)
	m.must(os.Chmod(m.CodexHome.Dir(), 0o755)) // Wine shows this as an entry for Everyone
	m.want(m.adapter("doctor"), 0, "other users have access")
	m.want(m.adapter("doctor", "--fix"), 0, private)
	m.must(os.Chmod(m.CodexHome.Dir(), 0o755))
	m.setValue(approvalKey, m.serviceName(), "REG_BINARY", "030000000000000000000000")
	m.want(m.adapter("doctor"), 0, `run "codex-adapter setup"`)
	m.want(m.adapter("setup", "--rotate-secret"), 0)
	m.want(m.adapter("doctor", "--all"), 0, private, running)

	m.must(os.Rename(m.profile+"/.wslconfig", m.profile+"/aside"))
	m.want(m.adapter("doctor"), 1, "runs Codex in WSL", "networkingMode=mirrored")
	m.must(os.Rename(m.profile+"/aside", m.profile+"/.wslconfig"))
}

func (m *machine) stop() {
	finish := m.beginTurn()
	if m.want(m.adapter("stop"), 0, "Stopped."); m.status().PID != 0 {
		m.t.Fatal("the adapter still answers")
	}
	finish()
	m.awaitProcesses(0, 0)
	m.want(m.windows(built("standin.exe"), "in-closed-job", windowsPath(m.program), "start"), 0, "Serving")
	m.routedTurn()
}

func (m *machine) lockOut() {
	hang := func() { m.want(m.windows(built("standin.exe"), "suspend", strconv.Itoa(m.status().PID)), 0) }
	hang()
	m.want(m.adapter("restart"), 0, "ended by force")
	m.routedTurn()
	m.awaitProcesses(1, 1)

	hang()
	m.Write(m.CodexHome.Settings(), "port = 1\n")
	m.Write(m.CodexHome.File("service"), "damaged")
	m.Env["ROLE_MODEL_CODEX_WEB_SEARCH_MODE"] = "bad"
	m.want(m.adapter("stop", "--direct"), 0, "talks to OpenAI directly")
	m.awaitProcesses(0, 0)
	delete(m.Env, "ROLE_MODEL_CODEX_WEB_SEARCH_MODE")
	m.want(m.adapter("setup"), 0, "They are back")
}

func (m *machine) uninstall() {
	finish := m.beginTurn()
	m.want(m.adapter("uninstall"), 0, "Uninstalled.")
	m.wantGone(m.CodexHome.File("bin"))
	finish()
	m.wantNoService()
	m.reboot()
	m.wantNoService()
}

func (m *machine) wantNoService() {
	m.t.Helper()
	m.awaitProcesses(0, 0)
	if config := m.Read(m.CodexHome.Config()); m.serviceName() != "" || strings.Contains(config, "openai_base_url") {
		m.t.Fatalf("the Run key has %q, and config.toml:\n%s", m.serviceName(), config)
	}
}

func (m *machine) upgradeFromOlder() {
	older := os.Getenv(olderVariable)
	if older == "" {
		m.t.Log("    skipped without -upgrade-from")
		return
	}
	m.must(os.RemoveAll(m.CodexHome.Dir()))
	m.Write(m.CodexHome.Settings(), "port = "+strconv.Itoa(m.Port)+"\n[native]\nchatgpt_url = "+strconv.Quote(m.ChatGPT.BackendURL())+"\napi_url = "+strconv.Quote(m.ChatGPT.APIURL())+"\n")
	m.want(m.windows(older, "setup"), 0)
	// That release writes a path which only Windows can read.
	finish := m.beginTurn("-c", "model_catalog_json="+strconv.Quote(m.CodexHome.Catalog()))
	m.want(m.adapter("setup"), 0, "Windows startup app")
	m.routedTurn()
	finish()
	m.awaitProcesses(1, 1)
}

func (m *machine) purge() {
	m.want(m.adapter("setup"), 0)
	stored := m.Read(m.CodexHome.Settings())
	m.want(m.windows(m.CodexHome.File("bin/"+adapterName), "uninstall", "--purge"), 0, "and deleted")
	m.wantGone(m.CodexHome.Dir())
	m.wantNoService()
	m.Write(m.CodexHome.Settings(), stored) // it has the addresses of the fakes
}

func (m *machine) longHome() {
	usual := m.CodexHome
	m.CodexHome = settings.Home(m.Home + "/" + strings.Repeat("x", 200))
	m.copy(usual.Settings(), m.CodexHome.Settings())
	m.want(m.adapter("setup"), 1, "characters too long")
	m.wantNoService()
	m.CodexHome = usual
}

func (m *machine) deleteHome() {
	m.want(m.adapter("setup"), 0)
	m.windows(built("standin.exe"), "delete-home")
	m.wantNoService()
}
