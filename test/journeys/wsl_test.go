//go:build linux

package journeys

import (
	"strings"
	"testing"

	"codex-adapter/test/harness"
)

// Inside WSL, a Windows profile is only a folder on PATH. test/platforms/wine looks from the other side.
func TestCommandsInsideWSLSeeDesktop(t *testing.T) {
	t.Parallel()
	const usesWSL = "[desktop]\nrunCodexInWindowsSubsystemForLinux = true"
	w := harness.New(t)
	wantSaid := func(result harness.Result, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(result.Output(), part) {
				t.Fatalf("%q is missing from:\n%s", part, result.Output())
			}
		}
	}
	path, profile := w.Env["PATH"], w.Path("mnt/c/Users/Jo")
	w.Env["WSL_DISTRO_NAME"], w.Env["PATH"] = "Ubuntu", path+":"+profile+"/AppData/Local/Microsoft/WindowsApps/"
	w.Write(profile+"/.codex/config.toml", usesWSL)
	wantSaid(w.MustRun("setup", "--no-service"), profile+"/.codex, so it has no routed models", "set CODEX_HOME")
	wantSaid(w.Run("doctor"), "so it has no routed models", "set CODEX_HOME")

	// Now the home is Desktop's own.
	w.Env["PATH"] = path + ":" + w.Home + "/AppData/Local/Microsoft/WindowsApps"
	w.Configure(usesWSL)
	wantSaid(w.MustRun("setup"), "where the adapter runs too")

	w.Write(w.CodexHome.File("origin"), `C:\Users\Jo\.codex`)
	wantSaid(w.Run("setup"), "set up on the other side")
	wantSaid(w.Run("doctor"), "cannot reach an adapter on Windows", "networkingMode=mirrored")
	w.Write(w.Home+"/.wslconfig", "[wsl2]\nnetworkingMode=mirrored\n")
	wantSaid(w.Run("doctor", "--all"), "mirrored network reaches the adapter")

	// From here the service on Windows is out of reach, so only the lines go, however often it is tried.
	w.Write(w.CodexHome.File("service"), "windows\n")
	for range 2 {
		result := w.Run("uninstall", "--purge")
		wantSaid(result, "the service is not removed", "other side")
		if result.Code == 0 || w.Read(w.CodexHome.Settings()) == "" || strings.Contains(w.Read(w.CodexHome.Config()), "openai_base_url") {
			t.Fatalf("uninstall from the other side: %+v", result)
		}
	}
	wantSaid(w.Run("setup"), "set up on the other side")
	w.MustRun("setup", "--force", "--no-service")
	w.MustRun("uninstall")
}
