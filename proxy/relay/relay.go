// Package relay passes one GPT request to OpenAI, with the same bytes and, where OpenAI allows, on the same transport.
//
// An HTTP request goes out by Relay.Send (http.go). A WebSocket frame goes out on a Link (link.go), or by
// Relay.PostFrame (frame_http.go) when OpenAI takes no WebSocket.
package relay

import (
	"context"
	"net/http"
	"sync/atomic"

	"codex-adapter/catalog"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// Options are the parts that a Relay works with.
type Options struct {
	Catalog   *catalog.Catalog
	Transport func() *http.Transport // returns the current one, which changes with the settings

	// SawMessage is told each message that GPT finishes.
	SawMessage func(x *exchange.Exchange, text string)

	// Divert is told when OpenAI refuses a request before any output. If it returns true, Codex is not shown the
	// refusal, and another target serves the request. Nil shows every refusal.
	Divert func(x *exchange.Exchange, refusal Refusal) bool

	// MayDivert reports whether Divert could take this request. Only then is its history kept while OpenAI answers.
	MayDivert func(x *exchange.Exchange) bool
}

// Relay passes requests to OpenAI. It is safe for concurrent use.
type Relay struct {
	Options
	challenged atomic.Bool
	lastBase   atomic.Pointer[string] // of the OpenAI service that Codex last used
	cookies    cookies
	quota      quota
	uplink     uplink
}

// Challenged reports whether Cloudflare answered the last GPT request with a challenge page.
func (r *Relay) Challenged() bool { return r.challenged.Load() }

// clean returns the request without what routed models left in the thread. If there is none, that is x.Plain itself.
func clean(x *exchange.Exchange) (*exchange.Buffer, error) {
	original := x.Plain.Bytes
	if !turn.HasEnvelope(original) {
		return x.Plain, nil
	}
	cleaned, err := toolbridge.ForNative(original)
	if err != nil || &cleaned[0] == &original[0] {
		return x.Plain, err
	}
	return &exchange.Buffer{Bytes: cleaned}, nil
}

// post passes Codex's request on, and waits out an outage if the request is part of a turn. Between tries it calls waiting.
func (r *Relay) post(x *exchange.Exchange, method, target string, header http.Header, body *exchange.Buffer, waiting func()) (*http.Response, error) {
	noteSending(x)
	for {
		response, err := r.roundTrip(x.Ctx, x, method, target, header, body)
		switch {
		case err == nil:
			x.Record.Requests, x.Record.Status = 1, response.StatusCode
			return response, nil
		case outbound.BrokeOff(err):
			x.Record.Requests = 1
			return nil, err
		case !outbound.IsOutage(err) || !x.AwaitNetwork():
			return nil, err
		}
		waiting()
	}
}

// noteSending records the time that the adapter has taken so far, and whether a ChatGPT plan pays.
func noteSending(x *exchange.Exchange) {
	x.Record.OverheadMS, x.Record.Plan = x.ElapsedMS(), outbound.UsesChatGPT(x.From.Header)
}

// roundTrip sends a request to the OpenAI service that the caller is signed in to.
func (r *Relay) roundTrip(ctx context.Context, x *exchange.Exchange, method, target string, header http.Header, body *exchange.Buffer) (*http.Response, error) {
	base := x.From.OpenAIBase(x.Settings)
	r.lastBase.Store(&base)
	request, err := http.NewRequestWithContext(ctx, method, base+target, nil)
	if err != nil {
		return nil, exchange.Refusal(http.StatusBadRequest, "the request's path cannot be passed on to OpenAI")
	}
	request.Header = header
	if header["User-Agent"] == nil {
		header["User-Agent"] = []string{""} // keeps net/http from adding its own
	}
	body.Attach(request)
	return r.send(x.From, x.Settings, request)
}

// send makes every request to OpenAI, handshakes too. It takes cookies and the quota from the reply's headers.
func (r *Relay) send(from *exchange.Caller, s *settings.Settings, request *http.Request) (*http.Response, error) {
	r.cookies.addTo(request)
	response, err := outbound.Send(r.Transport(), request)
	if err != nil {
		return nil, noReply(s, request.URL.Host, err)
	}
	r.cookies.keep(request, response)
	r.challenged.Store(isChallenge(response.Header))
	r.quota.readHeaders(response.Header.Get)
	r.OfferLogin(from, s)
	return response, nil
}

// noReply describes the failure of a request that got no reply. outbound.IsOutage still works on the result.
func noReply(s *settings.Settings, host string, err error) error {
	format, cause := "codex-adapter cannot reach %s: %s; check the network and any proxy", turn.CauseUnreachable
	if outbound.BrokeOff(err) {
		format, cause = "the connection to %s broke before it answered: %s", turn.CauseCutOff
	}
	fault := turn.Faultf(turn.FaultPassing, format, host, s.Redact(err.Error())).Because(cause)
	return &exchange.StatusError{Status: http.StatusBadGateway, Fault: fault, Beneath: err}
}

// OfferLogin lets the catalog use a passing request's login to fetch OpenAI's current list of models.
func (r *Relay) OfferLogin(from *exchange.Caller, s *settings.Settings) {
	if from.SignedIn() && r.Catalog.WantsCredentials() {
		r.Catalog.NoteCredentials(from.OpenAIBase(s), from.Header)
	}
}
