// Package proxy is the listener that Codex talks to. It guards the port, decides where each request goes, and
// then either relays it to OpenAI or runs it as a routed turn.
//
// Start at Proxy.serve for HTTP, and at socket.serve for a WebSocket.
package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/toolbridge"
)

// Options are the parts that a Proxy works with.
type Options struct {
	Home      settings.Home
	Catalog   *catalog.Catalog
	Journal   *journal.Writer
	Transport func() *http.Transport // the one in effect
	Log       *zap.Logger
	BridgeLog io.Writer // gets the stages of routed turns, when the settings ask for them

	// Local is offered every request that passed the guard, and reports whether it was for the adapter itself.
	Local func(*fasthttp.RequestCtx) bool
}

// Proxy serves Codex on one listener.
type Proxy struct {
	Options
	settings atomic.Pointer[settings.Settings]
	server   *fasthttp.Server

	// life is the parent of all work. It ends when a drain does.
	life     context.Context
	end      context.CancelCauseFunc
	draining atomic.Bool

	buffers    bufferPool
	prompts    recentPrompts
	overflows  overflows
	prefixes   journal.Prefixes
	stages     *zap.Logger
	lastHop    hopFile
	sockets    atomic.Int64 // open WebSockets
	active     atomic.Int64 // requests in flight
	begun      atomic.Int64 // requests ever
	challenged atomic.Bool
}

// New returns a Proxy that is ready to Serve.
func New(o Options, s settings.Settings) *Proxy {
	p := &Proxy{Options: o, stages: newBridgeLog(o.BridgeLog)}
	p.life, p.end = context.WithCancelCause(context.Background())
	p.Configure(s)
	p.server = newServer(p.serve)
	return p
}

// Configure applies new settings to the requests that begin from now on.
func (p *Proxy) Configure(s settings.Settings) { p.settings.Store(&s) }

// Activity returns how many requests are in flight, and how many have ever begun.
func (p *Proxy) Activity() (active, begun int) { return int(p.active.Load()), int(p.begun.Load()) }

// Challenged reports whether Cloudflare answered the last GPT request with a challenge page.
func (p *Proxy) Challenged() bool { return p.challenged.Load() }

// DropBuffers lets go of the memory that is kept for reuse.
func (p *Proxy) DropBuffers() {
	p.buffers.drop()
	toolbridge.DropCache()
}

// serve is the main path of an HTTP request.
func (p *Proxy) serve(c *fasthttp.RequestCtx) {
	defer p.survive(func() { refuse(c, errInternal) })
	if err := checkCaller(c); err != nil {
		refuse(c, err)
		return
	}
	if p.Local(c) {
		return
	}
	from := newCaller(c)
	switch {
	case from.header.Get("Upgrade") != "":
		p.upgrade(c, from)
	case c.IsGet() && from.path == "/models":
		p.serveCatalog(c)
	default:
		p.serveExchange(c, from)
	}
}

// serveExchange answers a request that has to go to OpenAI, a provider or a search back end.
func (p *Proxy) serveExchange(c *fasthttp.RequestCtx, from *caller) {
	x := p.newExchange(p.life, from, "http")
	defer x.closeUnlessStreaming(c)
	if err := x.readBody(c); err != nil {
		refuse(c, err)
		return
	}
	x.watchHangup(c.Conn())

	route, err := x.route(c.IsPost())
	switch {
	case err != nil:
	case route == nil:
		err = x.relay(c)
	case from.path == responsesPath:
		err = x.streamRouted(c, route)
	case from.path == searchPath:
		err = x.answerSearch(c)
	default:
		err = refusal(http.StatusNotFound, "%s is a routed model, and only GPT models have this endpoint", route.ID)
	}
	if err != nil {
		x.fail(err)
		refuse(c, err)
	}
}

func (p *Proxy) serveCatalog(c *fasthttp.RequestCtx) {
	models, err := os.ReadFile(p.Home.Catalog())
	if err != nil {
		refuse(c, refusal(http.StatusServiceUnavailable, `the model catalog cannot be read; run "codex-adapter refresh-catalog"`))
		return
	}
	c.SetContentType("application/json")
	c.Response.SetBodyRaw(models)
}

var errInternal = refusal(http.StatusBadRequest, `codex-adapter met a fault of its own; "codex-adapter logs" has the details`)

// survive is deferred by every goroutine that handles a request, so that a bug ends one turn and not all of Codex.
func (p *Proxy) survive(tellCodex func()) {
	if cause := recover(); cause != nil {
		p.Log.Error("panic while serving a request", zap.String("cause", fmt.Sprint(cause)), zap.Stack("stack"))
		tellCodex()
	}
}
