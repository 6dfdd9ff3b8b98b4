// Package dashboard serves a read-only page that shows the adapter's health and the journal.
//
// The page's files hold no data and need no token. The page has a token of its own, which travels in the link's
// fragment. A browser never sends that, and the page's script passes it in a header.
package dashboard

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"html"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/display"
	"codex-adapter/internal/explain"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// Path is the page. Handler also serves the paths below it.
const Path = "/dashboard"

// Source is where the page's data comes from.
type Source struct {
	Home     settings.Home
	Token    func() string // the control token
	Status   func() control.Status
	Journal  *journal.Writer
	Settings func() settings.Settings
}

// Link is the address that opens the page of the adapter that has this control token.
func Link(port int, token string) string {
	return fmt.Sprintf("http://127.0.0.1:%d%s#%s", port, Path, pageToken(token))
}

// WriteOpener writes a private page that forwards to link. A browser that is started on it keeps the link out of
// the process list, where other users could read it.
func WriteOpener(path, link string) error {
	return safefile.Write(path, fmt.Appendf(nil, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link)), 0o600)
}

// pageToken derives a token that only reads the page's data, because the link ends up in shell and browser histories.
// It must not be an HMAC keyed by the token, because control.Greet computes that for any text and any client.
func pageToken(token string) string {
	sum := sha256.Sum256([]byte("dashboard " + token))
	return hex.EncodeToString(sum[:16])
}

//go:embed page
var page embed.FS

// fileTypes stands in for package mime, which on Windows may call a script plain text.
var fileTypes = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

const (
	// Trusted Types makes the browser itself refuse to turn a string into markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// Handler serves the page and its data. The caller has already checked Host and Origin.
func Handler(source Source) fasthttp.RequestHandler {
	s := &server{Source: source}
	return func(ctx *fasthttp.RequestCtx) {
		s.route(ctx)
		ctx.Response.Header.Set("Content-Security-Policy", policy)
		ctx.Response.Header.Set("X-Content-Type-Options", "nosniff")
		ctx.Response.Header.Set("Cache-Control", "no-store")
	}
}

type server struct {
	Source
	index index
}

func (s *server) route(ctx *fasthttp.RequestCtx) {
	if !ctx.IsGet() && !ctx.IsHead() {
		ctx.Error("the dashboard is read-only", fasthttp.StatusMethodNotAllowed)
		ctx.Response.Header.Set("Allow", "GET, HEAD")
		return
	}
	name := strings.TrimPrefix(string(ctx.Path()), Path)
	if name == "" || name == "/" {
		name = "/index.html"
	}
	switch content, err := page.ReadFile("page" + name); {
	case err == nil:
		ctx.Success(fileTypes[path.Ext(name)]+"; charset=utf-8", content)
	case name == "/state":
		s.sendData(ctx, s.state)
	case name == "/turn":
		s.sendData(ctx, s.explain)
	default:
		ctx.NotFound()
	}
}

func (s *server) sendData(ctx *fasthttp.RequestCtx, read func(*fasthttp.Args) (any, error)) {
	token := s.Token()
	if token == "" || subtle.ConstantTimeCompare(ctx.Request.Header.Peek("Authorization"), []byte("Bearer "+pageToken(token))) != 1 {
		ctx.Error(`the dashboard's token is missing or wrong; run "codex-adapter dashboard" for a link`, fasthttp.StatusUnauthorized)
		return
	}
	data, err := read(ctx.QueryArgs())
	var text []byte
	if err == nil {
		redact := s.Settings().Redactor()
		text, err = display.JSON(data, func(value string) string { return redact(display.Text(value)) })
	}
	switch _, bad := errors.AsType[badQuery](err); {
	case bad:
		ctx.Error(err.Error(), fasthttp.StatusBadRequest)
	case errors.Is(err, journal.ErrNotFound):
		ctx.Error(err.Error(), fasthttp.StatusNotFound)
	case err != nil:
		ctx.Error(err.Error(), fasthttp.StatusInternalServerError)
	default:
		ctx.Success("application/json", text)
	}
}

type badQuery struct{ error }

func (s *server) explain(args *fasthttp.Args) (any, error) {
	record, err := journal.Find(s.Journal.Dir(), string(args.Peek("id")))
	if err != nil {
		return nil, err
	}
	return explain.Request(context.Background(), record, s.Settings()), nil
}
