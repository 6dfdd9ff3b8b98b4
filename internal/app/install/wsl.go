package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"codex-adapter/internal/app/service"
	"codex-adapter/internal/codex"
	"codex-adapter/internal/settings"
)

// WSL says whether a Desktop app that runs its Codex inside WSL can reach the adapter. That Codex uses the home on
// Windows, but by default has a loopback of its own. The zero value means that there is no such app.
type WSL struct {
	State string
	Fix   string // empty if all is well

	// CutOff means that our lines in config.toml leave Desktop without any model, GPT included.
	CutOff bool

	// otherSide means that the home has an adapter on the side of WSL where this command does not run.
	otherSide bool
}

// errOtherSide is why uninstall leaves a service alone that this side of WSL can neither see nor stop.
var errOtherSide = errors.New(`the service is not removed, because it was set up on the other side of WSL; run "codex-adapter uninstall" there. ` +
	`If that side is gone, "codex-adapter setup --force" lets this side take the home over`)

// WSL returns the state as seen from Windows or from inside WSL, wherever this command runs.
func (in *Installation) WSL() WSL {
	onWindows := runtime.GOOS == "windows"
	desktopHome, profile := string(in.Home), os.Getenv("USERPROFILE")
	if !onWindows {
		desktopHome = codex.WindowsHome()
		profile = filepath.Dir(desktopHome)
	}
	if desktopHome == "" || !codex.DesktopUsesWSL(desktopHome) {
		return WSL{}
	}
	here, _ := os.Stat(string(in.Home))
	if there, _ := os.Stat(desktopHome); !os.SameFile(here, there) {
		return in.adviseOnDesktopHome(settings.Home(desktopHome))
	}
	origin, _ := os.ReadFile(in.Home.File(originFile))
	wsl := WSL{otherSide: service.Recorded(in.Home) && len(origin) > 0 && !filepath.IsAbs(string(origin))}
	switch adapterOnWindows := onWindows != wsl.otherSide; {
	case !adapterOnWindows:
		wsl.State = "Codex Desktop runs Codex in WSL, where the adapter runs too"
	case codex.WSLSharesLoopback(profile):
		wsl.State = "Codex Desktop runs Codex in WSL, whose mirrored network reaches the adapter"
	default:
		wsl.State, wsl.CutOff = "Codex Desktop runs Codex in WSL, which cannot reach an adapter on Windows, so no model would work there", true
		wsl.Fix = `on Windows 11 22H2 or later, put "networkingMode=mirrored" under [wsl2] in %USERPROFILE%\.wslconfig and run "wsl --shutdown"; ` +
			"or switch Desktop's agent environment to Windows; or set the adapter up inside WSL instead, with CODEX_HOME naming this home under /mnt"
	}
	return wsl
}

// adviseOnDesktopHome is for a command inside WSL that works on another home than Desktop's.
func (in *Installation) adviseOnDesktopHome(desktop settings.Home) WSL {
	if config, _ := Open(desktop).Config(); config.Present {
		return WSL{State: fmt.Sprintf("Codex Desktop runs Codex in WSL, with the adapter of its own home, %s", desktop)}
	}
	return WSL{
		State: fmt.Sprintf("Codex Desktop runs Codex in WSL, but with the home %s, so it has no routed models", desktop),
		Fix:   fmt.Sprintf(`set CODEX_HOME to that folder and run "codex-adapter setup --port %d"`, nextFreePort(in.Settings.Port)),
	}
}

// checkWSL keeps setup from breaking a Desktop app that works, and from giving a home two services for one port.
func (s *setup) checkWSL() error {
	config, _ := s.Config()
	switch wsl := s.WSL(); {
	case s.options.Force:
	case wsl.otherSide:
		return errors.New(`this home is shared by Windows and WSL, and its adapter was set up on the other side; run setup there, or first "codex-adapter uninstall" there`)
	case wsl.CutOff && !config.Present:
		return fmt.Errorf("%s.\nTo fix that, %s. If you do not use Desktop, pass --force", wsl.State, wsl.Fix)
	}
	return nil
}
