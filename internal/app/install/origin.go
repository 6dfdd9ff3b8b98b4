package install

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// originFile holds the path at which the home was last set up. It tells a home that was moved from one that was copied.
const originFile = "origin"

// ErrCopy is why a copy of a home cannot be used as it is.
var ErrCopy = errors.New(`this Codex home is a copy of another and still has its port and secret, so its requests go to that home's adapter; "codex-adapter setup" gives it an adapter of its own`)

func (in *Installation) rememberOrigin() {
	if path, err := filepath.EvalSymlinks(string(in.Home)); err == nil {
		_ = safefile.Update(in.Home.File(originFile), []byte(path), 0o600) // without this file, config.toml and the running adapter still reveal a copy
	}
}

// origin returns where the home was set up, or "" if that is here, unknown, or a path of another system, as under WSL.
func (in *Installation) origin() settings.Home {
	recorded, _ := os.ReadFile(in.Home.File(originFile))
	path := string(recorded)
	if path == "" {
		config, _ := in.Config()
		path = filepath.Dir(filepath.Dir(config.Catalog))
	}
	here, _ := os.Stat(in.Home.Dir())
	there, _ := os.Stat(settings.Home(path).Dir())
	if !filepath.IsAbs(path) || os.SameFile(here, there) {
		return ""
	}
	return settings.Home(path)
}

// CopyOfOrigin reports whether the home where this one was set up still exists, with the same token.
func (in *Installation) CopyOfOrigin() bool {
	origin := in.origin()
	return origin != "" && control.IsCopy(in.Home, origin, in.Settings.Token)
}

// isTwinServing reports whether the adapter on the port serves another home that has this one's secrets. That finds a
// copy whose original cannot be seen from here, such as a host's home that was copied into a container.
func (in *Installation) isTwinServing(ctx context.Context) bool {
	return errors.Is(in.Client().Hello(ctx), control.ErrTwin)
}

// retireFormerService removes the service that the home had before it was moved. It would hold the port for ever.
func (in *Installation) retireFormerService(ctx context.Context) error {
	origin := in.origin()
	if _, err := os.Stat(origin.Settings()); origin == "" || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if former := service.Installed(origin, in.Settings.Port); former.Managed() {
		return errors.Join(former.Stop(ctx), former.Forget(ctx))
	}
	return nil
}

// nextFreePort returns the first port after taken that can be opened, or else taken, which checkPort then reports.
func nextFreePort(taken int) int {
	for port := taken + 1; port <= min(taken+100, 65535); port++ {
		if canListen(port) {
			return port
		}
	}
	return taken
}

// canListen tests a port by listening on it. Connecting to it would make systemd start the service.
func canListen(port int) bool {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}
