// Package turn is the neutral model of one turn of a model, and Codex's wire format for it.
//
// A Request is what Codex sent. A Prompt is the same conversation in the plain form that every provider takes.
// A model answers with Events and an Outcome, or with a Fault, and a Reply is the response
// that carries the answer to Codex. A Call is always a tool call.
// Text is never decoded on the way: it is a slice of the JSON that it came in.
package turn

import (
	"slices"
	"strings"

	"codex-adapter/internal/codexwords"
)

// Request is one request of Codex's. It points into the bytes that it was read from.
type Request struct {
	Model        string
	Instructions Text // older Codex versions send the base instructions here instead of in Items
	Items        []Item
	Tools        JSON // left unread, so that the translation of an unchanged list can be reused; see ReadTools
	Controls

	PreviousID string // previous_response_id
	Prewarm    bool   // a WebSocket frame that only prepares the connection, and wants no answer
}

// Controls are the parts of a request that reach a provider as they are.
type Controls struct {
	ToolChoice    string // "auto", "none", "required" or ""
	ParallelCalls bool
	Effort        string  // "" leaves it to the model
	Format        *Format // nil unless the answer must follow a schema
	CacheKey      string
}

// Efforts are the reasoning efforts that Codex has names for, weakest first.
var Efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra", "persistent"}

// Format is the JSON schema that the final answer must follow.
type Format struct {
	Name   string
	Schema JSON
	Strict bool
}

// Compacts reports whether Codex wants a summary of the thread instead of an answer.
func (r *Request) Compacts() bool {
	return len(r.Items) > 0 && r.Items[len(r.Items)-1].Type == ItemCompactionTrigger
}

// ItemType is the type of an input item, spelt as on the wire. Codex may send types that are not listed.
type ItemType string

// The item types that the adapter knows.
const (
	ItemMessage           ItemType = "message"
	ItemAgentMessage      ItemType = "agent_message"
	ItemReasoning         ItemType = "reasoning"
	ItemFunctionCall      ItemType = "function_call"
	ItemFunctionOutput    ItemType = "function_call_output"
	ItemCustomCall        ItemType = "custom_tool_call"
	ItemCustomOutput      ItemType = "custom_tool_call_output"
	ItemToolSearchCall    ItemType = "tool_search_call"
	ItemToolSearchOutput  ItemType = "tool_search_output"
	ItemWebSearchCall     ItemType = "web_search_call"
	ItemAdditionalTools   ItemType = "additional_tools"
	ItemConfiguration     ItemType = "configuration_update"
	ItemCompaction        ItemType = "compaction"
	ItemCompactionTrigger ItemType = "compaction_trigger"
)

// Role is the author of a message.
type Role string

// The roles on Codex's wire. A Prompt uses only RoleUser and RoleAssistant.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleDeveloper Role = "developer"
	RoleSystem    Role = "system"
)

// Item is one entry of Codex's history.
type Item struct {
	Type ItemType
	Role Role

	// Parts are a message's content, a tool's output, or a reasoning item's summary.
	Parts []Part

	CallID    string
	Name      string
	Namespace string

	// Arguments are a function's arguments or a custom tool's input.
	Arguments Text

	// Object is a tool search's arguments, or a web search's or local shell call's action.
	Object JSON

	// Tools is the list that an additional_tools or tool_search_output item carries.
	Tools JSON

	// Sealed is encrypted_content: one of our envelopes, or something that only OpenAI can read.
	Sealed Text
}

// FromUser reports whether the user wrote the item, or the agent that stands in the user's place. Codex sends notes of
// its own in the user's role too, and tells them apart by their labels. A message without labels counts as the user's.
func (item *Item) FromUser() bool {
	usersPart := func(part Part) bool {
		return part.Label == "" || strings.HasPrefix(part.Label, codexwords.LabelUserPrefix)
	}
	return item.Type == ItemAgentMessage || item.Role == RoleUser && slices.ContainsFunc(item.Parts, usersPart)
}

// PartType says what a Part holds.
type PartType uint8

// The kinds of content.
const (
	PartText   PartType = iota
	PartImage           // Text is the URL, usually a data: URL
	PartSealed          // Text is the encrypted_content of a message between agents
	PartOther           // audio, a file, or a kind that is newer than this program
)

// Part is one piece of an item's content.
type Part struct {
	Type PartType
	Text Text

	// Label is Codex's name for the part's purpose in a message, such as "model.base_instructions".
	Label string
}

// Tool is one entry of Codex's tool list.
type Tool struct {
	Type        string // function, custom, namespace, tool_search, web_search, or a newer one
	Name        string
	Description Text
	Parameters  JSON
	Grammar     Text   // the syntax of a custom tool's input
	Tools       []Tool // a namespace's members
	LiveWeb     bool   // Codex lets web_search use the live web
	Raw         JSON
}
