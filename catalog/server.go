package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
)

const (
	localTimeout  = 2500 * time.Millisecond
	hostedTimeout = 10 * time.Second
	maxReply      = 16 << 20
)

var (
	// ErrKeyRefused matches a 401 or a 403.
	ErrKeyRefused = errors.New("the key is missing or wrong")

	// errNoSuchPath matches a 404 or a 405, after which there is often another path to try.
	errNoSuchPath = errors.New("no such path")
)

// server asks one provider about itself.
type server struct {
	provider.Provider
	transport http.RoundTripper
	header    http.Header
	before    map[string]model // what it last said, by its own ids
}

func newServer(p provider.Provider, transport http.RoundTripper) server {
	s := server{Provider: p, transport: transport, header: http.Header{}}
	p.API.SetHeaders(s.header, p.Key)
	return s
}

func (s server) get(ctx context.Context, address string) (gjson.Result, error) {
	return s.ask(ctx, address, nil)
}

// ask is a call that must be quick. It posts body if there is one.
func (s server) ask(ctx context.Context, address string, body any) (gjson.Result, error) {
	timeout := hostedTimeout
	if s.Local {
		timeout = localTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := s.exchange(ctx, address, body)
	if err == nil && !json.Valid(reply) {
		err = fmt.Errorf("%s did not answer in JSON; check that the URL is the API's base, which mostly ends in /v1", address)
	}
	if err != nil {
		return gjson.Result{}, err
	}
	return gjson.ParseBytes(reply), nil
}

// refusal is an answer with an error status.
type refusal struct {
	status int
	error
}

func (r refusal) Is(target error) bool {
	return target == ErrKeyRefused && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden) ||
		target == errNoSuchPath && (r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed)
}

// exchange makes one request, and posts body if there is one.
func (s server) exchange(ctx context.Context, address string, body any) ([]byte, error) {
	s.header.Set("Accept", "application/json")
	reply, err := outbound.Fetch(ctx, outbound.NoRedirects(s.transport), outbound.Call{URL: address, Header: s.header, Post: body, Limit: maxReply})
	switch {
	case reply.Response == nil:
		_, rest, _ := strings.Cut(address, "://")
		host, _, _ := strings.Cut(rest, "/")
		return nil, fmt.Errorf("no answer from %s: %w; check that it is running and that its URL is right", host, err)
	case err != nil:
		return nil, fmt.Errorf("asking %s: %w", address, err)
	case reply.StatusCode != http.StatusOK:
		return nil, refusal{reply.StatusCode, dialect.ReadError(reply.StatusCode, reply.Header, reply.Content)}
	}
	return reply.Content, nil
}

// Check returns nil if p answers, takes its key and has a usable list of models or chosen ones. It stores nothing.
func Check(ctx context.Context, transport http.RoundTripper, p provider.Provider) error {
	s := newServer(p, transport)
	models, err := s.list(ctx)
	if err != nil {
		return err
	}
	// A list may be public or missing, so only the API itself shows that the key is right. An empty request costs nothing.
	hasList := len(models) > 0 || len(p.Models) == 0
	path, body := s.API.Path(), any(struct{}{})
	if hasList && (p.Preset.KeyPath != "" || s.Local) { // local servers check the key before the method
		path, body = cmp.Or(p.Preset.KeyPath, path), nil
	}
	_, err = s.ask(ctx, s.URL+path, body)
	r, _ := errors.AsType[refusal](err)
	if hasList && r.status != http.StatusUnauthorized || r.status == http.StatusBadRequest || r.status >= http.StatusUnprocessableEntity {
		return nil
	}
	return err
}

// Detect returns the names of those local presets among candidates that are running at their URLs.
// All are sent key, so give one only if they all stand for its server.
func Detect(ctx context.Context, transport http.RoundTripper, candidates []provider.Preset, key string) (running []string) {
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	found := make([]bool, len(candidates))
	inParallel(candidates, func(i int, preset provider.Preset) error {
		s := newServer(provider.Provider{URL: preset.URL, Key: key, API: dialect.ByName[preset.Dialect]}, transport)
		recognise := kinds[preset.Kind].recognise
		found[i] = recognise != nil && recognise(func(path, name string) gjson.Result {
			reply, _ := s.get(ctx, s.Root()+path)
			return reply.Get(name)
		})
		return nil
	})
	for i, preset := range candidates {
		if found[i] {
			running = append(running, preset.Name)
		}
	}
	return running
}
