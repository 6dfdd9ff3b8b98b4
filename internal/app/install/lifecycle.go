package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"codex-adapter/configtoml"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/settings"
)

// Started says what Start did.
type Started struct {
	// Already means that the adapter was serving, and was left alone.
	Already bool

	// Server has the port open and is the caller's to run, when there is no service.
	Server *Server

	// Config says what was restored in config.toml after "stop --direct".
	Config configtoml.Result
}

// Start makes the adapter serve, and restores the lines that "stop --direct" removed. With restart, it replaces an adapter
// that is running.
func (in *Installation) Start(ctx context.Context, restart bool) (started Started, err error) {
	unlock, err := in.lock()
	if err != nil {
		return started, err
	}
	defer unlock()
	if err := in.retireFormerService(ctx); err != nil {
		return started, err
	}
	if in.CopyOfOrigin() {
		return started, ErrCopy
	}
	if in.Settings.Secret == "" || in.Settings.Token == "" { // either setup never ran, or the file is broken and Edit reports that
		if err := settings.Edit(in.Home, in.addSecrets); err != nil {
			return started, err
		}
		in.Reread()
		if in.Broken != nil {
			return started, in.Broken
		}
	}
	started.Already = !restart && in.serving(ctx)
	if !started.Already {
		if started.Server, err = in.bringUp(ctx); err != nil {
			return started, err
		}
	}
	if state, _ := in.Config(); state.Paused && !exists(in.Home.Catalog()) {
		if _, _, err := WriteCatalog(ctx, in.Home, in.Settings); err != nil {
			return started, err
		}
	}
	started.Config, err = configtoml.Resume(in.Home, in.Settings)
	return started, err
}

func (in *Installation) bringUp(ctx context.Context) (*Server, error) {
	if err := in.checkPort(ctx, in.Settings.Port); err != nil {
		return nil, err
	}
	defer in.holdSignals()()
	if !in.Service.Background() {
		if err := in.halt(ctx); err != nil {
			return nil, err
		}
		return in.listen(ctx)
	}
	if !exists(service.Binary(in.Home)) { // only setup upgrades it
		if _, err := service.CopyBinary(in.Home); err != nil {
			return nil, err
		}
	}
	return nil, in.launch(ctx)
}

// Stopped says what Stop or Uninstall did.
type Stopped struct {
	WasRunning bool
	Draining   bool // the adapter has closed its port, and exits when its requests are done
	Config     configtoml.Result

	NothingStored bool // the adapter's folder was already gone
	Lingering     service.Lingering
}

// Stop ends the adapter. It leaves config.toml alone, so that no routed thread falls through to OpenAI,
// unless direct is set, which takes our lines out.
func (in *Installation) Stop(ctx context.Context, direct bool) (stopped Stopped, err error) {
	defer in.lockIfAble()()
	if direct {
		if stopped.Config, err = configtoml.Pause(in.Home, in.routed()); err != nil {
			return stopped, err
		}
	}
	stopped.WasRunning = in.running()
	err = errors.Join(in.retireFormerService(ctx), in.halt(ctx))
	stopped.Draining = in.running()
	return stopped, err
}

// Uninstall removes our lines and the service. Settings, keys and caches stay, unless purge.
func (in *Installation) Uninstall(ctx context.Context, purge bool) (stopped Stopped, err error) {
	hadHome := exists(string(in.Home))
	stopped.NothingStored = !exists(in.Home.Dir())
	purge = purge || stopped.NothingStored // taking the lock creates the adapter's folder again, so remove it afterwards
	unlock := in.lockIfAble()
	defer func() {
		unlock()
		if purge && err == nil { // Windows cannot delete a lock that is held
			_ = os.RemoveAll(in.Home.File(commandLock + ".lock"))
			_ = os.Remove(in.Home.Dir())
			if !hadHome {
				_ = os.Remove(string(in.Home))
			}
		}
	}()
	formerErr := in.retireFormerService(ctx) // do this first, since our lines may be the only record of the former home
	if stopped.Config, err = configtoml.Remove(in.Home, in.routed()); err != nil {
		return stopped, err
	}
	if stopped.Config.EndsV1 {
		_ = in.setMultiAgent("") // broken settings must not stop an uninstall
	}
	if in.WSL().otherSide {
		return stopped, errOtherSide
	}
	if err := in.removeService(ctx); err != nil {
		return stopped, errors.Join(formerErr, fmt.Errorf(`the service is not removed: %w; correct that, then run "codex-adapter uninstall" again`, err))
	}
	if purge {
		in.endRequests(ctx)
	}
	if err := errors.Join(formerErr, service.RemoveBinary(in.Home), removeProxyExemption(in.Home)); err != nil {
		return stopped, err
	}
	stopped.Lingering = service.EndLingering(ctx, in.Home)
	if purge {
		return stopped, in.purge()
	}
	if in.Broken == nil { // if settings.toml is broken, its last good copy may hold the only keys
		_ = settings.ForgetLastGood(in.Home)
	}
	stopped.Draining = in.running()
	return stopped, nil
}

// removeService leaves no adapter listening, and none that would start at login.
func (in *Installation) removeService(ctx context.Context) error {
	if err := in.halt(ctx); err != nil { // keep the service's files, so that the next try still finds the service
		return err
	}
	err := in.Service.Forget(ctx)
	in.Service.Kind = ""
	return err
}

// endRequests kills an adapter that is still finishing its requests. After a purge, that adapter would create its journal
// again, and on Windows it would keep its program from being deleted.
func (in *Installation) endRequests(ctx context.Context) {
	if processes(in.Home, alive) != nil {
		in.Say("Ending the requests in flight.")
		signalAll(in.Home, alive, os.Kill)
		waitFor(ctx, grace, func() bool { return !in.running() })
	}
}

func (in *Installation) purge() error {
	entries, err := os.ReadDir(in.Home.Dir())
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, entry := range entries {
		if entry.Name() != commandLock+".lock" {
			err = errors.Join(err, os.RemoveAll(in.Home.File(entry.Name())))
		}
	}
	_ = os.Remove(in.Home.LastHop())
	_ = os.Remove(filepath.Dir(in.Home.LastHop())) // this fails, as it should, if the npm adapter has files there
	return err
}
