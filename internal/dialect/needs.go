package dialect

import (
	"cmp"
	"slices"

	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

// Needs is what a model needs of a request, wherever it is served. Quirks says how its server spells each need.
type Needs struct {
	// CacheMarks says that only a marked prompt is cached. The anthropic dialect marks every model's.
	CacheMarks bool

	// KeptThinking is set for a model that forgets its earlier reasoning at each message of the user's unless it is
	// told not to. That changes the prompt from the first thought on, so the cache is lost too.
	KeptThinking ThinkingField

	// EagerArguments asks the Messages API to stream a call's arguments. It is otherwise silent until each is whole.
	EagerArguments bool

	// SignedCalls gives the first call of each message a thought signature, which Gemini requires.
	// A call that another model made gets Google's placeholder.
	SignedCalls bool
}

// ThinkingField is the way in which a chat request has a model keep its earlier reasoning.
type ThinkingField uint8

// The zero value is no way.
const (
	PreserveThinking   ThinkingField = iota + 1 // preserve_thinking: true
	DoNotClearThinking                          // thinking.clear_thinking: false
	KeepAllThinking                             // thinking.keep: "all"
)

// MarkPlace says where a chat server takes a cache mark.
type MarkPlace uint8

const (
	// MarksOnParts is the usual place: a part of a message's content.
	MarksOnParts MarkPlace = iota

	// MarksOnToolMessages is the same, except that a tool's result has its mark on the message. That is for a gateway
	// that copies the parts into Anthropic's tool_result, where a mark is refused.
	MarksOnToolMessages

	// MarksNowhere is for a server that caches without marks, or not at all.
	MarksNowhere
)

// KeptThinkingField stands in Quirks.Refuses for every ThinkingField.
const KeptThinkingField = "preserve_thinking"

const eagerField = "eager_input_streaming"

// NeedFields lists the fields that a request has for the sake of Needs, with the one that saves most at the end.
var NeedFields = []string{eagerField, KeptThinkingField, templateField, "cache_control"}

const ephemeral = `{"type":"ephemeral"}`

// markCache makes the object that was just written a cache breakpoint. A request may have four.
func (r *body) markCache() *body {
	if r.target.refuses("cache_control") {
		return r
	}
	r.buf = r.buf[:len(r.buf)-1]
	return r.raw(`,"cache_control":` + ephemeral + `}`)
}

// endsCachedPrefix reports whether the prompt's message at index i gets a cache mark. The last mark writes the cache.
// The one before it stands where the previous request's last one did, because Anthropic and Alibaba look only twenty
// blocks back for a hit, and one answer with many calls adds more than that.
func (r *body) endsCachedPrefix(i int) bool {
	return r.prompt.Messages[i].Role == turn.RoleUser && i >= len(r.prompt.Messages)-3
}

// marksCache reports whether a request on the chat or responses dialect has cache marks.
func (t *Target) marksCache() bool {
	return t.Needs.CacheMarks && t.Quirks.Marks != MarksNowhere && !t.refuses("cache_control")
}

// keepThinking asks a chat server to keep the model's earlier reasoning in the prompt.
func (r *body) keepThinking() {
	field := r.target.Needs.KeptThinking
	if field == 0 || r.target.refuses(KeptThinkingField) || cmp.Or(r.effort(), r.prompt.Effort) == "none" {
		return
	}
	switch topLevel := r.target.Quirks.EnableThinking; { // Alibaba has no thinking object for these models
	case field == DoNotClearThinking && topLevel:
		r.set("clear_thinking", "false")
	case field == PreserveThinking || topLevel:
		r.set("preserve_thinking", "true")
	case field == DoNotClearThinking:
		r.set("thinking", `{"type":"enabled","clear_thinking":false}`)
	default:
		r.set("thinking", `{"type":"enabled","keep":"all"}`)
	}
}

const templateField = "chat_template_kwargs"

// templateVariables sets variables in the chat template of a server that renders one. Templates have several names
// for keeping earlier reasoning, and each ignores the names that it does not know. So all are set, for any model.
// The user's own variables are merged in, and win.
func (r *body) templateVariables() {
	if !r.target.Quirks.TemplateVariables || r.target.refuses(templateField) {
		return
	}
	variables := rawjson.ParseObject(`{"preserve_thinking":true,"clear_thinking":false,"truncate_history_thinking":false,"drop_thinking":false}`)
	if effort := r.effort(); effort != "" && effort != "none" && !r.target.replaces(effortField) {
		variables.Set(effortField, turn.Quote(effort))
	}
	if i := slices.IndexFunc(r.target.Body, func(f Field) bool { return f.Name == templateField }); i >= 0 {
		for name, value := range rawjson.ParseObject(string(r.target.Body[i].Value)).Members {
			variables.Set(name, value)
		}
		r.target.Body = slices.Delete(slices.Clone(r.target.Body), i, i+1)
	}
	r.set(templateField, variables.String())
}
