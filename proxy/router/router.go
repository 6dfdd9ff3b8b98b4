// Package router answers one question, for HTTP and WebSocket alike: who may serve this request, and in what order.
// It sends nothing itself. Start at Router.Targets.
//
// Codex sends a routed thread's text to GPT unasked in several ways. consent.go decides which requests may go, from the
// facts that facts.go gathers. memory.go and voice.go gather those of their own requests, and title.go finds the thread
// that a title is for. other_threads.go takes routed threads out of what GPT's tools have read. quota.go goes
// the other way, when GPT's quota is spent.
package router

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/threads"
	"codex-adapter/internal/turn"
)

// Options are the parts that a Router works with.
type Options struct {
	Catalog *catalog.Catalog
	Log     *zap.Logger

	Home settings.Home // the user's, which holds Codex's threads
}

// Router decides where requests go. It is safe for concurrent use.
type Router struct {
	Options
	threads  *threads.Threads
	openings *openings
	prompts  recentPrompts
	quotas   spentQuotas
}

// Open returns a Router, which the caller must close.
func Open(o Options) *Router {
	r := &Router{Options: o, threads: threads.Open(o.Home, o.Catalog.Native), quotas: newSpentQuotas(), openings: newOpenings(o.Home)}
	r.threads.OnError = func(err error) { o.Log.Warn("a thread's model is not saved", zap.Error(err)) }
	return r
}

// Close writes what is still waiting for the disk.
func (r *Router) Close() { r.threads.Close() }

// Server says who runs a model.
type Server uint8

// The two kinds of server.
const (
	OpenAI   Server = iota + 1 // package relay passes the request on
	Provider                   // package engine translates it
)

// Target is one model that may serve a request.
type Target struct {
	Server Server
	Model  string // empty at a path whose requests name none
}

// Targets returns who may serve a request, in order: at least one, or an error. A request that names a model is
// decompressed and entered in the journal.
func (r *Router) Targets(x *exchange.Exchange, hasBody bool) ([]Target, error) {
	if !hasBody || !namesModel(x) {
		return r.otherPath(x)
	}
	model, err := readModel(x)
	if err != nil {
		return nil, err
	}

	chosen, err := r.choose(x, model)
	switch {
	case err != nil:
		return nil, err
	case r.Catalog.Native(chosen):
		return r.toOpenAI(x, model)
	}
	return r.toProvider(x, chosen)
}

// choose returns the model that the request is really for. Codex names a GPT model for some work of a routed thread's.
func (r *Router) choose(x *exchange.Exchange, model string) (chosen string, err error) {
	switch native := r.Catalog.Native(model); {
	case x.Meta.Kind == codexwords.KindMemory:
		return model, r.checkMemory(x) // leaving a thread out of the memories is no failure, so it is not journalled
	case !native:
		r.noteRouted(x.From, threadMetadata(x.From, x.Meta), model)
		r.noteDelegation(x)
		return model, nil
	case x.Meta.IsTitle():
		chosen, err = r.titleModel(x, model)
	default:
		chosen, err = r.modelForGPTRequest(x, model)
	}
	if err != nil {
		x.Begin(model, "")
		r.rememberPrompt(x, cmp.Or(chosen, unknownModel))
	}
	return chosen, err
}

func namesModel(x *exchange.Exchange) bool {
	path := x.From.Path
	return path == codexwords.PathResponses || path == codexwords.PathSearch ||
		strings.HasPrefix(path, codexwords.PathResponses+"/") && len(x.Sent.Bytes) > 0
}

func readModel(x *exchange.Exchange) (model string, err error) {
	if x.Plain, err = x.Buffers.Decompress(x.Sent, x.From.Header.Get("Content-Encoding")); err != nil {
		return "", err
	}
	model = gjson.GetBytes(x.Plain.Bytes, "model").Str // Codex puts it first, so the history is not scanned
	if model != "" {
		return model, nil
	}
	if _, err := x.ReadTurn(); err != nil { // broken JSON is the likelier cause, and this names it
		return "", err
	}
	return "", exchange.Refusal(http.StatusBadRequest, `the request has no "model"`)
}

// otherPath sends what the adapter does not know to OpenAI, so that new features of Codex's keep working.
func (r *Router) otherPath(x *exchange.Exchange) ([]Target, error) {
	if !x.From.SignedIn() {
		return nil, exchange.Refusal(http.StatusNotFound, "codex-adapter has nothing at this path, and without an OpenAI login it does not pass the request on")
	}
	if x.From.IsVoice() {
		if err := r.checkVoice(x); err != nil {
			return nil, err
		}
	}
	if model := x.Meta.Model; model != "" && (!r.Catalog.Native(model) || model == codexwords.ReserveModel && r.worksForRoutedThread(x.Meta)) {
		// A routed thread's image request would name its model, folder and git remotes.
		x.From.Header.Del(codexwords.HeaderMetadata)
		x.From.Header.Del(codexwords.HeaderHint)
	}
	return []Target{{Server: OpenAI}}, nil
}

func (r *Router) toOpenAI(x *exchange.Exchange, model string) ([]Target, error) {
	x.Begin(model, journal.NativeProvider)
	r.rememberPrompt(x, "")
	switch {
	case !x.From.SignedIn():
		return nil, exchange.RefusalBecause(turn.CauseNotSignedIn, http.StatusBadRequest,
			`%.80s is one of OpenAI's models and Codex is not signed in; run "codex login", or choose a model from "codex-adapter models"`, model)
	case r.MayDivert(x) && r.quotas.spent(x.From, model, x.Meta.Turn):
		return r.Diverted(x), nil
	case r.isFallbacksSearch(x, model):
		return providers(x.Settings.Native.Fallback), nil
	}
	if err := r.withholdRoutedThreads(x); err != nil {
		return nil, err
	}
	return []Target{{OpenAI, model}}, nil
}

func (r *Router) toProvider(x *exchange.Exchange, id string) ([]Target, error) {
	route, err := r.Catalog.Lookup(x.Ctx, id)
	var provider string
	var fallback []string
	switch {
	case route != nil:
		id, provider, fallback = route.ID, route.Provider.Name, route.Fallback
	case r.Catalog.Routed(id): // the model cannot be used, as when its key is missing, but its fallback may work
		fallback = x.Settings.Models[id].Fallback
	}
	x.Begin(id, provider)
	r.rememberPrompt(x, x.Record.Model)
	if err != nil && len(fallback) == 0 {
		return nil, err
	}
	return providers(append([]string{id}, fallback...)), nil
}

func providers(ids []string) []Target {
	targets := make([]Target, len(ids))
	for i, id := range ids {
		targets[i] = Target{Provider, id}
	}
	return targets
}

// MayDialOpenAI takes note of a WebSocket's handshake, and reports whether it may be passed on to OpenAI. A routed
// thread must not wait for OpenAI, nor tell it of its workspace, and a title or a memory may be a routed thread's.
func (r *Router) MayDialOpenAI(from *exchange.Caller, s *settings.Settings) bool {
	meta := threadMetadata(from, exchange.ReadMetadata(from.Header.Get(codexwords.HeaderMetadata)))
	if meta.Kind == codexwords.KindPrewarm {
		r.openings.forget(meta.Thread) // Codex has opened the thread anew
	}
	switch {
	case meta.IsTitle() || meta.Kind == codexwords.KindMemory:
		return false
	case meta.Model != "" && !r.Catalog.Native(meta.Model): // a compaction's handshake names no model
		r.openings.noteRouted(from, meta, meta.Model)
		return false
	}
	// Even a routed thread that has consent is not dialled yet. If OpenAI refused the socket, Codex would go on over
	// HTTP, where nothing shows that the thread is still the same opening.
	request := gptRequest{from: from, meta: meta, model: meta.Model}
	found := r.gather(request)
	r.noteEvidence(request, found)
	fallsBack := meta.Model != "" && len(s.Native.Fallback) > 0 && r.quotas.spent(from, meta.Model, meta.Turn)
	return !found.private && from.SignedIn() && !fallsBack
}

// Route returns a provider's target in full, if this caller may use it. It may wait for a server to load the model,
// so it is called only when that target is about to be asked.
func (r *Router) Route(x *exchange.Exchange, id string) (*catalog.Route, error) {
	route, err := r.Catalog.Lookup(x.Ctx, id)
	switch {
	case err != nil:
		return nil, err
	case route == nil:
		return nil, turn.Faultf(turn.FaultPermanent, "a fallback must be a routed model, because a routed thread's text never goes to OpenAI unasked")
	case !route.Allows(x):
		return nil, turn.Faultf(turn.FaultPermanent,
			`it uses a stored key, and this Codex's base URL lacks the current secret; run "codex-adapter setup", then restart Codex`).Because(turn.CauseStaleSecret)
	}
	return r.Catalog.Route(x.Ctx, id) // only now, because loading the model uses the stored key too
}
