package proxy

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/outbound"
	"codex-adapter/internal/settings"
)

// checkCaller refuses what a web page could send: a request to a name that it pointed at loopback, or one from
// another origin.
func checkCaller(c *fasthttp.RequestCtx) error {
	host := string(c.Request.Header.Host())
	switch strings.ToLower((&url.URL{Host: host}).Hostname()) {
	case "127.0.0.1", "localhost", "::1":
	default:
		return refusal(http.StatusForbidden, "codex-adapter answers only at 127.0.0.1 or localhost")
	}
	for _, origin := range c.Request.Header.PeekAll("Origin") {
		if string(origin) != "http://"+host {
			return refusal(http.StatusForbidden, "codex-adapter does not answer requests from web pages")
		}
	}
	return nil
}

// caller is what the request line and headers say. It is a copy, because fasthttp reuses its own.
type caller struct {
	header http.Header // without the hop-by-hop ones, except an Upgrade to WebSocket

	target string // the path and query below the base URL, exactly as sent
	path   string // the same path, decoded and cleaned, so that no spelling escapes routing
	secret string
	tail   string // of the secret; see TailHeader
}

func newCaller(c *fasthttp.RequestCtx) *caller {
	from := &caller{header: make(http.Header, c.Request.Header.Len())}
	for name, value := range c.Request.Header.All() {
		from.header.Add(string(name), string(value))
	}
	wantsSocket := c.Request.Header.ConnectionUpgrade() && strings.EqualFold(from.header.Get("Upgrade"), "websocket")
	removeHopByHop(from.header)
	if wantsSocket {
		from.header.Set("Upgrade", "websocket")
	}

	target := string(c.URI().PathOriginal())
	if rest, ok := strings.CutPrefix(target, "/k/"); ok {
		from.secret, target, _ = strings.Cut(rest, "/")
	}
	from.tail = takeSecretTail(from.header)
	target = "/" + strings.TrimPrefix(target, "/")
	if target == "/v1" || strings.HasPrefix(target, "/v1/") {
		target = target[len("/v1"):]
	}
	decoded, _ := url.PathUnescape(target) // a malformed path is no path of ours, and fails when it is relayed
	from.path, from.target = path.Clean(decoded), target
	if query := c.URI().QueryString(); len(query) > 0 {
		from.target += "?" + string(query)
	}
	return from
}

// A Codex whose base URL is no private place has only the head of the secret there. The tail comes in TailHeader,
// after the user's own value and TailMark.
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

// maySpend reports whether the caller may use stored keys. A wrong secret is treated like none, so that a Codex
// that was started before the secret changed keeps GPT.
func (from *caller) maySpend(s *settings.Settings) bool {
	isSecret := func(text string) bool { return subtle.ConstantTimeCompare([]byte(text), []byte(s.Secret)) == 1 }
	// A Codex that a hook has started may have the whole secret, and the tail of another adapter's.
	return s.Secret != "" && (isSecret(from.secret) || isSecret(from.secret+from.tail))
}

func (from *caller) signedIn() bool { return from.header.Get("Authorization") != "" }

// nativeBase returns the base URL of the OpenAI service that the caller's credentials belong to.
func (from *caller) nativeBase(s *settings.Settings) string {
	if outbound.UsesChatGPT(from.header) {
		return strings.TrimSuffix(s.Native.ChatGPTURL, "/")
	}
	return strings.TrimSuffix(s.Native.APIURL, "/")
}

// hopByHop lists the headers that describe one connection (RFC 9110, section 7.6.1), and those that each hop's
// HTTP library writes for itself.
var hopByHop = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade", "Host", "Content-Length", "Expect",
}

func removeHopByHop(header http.Header) {
	for _, listed := range header["Connection"] {
		for name := range strings.SplitSeq(listed, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopByHop {
		delete(header, name)
	}
}
