package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/settings"
)

// Check returns nil if the provider is up, takes its key, and has a usable list of models or chosen ones.
func (c Client) Check(ctx context.Context) error {
	models, listErr := c.listed(ctx)
	err := listErr
	if errors.Is(err, errNoSuchPath) {
		_, err = c.withoutList()
	}
	if err != nil {
		return err
	}
	// A list may be public or missing, so only the API itself shows that the key is right. An empty request costs nothing.
	hasList := listErr == nil && (len(models) > 0 || len(c.Models) == 0)
	empty := c.API.EmptyRequest(dialect.Server{URL: c.URL})
	switch {
	case hasList && c.Preset.KeyPath != "":
		_, err = c.get(ctx, c.URL+c.Preset.KeyPath)
	case hasList && c.Local: // a local server checks the key before the method, so a GET is enough
		_, err = c.get(ctx, empty.URL)
	default:
		_, err = c.fetchJSON(ctx, empty.URL, json.RawMessage(empty.Body))
	}
	r, _ := errors.AsType[refusal](err)
	if hasList && r.status != http.StatusUnauthorized || r.status == http.StatusBadRequest || r.status >= http.StatusUnprocessableEntity {
		return nil
	}
	if errors.Is(err, errNoSuchPath) && c.Preset.URLForm != "" {
		return fmt.Errorf("%w; check that the URL has the form %s", err, c.Preset.URLForm)
	}
	return err
}

// Recognise returns the name of the preset that fits a new server, by its address, else by its answers, else by
// the name that the user gave it. It returns "" if none does.
func (c Client) Recognise(ctx context.Context) string {
	presets := presets()
	named, _ := findPreset(c.Name, settings.Provider{}) // only a preset that settings name can be wrong
	base, _ := url.Parse(c.URL)                         // Resolve has checked it
	if !outbound.IsLoopback(base) {
		if named.Name != "" && isUsualHost(named, base) {
			return named.Name
		}
		for _, preset := range presets {
			// A key that gets a prefix is a gateway's own token. Under another name, the user may mean a provider's key.
			if preset.isAt(base) || preset.URL == "" && preset.KeyPrefix == "" && isUsualHost(preset, base) {
				return preset.Name
			}
		}
	}
	// Many servers answer an unknown path with 403, which must not make a key command prompt again.
	if server, err := c.Authorize(ctx); err == nil {
		c.Key, c.KeyCommand = server.Key, nil
	}
	found := make([]bool, len(presets))
	inParallel(presets, func(i int, preset Preset) error {
		found[i] = c.is(ctx, preset)
		return nil
	})
	if i := slices.Index(found, true); i >= 0 {
		return presets[i].Name
	}
	return named.Name
}

// is reports whether the server answers as only one of the preset's kind does.
func (c Client) is(ctx context.Context, preset Preset) bool {
	recognise := kinds[preset.Kind].recognise
	return recognise != nil && recognise(func(path, name string) gjson.Result {
		reply, _ := c.get(ctx, c.Root()+path)
		return reply.Get(name)
	})
}

// Detect returns the names of those local presets among candidates that are running at their URLs.
// Every candidate is sent key, so pass one only if all their URLs are those of the server that owns it.
func Detect(ctx context.Context, transport http.RoundTripper, candidates []Preset, key string) (running []string) {
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	found := make([]bool, len(candidates))
	inParallel(candidates, func(i int, preset Preset) error {
		found[i] = NewClient(Provider{URL: preset.URL, Key: key, API: dialect.ByName[preset.Dialect]}, transport).is(ctx, preset)
		return nil
	})
	for i, preset := range candidates {
		if found[i] {
			running = append(running, preset.Name)
		}
	}
	return running
}
