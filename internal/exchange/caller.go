package exchange

import (
	"crypto/subtle"
	"net/http"
	"strings"

	"codex-adapter/internal/outbound"
	"codex-adapter/internal/settings"
)

// Caller is what a request's first line and headers say. On a WebSocket, all frames share the handshake's.
type Caller struct {
	Header http.Header // without the hop-by-hop ones, except an Upgrade to WebSocket

	Target string // the path and query below the base URL, exactly as sent
	Path   string // the same path, decoded and cleaned, so that no spelling escapes routing

	Secret     string // from the base URL
	SecretTail string // the second half, where the base URL has only the first
}

// MaySpend reports whether the caller may use stored keys. A wrong secret is treated like none, so that a Codex
// that was started before the secret changed keeps GPT.
func (from *Caller) MaySpend(s *settings.Settings) bool {
	isSecret := func(text string) bool { return subtle.ConstantTimeCompare([]byte(text), []byte(s.Secret)) == 1 }
	// A Codex that was started from inside another run may have this adapter's whole secret, and that run's tail.
	return s.Secret != "" && (isSecret(from.Secret) || isSecret(from.Secret+from.SecretTail))
}

// SignedIn reports whether the caller has an OpenAI login or key.
func (from *Caller) SignedIn() bool { return from.Header.Get("Authorization") != "" }

// OpenAIBase returns the base URL of the OpenAI service that the caller's credentials belong to.
func (from *Caller) OpenAIBase(s *settings.Settings) string {
	if outbound.UsesChatGPT(from.Header) {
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

// RemoveHopByHop takes out the headers that a proxy must not pass on.
func RemoveHopByHop(header http.Header) {
	for _, listed := range header["Connection"] {
		for name := range strings.SplitSeq(listed, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopByHop {
		delete(header, name)
	}
}
