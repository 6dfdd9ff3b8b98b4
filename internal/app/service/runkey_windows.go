package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"unicode/utf16"

	"golang.org/x/sys/windows/registry"
)

// runKey has Windows start the watcher at login, through a value in the user's own Run key. That needs no
// administrator, as a system service would, and Task Scheduler would take a minute to restart after a crash.
type runKey struct{ Service }

func newRunKey(s Service) runKey { return runKey{s} }

const (
	runPath = `Software\Microsoft\Windows\CurrentVersion\Run`

	// approvalPath is where Task Manager and Settings keep their switch for each value of the Run key.
	approvalPath = `Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run`

	// maxRunLine is the longest command that Windows takes from the Run key.
	maxRunLine = 260
)

// line needs no escapes, because a path on Windows cannot hold a quote.
func (r runKey) line() string {
	return fmt.Sprintf(`"%s" %s --port %d`, watcherBinary(r.Home), WatchCommand, r.Port)
}

// registered reports whether the Run key names the service, and whether that entry is enabled and up to date.
func (r runKey) registered() (present, current bool) {
	run, err := registry.OpenKey(registry.CURRENT_USER, runPath, registry.QUERY_VALUE)
	if err != nil {
		return false, false
	}
	defer run.Close()
	line, _, err := run.GetStringValue(r.Name())
	present = err == nil
	_, err = os.Stat(watcherBinary(r.Home))
	return present, err == nil && line == r.line() && !r.switchedOff()
}

func (r runKey) switchedOff() bool {
	approvals, err := registry.OpenKey(registry.CURRENT_USER, approvalPath, registry.QUERY_VALUE)
	if err != nil {
		return false
	}
	defer approvals.Close()
	state, _, _ := approvals.GetBinaryValue(r.Name()) // no value means on
	return len(state) > 0 && state[0]%2 == 1
}

func (runKey) files() (map[string]string, error) { return nil, nil }

func (r runKey) active(context.Context) bool { return watchers(r.Home) != nil }

// start leaves the rest to the new watcher: it ends the old one, and its adapter asks the old adapter for the port.
func (r runKey) start(context.Context) error {
	if excess := len(utf16.Encode([]rune(r.line()))) - maxRunLine; excess > 0 {
		return fmt.Errorf("the path of %s is %d characters too long for Windows to start a program in it at login; set CODEX_HOME to a shorter one", r.Home, excess)
	}
	if err := writeWatcherBinary(r.Home); err != nil {
		return err
	}
	run, _, err := registry.CreateKey(registry.CURRENT_USER, runPath, registry.SET_VALUE)
	if err == nil {
		defer run.Close()
		err = errors.Join(run.SetStringValue(r.Name(), r.line()), deleteValue(approvalPath, r.Name()))
	}
	if err != nil {
		return fmt.Errorf(`adding %s to HKCU\%s: %w`, r.Name(), runPath, err)
	}
	return r.startFree(watcherBinary(r.Home), WatchCommand, "--port", strconv.Itoa(r.Port))
}

// stop ends only the watcher. The command then asks the adapter to drain, as it does where there is no manager.
func (r runKey) stop(context.Context) (err error) {
	for _, w := range watchers(r.Home) {
		err = errors.Join(err, w.end())
	}
	return err
}

func (r runKey) disable(context.Context) error {
	if err := errors.Join(deleteValue(runPath, r.Name()), deleteValue(approvalPath, r.Name())); err != nil {
		return fmt.Errorf(`removing %s from HKCU\%s: %w`, r.Name(), runPath, err)
	}
	return nil
}

func deleteValue(path, name string) error {
	key, err := registry.OpenKey(registry.CURRENT_USER, path, registry.SET_VALUE)
	if err == nil {
		defer key.Close()
		err = key.DeleteValue(name)
	}
	if errors.Is(err, registry.ErrNotExist) {
		return nil
	}
	return err
}
