package dialect

import (
	"strconv"

	"codex-adapter/internal/turn"
)

const (
	paragraphBreak = `\n\n`

	// noText stands in where an API refuses an empty message. It is fixed, so that prompts stay cacheable.
	noText = "(no text)"
)

// body is the JSON of a request being written, with the parts that the dialects share.
type body struct {
	buf    []byte
	prompt *turn.Prompt
	target Target
}

func newBody(dst []byte, prompt *turn.Prompt, target Target) body {
	r := body{buf: append(dst, '{'), prompt: prompt, target: target}
	r.setString("model", target.Model)
	r.set("stream", "true")
	if target.Quirks.ReportsProgress {
		r.set("return_progress", "true")
	}
	return r
}

// close adds the fields that are the same in every dialect, and returns the body.
func (r *body) close() []byte {
	r.templateVariables()
	for _, field := range r.target.Body {
		r.next("").quoted(turn.Escape(field.Name)).raw(":").bytes(field.Value)
	}
	return append(r.buf, '}')
}

func (r *body) raw(s string) *body       { r.buf = append(r.buf, s...); return r }
func (r *body) bytes(b []byte) *body     { r.buf = append(r.buf, b...); return r }
func (r *body) quoted(t turn.Text) *body { r.buf = t.Append(r.buf); return r }

func (r *body) arguments(call *turn.Block) *body { r.buf = call.AppendString(r.buf); return r }

// next begins an element or member with s, after a comma unless it is the first.
func (r *body) next(s string) *body {
	if last := r.buf[len(r.buf)-1]; last != '[' && last != '{' {
		r.raw(",")
	}
	return r.raw(s)
}

// field begins a top-level field. It reports false if the user replaces that field or the provider refuses it.
func (r *body) field(name string) bool {
	if r.target.replaces(name) || r.target.refuses(name) {
		return false
	}
	r.next(`"`).raw(name).raw(`":`)
	return true
}

func (r *body) set(name, value string) {
	if r.field(name) {
		r.raw(value)
	}
}

// setString writes a top-level string, unless it is empty.
func (r *body) setString(name, value string) {
	if value != "" && r.field(name) {
		r.quoted(turn.Escape(value))
	}
}

func (r *body) effort() string { return r.target.Effort(r.prompt.Effort) }

// fallbackLimit is the output limit for a model whose own is unknown, where a request cannot do without one.
const fallbackLimit = 16384

// outputLimit returns the limit to send, or zero for none. It is lowered to the room that is left, since some servers
// refuse a prompt unless the whole limit fits beside it. The prompt's size is only an estimate, so a margin is kept.
func (r *body) outputLimit(needed bool) int {
	limit, window := r.target.OutputLimit, r.target.Window
	if limit == 0 && needed {
		limit = fallbackLimit
	}
	if limit == 0 || window == 0 {
		return limit
	}
	const leastRoom = 1024 // with less, the estimate is likelier to be wrong than the thread to be that full
	prompt := r.prompt.Tokens()
	if free := window - prompt; free >= leastRoom {
		return min(limit, max(free-prompt/4, free/2))
	}
	return min(limit, leastRoom, max(window/16, 1))
}

// LimitFor returns the output limit that a prompt is sent with, or zero if the target has none.
func (t Target) LimitFor(prompt *turn.Prompt) int {
	return (&body{prompt: prompt, target: t}).outputLimit(false)
}

func (r *body) setLimit(name string) {
	if limit := r.outputLimit(false); limit > 0 {
		r.set(name, strconv.Itoa(limit))
	}
}

// enforcesSchema reports whether the answer's schema goes in the API's own field.
func (r *body) enforcesSchema() bool {
	support := r.target.Quirks.Schemas
	return r.prompt.Format != nil && (support == SchemasAlways || support == SchemasWithoutTools && len(r.prompt.Functions) == 0)
}

func (r *body) statesSchema() bool {
	return r.prompt.Format != nil && r.target.Quirks.Schemas != SchemasAlways
}

// schema writes the members that describe a schema to OpenAI's two APIs.
func (r *body) schema() *body {
	format, name := r.prompt.Format, "answer"
	if format.Name != "" {
		name = format.Name
	}
	r.raw(`"name":`).quoted(turn.Escape(name)).raw(`,"strict":`).raw(strconv.FormatBool(format.Strict))
	return r.raw(`,"schema":`).bytes(format.Schema)
}

func (r *body) hasSystem() bool { return len(r.prompt.System) > 0 || r.statesSchema() }

// system writes the system text as one string.
func (r *body) system() *body {
	start := r.openString()
	for _, text := range r.prompt.System {
		r.paragraph(start).bytes(text)
	}
	if r.statesSchema() {
		r.paragraph(start).raw(`Your final answer must be one JSON value that follows this JSON Schema, with no other text and no code fence:\n`)
		r.bytes(turn.Escape(string(r.prompt.Format.Schema)))
	}
	return r.raw(`"`)
}

// openString begins a string of paragraphs, and returns where its text starts.
func (r *body) openString() int { return len(r.raw(`"`).buf) }

func (r *body) paragraph(start int) *body {
	if len(r.buf) > start {
		r.raw(paragraphBreak)
	}
	return r
}

// joinedText writes the text among blocks as one string, the only form of content that every server takes.
func (r *body) joinedText(blocks []turn.Block, ifEmpty string) *body {
	start := r.openString()
	for i := range blocks {
		if blocks[i].Type == turn.BlockText {
			r.paragraph(start).bytes(blocks[i].Text)
		}
	}
	if len(r.buf) == start {
		r.raw(ifEmpty)
	}
	return r.raw(`"`)
}

// resultText writes a tool's text. Few servers take an image there, so userMessage carries those.
func (r *body) resultText(result *turn.Block) *body {
	return r.joinedText(result.Content, "The result is an image, which follows.")
}

// partSpelling is how an API spells the parts of a user's message. Each string is followed by the part's value.
type partSpelling struct{ message, text, image, imageEnd string }

var chatParts = partSpelling{`{"role":"user","content":`, `{"type":"text","text":`, `{"type":"image_url","image_url":{"url":`, `}}`}

// needsUserMessage reports whether blocks hold more than the text of results.
func needsUserMessage(blocks []turn.Block) bool {
	return has(blocks, turn.BlockText) || hasImage(blocks)
}

// userMessage writes what follows a batch of results: their images, then the user's own text and images.
func (r *body) userMessage(blocks []turn.Block, spelling *partSpelling) {
	r.next(spelling.message)
	if !hasImage(blocks) {
		r.joinedText(blocks, noText).raw("}")
		return
	}
	r.raw("[")
	for i := range blocks {
		switch block := &blocks[i]; {
		case block.Type == turn.BlockText:
			r.next(spelling.text).quoted(block.Text).raw("}")
		case block.Type == turn.BlockImage:
			r.next(spelling.image).quoted(block.Text).raw(spelling.imageEnd)
		case hasImage(block.Content):
			r.next(spelling.text).raw(`"From the result of `).raw(block.Name).raw(`:"}`)
			for _, part := range block.Content {
				if part.Type == turn.BlockImage {
					r.next(spelling.image).quoted(part.Text).raw(spelling.imageEnd)
				}
			}
		}
	}
	r.raw("]}")
}

// conversation writes the system message, if any, and the messages as a top-level list.
func (r *body) conversation(name, systemStart string, user, assistant func([]turn.Block)) {
	if !r.field(name) {
		return
	}
	r.raw("[")
	if r.hasSystem() {
		r.raw(systemStart).system().raw("}")
	}
	for _, message := range r.prompt.Messages {
		if message.Role == turn.RoleAssistant {
			assistant(message.Blocks)
		} else {
			user(message.Blocks)
		}
	}
	r.raw("]")
}

// toolControls writes the fields that OpenAI's two APIs allow only beside tools.
func (r *body) toolControls() {
	if r.prompt.ToolChoice != "auto" {
		r.setString("tool_choice", r.prompt.ToolChoice)
	}
	r.set("parallel_tool_calls", strconv.FormatBool(r.prompt.ParallelCalls))
}

// reasoningOf writes the text of all the thoughts among blocks as one string, or a placeholder if they have none.
func (r *body) reasoningOf(blocks []turn.Block) *body {
	start := r.openString()
	for i := range blocks {
		if blocks[i].Type == turn.BlockThought {
			r.bytes(blocks[i].Text)
		}
	}
	if len(r.buf) == start {
		r.raw(noText)
	}
	return r.raw(`"`)
}

func has(blocks []turn.Block, kind turn.BlockType) bool {
	for i := range blocks {
		if blocks[i].Type == kind {
			return true
		}
	}
	return false
}

func hasImage(blocks []turn.Block) bool {
	for i := range blocks {
		if blocks[i].Type == turn.BlockImage || has(blocks[i].Content, turn.BlockImage) {
			return true
		}
	}
	return false
}
