// Package service keeps the adapter running in the background: under systemd, under launchd, from Windows's Run key, or as a detached process.
package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// Kind says what keeps the adapter running. The zero value means that setup has not chosen.
type Kind string

// The kinds.
const (
	Systemd    Kind = "systemd"
	Launchd    Kind = "launchd"
	Detached   Kind = "detached"
	Foreground Kind = "foreground" // the user runs "codex-adapter start"
)

// Command is the hidden command that a service runs. It takes --port.
const Command = "serve"

// StandInFlag makes Command serve only until the service's manager can start the service again.
const StandInFlag = "stand-in"

const (
	// managerTimeout is how long a manager is given to answer. No call of ours waits for a drain.
	managerTimeout = 20 * time.Second

	// settleTimeout is far longer than a manager needs to stop an adapter that is idle.
	settleTimeout = 4 * time.Second
)

// Service is the one service of a Codex home.
type Service struct {
	Kind Kind
	Home settings.Home
	Port int

	// Busy means that the adapter has requests in flight, or hangs. Commands then do not wait for it to exit.
	Busy bool

	name string // set by Pinned
}

// manager is what differs between the kinds. Every method is safe to call twice.
type manager interface {
	// files returns the content of the service's definition, by path.
	files() (map[string]string, error)
	active(context.Context) bool
	// start loads the definition files, and replaces the process that the manager is running.
	start(context.Context) error
	// stop does not wait for the requests in flight.
	stop(context.Context) error
	// disable undoes what makes the service start at login, other than its files.
	disable(context.Context) error
}

func (s Service) manager() manager {
	switch s.Kind {
	case Systemd:
		return systemd{s}
	case Launchd:
		return launchd{s}
	case Windows:
		return newRunKey(s)
	}
	return unmanaged{s}
}

// Detect returns the best kind that works in this session.
func Detect(ctx context.Context) Kind {
	switch {
	case runtime.GOOS == "windows":
		return Windows
	case systemdAnswers(ctx):
		return Systemd
	case launchctl(ctx, "print", "user/"+strconv.Itoa(os.Getuid())) == nil: // unlike the desktop's domain, this exists over SSH too
		return Launchd
	}
	return Detached
}

// Installed returns the service that setup chose for home. A manager's files take precedence over our own record,
// since the manager goes on starting the adapter whatever the record says.
func Installed(home settings.Home, port int) Service {
	for _, kind := range []Kind{Systemd, Launchd, Windows} {
		if s := (Service{Kind: kind, Home: home, Port: port}); s.defined() {
			return s
		}
	}
	recorded, _ := os.ReadFile(kindFile(home))
	s := Service{Kind: Kind(bytes.TrimSpace(recorded)), Home: home, Port: port}
	otherSystem := s.Managed() && (s.Kind == Windows) != (runtime.GOOS == "windows") // Windows and WSL can share a home
	if otherSystem || !s.Background() && s.Kind != Foreground {
		s.Kind = ""
	}
	return s
}

// defined reports whether any of the service's definition is on disk.
func (s Service) defined() bool {
	if s.Kind == Windows {
		present, _ := newRunKey(s).registered()
		return present
	}
	files, _ := s.manager().files()
	for path := range files {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return false
}

func kindFile(home settings.Home) string { return home.File("service") }

// Recorded reports whether a setup on any system has chosen a kind for home, and no uninstall has followed.
func Recorded(home settings.Home) bool {
	_, err := os.Stat(kindFile(home))
	return err == nil
}

// Background reports whether the adapter runs without a terminal of its own.
func (s Service) Background() bool { return s.Managed() || s.Kind == Detached }

// Managed reports whether the system starts the adapter at login and after a crash.
func (s Service) Managed() bool { return s.Kind == Systemd || s.Kind == Launchd || s.Kind == Windows }

// Name is the service's name for its manager. Each Codex home has its own.
func (s Service) Name() string {
	sum := sha256.Sum256([]byte(resolve(string(s.Home))))
	return cmp.Or(s.name, fmt.Sprintf("codex-adapter-%x", sum[:4]))
}

// resolve follows the links in as much of path as exists, so that a deleted home keeps its name.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if target, err := safefile.Follow(path); err == nil && target != path {
		return resolve(target)
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// Pinned returns a Service that keeps its name, even if the link that leads to its home is deleted.
func (s Service) Pinned() Service {
	s.name = s.Name()
	return s
}

// Reachable reports whether the manager is running for this user. systemd runs only during a login, unless the user
// lingers, and launchd runs agents only during a login at the Mac itself.
func (s Service) Reachable(ctx context.Context) bool {
	switch s.Kind {
	case Systemd:
		return runtimeDir() != "" || systemdAnswers(ctx)
	case Launchd:
		return launchctl(ctx, "print", launchdDomain()) == nil
	}
	return true
}

// Active reports whether the service's manager has it started. That does not prove that the adapter answers.
func (s Service) Active(ctx context.Context) bool { return s.manager().active(ctx) }

// Current reports whether the service's definition on disk is the one that Start writes.
func (s Service) Current() bool {
	if s.Kind == Windows {
		_, current := newRunKey(s).registered()
		return current
	}
	files, err := s.manager().files()
	for path, content := range files {
		if !safefile.Holds(path, []byte(content)) {
			return false
		}
	}
	return err == nil
}

// Remember records the kind, for Installed.
func (s Service) Remember() error {
	safefile.ClearFolder(kindFile(s.Home))
	return safefile.Update(kindFile(s.Home), []byte(s.Kind+"\n"), 0o600)
}

// Start defines the service and starts it. A process that the manager was already running finishes its requests and ends.
// systemd keeps the old port open throughout, so a change of port needs Stop first.
// While the manager is not running a detached process serves, from which the service takes over at the next login.
func (s Service) Start(ctx context.Context) error {
	files, err := s.manager().files()
	if err != nil {
		return err
	}
	for path, content := range files {
		if err := safefile.Update(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	if !s.Reachable(ctx) {
		return s.detach()
	}
	return s.manager().start(ctx)
}

// Stop makes the manager stop the adapter until the next login. An adapter without a manager is left alone.
func (s Service) Stop(ctx context.Context) error {
	// A failure does not count if the manager has no such service, or is not running.
	if err := s.manager().stop(ctx); err != nil && s.defined() && s.Reachable(ctx) {
		return err
	}
	return nil
}

// Forget removes a service that was stopped. The files go even when the manager is not running.
func (s Service) Forget(ctx context.Context) error {
	files, _ := s.manager().files() // it fails only without a home folder, and then no file was written
	failures := []error{s.manager().disable(ctx)}
	for path := range files {
		failures = append(failures, os.RemoveAll(path))
	}
	return errors.Join(append(failures, removeOurs(kindFile(s.Home)))...)
}

// removeOurs is os.RemoveAll for a path in the adapter's folder, which may itself have been replaced by a file.
func removeOurs(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	return nil
}

// settles waits until the manager no longer has the service started, and reports whether that came about.
func (s Service) settles(ctx context.Context, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); s.Active(ctx); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// command is what the service runs. It holds no secret: those are in settings.toml.
func (s Service) command() []string {
	return []string{Binary(s.Home), Command, "--port", strconv.Itoa(s.Port)}
}

// runManager runs a service manager's program.
func runManager(ctx context.Context, program string, args ...string) error {
	_, err := askManager(ctx, nil, program, args...)
	return err
}

// askManager is runManager with further variables, and returns what the program printed.
func askManager(ctx context.Context, variables []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, managerTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &detached // so that a Ctrl-C does not end it half way
	cmd.Env = append(os.Environ(), variables...)
	output, err := cmd.CombinedOutput()
	said := string(bytes.TrimSpace(output))
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, said)
	}
	return said, nil
}
