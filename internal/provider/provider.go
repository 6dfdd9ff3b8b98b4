// Package provider says how to reach each server of routed models: its preset, completed by the user's settings.
package provider

import (
	"strings"

	"codex-adapter/internal/dialect"
)

// RoleModel is the name and preset of the role-model runtime, whose ids take no prefix.
const RoleModel = "role-model"

// Preset is what is known about one kind of server. The zero value, with a dialect, is safe everywhere.
type Preset struct {
	Name    string
	URL     string // the usual base
	Dialect string // "chat", "anthropic", "responses" or "role-model"
	KeyEnv  string // the usual variable for its key
	KeyPath string // where a GET, below URL, checks a key

	// Local marks a server that people run themselves. It needs no key, and setup looks for it at URL.
	Local bool

	// Kind names the row of package catalog's table that knows the server's own API. Empty reads only GET /models.
	Kind string

	// Known fills in what the server's list does not say. The first match wins.
	Known []Known

	// MaxImages limits one request. Zero means any number.
	MaxImages int

	// Truncates marks a server that silently drops what does not fit its window.
	Truncates bool

	// WindowFix tells the user how to make the server's window larger.
	WindowFix string

	Quirks dialect.Quirks
}

// Known describes the models whose ids begin with Prefix. Zero fields are unknown.
type Known struct {
	Prefix         string
	Window         int
	OutputLimit    int
	Images         bool
	Efforts        []string
	BudgetThinking bool
}

// Provider is one configured server.
type Provider struct {
	// Name is the user's name for it, and the prefix of its models' ids.
	Name   string
	URL    string // the base, with no slash at the end
	Key    string
	API    dialect.Dialect
	Preset Preset // with Dialect as configured
	Local  bool   // it is the user's own, and so is quick to answer and free to ask

	// Models lists the ids that the user chose. Empty means all.
	Models []string
}

// Root is where a server keeps its own API, beside the one in OpenAI's shape.
func (p Provider) Root() string { return strings.TrimSuffix(p.URL, "/v1") }
