package install

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/daemon"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// Server is this process in the role of the home's adapter.
type Server struct {
	in       *Installation
	listener net.Listener
	leave    func()      // releases the locks that mark this process as alive
	closed   atomic.Bool // the port is closed
	current  atomic.Pointer[settings.Settings]
}

// Serve is all that the service does: it serves on port until ctx ends. It never edits config.toml.
// A stand-in serves only until the service's manager can start the service again.
func (in *Installation) Serve(ctx context.Context, port int, standIn bool) error {
	in.Settings.Port, in.Service.Port = port, port
	for variable := range in.Settings.Env {
		_ = os.Unsetenv(variable) // an inherited value would override any key that is stored later
	}
	file := openLog(in.Home)
	server, err := in.listen(ctx)
	if errors.Is(err, syscall.EADDRINUSE) && in.Service.Managed() { // if we exited, the manager would restart us in a loop
		newLogger(in.Settings.Redact, file).Warn("waiting for the port", zap.Error(err))
		for errors.Is(err, syscall.EADDRINUSE) && ctx.Err() == nil && !in.homeGone() {
			time.Sleep(250 * time.Millisecond)
			if canListen(port) {
				server, err = in.listen(ctx)
			}
		}
	}
	if err != nil {
		newLogger(in.Settings.Redact, file).Error("cannot start", zap.Error(err))
		return err
	}
	if standIn {
		go server.handBack(ctx)
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	if in.Service.Background() {
		go in.endWithHome(ctx, in.Service.Pinned(), end)
	}
	return server.serve(ctx, newLogger(server.redact, file), file) // nobody reads a service's standard error
}

// homeGone reports whether the home was deleted or moved. The folder may exist anyway, since the adapter's own
// writes create it again. The home does not count as gone while config.toml names the adapter, because Codex needs it.
func (in *Installation) homeGone() bool {
	paths := []string{in.Home.Settings()}
	if runtime.GOOS != "windows" { // on Windows, a running program is left behind when its folder is deleted
		paths = append(paths, service.Binary(in.Home))
	}
	for _, path := range paths {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	config, err := configtoml.Read(in.Home, in.Settings)
	return err == nil && !config.Present
}

// endWithHome removes the service and ends this process once the home is gone. It looks twice, in case the home is
// only being put back from a copy.
func (in *Installation) endWithHome(ctx context.Context, own service.Service, end func()) {
	for wasGone := false; ctx.Err() == nil; time.Sleep(time.Second) {
		gone := in.homeGone()
		if gone && wasGone {
			// Stopping comes last, since it ends this process. There is no log left to report a failure in.
			ctx := context.WithoutCancel(ctx)
			_ = own.Forget(ctx)
			_ = own.Stop(ctx)
			end()
		}
		wasGone = gone
	}
}

// handBack starts the service as soon as its manager has let go of the old process. The service then takes the port over.
func (s *Server) handBack(ctx context.Context) {
	for done := false; !done && ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		unlock, err := safefile.Lock(s.in.Home.File(commandLock))
		if err != nil {
			continue
		}
		// If a command has stopped this process meanwhile, it has stopped the service too.
		done = s.closed.Load() || !s.in.Service.Active(ctx) && s.in.Service.Start(ctx) == nil
		unlock()
	}
}

func (in *Installation) listen(ctx context.Context) (*Server, error) {
	if in.Settings.Token == "" {
		return nil, errors.Join(in.Broken, errors.New(`the adapter has no usable settings; run "codex-adapter setup"`))
	}
	listener, err := service.Listen(in.Settings.Port)
	// The old adapter serves until this one is ready, so a command that is killed leaves one or the other.
	if err != nil && in.running() && in.Served().Port == in.Settings.Port && in.closePort(ctx, false) == nil {
		listener, err = service.Listen(in.Settings.Port)
	}
	if err != nil {
		return nil, err
	}
	// Other commands use these locks and this file to find the adapter. If a full or read-only disk prevents them, serve
	// anyway, so that GPT keeps working.
	serving := flock.New(in.Home.File(servingLock))
	_ = serving.RLock()
	leaveLife, leavePort := enter(in.Home, alive), enter(in.Home, listening)
	_ = safefile.Write(in.Home.File(portFile), []byte(strconv.Itoa(in.Settings.Port)), 0o600)
	s := &Server{in: in}
	s.listener = stagedListener{listener, func() {
		s.closed.Store(true)
		leavePort()
	}}
	s.leave = func() {
		leaveLife()
		_ = serving.Close()
	}
	return s, nil
}

// Run serves until ctx ends or a command stops it, and then drains. The log is also written to console.
func (s *Server) Run(ctx context.Context, console io.Writer) error {
	file := openLog(s.in.Home)
	return s.serve(ctx, newLogger(s.redact, file, console), console)
}

func (s *Server) redact(line string) string { return s.current.Load().Redact(line) }

func (s *Server) serve(ctx context.Context, log *zap.Logger, bridgeLog io.Writer) error {
	defer s.leave()
	s.current.Store(&s.in.Settings)
	if _, err := s.load(); err != nil {
		log.Warn("serving with the last good settings", zap.Error(err))
	}
	options := daemon.Options{Home: s.in.Home, Listener: s.listener, Settings: *s.current.Load(), Load: s.load, Log: log, BridgeLog: bridgeLog}
	if s.in.Service.Kind == service.Launchd {
		options.KilledAfter = service.LaunchdPatience
	}
	err := daemon.Run(ctx, options)
	if err != nil {
		log.Error("stopped by a fault", zap.Error(err))
	}
	return err
}

// load reads the settings, and keeps a copy of good ones for a later start that finds them broken.
func (s *Server) load() (settings.Settings, error) {
	loaded, err := settings.Load(s.in.Home)
	if err != nil {
		return loaded, err
	}
	loaded.Port = s.in.Settings.Port
	s.current.Store(&loaded)
	settings.KeepLastGood(s.in.Home)
	return loaded, nil
}
