package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/activation"
)

// systemd holds the port in a socket unit, so connections wait, and are not refused, while the adapter restarts.
type systemd struct{ Service }

const socketUnit = `[Unit]
Description=codex-adapter port
%s
[Socket]
ListenStream=127.0.0.1:%d

[Install]
WantedBy=sockets.target
`

// The service has Wants= on its socket, and not Requires=. systemd gives up on a socket if the port is busy, and the adapter
// must still start, so that it can wait for the port itself.
//
// systemd starts no new process while it waits for the old one. So it is told to wait only a moment, and then to leave
// that process to its drain. The adapter ends the drain itself, and commands kill one that hangs.
//
// Exit statuses 203 and 127 are how systemd and sh say that the program is gone.
const serviceUnit = `[Unit]
Description=codex-adapter
Wants=%[1]s
After=%[1]s
StartLimitIntervalSec=0
%[4]s
[Service]
ExecStart=%[2]s
Environment=%[3]s
Restart=always
RestartSec=250ms
RestartPreventExitStatus=203 127
KillMode=process
SendSIGKILL=no
TimeoutStopSec=500ms

[Install]
WantedBy=default.target
`

func (s systemd) socket() string  { return s.Name() + ".socket" }
func (s systemd) service() string { return s.Name() + ".service" }

// unitDir ignores XDG_CONFIG_HOME, on which a shell and systemd may disagree. The units are enabled by their paths,
// so a systemd that looks elsewhere links to them.
func unitDir() (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".config", "systemd", "user"), err
}

func (s systemd) files() (map[string]string, error) {
	dir, err := unitDir()
	if err != nil {
		return nil, fmt.Errorf("finding systemd's folder: %w", err)
	}
	var condition string // so that a home which is gone leaves nothing to start at login
	if program := Binary(s.Home); strconv.CanBackquote(program) {
		condition = "ConditionPathExists=" + strings.ReplaceAll(program, "%", "%%") + "\n" // this setting has no quoting
	}
	return map[string]string{
		filepath.Join(dir, s.socket()): fmt.Sprintf(socketUnit, condition, s.Port),
		filepath.Join(dir, s.service()): fmt.Sprintf(serviceUnit,
			s.socket(), execLine(s.command()), unitWord("CODEX_HOME="+string(s.Home)), condition),
	}, nil
}

// unitWord quotes text for a unit file, which has Go's backslash escapes and gives % a meaning.
func unitWord(text string) string { return strings.ReplaceAll(strconv.Quote(text), "%", "%%") }

func execLine(command []string) string {
	// systemd takes quotes, backslashes and the like in an argument, but not in the program's own path.
	if strings.ContainsAny(command[0], `"'\$*?[`) || !strconv.CanBackquote(command[0]) {
		command = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, command...)
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = strings.ReplaceAll(unitWord(word), "$", "$$")
	}
	return strings.Join(words, " ")
}

func (s systemd) active(ctx context.Context) bool {
	return systemctl(ctx, "is-active", s.socket(), s.service()) == nil // either is enough
}

// HoldsPort reports whether the manager itself listens on the port, for an adapter that may not be running.
func (s Service) HoldsPort(ctx context.Context) bool {
	return s.Kind == Systemd && systemctl(ctx, "is-active", systemd{s}.socket()) == nil
}

func (s systemd) start(ctx context.Context) error {
	dir, err := unitDir()
	if err != nil {
		return err
	}
	if err := s.removeStrays(ctx, dir); err != nil {
		return err
	}
	// enable also makes systemd read the files again. With --force it replaces links to where the units were before.
	if err := systemctl(ctx, "enable", "--force", filepath.Join(dir, s.socket()), filepath.Join(dir, s.service())); err != nil {
		return err
	}
	// The service wants its socket, so this opens the port if need be, and otherwise leaves it open.
	return systemctl(ctx, "restart", s.service())
}

// removeStrays deletes the files that systemd has loaded our units from, unless they are those in dir.
func (s systemd) removeStrays(ctx context.Context, dir string) (err error) {
	loaded, _ := askSystemd(ctx, "show", "--property=FragmentPath", "--value", s.socket(), s.service()) // the caller's next call reports a failure
	for path := range strings.SplitSeq(loaded, "\n") {
		name := filepath.Base(path)
		if (name == s.socket() || name == s.service()) && !sameFile(path, filepath.Join(dir, name)) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (s systemd) stop(ctx context.Context) error {
	err := systemctl(ctx, "stop", "--no-block", s.socket(), s.service())
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && failed.ExitCode() == unitNotLoaded {
		return nil
	}
	if err == nil {
		s.settles(ctx, settleTimeout)
	}
	return err
}

// unitNotLoaded is systemctl's exit status for a unit that does not exist.
const unitNotLoaded = 5

func (s systemd) disable(ctx context.Context) (err error) {
	dir, _ := unitDir() // even without a home folder, systemd knows where the units are
	if s.Reachable(ctx) {
		_ = systemctl(ctx, "reset-failed", s.socket(), s.service()) // systemd lists a unit as failed if the adapter outlived its stop
		if systemctl(ctx, "is-enabled", s.socket(), s.service()) == nil {
			err = systemctl(ctx, "disable", s.socket(), s.service())
		}
		err = errors.Join(err, s.removeStrays(ctx, dir))
	}
	// Remove the links by hand too. systemd cannot remove them if it is not running, or if it uses another folder.
	config, _ := os.UserConfigDir()
	for _, dir := range []string{dir, filepath.Join(config, "systemd", "user")} {
		for _, name := range []string{"sockets.target.wants/" + s.socket(), "default.target.wants/" + s.service(), s.socket(), s.service()} {
			if filepath.IsAbs(dir) {
				err = errors.Join(err, removeOurs(filepath.Join(dir, name)))
			}
		}
	}
	_ = systemctl(ctx, "daemon-reload") // or it goes on listing the units until logout
	return err
}

// runtimeDir returns the folder in which the user's systemd listens, or "" if it is not running. Under cron and sudo the
// variable is missing or another user's. If HOME is not the account's real home, this is a sandbox, which must not touch the
// account's systemd.
func runtimeDir() string {
	dirs := []string{os.Getenv("XDG_RUNTIME_DIR")}
	if account, err := user.Current(); err == nil && sameFile(account.HomeDir, os.Getenv("HOME")) {
		dirs = append(dirs, "/run/user/"+account.Uid)
	}
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(dir, "systemd", "private")); err == nil && dir != "" {
			return dir
		}
	}
	return ""
}

// systemdAnswers checks systemctl's output, because in a chroot and in some containers systemctl does nothing and reports
// success.
func systemdAnswers(ctx context.Context) bool {
	variables, _ := askSystemd(ctx, "show-environment")
	return strings.Contains("\n"+variables, "\nPATH=")
}

func systemctl(ctx context.Context, args ...string) error {
	_, err := askSystemd(ctx, args...)
	return err
}

func askSystemd(ctx context.Context, args ...string) (string, error) {
	var bus []string
	if dir := runtimeDir(); dir != "" && dir != os.Getenv("XDG_RUNTIME_DIR") {
		bus = []string{"XDG_RUNTIME_DIR=" + dir, "DBUS_SESSION_BUS_ADDRESS=unix:path=" + dir + "/bus"}
	}
	return askManager(ctx, bus, "systemctl", append([]string{"--user"}, args...)...)
}

// Listen returns the socket that systemd passed to this process, or else opens the loopback port.
func Listen(port int) (net.Listener, error) {
	passed, err := activation.Listeners()
	if err != nil {
		return nil, fmt.Errorf("taking the socket from systemd: %w", err)
	}
	if len(passed) > 0 && passed[0] != nil {
		return passed[0], nil
	}
	return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
}
