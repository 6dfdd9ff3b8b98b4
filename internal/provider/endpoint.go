package provider

import (
	"cmp"
	"slices"
	"strings"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/settings"
)

// Endpoint is an API that a server has beside its usual one.
type Endpoint struct {
	API string // the name of a dialect, or googleAPI

	// Path replaces the "/v1", "/openai/v1" or "/compat" at the end of the provider's URL. Empty keeps the URL.
	Path string

	// Owner is set if the endpoint serves only the models whose ids begin so. It knows them without that beginning.
	Owner string

	// OwnKeyHeader says that the key goes in the API's own header there, and not in Preset.KeyHeader.
	OwnKeyHeader bool
}

// For returns p as it must be addressed for m, given the user's settings for that model.
func (p Provider) For(m Model, user settings.Model) Provider {
	api := cmp.Or(user.Dialect, p.apiFor(m, user.Family))
	if dialect.ByName[api] == nil {
		return p // the user named a model that is not offered, so the server gets to say what it takes
	}
	p = p.On(api, m)
	p.guessed = p.guessed && user.Dialect == "" && !m.OnlyChat
	return p
}

// apiFor returns the API on which p serves a model. It may be one that the adapter does not speak.
func (p Provider) apiFor(m Model, chosenFamily string) string {
	usual := p.Preset.Dialect
	if p.dialectChosen {
		return usual
	}
	if m.OnlyChat {
		return "chat"
	}
	if r, found := findRow(p.Preset.Facts, m.Name); found && len(p.Preset.Endpoints) > 0 {
		return r.dialect
	}
	f := p.familyOf(m.Name, chosenFamily)
	_, hasEndpoint := p.endpoint(f.api, m)
	if hasEndpoint || f.chatLacksTools && usual == "chat" && !p.Preset.Translates && !p.Preset.Local {
		return f.api
	}
	return usual
}

// speaksTo reports whether the adapter speaks the API on which p serves a model.
func (p Provider) speaksTo(m Model) bool { return dialect.ByName[p.apiFor(m, "")] != nil }

func (p Provider) endpoint(api string, m Model) (Endpoint, bool) {
	i := slices.IndexFunc(p.Preset.Endpoints, func(e Endpoint) bool { return e.API == api && strings.HasPrefix(m.Name, e.Owner) })
	if i < 0 {
		return Endpoint{}, false
	}
	return p.Preset.Endpoints[i], true
}

// On returns p as it must be addressed to ask m in the named dialect. Unless the preset knows another address for
// that API, it is looked for beside the usual one.
func (p Provider) On(api string, m Model) Provider {
	p = p.Usual()
	if api == p.Preset.Dialect {
		return p
	}
	endpoint, known := p.endpoint(api, m)
	moved := p
	moved.usual, moved.owner = &p, endpoint.Owner
	moved.API, moved.Preset.Dialect = dialect.ByName[api], api
	if endpoint.Path != "" {
		moved.URL = strings.TrimSuffix(strings.TrimSuffix(p.Root(), "/openai"), "/compat") + endpoint.Path
	}
	moved.ownKeyHeader, moved.guessed = endpoint.OwnKeyHeader, !known
	return moved
}

// Usual returns p as it is addressed for the models that need no other API.
func (p Provider) Usual() Provider { return *cmp.Or(p.usual, &p) }

// GuessesAPI reports whether p is addressed on an API that its server is not known to have.
func (p Provider) GuessesAPI() bool { return p.guessed }
