package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// ProviderChange is what "provider add" was told. Empty fields change nothing, and an empty value removes a header
// or a member of the query.
type ProviderChange struct {
	settings.Provider

	// SetsBudget makes DailyBudget count even if it is zero.
	SetsBudget bool

	// PromptForKey is called if a key is needed and there is none, or the stored one is refused.
	// It is nil when there is no terminal.
	PromptForKey func() (string, error)
}

// AddProvider stores a provider, or updates the one of that name, if it passes the connection check.
// It returns a description of each secret that it wrote to disk, such as "the key".
func (in *Installation) AddProvider(ctx context.Context, name string, given ProviderChange) (copied []string, err error) {
	s := in.Settings
	transport, err := outbound.NewTransport(s.Getenv)
	if err := cmp.Or(in.Broken, err); err != nil {
		return nil, err
	}
	old, existed := s.Providers[name]
	config, isNew := in.updated(ctx, transport, name, given)
	s.Providers = maps.Clone(s.Providers)
	p, err := connect(ctx, transport, s, name, &config, isNew)
	failure := name + " was not added"
	if existed {
		failure = name + " was not changed"
	}
	if given.Key == "" && len(config.KeyCommand) == 0 && (errors.Is(err, provider.ErrNoKey) || errors.Is(err, provider.ErrKeyRefused)) {
		switch advice := keyAdvice(config, p, given.PromptForKey != nil); {
		case advice != "" && p.Key != "": // the refusal may name another cause, such as a missing header
			return nil, fmt.Errorf("%s: %s. It said: %s", failure, advice, s.Redact(err.Error()))
		case advice != "":
			return nil, fmt.Errorf("%s: %s", failure, advice)
		}
		if config.Key, err = given.PromptForKey(); err != nil {
			return nil, err
		}
		p, err = connect(ctx, transport, s, name, &config, isNew)
	}
	if err != nil {
		// Only these settings know the new key, which a server's message may repeat.
		return nil, fmt.Errorf("%s: %s", failure, s.Redact(err.Error()))
	}
	if config.Key != "" && config.Key != old.Key {
		copied = append(copied, "the key")
	}
	if len(config.Headers)+len(config.Query) > 0 && len(given.Headers)+len(given.Query) > 0 {
		copied = append(copied, "the values of --header and --query")
	}
	err = settings.Edit(in.Home, func(file *settings.Settings) error {
		variable := cmp.Or(config.KeyEnv, p.Preset.KeyEnv)
		stored := file.Env[variable]
		forget(file, name)
		if existed && isNew {
			forgetModelHeaders(file, name)
		}
		if config.Key == "" && p.Key != "" {
			config.KeyEnv = variable
			if stored != "" || in.Service.Background() { // a service does not have this shell's variables
				file.Env[variable] = p.Key
			}
			if file.Env[variable] != stored {
				copied = append(copied, variable)
			}
		}
		file.Providers[name] = config
		return nil
	})
	return copied, err
}

// keyAdvice says how to supply a key that is missing or was refused, or nothing if a prompt can take one.
// A prompt never replaces a variable, since the user chose to keep the key there.
func keyAdvice(config settings.Provider, p provider.Provider, canPrompt bool) string {
	const flags = "with --key-stdin, --key-env VAR or --key-command"
	switch {
	case config.Key == "" && p.Key != "":
		return fmt.Sprintf("it refused the key in %s; export a working one, or use --key-stdin", cmp.Or(config.KeyEnv, p.Preset.KeyEnv))
	case config.Key == "" && config.KeyEnv != "":
		return "the variable that should hold its key is not set; export it, or use --key-stdin"
	case canPrompt:
		return ""
	case config.Key != "":
		return "it refused the stored key; give a working one " + flags
	}
	return "it needs an API key; give it " + flags
}

// updated returns a provider's settings with the given changes, and whether they are those of a new server.
func (in *Installation) updated(ctx context.Context, transport http.RoundTripper, name string, given ProviderChange) (settings.Provider, bool) {
	config, exists := in.Settings.Providers[name]
	current, unusable := provider.Resolve(name, in.Settings)
	given.URL = strings.TrimRight(given.URL, "/")
	if given.URL != "" && given.URL != strings.TrimRight(cmp.Or(config.URL, current.URL), "/") {
		config, exists = settings.Provider{URL: given.URL, DailyBudget: config.DailyBudget}, false // another server must not get the old key
	}
	config.Dialect, config.Preset = cmp.Or(given.Dialect, config.Dialect), cmp.Or(given.Preset, config.Preset)
	config.AllowHTTP = config.AllowHTTP || given.AllowHTTP
	if given.Key != "" || given.KeyEnv != "" || len(given.KeyCommand) > 0 {
		config.Key, config.KeyEnv, config.KeyCommand = given.Key, given.KeyEnv, given.KeyCommand
	}
	if given.SetsBudget {
		config.DailyBudget = given.DailyBudget
	}
	for header, value := range given.Headers {
		config.Headers = settings.WithMember(config.Headers, header, value, value == "", strings.EqualFold)
	}
	for member, value := range given.Query {
		config.Query = settings.WithMember(config.Query, member, value, value == "", func(a, b string) bool { return a == b })
	}
	keepsAll := exists && len(given.Models) > 0 && len(config.Models) == 0
	if keepsAll && unusable == nil {
		keepsAll = offersAll(catalog.Open(in.Home, in.Settings, nil), name, provider.Served(ctx, transport, []provider.Provider{current})[0])
	}
	for _, id := range given.Models {
		config = offering(config, id, keepsAll)
	}
	return config, !exists
}

// connect puts config into s and checks it. A new server gets the preset that fits it, and a known server keeps its preset
// and dialect.
func connect(ctx context.Context, transport http.RoundTripper, s settings.Settings, name string, config *settings.Provider, isNew bool) (provider.Provider, error) {
	s.Providers[name] = *config
	p, err := provider.Resolve(name, s)
	if err != nil {
		return p, err
	}
	if _, err := p.Authorize(ctx); err != nil {
		return p, err
	}
	if isNew && p.Preset.Name == "" {
		if config.Preset = provider.NewClient(p, transport).Recognise(ctx); config.Preset != "" {
			return connect(ctx, transport, s, name, config, isNew)
		}
	}
	return p, provider.NewClient(p, transport).Check(ctx)
}

// RemoveProvider forgets a provider and its key. Its ids stay routed, so that their threads cannot reach OpenAI.
func RemoveProvider(home settings.Home, name string) error {
	return settings.Edit(home, func(file *settings.Settings) error {
		if _, ok := file.Providers[name]; !ok {
			return fmt.Errorf(`%s has no provider called %q; "codex-adapter provider list" shows them`, home.Settings(), name)
		}
		forget(file, name)
		forgetModelHeaders(file, name)
		return nil
	})
}

// forgetModelHeaders drops the headers of a provider's models. They may hold a key, which the next server of that name must not get.
func forgetModelHeaders(file *settings.Settings, name string) {
	for id, m := range file.Models {
		if strings.HasPrefix(id, name+"/") {
			m.Headers = nil
			file.Models[id] = m
		}
	}
}

// forget drops a provider, and the stored copy of its key's variable unless another provider uses that.
func forget(file *settings.Settings, name string) {
	variable := provider.KeyVariable(name, file.Providers[name])
	delete(file.Providers, name)
	for other, config := range file.Providers {
		if provider.KeyVariable(other, config) == variable {
			return
		}
	}
	delete(file.Env, variable)
}
