package proxy

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/exchange"
)

// checkCaller refuses what a web page could send: a request to a name that it pointed at loopback, or one from
// another origin.
func checkCaller(c *fasthttp.RequestCtx) error {
	host := string(c.Request.Header.Host())
	switch strings.ToLower((&url.URL{Host: host}).Hostname()) {
	case "127.0.0.1", "localhost", "::1":
	default:
		return exchange.Refusal(http.StatusForbidden, "codex-adapter answers only at 127.0.0.1 or localhost")
	}
	for _, origin := range c.Request.Header.PeekAll("Origin") {
		if string(origin) != "http://"+host {
			return exchange.Refusal(http.StatusForbidden, "codex-adapter does not answer requests from web pages")
		}
	}
	return nil
}

// newCaller copies what a request's first line and headers say, because fasthttp reuses its own.
func newCaller(c *fasthttp.RequestCtx) *exchange.Caller {
	from := &exchange.Caller{Header: make(http.Header, c.Request.Header.Len())}
	for name, value := range c.Request.Header.All() {
		from.Header.Add(string(name), string(value))
	}
	wantsSocket := c.Request.Header.ConnectionUpgrade() && strings.EqualFold(from.Header.Get("Upgrade"), "websocket")
	exchange.RemoveHopByHop(from.Header)
	if wantsSocket {
		from.Header.Set("Upgrade", "websocket")
	}

	target := string(c.URI().PathOriginal())
	if rest, ok := strings.CutPrefix(target, "/k/"); ok {
		from.Secret, target, _ = strings.Cut(rest, "/")
	}
	from.SecretTail = takeSecretTail(from.Header)
	target = "/" + strings.TrimPrefix(target, "/")
	if target == "/v1" || strings.HasPrefix(target, "/v1/") {
		target = target[len("/v1"):]
	}
	decoded, _ := url.PathUnescape(target) // a malformed path matches none of the adapter's, and fails when it is relayed
	from.Path, from.Target = path.Clean(decoded), target
	if query := c.URI().QueryString(); len(query) > 0 {
		from.Target += "?" + string(query)
	}
	return from
}

// Under "codex-adapter run", the base URL may stand on Codex's command line, where other users can read it. It then
// has only the first half of the secret. The second comes in TailHeader, after the user's own value and TailMark.
const (
	TailHeader = "OpenAI-Project"
	TailMark   = "~codex-adapter~"
)

// takeSecretTail returns the tail, if there is one, and leaves the header as the user meant it for OpenAI.
func takeSecretTail(header http.Header) string {
	own, tail, found := strings.Cut(header.Get(TailHeader), TailMark)
	switch {
	case found && own == "":
		header.Del(TailHeader)
	case found:
		header.Set(TailHeader, own)
	}
	return tail
}
