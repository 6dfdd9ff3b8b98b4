package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/settings"
)

// ErrNoKey is what Resolve's error wraps when a provider needs a key and has none.
var ErrNoKey = errors.New("no API key")

// Resolve applies the user's settings for a provider over its preset. A preset's name needs no settings.
func Resolve(name string, s settings.Settings) (Provider, error) {
	p, err := resolve(name, s)
	if err != nil {
		return Provider{}, fmt.Errorf("provider %q: %w", name, err)
	}
	return p, nil
}

func resolve(name string, s settings.Settings) (Provider, error) {
	own := s.Providers[name]
	preset, err := findPreset(name, own)
	if err != nil {
		return Provider{}, err
	}
	if preset.URLForm != "" && (own.URL == "" || own.URL == preset.URLForm) {
		return Provider{}, fmt.Errorf("it has an address for each customer; give yours with --url %s, and fill in the capitals", preset.URLForm)
	}
	base, err := parseBase(cmp.Or(own.URL, preset.URL))
	if err != nil {
		return Provider{}, err
	}
	preset = preset.at(base, own.Dialect)
	api, ok := dialect.ByName[preset.Dialect]
	if !ok {
		return Provider{}, fmt.Errorf("there is no dialect %q; use one of %s", preset.Dialect, strings.Join(dialect.Names(), ", "))
	}
	key, err := findKey(own, preset, base, s)
	if err != nil {
		return Provider{}, err
	}
	p := Provider{
		Name: name, URL: base.String(), Key: key, API: api, Preset: preset, Local: preset.Local || outbound.IsLoopback(base),
		Models: own.Models, Include: own.Include, Exclude: own.Exclude,
		KeyCommand: own.KeyCommand, Header: http.Header{}, Query: url.Values{}, DailyBudget: own.DailyBudget, dialectChosen: own.Dialect != "",
	}
	for name, value := range own.Headers {
		p.Header.Set(name, value)
	}
	for name, value := range own.Query {
		p.Query.Set(name, value)
	}
	if p.HasCredentials() && base.Scheme == "http" && !outbound.IsLoopback(base) && !own.AllowHTTP {
		return Provider{}, fmt.Errorf("its key would travel unencrypted to %s; use an https URL, or add it with --allow-http (allow_http in settings.toml)", base.Host)
	}
	return p, nil
}

// at returns the preset as it applies to the user's address and choice of dialect.
func (p Preset) at(base *url.URL, chosenDialect string) Preset {
	endsIn := func(ending string) bool { return strings.HasSuffix(base.Path, ending) }
	if len(p.DialectPaths) > 0 && isUsualHost(p, base) && !slices.ContainsFunc(p.DialectPaths, endsIn) {
		p.Dialect, p.Endpoints = "chat", nil
	}
	p.Dialect = cmp.Or(chosenDialect, p.Dialect, "chat")
	p.Plan = p.Plan || slices.ContainsFunc(presets(), func(other Preset) bool { return other.Plan && other.isAt(base) })
	return p
}

// findPreset returns the zero Preset for a server that neither names a preset nor is named after one.
func findPreset(name string, own settings.Provider) (Preset, error) {
	wanted := own.Preset
	if wanted == "" && (own.URL == "" || slices.Contains(impliedAtAnyURL, name)) {
		wanted = name
	}
	var names []string
	for _, preset := range presets() {
		if preset.Name == wanted {
			return preset, nil
		}
		names = append(names, preset.Name)
	}
	if own.Preset != "" {
		return Preset{}, fmt.Errorf("there is no preset %q; use one of %s", own.Preset, strings.Join(names, ", "))
	}
	return Preset{}, nil
}

// parseBase checks a base URL. Its errors never quote the URL, which may hold a secret.
func parseBase(text string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	switch {
	case text == "":
		return nil, errors.New(`there is no preset of that name, and no URL. "codex-adapter provider add" lists the presets. For any other server, give its base URL with --url, such as https://example.com/v1`)
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("its URL is not valid; give a base such as https://example.com/v1")
	case base.User != nil || strings.ContainsAny(text, "?#"):
		return nil, errors.New("its URL may not have a user name, a query or a fragment; give a base such as https://example.com/v1, a query with --query, and any key apart from it")
	}
	return base, nil
}

func findKey(own settings.Provider, preset Preset, base *url.URL, s settings.Settings) (string, error) {
	if len(own.KeyCommand) > 0 {
		return "", nil
	}
	key, variable, needed := strings.TrimSpace(own.Key), own.KeyEnv, own.KeyEnv != ""
	// The usual variable holds the key for the usual host. Another host gets it only if the user names it.
	if variable == "" && isUsualHost(preset, base) {
		variable, needed = preset.KeyEnv, !preset.Local && preset.KeyEnv != ""
	}
	if key == "" && variable != "" {
		key = strings.TrimSpace(s.Getenv(variable))
	}
	if key == "" && needed {
		return "", fmt.Errorf(`%w; set %s and run "codex-adapter setup", or give the key with "codex-adapter provider add NAME"`, ErrNoKey, variable)
	}
	if !sendable(key) {
		return "", errors.New("its key has a line break or another character that no key has; give it again")
	}
	return key, nil
}

func sendable(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
}

// KeyVariable returns the variable whose stored value belongs to a provider, or "" if it has none.
func KeyVariable(name string, own settings.Provider) string {
	if own.KeyEnv != "" || own.Key != "" || len(own.KeyCommand) > 0 {
		return own.KeyEnv
	}
	preset, _ := findPreset(name, own) // Resolve reports a wrong one
	if base, err := parseBase(own.URL); err == nil && !isUsualHost(preset, base) {
		return ""
	}
	return preset.KeyEnv
}

func isUsualHost(preset Preset, base *url.URL) bool {
	if preset.Local {
		return outbound.IsLoopback(base)
	}
	usual, _ := url.Parse(preset.URL) // a test parses them all
	return matchesHost(append([]string{usual.Hostname()}, preset.Hosts...), base)
}

// isAt reports whether base is the preset's URL, or has the same path at another of the provider's hosts.
func (p Preset) isAt(base *url.URL) bool {
	usual, _ := url.Parse(p.URL) // a test parses them all
	return p.URL == base.String() || p.URL != "" && usual.Path == base.Path && matchesHost(p.Hosts, base)
}

func matchesHost(patterns []string, base *url.URL) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, strings.ToLower(base.Hostname()))
		return matches
	})
}
