package dialect

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"codex-adapter/internal/turn"
)

// Server is where a provider is reached.
type Server struct {
	URL string // the API's base, without a final slash
	Key string // empty if the server needs none

	// KeyHeader names the header that carries the bare key, such as Azure's api-key. Empty means the dialect's own way.
	KeyHeader string

	// Bearer sends the key as a bearer token, whatever KeyHeader and the dialect say.
	Bearer bool

	// Header and Query go with every request. A header replaces the dialect's own of the same name.
	Header http.Header
	Query  url.Values
}

// WithQuery returns an address on the server with the server's query added.
func (s Server) WithQuery(address string) string {
	switch {
	case len(s.Query) == 0:
		return address
	case strings.Contains(address, "?"):
		return address + "&" + s.Query.Encode()
	}
	return address + "?" + s.Query.Encode()
}

// SetHeaders adds the key, in the form that api takes, and then the server's own headers.
// It also serves requests that no dialect builds, such as a GET of the model list.
func (s Server) SetHeaders(header http.Header, api Dialect) {
	switch {
	case s.Bearer:
		api.SetHeaders(header, "")
		setBearer(header, s.Key)
	case s.KeyHeader == "" || s.Key == "":
		api.SetHeaders(header, s.Key)
	default:
		api.SetHeaders(header, "")
		header.Set(s.KeyHeader, s.Key)
	}
	for name, values := range s.Header {
		header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
}

// newRequest returns a request that holds an empty JSON object and asks for server-sent events.
func (s Server) newRequest(api Dialect, path string) Request {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}}
	s.SetHeaders(header, api)
	return Request{URL: s.WithQuery(s.URL + path), Header: header, Body: []byte("{}")}
}

func (r Request) setSession(prompt *turn.Prompt, target Target) {
	if name := target.Quirks.SessionHeader; name != "" && r.Header.Get(name) == "" {
		r.Header.Set(name, url.PathEscape(cmp.Or(prompt.CacheKey, "codex-adapter")))
	}
}

func setBearer(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}
