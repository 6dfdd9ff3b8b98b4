package install

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"reflect"

	"codex-adapter/internal/codex"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// FindCodex returns the path of Codex. A path that the user named must work; a stored one may have moved.
func FindCodex(named, stored string) (string, error) {
	if _, err := exec.LookPath(named); named != "" && err != nil {
		return "", fmt.Errorf(`there is no Codex program at %s; correct --codex, or install Codex with "npm install -g @openai/codex"`, named)
	}
	path, err := codex.Find(cmp.Or(named, stored))
	if err != nil {
		return "", fmt.Errorf("%w, or name it with --codex PATH", err)
	}
	return path, nil
}

// FollowLogin turns login-free mode on if home has no OpenAI login, and off if it has one. It changes nothing if the user
// chose that mode with --login-free.
func FollowLogin(ctx context.Context, home settings.Home, s *settings.Settings) {
	if s.LoginFree && !s.AwaitsLogin {
		return
	}
	if signedIn, known := codex.SignedIn(ctx, s.Codex, string(home)); known {
		s.LoginFree, s.AwaitsLogin = !signedIn, !signedIn
	}
}

// LocalProviders returns the servers to add to s: those that run on their usual ports, unless the user has named any.
// If none is running it returns role-model, so that role-model's models appear once it starts.
func LocalProviders(ctx context.Context, s settings.Settings) (names []string, err error) {
	for name, p := range s.Providers {
		if name != provider.RoleModel || !reflect.ValueOf(p).IsZero() {
			return nil, nil
		}
	}
	transport, err := outbound.NewTransport(s.Getenv)
	if err != nil {
		return nil, err
	}
	if names = provider.Detect(ctx, transport, provider.Presets(), ""); names == nil {
		names = []string{provider.RoleModel}
	}
	return names, nil
}
