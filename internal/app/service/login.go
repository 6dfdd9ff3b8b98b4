package service

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// Lingering is what a command did about lingering, which keeps a user's systemd running without a login.
// The zero value means that there was nothing to do.
type Lingering string

// The outcomes.
const (
	LingeringBegun   Lingering = "begun"
	LingeringRefused Lingering = "refused"
	LingeringEnded   Lingering = "ended"
	LingeringKept    Lingering = "kept"
)

// lingerFile exists if it was setup that turned lingering on.
const lingerFile = "linger"

// NeedsLingering reports whether this is an SSH login, and the service would stop when it ends. Codex can outlive that login.
func (s Service) NeedsLingering(ctx context.Context) bool {
	if s.Kind != Systemd || os.Getenv("SSH_CONNECTION") == "" {
		return false
	}
	lingers, _ := loginctl(ctx, "--property=Linger", "--value", "show-user") // without logind there is no lingering
	return lingers == "no"
}

// BeginLingering turns lingering on if it is needed.
func (s Service) BeginLingering(ctx context.Context) Lingering {
	if !s.NeedsLingering(ctx) {
		return ""
	}
	if _, err := loginctl(ctx, "enable-linger"); err != nil {
		return LingeringRefused
	}
	_ = safefile.Write(s.Home.File(lingerFile), nil, 0o600) // at worst it stays on after an uninstall
	return LingeringBegun
}

// EndLingering undoes BeginLingering, once the service is removed. It leaves lingering on for the user's other
// services, which may have come to rely on it.
func EndLingering(ctx context.Context, home settings.Home) Lingering {
	if os.Remove(home.File(lingerFile)) != nil {
		return ""
	}
	dir, _ := unitDir() // this worked during setup
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if enabled, _ := os.ReadDir(filepath.Join(dir, entry.Name())); len(enabled) > 0 && filepath.Ext(entry.Name()) == ".wants" {
			return LingeringKept
		}
	}
	if _, err := loginctl(ctx, "disable-linger"); err != nil {
		return LingeringKept
	}
	return LingeringEnded
}

// LingerCommand returns, in quotes, how an administrator turns lingering on for this user.
func LingerCommand() string {
	name := strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	return fmt.Sprintf(`"sudo loginctl enable-linger %s"`, name)
}

// WhyUnreachable says why Reachable is false.
func (s Service) WhyUnreachable() string {
	if s.Kind == Launchd {
		return "You are not logged in at the Mac itself"
	}
	return "Your systemd runs only while you are logged in"
}

// HowToReach says what the user can do so that the service's manager runs the adapter again.
func (s Service) HowToReach() string {
	if s.Kind == Launchd {
		return "launchd takes over when you log in there"
	}
	return "systemd takes over at your next login, or for good after " + LingerCommand()
}

func loginctl(ctx context.Context, args ...string) (string, error) {
	return askManager(ctx, nil, "loginctl", append(args, strconv.Itoa(os.Getuid()), "--no-ask-password")...)
}
