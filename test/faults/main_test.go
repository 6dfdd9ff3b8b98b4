// Package faults breaks everything around the adapter, and checks what Codex and the user are left with.
// docs/contributing/testing.md describes the suite and holds its figures.
package faults

import (
	"context"
	"flag"
	"fmt"
	"net"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/daemon"
	"codex-adapter/internal/settings"
	"codex-adapter/test/harness"
)

var full = flag.Bool("full", false, "run the full sizes, which take several minutes")

func TestMain(m *testing.M) { harness.Main(m) }

// size chooses between the short form and the full one.
func size(short, long int) int {
	if *full {
		return long
	}
	return short
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

// rig is an adapter between clients that play Codex and an upstream that plays everyone else.
type rig struct {
	*upstream
	port int // the adapter's
}

// inProcess runs the adapter where the race detector and the runtime's counters can see it.
func inProcess(t *testing.T) rig {
	u := newUpstream(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	options := daemon.Options{Home: settings.Home(t.TempDir()), Listener: listener, Log: zaptest.NewLogger(t, zaptest.Level(zap.ErrorLevel))}
	u.configure(&options.Settings)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- daemon.Run(ctx, options) }()
	t.Cleanup(func() {
		stop()
		must(t, <-stopped)
	})
	return rig{u, listener.Addr().(*net.TCPAddr).Port}
}

// skipIfShort leaves the built program out of the race detector's run, which cannot see into it.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("the adapter runs as a process of its own")
	}
}

// newWorld is for the tests that run the built program.
func newWorld(t *testing.T) (*harness.World, rig) {
	skipIfShort(t)
	w, u := harness.New(t), newUpstream(t)
	w.EditSettings(u.configure)
	return w, rig{u, w.Port}
}

func (r rig) address() string { return fmt.Sprint("127.0.0.1:", r.port) }

func (r rig) status(t *testing.T) control.Status {
	t.Helper()
	status, err := control.Client{Port: r.port, Token: adminToken}.Status(t.Context())
	must(t, err)
	return status
}

// wantServing runs one healthy turn on every path.
func (r rig) wantServing(t *testing.T) {
	t.Helper()
	for _, p := range paths {
		c := r.client(p)
		must(t, c.check(r.healthy(p)))
		c.close()
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
