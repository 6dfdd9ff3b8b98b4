// Package oneshot runs one Codex against an adapter of its own, with no setup and no change to config.toml.
package oneshot

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/app/daemon"
	"codex-adapter/internal/app/install"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// Options describe one run.
type Options struct {
	Home     settings.Home
	Settings settings.Settings
	Codex    string // empty finds it
	Args     []string

	// Warn tells the user of a problem that does not stop the run.
	Warn func(format string, args ...any)
}

// Run gives Codex this process's input, output and signals, and returns its exit status.
func Run(ctx context.Context, o Options) (status int, err error) {
	// Catch signals from the start, so that none ends the process before its files are cleaned up.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)

	s := o.Settings
	if s.Codex, err = install.FindCodex(o.Codex, s.Codex); err != nil {
		return 0, err
	}
	if err := os.MkdirAll(string(o.Home), 0o700); err != nil { // Codex's commands fail until its home exists
		return 0, err
	}
	exemption, err := install.ExemptingVariables(o.Home)
	if err != nil {
		return 0, err
	}
	install.FollowLogin(ctx, o.Home, &s)
	scratch, err := os.MkdirTemp("", "codex-adapter-run-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	private := settings.Home(scratch)
	if err := inherit(private, o.Home); err != nil {
		return 0, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	s.Port, s.Token = listener.Addr().(*net.TCPAddr).Port, rand.Text()
	s.Secret = rand.Text() + rand.Text() // double length, because splitSecret needs each half to be unguessable
	models, err := discover(ctx, private, &s, chosenModel(o.Args), o.Warn)
	if err != nil {
		return 0, err
	}
	invocation, cleanUp, err := wire(o, s, private, models)
	if err != nil {
		return 0, err
	}
	defer cleanUp()
	invocation.Env = append(invocation.Env, exemption...)

	log := zap.NewNop() // log lines would disturb Codex's screen
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error)
	go func() {
		served <- daemon.Run(ctx, daemon.Options{
			Home: private, Shared: o.Home, Listener: listener, Settings: s, Log: log,
		})
	}()
	status, err = invocation.Run(signals)
	stop()
	return status, errors.Join(err, <-served)
}

// inherit copies what the real home knows of models: which ids are routed, and OpenAI's newest list.
func inherit(private, home settings.Home) error {
	names, _ := fs.Glob(os.DirFS(string(home)), filepath.Base(home.Dir())+"/*.json") // fails only on a bad pattern
	for _, name := range append(names, "models_cache.json") {
		data, err := safefile.Read(filepath.Join(string(home), name))
		if data != nil {
			err = safefile.Write(filepath.Join(string(private), name), data, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// discover completes the providers of s and writes the private catalog, which Codex needs before it starts.
// model is the one that the command line names, if any.
func discover(ctx context.Context, private settings.Home, s *settings.Settings, model string, warn func(string, ...any)) (*catalog.Catalog, error) {
	found, err := install.LocalProviders(ctx, *s)
	if err != nil {
		return nil, err
	}
	for _, name := range found {
		s.Providers[name] = settings.Provider{}
	}
	models, _, err := install.WriteCatalog(ctx, private, *s)
	if err != nil {
		return nil, err
	}
	// The user's providers were asked first, because a role-model id may begin with a preset's name too.
	if route := models.Known(model); route == nil || strings.HasPrefix(model, route.Provider.Name+"/") {
		added, err := addPreset(*s, model)
		if added {
			models, _, err = install.WriteCatalog(ctx, private, *s)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, p := range models.Health() {
		if p.Error != "" {
			warn("codex-adapter: %s: %s", p.Name, p.Error)
		}
	}
	return models, nil
}
