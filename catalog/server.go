package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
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
}

// root is where a server keeps its own API, beside the one in OpenAI's shape.
func (s server) root() string { return strings.TrimSuffix(s.URL, "/v1") }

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
	reply, err := exchange(ctx, s.transport, address, s.header(), body)
	if err == nil && !json.Valid(reply) {
		err = fmt.Errorf("%s did not answer in JSON; check that the URL is the API's base, which mostly ends in /v1", address)
	}
	if err != nil {
		return gjson.Result{}, err
	}
	return gjson.ParseBytes(reply), nil
}

func (s server) header() http.Header {
	header := http.Header{}
	if s.nativeGemini() {
		header.Set("X-Goog-Api-Key", s.Key)
	} else {
		s.API.SetHeaders(header, s.Key)
	}
	return header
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
func exchange(ctx context.Context, transport http.RoundTripper, address string, header http.Header, body any) ([]byte, error) {
	header.Set("Accept", "application/json")
	reply, err := outbound.Fetch(ctx, outbound.NoRedirects(transport), outbound.Call{URL: address, Header: header, Post: body, Limit: maxReply})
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
	s := server{p, transport}
	models, err := s.list(ctx, nil)
	if err != nil {
		return err
	}
	// A list may be public or missing, so only the API itself shows that the key is right. An empty request costs nothing.
	hasList := len(models) > 0 || len(p.Models) == 0
	path, body := s.API.Path(), any(struct{}{})
	if hasList && (p.Preset.KeyPath != "" || s.Local) { // local servers check the key before the method
		path, body = cmp.Or(p.Preset.KeyPath, path), nil
	}
	s.Preset.Listing = provider.ListOpenAI
	_, err = s.ask(ctx, s.URL+path, body)
	r, _ := errors.AsType[refusal](err)
	if hasList && r.status != http.StatusUnauthorized || r.status == http.StatusBadRequest || r.status >= http.StatusUnprocessableEntity {
		return nil
	}
	return err
}

// Detect returns those of candidates that are running at their URLs. Each kind is known by an endpoint of its own,
// since any program may hold the port. Only local presets are tried.
func Detect(ctx context.Context, transport http.RoundTripper, candidates []provider.Preset) (running []provider.Preset) {
	return DetectWithKey(ctx, transport, candidates, "")
}

// DetectWithKey is Detect for candidates that all stand for one server, whose key the caller has.
func DetectWithKey(ctx context.Context, transport http.RoundTripper, candidates []provider.Preset, key string) (running []provider.Preset) {
	found := make([]bool, len(candidates))
	var group sync.WaitGroup
	for i, preset := range candidates {
		if api, ok := dialect.ByName[preset.Dialect]; ok && preset.Local {
			p := provider.Provider{URL: strings.TrimRight(preset.URL, "/"), Key: key, API: api, Preset: preset, Local: true}
			group.Go(func() { found[i] = server{p, transport}.recognised(ctx) })
		}
	}
	group.Wait()
	for i, preset := range candidates {
		if found[i] {
			running = append(running, preset)
		}
	}
	return running
}

func (s server) recognised(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	field := func(path, name string) gjson.Result {
		reply, _ := s.get(ctx, s.root()+path) // an error leaves the field empty
		return reply.Get(name)
	}
	switch s.Preset.Listing {
	case provider.ListRoleModel:
		return field(roleModelDiscovery, "providerId").Str == roleModelRuntime || field("/v1/models", "data.0.owned_by").Str == "role-model"
	case provider.ListOllama:
		return field("/api/version", "version").Exists() && field("/api/tags", "models").IsArray()
	case provider.ListLlamaCpp:
		return field("/props", "default_generation_settings").IsObject()
	case provider.ListLMStudio:
		return field("/api/v1/models", "models.0.loaded_instances").IsArray() || field("/api/v0/models", "data.0.compatibility_type").Exists()
	case provider.ListVLLM:
		return field("/v1/models", "data.0.owned_by").Str == "vllm"
	}
	return false
}
