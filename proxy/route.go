package proxy

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/catalog"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

// The paths, below the base URL, whose requests name a model and hold a thread's text.
const (
	responsesPath = "/responses"
	searchPath    = "/alpha/search"
)

// route decides where the exchange goes. A nil route means OpenAI.
func (x *exchange) route(isPost bool) (*catalog.Route, error) {
	path := x.from.path
	namesModel := path == responsesPath || path == searchPath || strings.HasPrefix(path, responsesPath+"/") && len(x.sent.bytes) > 0
	if isPost && namesModel {
		return x.routeByModel()
	}
	if !x.from.signedIn() {
		return nil, refusal(http.StatusNotFound, "codex-adapter has nothing at this path, and without an OpenAI login it does not pass the request on")
	}
	if x.meta.model != "" && !x.Catalog.Native(x.meta.model) {
		// A routed thread's image request would name its model, folder and git remotes.
		x.from.header.Del(metadataHeader)
		x.from.header.Del(hintHeader)
	}
	return nil, nil
}

func (x *exchange) routeByModel() (route *catalog.Route, err error) {
	if x.plain, err = x.buffers.decompress(x.sent, x.from.header.Get("Content-Encoding")); err != nil {
		return nil, err
	}
	model := gjson.GetBytes(x.plain.bytes, "model").Str // Codex puts it first, so the history is not scanned
	if model == "" {
		if _, err := x.readRouted(); err != nil {
			return nil, err
		}
		return nil, refusal(http.StatusBadRequest, `the request has no "model"`)
	}

	route, err = x.Catalog.Lookup(x.ctx, model)
	if err == nil && route == nil && x.meta.isTitle() {
		route, err = x.routeTitle()
	}
	native := err == nil && route == nil
	switch {
	case native:
		x.begin(model, journal.NativeProvider)
	case route != nil:
		x.begin(route.ID, route.Provider.Name)
	default:
		x.begin(model, "")
	}
	x.rememberPrompt(native)

	if native && !x.from.signedIn() {
		return nil, refusal(http.StatusBadRequest,
			`%.80s is one of OpenAI's models and Codex is not signed in; run "codex login", or choose a model from "codex-adapter models"`, model)
	}
	return route, err
}

// usableRoute returns the route for a prompt that is about to be sent. It may wait for a server to load the model.
func (x *exchange) usableRoute(id string) (*catalog.Route, error) {
	route, err := x.Catalog.Route(x.ctx, id)
	switch {
	case err != nil:
		return nil, err
	case route == nil:
		return nil, turn.Faultf(turn.FaultPermanent, "a fallback must be a routed model, because a routed thread's text never goes to OpenAI unasked")
	case (route.Provider.Key != "" || len(route.Headers) > 0) && !x.from.maySpend(x.config): // a header may hold a key
		return nil, turn.Faultf(turn.FaultPermanent,
			`it uses a stored key, and this Codex's base URL lacks the current secret; run "codex-adapter setup", then restart Codex`)
	}
	return route, nil
}
