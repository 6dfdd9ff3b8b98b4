// Package settings reads and edits settings.toml, and says where the adapter's files are.
//
// A flag beats the environment, which beats the file, which beats the default.
package settings

// Settings is the content of settings.toml.
type Settings struct {
	Version int `toml:"version,omitempty"`

	// Port is the loopback port. The default is 3460.
	Port int `toml:"port,omitempty"`

	// Secret is part of the base URL, and unlocks model requests that spend a stored key.
	Secret string `toml:"secret,omitempty"`

	// Token unlocks the dashboard and the control requests.
	Token string `toml:"token,omitempty"`

	// Codex is the path of the Codex program.
	Codex string `toml:"codex,omitempty"`

	// LoginFree wires Codex through a provider table, for people without an OpenAI account.
	LoginFree bool `toml:"login_free,omitempty"`

	// AwaitsLogin means that setup chose LoginFree because there was no login. The first setup that finds one ends both.
	AwaitsLogin bool `toml:"awaits_login,omitempty"`

	Native    Native              `toml:"native,omitempty"`
	Search    Search              `toml:"search,omitempty"`
	Debug     Debug               `toml:"debug,omitempty"`
	Providers map[string]Provider `toml:"providers,omitempty"`

	// Models holds overrides by routed id.
	Models map[string]Model `toml:"models,omitempty"`

	// Env holds the proxy, CA and key variables of the shell that ran setup, because a service has no shell.
	Env map[string]string `toml:"env,omitempty"`

	// DotEnv holds the proxy and CA variables of Codex's .env file. Load fills it, and it is never stored.
	DotEnv map[string]string `toml:"-"`
}

// Native says where GPT traffic goes.
type Native struct {
	// ChatGPTURL serves requests that have a ChatGPT-Account-ID. The default is ChatGPT's Codex backend.
	ChatGPTURL string `toml:"chatgpt_url,omitempty"`

	// APIURL serves all other requests. The default is OpenAI's public API.
	APIURL string `toml:"api_url,omitempty"`

	// MultiAgent is "v1" to put GPT's catalog entries on the sub-agent tools whose tasks are not encrypted.
	// Empty leaves them as OpenAI made them.
	MultiAgent string `toml:"multi_agent,omitempty"`

	// Fallback lists routed ids that carry on GPT's turns, in order, while GPT's quota is spent. The default is none.
	Fallback []string `toml:"fallback,omitempty"`
}

// Debug turns on output that is off by default.
type Debug struct {
	// BridgeLog logs the stages of each routed turn, without its text.
	BridgeLog bool `toml:"bridge_log,omitempty"`

	// RequestPath and ResponsePath name files that receive the last exchange with a provider, in full.
	RequestPath  string `toml:"request_path,omitempty"`
	ResponsePath string `toml:"response_path,omitempty"`

	// Plain turns off the edit tools and the recoveries from a model's slips, so that their effect can be measured.
	Plain bool `toml:"plain,omitempty"`
}

// Provider is a server of routed models. Empty fields come from its preset.
type Provider struct {
	// Preset names the kind of server. The default is the provider's own name, though beside a URL
	// only some names count, which docs/providers.md lists.
	Preset string `toml:"preset,omitempty"`

	// URL is the base that ends in /v1 or its like.
	URL     string `toml:"url,omitempty"`
	Dialect string `toml:"dialect,omitempty"`

	// Key is the API key. KeyEnv names a variable that holds it instead.
	Key    string `toml:"key,omitempty"`
	KeyEnv string `toml:"key_env,omitempty"`

	// KeyCommand is a program and its arguments, run without a shell, that prints the key. It beats Key and KeyEnv.
	KeyCommand []string `toml:"key_command,omitempty"`

	// Headers and Query are added to every request, discovery's too. Their values are treated as secrets.
	Headers map[string]string `toml:"headers,omitempty,inline"`
	Query   map[string]string `toml:"query,omitempty,inline"`

	// DailyBudget is the most dollars that its turns may cost in one local day. Zero means no limit.
	DailyBudget float64 `toml:"daily_budget,omitempty"`

	// AllowHTTP lets the key travel over plain HTTP to another machine.
	AllowHTTP bool `toml:"allow_http,omitempty"`

	// Models lists the provider's own ids to offer. Empty offers all that it lists.
	Models []string `toml:"models,omitempty"`

	// Include lists ids to offer as well, even if the provider does not list them. Exclude lists ids never to offer.
	Include []string `toml:"include,omitempty"`
	Exclude []string `toml:"exclude,omitempty"`
}

// Model overrides what discovery found for one routed id. A zero field changes nothing.
type Model struct {
	Name         string   `toml:"name,omitempty"` // what the picker shows in place of the id
	Window       int      `toml:"window,omitempty"`
	OutputLimit  int      `toml:"output_limit,omitempty"`
	Modalities   []string `toml:"modalities,omitempty"` // "text" and "image"
	Efforts      []string `toml:"efforts,omitzero"`     // an empty list, unlike an absent one, means that it takes none
	Instructions string   `toml:"instructions,omitempty"`

	// Family names the line of models whose needs this one has, such as "claude". The default comes from its id.
	Family string `toml:"family,omitempty"`

	// Dialect is the API on which this model is asked. The default depends on its provider and its family.
	Dialect string `toml:"dialect,omitempty"`

	// CompactAt is the size, in tokens, at which a thread is compacted, unless the window demands it sooner.
	// Zero means 200,000, or just below where the price rises.
	CompactAt int `toml:"compact_at,omitempty"`

	// Headers and Body are added to every request. Body holds whatever the provider's API takes.
	Headers map[string]string `toml:"headers,omitempty,inline"`
	Body    map[string]any    `toml:"body,omitempty,inline"`

	// Fallback lists routed ids to try, in order, when this one fails before its first output.
	Fallback []string `toml:"fallback,omitempty"`

	// Reviewer is the model that reviews this one's approval requests. The default is itself.
	Reviewer string `toml:"reviewer,omitempty"`

	// Edits is how the model changes files: "patch" or "replace". The default depends on the model.
	Edits string `toml:"edits,omitempty"`

	// Vision is a routed model that describes images for this one, if this one takes only text.
	Vision string `toml:"vision,omitempty"`

	// The prices are dollars for a million tokens. Zero, unlike an absent price, means free.
	InputPrice      *float64 `toml:"input_price,omitempty"`
	OutputPrice     *float64 `toml:"output_price,omitempty"`
	CacheReadPrice  *float64 `toml:"cache_read_price,omitempty"`
	CacheWritePrice *float64 `toml:"cache_write_price,omitempty"`
}
