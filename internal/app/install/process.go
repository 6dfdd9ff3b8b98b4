package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/settings"
)

const (
	// servingLock is shared by this home's adapters for as long as they live. Unlike a pid it cannot go stale,
	// and unlike the port it is still held during a drain.
	servingLock = "serving.lock"

	// portFile holds the port that the adapter listens on, because the settings may name another by now.
	portFile = "port"

	startTimeout = 10 * time.Second

	// grace is far longer than a live adapter needs to close its port, or an idle one to exit.
	grace = 2 * time.Second
)

// running reports whether an adapter process of this home is alive.
func (in *Installation) running() bool {
	lock := flock.New(in.Home.File(servingLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free || processes(in.Home, alive) != nil
}

// Served returns the settings with the port that is really served.
func (in *Installation) Served() settings.Settings {
	served := in.Settings
	recorded, _ := os.ReadFile(in.Home.File(portFile))
	if port, err := strconv.Atoi(string(recorded)); err == nil && in.running() {
		served.Port = port
	}
	return served
}

// Client returns a client of the running adapter.
func (in *Installation) Client() control.Client {
	client := in.clientAt(in.Served().Port)
	client.Ours = in.running()
	return client
}

func (in *Installation) clientAt(port int) control.Client {
	if !in.running() && in.CopyOfOrigin() {
		return control.Client{Port: port} // this is a copied home, so its token would control the original's adapter
	}
	return control.Client{Port: port, Token: in.Settings.Token, Home: in.Home}
}

// CanEnd reports whether a command can end the adapter even if it hangs.
func (in *Installation) CanEnd(ctx context.Context) bool {
	return processes(in.Home, listening) != nil || in.Service.Active(ctx)
}

// EndByForce tells the user how to end an adapter that hangs, when no command can.
func (in *Installation) EndByForce() string {
	if runtime.GOOS == "windows" {
		return "end codex-adapter.exe in Task Manager"
	}
	// The name matters, since systemd may hold the same socket.
	return fmt.Sprintf(`end it with "kill -9 $(lsof -t -a -c codex-adapter -i tcp:%d -s tcp:listen)"`, in.Served().Port)
}

func (in *Installation) hungError() error {
	return fmt.Errorf("%w; %s, then run this command again", control.ErrHung, in.EndByForce())
}

// checkPort returns an error unless an adapter can be started on port, in place of any that is running.
func (in *Installation) checkPort(ctx context.Context, port int) error {
	if port == in.Served().Port && processes(in.Home, listening) != nil { // ours, even if it hangs or has another token
		return nil
	}
	if client := in.Client(); client.Ours && errors.Is(client.Hello(ctx), control.ErrHung) {
		if !in.CanEnd(ctx) {
			return in.hungError()
		}
		if port == client.Port {
			return nil
		}
	}
	if canListen(port) {
		return nil
	}
	err := in.clientAt(port).Hello(ctx)
	silentSocket := errors.Is(err, control.ErrStranger) && port == in.Service.Port
	const elsewhere = `choose another port with "codex-adapter setup --port N"`
	switch {
	case err == nil || silentSocket && in.Service.HoldsPort(ctx):
		return nil
	case errors.Is(err, control.ErrOtherHome):
		return fmt.Errorf("port %d is held by a codex-adapter that serves another Codex home; stop that one, or %s", port, elsewhere)
	case errors.Is(err, control.ErrStranger):
		return fmt.Errorf(`port %d is held by another program; stop it (for the npm adapter: "codex-role-model stop"), or %s`, port, elsewhere)
	}
	return fmt.Errorf("port %d cannot be opened; %s", port, elsewhere)
}

// probe asks a running adapter how it is, and notes whether it is too busy to exit soon.
func (in *Installation) probe(ctx context.Context) (status control.Status, hung bool) {
	in.Service.Busy = false
	if !in.running() {
		return status, false
	}
	status, err := in.Client().Status(ctx)
	in.Service.Busy = err != nil || status.ActiveRequests > 0
	return status, errors.Is(err, control.ErrHung)
}

// halt stops the adapter, however it was started. It returns once the port is closed, and leaves the requests in flight to finish.
func (in *Installation) halt(ctx context.Context) error {
	status, hung := in.probe(ctx)
	return in.haltProbed(ctx, status, hung)
}

func (in *Installation) haltProbed(ctx context.Context, status control.Status, hung bool) error {
	err := in.Service.Stop(ctx)
	// While systemd is still closing its socket, do not send the adapter a request. It would wait in that socket, and the
	// adapter would seem to hang.
	if closing := err == nil && !hung && in.Service.HoldsPort(ctx); !closing {
		err = errors.Join(err, in.closePort(ctx, hung))
	}
	if status.ActiveRequests == 0 && waitFor(ctx, grace, func() bool { return !in.running() }) && err == nil {
		sweepProcesses(in.Home)
	}
	return err
}

// closePort tells the adapter to close its port and finish its requests. It tries a control request, and then a signal. If
// the adapter still listens after that, closePort kills it.
func (in *Installation) closePort(ctx context.Context, hung bool) (err error) {
	client := in.Client()
	if !hung {
		_, err = client.Stop(ctx)
	}
	if hung || err != nil {
		signalAll(in.Home, listening, syscall.SIGTERM)
	}
	closed := func() bool { return processes(in.Home, listening) == nil }
	if !waitFor(ctx, grace, closed) {
		in.Say("The adapter does not answer, so it is ended by force.")
		signalAll(in.Home, listening, os.Kill)
		waitFor(ctx, grace, closed)
	}
	silent := waitFor(ctx, grace, func() bool {
		err = client.Hello(ctx)
		return err != nil
	})
	switch {
	case !silent:
		return errors.New(`the adapter has not stopped; see "codex-adapter logs"`)
	case errors.Is(err, control.ErrHung) && in.running():
		return in.hungError()
	}
	return nil
}

// launch starts the service and waits until it answers. An adapter that was running drains meanwhile.
func (in *Installation) launch(ctx context.Context) error {
	old, hung := in.probe(ctx)
	// On the same port the new adapter takes over: systemd hands it the socket, and otherwise it asks the old one for the port.
	takesOver := !hung && in.running() && in.Client().Port == in.Service.Port &&
		(in.Service.Kind == service.Detached || in.Service.Active(ctx) || !in.Service.Reachable(ctx))
	if !takesOver {
		if err := in.haltProbed(ctx, old, hung); err != nil {
			return err
		}
	}
	if err := in.Service.Start(ctx); err != nil {
		return fmt.Errorf(`starting the service: %w; "codex-adapter setup --no-service" sets up without a service`, err)
	}
	if !waitFor(ctx, startTimeout, func() bool {
		now, err := in.clientAt(in.Service.Port).Status(ctx)
		return err == nil && now.PID != old.PID
	}) {
		return fmt.Errorf(`the service was started but does not answer on port %d; see "codex-adapter logs"`, in.Service.Port)
	}
	if old.ActiveRequests > 0 {
		in.Say("The old process has a minute to finish its requests in flight (%d).", old.ActiveRequests)
	}
	return nil
}

// holdSignals keeps a first Ctrl-C, or a closed terminal, from ending the command after the old adapter has stopped and
// before the new one has started.
func (in *Installation) holdSignals() (release func()) {
	signals, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	say := in.Say
	go func() {
		defer signal.Stop(signals)
		select {
		case <-signals:
			say("Finishing first, so that Codex is not left without an adapter.")
		case <-done:
		}
	}()
	return func() { close(done) }
}

// serving reports whether this home's adapter answers on the port of the settings.
func (in *Installation) serving(ctx context.Context) bool {
	return in.clientAt(in.Settings.Port).Hello(ctx) == nil
}

func waitFor(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}
