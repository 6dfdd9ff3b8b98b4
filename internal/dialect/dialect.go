// Package dialect speaks the providers' APIs. A dialect builds the HTTP request for a turn.Prompt, and reads the
// model's answer or the provider's error out of the reply. It knows nothing of Codex's special tools, and does no
// networking.
package dialect

import (
	"io"
	"maps"
	"net/http"
	"slices"

	"codex-adapter/internal/turn"
)

// Dialect is one API. Implementations hold no state.
type Dialect interface {
	// Request builds the request for a prompt. Its body is appended to dst.
	Request(dst []byte, server Server, prompt *turn.Prompt, target Target) Request

	// EmptyRequest builds a request with no prompt. A server checks its key and then refuses it, at no cost.
	EmptyRequest(server Server) Request

	// ReadError turns a reply whose status is not 200 into a message for the user, and a kind that says what to do next.
	ReadError(status int, header http.Header, body []byte) *turn.Fault

	// SetHeaders adds the API's own headers and the key, which may be empty. Callers use Server.SetHeaders.
	SetHeaders(header http.Header, key string)

	// HostsSearch reports whether the API can take Codex's own web_search tool.
	HostsSearch() bool

	// Decode reads a successful reply to its end, passing text and reasoning to emit as they arrive.
	// It reads from reply only when it has no whole event left, so a Read is the moment to flush.
	// A reply that breaks off or reports an error gives a *turn.Fault; an error from reply is returned wrapped.
	// If reply is an io.Closer, Decode waits a moment after the last event for its EOF, which lets the connection
	// be used again, and closes it from another goroutine if none comes.
	// If reply is a Watcher, it is told of progress. The outcome has its Usage even beside an error.
	Decode(reply io.Reader, target Target, emit func(turn.Event)) (turn.Outcome, error)
}

// Watcher is a reply that wants to know how far the provider has got.
type Watcher interface {
	// Progress says that the answer has grown, by text, reasoning or a piece of a call. Comments, pings and empty
	// events only show that the connection is alive.
	Progress()

	// Reading says how many tokens of the prompt the server has read, of those that it did not have in its cache.
	Reading(done, total int)

	// Writing gives the arguments so far of the answer's call at a position. They are valid until it returns.
	Writing(position int, tool string, arguments turn.Text)
}

// Request is an HTTP POST, ready to send. The caller owns it and may add headers.
type Request struct {
	URL    string
	Header http.Header // Content-Type, Accept and authentication
	Body   []byte
}

// ByName holds every dialect, by its name in the settings.
var ByName = map[string]Dialect{
	"chat":       chat{},
	"anthropic":  anthropic{},
	"responses":  responses{},
	"ollama":     ollama{},
	"role-model": responses{roleModel: true},
}

// Names lists the dialects.
func Names() []string { return slices.Sorted(maps.Keys(ByName)) }

// Target is the model that a request is for.
type Target struct {
	// Model is the provider's own id for it.
	Model string

	// Window and OutputLimit are in tokens. Zero means unknown.
	Window      int
	OutputLimit int

	// LargerOutputLimit is for a second request, after an answer was cut. Zero means that there is to be none.
	LargerOutputLimit int

	// Efforts lists the reasoning efforts that the model takes, weakest first. With none, no effort is sent.
	Efforts []string

	// BudgetThinking marks an Anthropic model that takes a thinking budget instead of an effort.
	BudgetThinking bool

	// ThinksOnOrOff marks a model of Ollama's whose thinking has no levels.
	ThinksOnOrOff bool

	// Body holds the user's extra top-level fields. They replace the dialect's own of the same name.
	Body []Field

	Needs  Needs
	Quirks Quirks
}

// OutputLimitFields are the top-level fields in which the APIs take an output limit.
var OutputLimitFields = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}

// Field is one member of a JSON object.
type Field struct {
	Name  string
	Value turn.JSON
}

// Quirks are the ways in which a provider departs from its dialect. The zero value is safe everywhere.
type Quirks struct {
	// Refuses lists the optional fields that the provider does not take, by their names in optionalFields.
	// Without max_tokens, the chat dialect sends max_completion_tokens.
	Refuses []string

	Schemas SchemaSupport

	// CacheKey says that the provider takes prompt_cache_key.
	CacheKey bool

	// NeedsTypes says that the provider refuses a tool whose schema has a property without a type.
	NeedsTypes bool

	// PlainSchemas rewrites tools' schemas in the subset that every server takes, with references unrolled.
	PlainSchemas bool

	// DropsKeywords says that the server silently drops $ref, oneOf, allOf and const, so that the model would see an
	// empty schema. A tool that has any of them is sent as under PlainSchemas.
	DropsKeywords bool

	// EncryptsReasoning makes the responses dialect request encrypted reasoning even when it sends no effort.
	EncryptsReasoning bool

	// NeedsReasoning gives every assistant message its reasoning, or a placeholder if it has none.
	NeedsReasoning bool

	// DefersTools says that the provider can show a tool where a search loaded it, which keeps its cache.
	// The anthropic and responses dialects have a way to.
	DefersTools bool

	// DropsStaleThinking asks Anthropic to drop thinking that no longer matches the prompt, instead of refusing it.
	DropsStaleThinking bool

	// SessionHeader names a header in which the provider wants the thread's id.
	SessionHeader string

	// TemplateVariables says that the server renders the model's chat template, and takes chat_template_kwargs.
	TemplateVariables bool

	// ReportsProgress asks llama.cpp for events while it reads the prompt.
	ReportsProgress bool

	// The rest concern only the chat dialect.

	Marks MarkPlace

	// EnableThinking switches thinking with enable_thinking. The effort is sent too only if the model has several.
	EnableThinking bool

	// NestedEffort sends the effort as reasoning.effort instead of reasoning_effort.
	NestedEffort bool

	// ThinkingSwitch sends the effort "none" as a thinking field of the type "disabled".
	ThinkingSwitch bool

	// ShortCallIDs rewrites call ids as nine letters or digits.
	ShortCallIDs bool

	// StrictRoles puts an assistant message between a tool message and a user message.
	StrictRoles bool

	// ToolStream sends tool_stream. Without it the provider is silent for as long as the model writes a call.
	ToolStream bool

	// SignsInDetails says that a call's thought signature goes in reasoning_details, and not in extra_content.
	SignsInDetails bool
}

// SchemaSupport says when a provider can hold an answer to a JSON schema.
type SchemaSupport uint8

// Except under SchemasAlways, the schema is stated in the prompt too.
const (
	SchemasWithoutTools SchemaSupport = iota // beside tools, a schema is refused or keeps the model from calling them
	SchemasAlways
	SchemasNever
)
