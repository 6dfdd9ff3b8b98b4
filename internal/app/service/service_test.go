package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"howett.net/plist"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

var folderNames = []string{"plain", "with space", "100%h", "$HOME ${x}", `it's "quoted"`, `back\slash`, "<a>&amp;", "é=;#[*?]", "new\nline"}

// defined writes the files of a service whose home is in a folder of that name.
func defined(t *testing.T, kind Kind, folder string) (Service, []string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no service manager, and no such folder names")
	}
	root := t.TempDir()
	t.Setenv("HOME", root)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("XDG_RUNTIME_DIR", root)
	s := Service{Kind: kind, Home: settings.Home(filepath.Join(root, folder)), Port: 4321}
	if err := replaceBinary(Binary(s.Home), []byte("#!/bin/sh\n")); err != nil {
		t.Fatal(err)
	}
	files, err := s.manager().files()
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for path, content := range files {
		if err := safefile.Write(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	return s, paths
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs systemd-analyze")
	}
	if _, err := exec.LookPath("systemd-analyze"); err != nil && (os.Getenv("CI") != "true" || runtime.GOOS != "linux") {
		t.Skip(err)
	}
	for _, folder := range folderNames {
		t.Run(folder, func(t *testing.T) {
			s, paths := defined(t, Systemd, folder)
			verify := exec.Command("systemd-analyze", append([]string{"--user", "verify", "--recursive-errors=no"}, paths...)...)
			verify.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug") // prints the units as systemd understood them
			said, err := verify.CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, said)
			}
			for _, want := range []string{"Environment: CODEX_HOME=" + string(s.Home) + "\n", "ListenStream: 127.0.0.1:4321", "TimeoutStopSec: 500ms", "KillMode: process", "SendSIGKILL: no"} {
				if !strings.Contains(string(said), want) {
					t.Errorf("systemd did not read %q", want)
				}
			}
		})
	}
}

func TestExecLine(t *testing.T) {
	for path, want := range map[string]string{
		"/a b/100%/x": `"/a b/100%%/x" "serve"`,
		"/$a/x":       `"/bin/sh" "-c" "exec \"$$0\" \"$$@\"" "/$$a/x" "serve"`,
		`/"a'/x`:      `"/bin/sh" "-c" "exec \"$$0\" \"$$@\"" "/\"a'/x" "serve"`,
	} {
		if got := execLine([]string{path, "serve"}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPlistReadsBack(t *testing.T) {
	for _, folder := range folderNames {
		t.Run(folder, func(t *testing.T) {
			s, paths := defined(t, Launchd, folder)
			data, _ := os.ReadFile(paths[0])
			var agent struct {
				Label                string
				ProgramArguments     []string
				EnvironmentVariables map[string]string
				RunAtLoad            bool
				KeepAlive            struct{ PathState map[string]bool }
				ExitTimeOut          int
			}
			if _, err := plist.Unmarshal(data, &agent); err != nil {
				t.Fatal(err)
			}
			if agent.Label+".plist" != filepath.Base(paths[0]) || !agent.RunAtLoad || !agent.KeepAlive.PathState[Binary(s.Home)] || agent.ExitTimeOut != 60 ||
				!slices.Equal(agent.ProgramArguments, []string{Binary(s.Home), "serve", "--port", "4321"}) ||
				agent.EnvironmentVariables["CODEX_HOME"] != string(s.Home) {
				t.Errorf("read back %+v", agent)
			}
		})
	}
}

func TestEachHomeHasOneName(t *testing.T) {
	home, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(home, link); err != nil {
		t.Skip(err)
	}
	name := func(home string) string { return Service{Home: settings.Home(home)}.Name() }
	if name(home) != name(link) || name(home) == name(t.TempDir()) {
		t.Errorf("the home is %s and its link is %s", name(home), name(link))
	}
	before, inside := name(link), name(filepath.Join(home, "inside"))
	if err := os.Remove(home); err != nil || name(link) != before || name(filepath.Join(link, "inside")) != inside {
		t.Errorf("a deleted home has another name (%v)", err)
	}
}

func TestCopyBinaryCanBeReverted(t *testing.T) {
	home := settings.Home(t.TempDir())
	if err := replaceBinary(Binary(home), []byte("older")); err != nil {
		t.Fatal(err)
	}
	revert, err := CopyBinary(home)
	if err != nil || revert == nil || safefile.Holds(Binary(home), []byte("older")) {
		t.Fatalf("the older copy was not replaced: %v", err)
	}
	if again, err := CopyBinary(home); again != nil || err != nil {
		t.Errorf("a second copy changed something: %v", err)
	}
	if err := revert(); err != nil || !safefile.Holds(Binary(home), []byte("older")) {
		t.Errorf("the older copy did not come back: %v", err)
	}
}

func TestASystemctlThatDoesNothingIsNoManager(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows always has its own kind")
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for reply, want := range map[string]Kind{"Running in chroot, ignoring command": Detached, "PATH=/bin": Systemd} {
		if err := safefile.Write(filepath.Join(dir, "systemctl"), []byte("#!/bin/sh\necho "+reply), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := Detect(t.Context()); got != want {
			t.Errorf("after %q the kind is %s", reply, got)
		}
	}
}
