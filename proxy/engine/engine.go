// Package engine answers Codex's requests for routed models. It sends the thread to a provider, streams the answer
// to Codex, runs the model's web searches, and tries again where that can help. It knows no listener.
//
// The main path is job.run, in job.go. State has three lifetimes: a job lasts for one request of Codex's, an attempt
// for one model's part in it, and a round for one request to a provider. The table in remedy.go says what follows
// each fault, and retry.go says whether Codex should try again when no remedy is left.
package engine

import (
	"context"
	"io"
	"net/http"

	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/bounded"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/picture"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// Catalog is what the engine needs of package catalog.
type Catalog interface {
	Lookup(ctx context.Context, id string) (*catalog.Route, error)
	Recheck(route *catalog.Route)
	RememberWindow(route *catalog.Route)
	DefaultNative() string
	Instead(route *catalog.Route) string
}

// Options are the parts that an Engine works with.
type Options struct {
	Home      settings.Home
	Catalog   Catalog
	Transport func() *http.Transport // returns the current one, which changes with the settings
	Log       *zap.Logger
	BridgeLog io.Writer // gets the stages of each request, when the settings ask for them

	// Route returns the route of the model that is about to be asked, or why this caller cannot use it.
	Route func(x *exchange.Exchange, id string) (*catalog.Route, error)

	// Handoff returns in plain text what a compaction item of OpenAI's holds.
	Handoff func(x *exchange.Exchange, sealed turn.Text) (string, error)

	// Quoted returns the prompt for which a request wants a title.
	Quoted func(x *exchange.Exchange) string
}

// Engine answers routed requests, and holds the little that outlives one. It is safe for concurrent use.
type Engine struct {
	Options
	lessons    lessonBook
	traffic    traffic
	offers     bounded.Store[string, offer]          // by thread
	setbacks   bounded.Store[string, setbacks]       // by thread
	allowances bounded.Store[string, turnAllowances] // by turn
	pictures   picture.Cache
	stages     *zap.Logger
	lastHop    hopFile
}

// New returns an Engine.
func New(o Options) *Engine {
	return &Engine{
		Options:    o,
		lessons:    newLessonBook(),
		offers:     bounded.ByCount[string, offer](keptOffers),
		setbacks:   bounded.ByCount[string, setbacks](keptSetbacks),
		allowances: bounded.ByCount[string, turnAllowances](keptAllowances),
		stages:     newBridgeLog(o.BridgeLog),
	}
}

// Close writes what is still waiting for the disk.
func (e *Engine) Close() { e.writeLastHop() }

// Run has the first of the models answer a request, or else one of the others, in order.
// Whatever happens, Codex gets exactly one ending.
func (e *Engine) Run(x *exchange.Exchange, request *turn.Request, models []string, sink exchange.Sink) {
	j := e.newJob(x, kindOf(x.Meta, request), request, models, sink)
	j.trace("hop.start")
	j.end(j.run())
	j.traceEnd()
}
