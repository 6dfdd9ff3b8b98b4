// Package provider knows the servers of routed models: how to reach each, which models it has, and what they can do.
//
// Resolve completes a preset with the user's settings. Discover lists a server's models, and Provider.Merge joins
// the three sources of facts into one Model. Client makes every request to a provider that is not a turn.
package provider

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"codex-adapter/internal/dialect"
)

// RoleModel is the name and preset of the role-model runtime, whose ids take no prefix.
const RoleModel = "role-model"

// Preset is what is known about one kind of server. The zero value, with a dialect, is safe everywhere.
type Preset struct {
	Name    string
	About   string // what the list of presets says about it
	URL     string // the usual base
	Dialect string // "chat", "anthropic", "responses", "ollama" or "role-model"
	KeyEnv  string // the usual variable for its key
	KeyPath string // a path below URL at which a GET checks the key

	// URLForm shows what the base looks like when each customer has their own. URL is then empty.
	URLForm string

	// Hosts lists patterns, as for path.Match, of the hosts that the provider has besides that of URL.
	Hosts []string

	// KeyHeader carries the key, with KeyPrefix in front, in place of the dialect's own header.
	KeyHeader, KeyPrefix string

	// DialectPaths is set if the provider's hosts speak Dialect only at bases with these endings, and "chat" elsewhere.
	DialectPaths []string

	// Endpoints lists the APIs that the server has beside Dialect. A model is asked on the one that the table of facts
	// names, else on that of its family.
	Endpoints []Endpoint

	// Translates marks a gateway that turns a chat request into whichever API the model needs.
	Translates bool

	// Family is for a maker's own API. It names the family of those of its models whose ids show none.
	Family string

	// NoList marks a provider whose list does not show what the user can call, so the user names the models.
	NoList bool

	// Tabled marks a provider that may have no list. The models of its section in the table of facts are then offered.
	Tabled bool

	// Plan marks a subscription, whose tokens have no price.
	Plan bool

	// Hours is for a provider whose prices depend on the time. Its listed prices are those of the peak hours.
	Hours *Hours

	// Local marks a server that people run themselves. It needs no key, and setup looks for it at URL.
	Local bool

	// Kind selects the code that reads the server's own API, from the table in kinds.go. Empty reads only GET /models.
	Kind string

	// Facts names the provider's section in the table of facts, if it has one.
	Facts string

	// Efforts is for a model that is only known to take some. The default is low, medium and high.
	Efforts []string

	// OutputLimit is for a provider that stops early unless it is sent a limit. It applies where the model's is unknown.
	OutputLimit int

	// FirstOutputLimit is for a provider that counts the whole limit against a quota in advance. A request has no
	// larger limit, unless the user set one or the answer has been cut.
	FirstOutputLimit int

	ImageLimits ImageLimits

	// WindowFix tells the user how to make the server's window larger.
	WindowFix string

	Quirks dialect.Quirks
}

// Provider is one configured server.
type Provider struct {
	// Name is the user's name for it, and the prefix of its models' ids.
	Name   string
	URL    string // the base, with no slash at the end
	Key    string // empty if there is none, or if KeyCommand gives it
	API    dialect.Dialect
	Preset Preset // with Dialect as configured
	Local  bool   // the user runs it, so requests to it are quick and free

	// Models lists the ids that the user chose. Empty means all.
	Models []string

	// Include and Exclude list ids to offer as well, and never to offer.
	Include, Exclude []string

	// KeyCommand is a program and its arguments, which Authorize runs for the key.
	KeyCommand []string

	// Header and Query go with every request.
	Header http.Header
	Query  url.Values

	// DailyBudget is in dollars. Zero means no limit.
	DailyBudget float64

	dialectChosen bool // by the user, and not by the preset

	// The rest are set by On, for a model that is asked on another API than the usual one.
	usual        *Provider // as it was configured
	owner        string    // as Endpoint.Owner
	ownKeyHeader bool      // as Endpoint.OwnKeyHeader
	guessed      bool      // no Endpoint says that the server has this API
}

// Names reports whether the user asked for the model by its name.
func (p Provider) Names(name string) bool {
	return slices.Contains(p.Models, name) || slices.Contains(p.Include, name)
}

// HasCredentials reports whether a request to p carries something of the user's that may be a key.
func (p Provider) HasCredentials() bool {
	return p.Key != "" || len(p.KeyCommand) > 0 || len(p.Header) > 0 || len(p.Query) > 0
}

// mayRunModels reports whether p is an unknown server on this machine or its network. It may be a gateway, but it may
// as well run open models itself.
func (p Provider) mayRunModels() bool {
	return p.Preset.Name == "" && (p.Local || strings.HasPrefix(p.URL, "http:"))
}

// Root is where a server keeps its own API, beside the one in OpenAI's shape.
func (p Provider) Root() string { return strings.TrimSuffix(p.URL, "/v1") }

// Server returns what a dialect needs to address and authenticate a request.
// It lacks the key of a KeyCommand, which only Authorize has.
func (p Provider) Server() dialect.Server { return p.serverWith(p.Key) }

func (p Provider) serverWith(key string) dialect.Server {
	server := dialect.Server{URL: p.URL, Key: key, KeyHeader: p.Preset.KeyHeader, Header: p.Header, Query: p.Query}
	switch {
	case key != "" && p.Preset.KeyPrefix != "":
		server.Key = p.Preset.KeyPrefix + key
	case server.KeyHeader != "" && strings.HasPrefix(key, "eyJ"): // a JSON web token, such as Entra's, is taken only as a bearer token
		server.Bearer = true
	case p.ownKeyHeader:
		server.KeyHeader = ""
	}
	return server
}
