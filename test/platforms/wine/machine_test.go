//go:build wine

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	runKey      = `HKCU\Software\Microsoft\Windows\CurrentVersion\Run`
	approvalKey = `HKCU\Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run`
	versionKey  = `HKLM\Software\Microsoft\Windows NT\CurrentVersion`
	internetKey = `HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings`

	adapterName = "codex-adapter.exe"
	watcherName = "codex-adapterw.exe"
)

// npmShim is the part of npm's batch file that matters.
const npmShim = "@ECHO off\r\nSET dp0=%~dp0\r\n\"node\"  \"%dp0%\\node_modules\\@openai\\codex\\bin\\codex.js\" %*\r\n"

// machine is a world with Windows in it. The adapter runs there. The real Codex for Linux makes the turns, from the
// same home and over the same loopback, as it does under WSL with a mirrored network.
type machine struct {
	*harness.World
	t       *testing.T
	drive   string // C:
	profile string
	server  *harness.Process

	// program is the codex-adapter.exe that the user has.
	program string
}

func built(name string) string { return filepath.Join(harness.Root(), cache, name) }

// windowsPath names a file as Wine's programs see it.
func windowsPath(path string) string { return "Z:" + strings.ReplaceAll(path, "/", `\`) }

func newMachine(t *testing.T) *machine {
	if !harness.Isolated() {
		t.Fatal("this system allows no network namespace")
	}
	syscall.Umask(0o077) // Wine derives a new file's access list from its mode, and not from its folder
	w := harness.New(t)
	m := &machine{World: w, t: t, drive: w.Home + "/wine/drive_c", program: built(adapterName)}
	home := filepath.Join(w.Home, "Zoë & Jo 100%", ".codex")
	m.must(os.Mkdir(filepath.Dir(home), 0o700))
	m.must(os.Rename(string(w.CodexHome), home))
	w.CodexHome, w.Env["CODEX_HOME"] = settings.Home(home), home
	w.Env["WINEPREFIX"], w.Env["WINEDEBUG"], w.Env["WINEDLLOVERRIDES"] = w.Home+"/wine", "-all", "mscoree,mshtml,winemenubuilder.exe="
	w.Env["WINEPATH"] = `C:\npm`

	m.must(os.Mkdir(w.Env["WINEPREFIX"], 0o700))
	// Debian's Wine picks a random folder for the server's socket when a prefix is first used. If the server and the
	// check that waits for it both came first, each could pick its own. This command picks it alone, and finds no server.
	_ = m.Command("wineserver", "--kill=0").Run()
	m.startServer()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Read(w.CodexHome.Log()))
		}
	})
	m.must(w.Command("wine", "wineboot", "--init").Run())
	m.profile = filepath.Join(m.drive, "users", strings.TrimSpace(m.windows("cmd", "/c", "echo %USERNAME%").Stdout))
	m.copy(built("bcryptprimitives.dll"), m.drive+"/windows/system32/bcryptprimitives.dll")
	w.Write(m.drive+"/bundled.json", w.RunCodex("debug", "models", "--bundled").Stdout)
	w.Write(m.drive+"/npm/codex.cmd", npmShim)
	pkg := m.drive + "/npm/node_modules/@openai/codex"
	w.Write(pkg+"/bin/codex.js", "")
	m.copy(built("standin.exe"), pkg+"/node_modules/@openai/codex-win32-x64/vendor/x86_64-pc-windows-msvc/bin/codex.exe")
	return m
}

func (m *machine) startServer() {
	m.server = m.Spawn(m.Command(harness.Need(m.t, "wineserver"), "--foreground", "--persistent"))
	// This runs before Spawn's own clean-up, which would kill the server and leave its processes behind.
	m.t.Cleanup(func() { _ = m.Command("wineserver", "--kill").Run() }) // it acts on this prefix alone
	m.server.Until("Wine's server listens", func() bool { return m.Command("wineserver", "--kill=0").Run() == nil })
}

// reboot ends every process, and logs in again with none of the shell's variables.
func (m *machine) reboot() {
	m.must(m.Command("wineserver", "--kill").Run())
	m.server.Wait()
	if m.status().PID != 0 {
		m.t.Fatal("the adapter has outlived Windows")
	}
	m.startServer()
	login := m.Command("wine", "wineboot")
	login.Env = slices.DeleteFunc(login.Env, func(variable string) bool {
		return strings.HasPrefix(variable, "CODEX_") || strings.HasPrefix(variable, "ROLE_MODEL_")
	})
	m.must(login.Run())
}

// windows runs a Windows program to its end.
func (m *machine) windows(program string, args ...string) harness.Result {
	m.t.Helper()
	cmd := m.Command("wine", append([]string{program}, args...)...)
	cmd.Env = append(cmd.Env, "CODEX_HOME="+windowsPath(string(m.CodexHome)))
	return m.Spawn(cmd).Wait()
}

// want ends the step unless a program ended with this status, and printed each of the parts.
func (m *machine) want(result harness.Result, status int, parts ...string) string {
	m.t.Helper()
	if result.Code != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(result.Output(), part) }) {
		m.t.Fatalf("want status %d and %q; got %d and:\n%s", status, parts, result.Code, result.Output())
	}
	return result.Output()
}

func (m *machine) adapter(args ...string) harness.Result {
	m.t.Helper()
	return m.windows(m.program, args...)
}

func (m *machine) setValue(key, name, kind, data string) {
	m.t.Helper()
	m.want(m.windows("reg", "add", key, "/v", name, "/t", kind, "/d", data, "/f"), 0)
}

// serviceName returns the adapter's value in the Run key, or "".
func (m *machine) serviceName() string {
	for word := range strings.FieldsSeq(m.windows("reg", "query", runKey).Stdout) {
		if strings.HasPrefix(word, "codex-adapter-") {
			return word
		}
	}
	return ""
}

// status is the zero value while no adapter answers.
func (m *machine) status() control.Status {
	status, _ := control.Client{Port: m.Port, Token: settings.Salvage(m.CodexHome).Token}.Status(m.t.Context())
	return status
}

// awaitAdapter waits until an adapter answers that is not the old one.
func (m *machine) awaitAdapter(old control.Status) {
	m.t.Helper()
	fake.Eventually(m.t, "a new adapter answers", func() bool { return m.status().Started.After(old.Started) })
}

// awaitProcesses waits until just so many adapters and watchers are running.
func (m *machine) awaitProcesses(adapters, watchers int) {
	m.t.Helper()
	fake.Eventually(m.t, "the processes settle", func() bool {
		names := m.want(m.windows(built("standin.exe"), "list-processes"), 0, "standin.exe")
		return strings.Count(names, adapterName) == adapters && strings.Count(names, watcherName) == watchers
	})
}

func (m *machine) routedTurn() {
	m.t.Helper()
	m.Runtime.Reply(fake.Text("Routed."))
	m.Exec("-m", fake.Alias, "Hello.").Want("Routed.")
}

// beginTurn leaves a turn in flight. finish lets it go on, and wants it to end without a retry.
func (m *machine) beginTurn(flags ...string) (finish func()) {
	m.t.Helper()
	release, index := make(chan struct{}), len(m.Runtime.Turns())
	m.Runtime.Reply(fake.Text("Slow"), fake.Pause(release), fake.Text(" but whole."))
	turn := m.StartExec(append(flags, "-m", fake.Alias, "Take your time.")...)
	m.Runtime.Turn(index)
	return func() {
		m.t.Helper()
		close(release)
		turn.Turn().Want("Slow but whole.")
	}
}

func (m *machine) copy(from, to string) {
	m.t.Helper()
	data, err := os.ReadFile(from)
	m.must(err)
	m.Write(to, string(data))
}

func (m *machine) wantGone(path string) {
	m.t.Helper()
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		m.t.Fatalf("%s is still there", path)
	}
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}
