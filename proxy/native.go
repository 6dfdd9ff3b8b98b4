package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// relay passes an HTTP request to OpenAI, and its reply back, byte for byte.
func (x *exchange) relay(c *fasthttp.RequestCtx) error {
	body, header := x.sent, x.from.header
	if x.plain != nil {
		cleaned, err := x.clean()
		if err != nil {
			return err
		}
		if cleaned {
			body = x.plain
			header.Del("Content-Encoding")
		} else if x.plain != x.sent {
			x.plain.release()
		}
	}
	response, err := x.callOpenAI(string(c.Method()), x.from.target, header, body) //nolint:bodyclose // copyReply does
	if err != nil {
		return err
	}
	x.passBack(c, response)
	return nil
}

// clean takes what routed models left in the thread out of x.plain, and reports whether there was any.
func (x *exchange) clean() (bool, error) {
	original := x.plain.bytes
	if !turn.HasEnvelope(original) {
		return false, nil
	}
	cleaned, err := toolbridge.ForNative(original)
	if err != nil {
		return false, err
	}
	x.plain.bytes = cleaned
	return &cleaned[0] != &original[0], nil
}

// callOpenAI sends a request to the OpenAI service that the caller is signed in to. It follows no redirect.
func (x *exchange) callOpenAI(method, target string, header http.Header, body *buffer) (*http.Response, error) {
	request, err := http.NewRequestWithContext(x.ctx, method, x.from.nativeBase(x.config)+target, nil)
	if err != nil {
		return nil, refusal(http.StatusBadRequest, "the request's path cannot be passed on to OpenAI")
	}
	request.Header = header
	if header["User-Agent"] == nil {
		header["User-Agent"] = []string{""} // keeps net/http from adding its own
	}
	body.attach(request)

	x.record.OverheadMS = x.elapsedMS()
	response, err := x.Transport().RoundTrip(request)
	if err != nil {
		return nil, refusal(http.StatusBadGateway, "codex-adapter cannot reach %s: %s; check the network and any proxy",
			request.URL.Host, x.config.Redact(err.Error()))
	}
	x.noteOpenAI(x.from, response)
	return response, nil
}

// noteOpenAI learns what it can from a reply of OpenAI's.
func (p *Proxy) noteOpenAI(from *caller, response *http.Response) {
	p.challenged.Store(response.Header.Get("Cf-Mitigated") == "challenge")
	p.offerCredentials(from)
}

// offerCredentials lets the catalog ask OpenAI for its current models.
func (p *Proxy) offerCredentials(from *caller) {
	if from.signedIn() && p.Catalog.WantsCredentials() {
		p.Catalog.NoteCredentials(from.nativeBase(p.settings.Load()), from.header)
	}
}

// passBack makes a reply of OpenAI's the answer to Codex.
func (x *exchange) passBack(c *fasthttp.RequestCtx, response *http.Response) {
	x.record.Status = response.StatusCode
	c.SetStatusCode(response.StatusCode)
	removeHopByHop(response.Header)
	head := &c.Response.Header
	_ = head.AddTrailer("Date") // fasthttp discards a Date, unless it takes it for a trailer
	for name, values := range response.Header {
		for _, value := range values {
			head.Add(name, value)
		}
	}
	_ = head.SetTrailer("")

	length := int(response.ContentLength)
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		length = unknownLength // fasthttp sends only chunks as they come
	}
	x.stream(c, length, func(out *batch) error { return x.copyReply(out, response, length) })
}

// copyReply forwards a reply's body as it arrives, and reads along for the journal.
func (x *exchange) copyReply(out *batch, response *http.Response, length int) error {
	defer response.Body.Close()
	body := &forwarder{x: x, from: response.Body, to: out, left: length}
	if x.recorded {
		x.readAlong(response, body)
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return errors.Join(err, context.Cause(x.ctx))
	}
	return nil
}

// forwarder passes each piece of a reply to Codex before its own reader sees it, so that reading along holds none back.
type forwarder struct {
	x    *exchange
	from io.Reader
	to   *batch
	left int   // of a reply of known length
	err  error // kept, since one reader may meet it and the next has to report it
}

func (f *forwarder) Read(p []byte) (n int, _ error) {
	if f.err == nil {
		n, f.err = f.from.Read(p)
	}
	if f.left -= n; f.left == 0 && f.x.stopWatching != nil {
		f.x.stopWatching() // no final chunk follows, so this write may end the answer
	}
	f.to.write(p[:n])
	return n, f.err
}
