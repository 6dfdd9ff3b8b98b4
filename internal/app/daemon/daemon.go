// Package daemon is the running adapter: the proxy, and around it the catalog's refresh, the journal, the
// dashboard, the control requests and the watch on settings.toml.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/dashboard"
	"codex-adapter/internal/heap"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/version"
	"codex-adapter/proxy"
)

// drainTimeout is how long requests in flight get to finish when the adapter stops.
const drainTimeout = 60 * time.Second

// collectAt is Go's soft memory limit. Without it, garbage would double the memory that a flood of requests takes.
const collectAt = 768 << 20

// Options say what to serve.
type Options struct {
	Home     settings.Home
	Listener net.Listener
	Settings settings.Settings

	// Shared is the user's real home, which has the journal and the store of threads. Empty means Home, from which it
	// differs only under "run".
	Shared settings.Home

	// Load reads the settings again when the file has changed. Nil means that they never change.
	Load func() (settings.Settings, error)

	// KilledAfter is how long the service's manager lets a stopping adapter live. Zero means that it sets no limit.
	KilledAfter time.Duration

	Log       *zap.Logger
	BridgeLog io.Writer // nil means standard error
}

type daemon struct {
	Options
	started   time.Time
	stop      context.CancelFunc
	network   network
	catalog   *catalog.Catalog
	journal   *journal.Writer
	proxy     *proxy.Proxy
	dashboard fasthttp.RequestHandler

	current   atomic.Pointer[state]
	reloading sync.Mutex
}

// Run serves until ctx ends or the adapter is told to stop, and then lets the requests in flight finish.
func Run(ctx context.Context, o Options) error {
	o.Shared = cmp.Or(o.Shared, o.Home)
	d := &daemon{Options: o, started: time.Now()}
	ctx, d.stop = context.WithCancel(ctx)
	defer d.stop()
	heap.Limit(collectAt)

	d.current.Store(&state{Settings: o.Settings, problem: d.network.configure(o.Settings)})
	defer func() { d.network.transport.Load().CloseIdleConnections() }()
	d.catalog = catalog.Open(o.Home, o.Settings, &d.network)
	d.journal = journal.Open(o.Shared.Journal())
	defer d.journal.Close()
	d.dashboard = dashboard.Handler(dashboard.Source{Home: o.Home, Token: d.token, Status: d.status, Journal: d.journal, Settings: d.inEffect})
	d.proxy = proxy.New(proxy.Options{
		Home: o.Home, Shared: o.Shared, Catalog: d.catalog, Journal: d.journal, Transport: d.network.transport.Load,
		Log: o.Log, BridgeLog: cmp.Or[io.Writer](o.BridgeLog, os.Stderr), Local: d.serveLocal,
		IsCopy: func(other settings.Home) bool { return control.IsCopy(d.Home, other, d.token()) },
	}, o.Settings)

	var serveErr error
	var running sync.WaitGroup
	for _, work := range []func(context.Context){d.catalog.Watch, d.watchSettings, d.releaseMemoryWhenIdle} {
		running.Go(func() { d.keepRunning(ctx, work) })
	}
	running.Go(func() {
		defer d.stop()
		if err := d.proxy.Serve(o.Listener); err != nil && ctx.Err() == nil {
			serveErr = fmt.Errorf("serving: %w", err)
		}
	})
	o.Log.Info("serving", zap.String("version", version.Adapter), zap.Stringer("address", o.Listener.Addr()))

	<-ctx.Done()
	active, _ := d.proxy.Activity()
	o.Log.Info("stopping", zap.Int("turns_in_flight", active))
	drain, cancel := context.WithTimeout(context.Background(), o.drainLimit())
	defer cancel()
	d.proxy.Drain(drain)
	_ = o.Listener.Close() // already closed, unless the stop came before serving began
	running.Wait()
	return serveErr
}

// drainLimit is how long a stopping adapter waits for its requests. It ends before the service's manager kills the process,
// which leaves time to tell Codex that the requests have ended and to write the journal.
func (o Options) drainLimit() time.Duration {
	if o.KilledAfter == 0 {
		return drainTimeout
	}
	return min(drainTimeout, o.KilledAfter-5*time.Second)
}

// keepRunning does background work, and restarts it after a panic. A crash would cut Codex off from GPT too.
func (d *daemon) keepRunning(ctx context.Context, work func(context.Context)) {
	attempt := func() {
		defer func() {
			if cause := recover(); cause != nil {
				d.Log.Error("panic in background work", zap.String("cause", fmt.Sprint(cause)), zap.Stack("stack"))
			}
		}()
		work(ctx)
	}
	attempt()
	every(ctx, time.Minute, attempt)
}

// releaseMemoryWhenIdle gives memory back to the system once requests have stopped coming. Go would keep it for minutes.
func (d *daemon) releaseMemoryWhenIdle(ctx context.Context) {
	const quiet = 10 * time.Second
	seen, released := 0, -1
	every(ctx, quiet, func() {
		active, begun := d.proxy.Activity()
		if active == 0 && begun == seen && begun != released {
			d.proxy.DropBuffers()
			heap.Reset()
			released = begun
		}
		seen = begun
	})
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}
