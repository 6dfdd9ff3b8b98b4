// Package proxy is the listener that Codex talks to. It guards the port and speaks HTTP and WebSocket. Package router
// says who may serve each request, and then package relay passes it to OpenAI or package engine runs it.
//
// Start at Proxy.serveHTTP for HTTP, and at socket.serve for a WebSocket.
package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/proxy/engine"
	"codex-adapter/proxy/relay"
	"codex-adapter/proxy/router"
	"codex-adapter/toolbridge"
)

// Options are the parts that a Proxy works with.
type Options struct {
	Home      settings.Home
	Shared    settings.Home // the user's real home; under "codex-adapter run", Home is a temporary one
	Catalog   *catalog.Catalog
	Journal   *journal.Writer
	Transport func() *http.Transport // returns the current one, which changes with the settings
	Log       *zap.Logger
	BridgeLog io.Writer // gets the stages of routed requests, when the settings ask for them

	// IsCopy reports whether a caller's home is a copy of Home that still has its secrets. Nil means that none is.
	IsCopy func(settings.Home) bool

	// Local is offered every request that passed the guard, and reports whether it was for the adapter itself.
	Local func(*fasthttp.RequestCtx) bool
}

// Proxy serves Codex on one listener.
type Proxy struct {
	Options
	settings atomic.Pointer[settings.Settings]
	server   *fasthttp.Server

	// life is the parent context of all work. It is cancelled at the end of Drain.
	life     context.Context
	end      context.CancelCauseFunc
	draining atomic.Bool

	ledger  exchange.Ledger
	router  *router.Router
	relay   *relay.Relay
	engine  *engine.Engine
	sockets atomic.Int64 // open WebSockets
}

// New returns a Proxy that is ready to Serve.
func New(o Options, s settings.Settings) *Proxy {
	p := &Proxy{Options: o, ledger: exchange.Ledger{Journal: o.Journal}}
	p.router = router.Open(router.Options{Catalog: o.Catalog, Log: o.Log, Home: cmp.Or(o.Shared, o.Home)})
	p.relay = &relay.Relay{Options: relay.Options{
		Catalog: o.Catalog, Transport: o.Transport, SawMessage: p.router.NoteGPTMessage, MayDivert: p.router.MayDivert,
		Divert: p.router.Divert,
	}}
	p.engine = engine.New(engine.Options{
		Home: o.Home, Catalog: o.Catalog, Transport: o.Transport, Log: o.Log, BridgeLog: o.BridgeLog,
		Route: p.router.Route, Handoff: p.relay.Handoff, Quoted: router.QuotedPrompt,
	})
	p.life, p.end = context.WithCancelCause(context.Background())
	p.Configure(s)
	p.server = newServer(p.serve)
	return p
}

// Configure applies new settings to the requests that begin from now on.
func (p *Proxy) Configure(s settings.Settings) { p.settings.Store(&s) }

// Activity returns how many requests are in flight, and how many have ever begun.
func (p *Proxy) Activity() (active, begun int) { return p.ledger.Activity() }

// Challenged reports whether Cloudflare answered the last GPT request with a challenge page.
func (p *Proxy) Challenged() bool { return p.relay.Challenged() }

// Quota returns what OpenAI last said of the ChatGPT plan's allowance, or nil.
func (p *Proxy) Quota() *journal.Quota { return p.relay.Quota() }

// ProbeGPT tries to reach OpenAI, and returns each host that it tried with its error or nil.
func (p *Proxy) ProbeGPT() map[string]error { return p.relay.Probe(p.settings.Load()) }

// DropBuffers lets go of the memory that is kept for reuse.
func (p *Proxy) DropBuffers() {
	p.ledger.Buffers.Drop()
	toolbridge.DropCache()
	lazy.Forget()
}

// serve takes every request that the listener reads.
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
	case from.Header.Get("Upgrade") != "":
		p.upgrade(c, from)
	case c.IsGet() && from.Path == "/models":
		p.serveCatalog(c)
	default:
		p.serveHTTP(c, from)
	}
}

// runRouted has the engine answer a request, on either transport.
func (p *Proxy) runRouted(x *exchange.Exchange, request *turn.Request, targets []router.Target, out exchange.Sink) {
	models := make([]string, len(targets))
	for i, target := range targets {
		models[i] = target.Model
	}
	p.engine.Run(x, request, models, out)
	p.relay.OfferLogin(x.From, x.Settings) // keeps the list of GPT models fresh for users who seldom call one
}

func (p *Proxy) serveCatalog(c *fasthttp.RequestCtx) {
	models, err := os.ReadFile(p.Home.Catalog())
	if err != nil {
		refuse(c, exchange.Refusal(http.StatusServiceUnavailable, `the model catalog cannot be read; run "codex-adapter refresh-catalog"`))
		return
	}
	c.SetContentType("application/json")
	c.Response.SetBodyRaw(models)
}

var errInternal = exchange.RefusalBecause(turn.CauseAdapterFault, http.StatusBadRequest,
	`codex-adapter met a fault of its own; "codex-adapter logs" has the details`)

// survive is deferred by every goroutine that handles a request, so that a panic fails that request and not the adapter.
func (p *Proxy) survive(tellCodex func()) {
	if cause := recover(); cause != nil {
		p.Log.Error("panic while serving a request", zap.String("cause", fmt.Sprint(cause)), zap.Stack("stack"))
		tellCodex()
	}
}
