package dialect

import (
	"bytes"
	"hash/fnv"
	"net/http"
	"slices"
	"strconv"

	"codex-adapter/internal/turn"
)

// chat is OpenAI's Chat Completions API, as other servers imitate it.
type chat struct{ commonErrors }

func (chat) HostsSearch() bool                         { return false }
func (chat) SetHeaders(header http.Header, key string) { setBearer(header, key) }

func (api chat) Request(dst []byte, server Server, prompt *turn.Prompt, target Target) Request {
	request := api.EmptyRequest(server)
	request.setSession(prompt, target)
	request.Body = api.encode(dst, prompt, target)
	return request
}

func (api chat) EmptyRequest(server Server) Request {
	return server.newRequest(api, "/chat/completions")
}

func (chat) encode(dst []byte, prompt *turn.Prompt, target Target) []byte {
	r := chatRequest{body: newBody(dst, prompt, target)}
	r.set("stream_options", `{"include_usage":true}`)
	r.tools()
	r.messages()
	r.reasoningEffort()
	r.keepThinking()
	if target.refuses("max_tokens") || target.replaces("max_completion_tokens") {
		r.setLimit("max_completion_tokens")
	} else {
		r.setLimit("max_tokens")
	}
	if r.enforcesSchema() && r.field("response_format") {
		r.raw(`{"type":"json_schema","json_schema":{`).schema().raw("}}")
	}
	if target.Quirks.CacheKey {
		r.setString("prompt_cache_key", prompt.CacheKey)
	}
	return r.close()
}

// foreignSignature is Google's stand-in for the signature of a call that another model made.
const foreignSignature = `"skip_thought_signature_validator"`

type chatRequest struct {
	body
	openCalls []*turn.Block // the last assistant message's calls, until their results are written
}

func (r *chatRequest) tools() {
	if len(r.prompt.Functions) == 0 {
		return
	}
	if r.field("tools") {
		r.raw("[").functions(r.prompt.Functions, chatFunction).raw("]")
	}
	r.toolControls()
	if r.target.Quirks.ToolStream {
		r.set("tool_stream", "true")
	}
}

func (r *chatRequest) reasoningEffort() {
	switch effort := r.effort(); {
	case r.target.refuses(ReasoningBesideTools) && len(r.prompt.Functions) > 0:
		r.setString("reasoning_effort", "none")
	case effort != "" && r.target.Quirks.EnableThinking:
		r.set("enable_thinking", strconv.FormatBool(effort != "none"))
		hasLevels := slices.ContainsFunc(r.target.Efforts, func(other string) bool { return other != effort && other != "none" })
		// Alibaba refuses an effort beside a budget, and the user's own switch must not be contradicted.
		if effort != "none" && hasLevels && !r.target.replaces("thinking_budget") && !r.target.replaces("enable_thinking") {
			r.setString("reasoning_effort", effort)
		}
	case effort == "none" && r.target.Quirks.ThinkingSwitch:
		r.set("thinking", `{"type":"disabled"}`)
	case !r.target.Quirks.NestedEffort:
		r.setString("reasoning_effort", effort)
	case effort != "" && r.field("reasoning"):
		r.raw(`{"effort":`).quoted(turn.Escape(effort)).raw("}")
	}
}

func (r *chatRequest) messages() {
	if !r.field("messages") {
		return
	}
	r.raw("[")
	marks := r.target.marksCache()
	if r.hasSystem() {
		r.raw(`{"role":"system","content":`)
		if marks {
			r.raw("[").raw(chatParts.text).system().raw("}").markCache().raw("]}")
		} else {
			r.system().raw("}")
		}
	}
	for i, message := range r.prompt.Messages {
		if message.Role == turn.RoleAssistant {
			r.assistant(message.Blocks)
			continue
		}
		r.user(message.Blocks, marks)
		if marks && r.endsCachedPrefix(i) {
			r.markMessage()
		}
	}
	r.raw("]")
}

// user writes the results of the open calls, and then what the user said. Where a mark may come to stand on a part,
// the content is always a list of parts, so that a message stays the same when the mark moves on.
func (r *chatRequest) user(blocks []turn.Block, marks bool) {
	for i, call := range r.openCalls {
		r.next(`{"role":"tool","tool_call_id":`)
		r.callID(call).raw(`,"content":`)
		if marks && r.target.Quirks.Marks == MarksOnParts {
			r.raw("[").raw(chatParts.text).resultText(&blocks[i]).raw("}]}")
		} else {
			r.resultText(&blocks[i]).raw("}")
		}
	}
	if needsUserMessage(blocks) {
		if len(r.openCalls) > 0 && r.target.Quirks.StrictRoles {
			r.next(`{"role":"assistant","content":"` + noText + `"}`)
		}
		if marks && !hasImage(blocks) {
			r.next(chatParts.message).raw("[").raw(chatParts.text).joinedText(blocks, noText).raw("}]}")
		} else {
			r.userMessage(blocks, &chatParts)
		}
	}
	r.openCalls = r.openCalls[:0]
}

// markMessage puts a cache mark on the last part of the message that was just written, or on the message if its
// content is a string.
func (r *chatRequest) markMessage() {
	var inParts bool
	r.buf, inParts = bytes.CutSuffix(r.buf, []byte("]}"))
	if r.markCache(); inParts {
		r.raw("]}")
	}
}

func (r *chatRequest) assistant(blocks []turn.Block) {
	r.next(`{"role":"assistant","content":`)
	r.content(blocks)
	if !r.thoughtsIn("reasoning_content", "", blocks) && r.target.Quirks.NeedsReasoning && !r.target.refuses("reasoning_content") {
		r.raw(`,"reasoning_content":`).reasoningOf(blocks)
	}
	r.thoughtsIn("reasoning", fieldReasoning, blocks)
	signed := r.details(blocks)
	r.calls(blocks, signed)
	if r.target.Needs.SignedCalls && r.target.Quirks.SignsInDetails && !signed && len(r.openCalls) > 0 {
		r.raw(`,"reasoning_details":[{"type":"reasoning.encrypted","format":"google-gemini-v1","data":` + foreignSignature + `,"id":`)
		r.callID(r.openCalls[0]).raw("}]")
	}
	r.raw("}")
}

// The states of thoughts that came in the reasoning field, and as thinking parts of the content.
const (
	fieldReasoning = string(stateField) + `"reasoning"}`
	fieldContent   = string(stateField) + `"content"}`
)

// content writes an assistant's text, with the thoughts that came as part of it.
func (r *chatRequest) content(blocks []turn.Block) {
	start, inParts := len(r.buf), false
	for i := range blocks {
		if blocks[i].Type == turn.BlockThought && string(blocks[i].State) == fieldContent {
			if !inParts {
				r.raw("[")
			}
			inParts = true
			r.next(`{"type":"thinking","thinking":[{"type":"text","text":`).quoted(blocks[i].Text).raw("}]}")
		}
	}
	if inParts {
		if has(blocks, turn.BlockText) {
			r.next(chatParts.text).joinedText(blocks, "").raw("}")
		}
		r.raw("]")
		return
	}

	if r.textWithTags(blocks); len(r.buf) > start+len(`""`) {
		return
	}
	switch r.buf = r.buf[:start]; {
	case !has(blocks, turn.BlockCall):
		r.raw(`"` + noText + `"`)
	case r.target.refuses(nullContent):
		r.raw(`""`)
	default:
		r.raw("null")
	}
}

// textWithTags writes the text among blocks as one string, with the thoughts that the model wrote in tags.
func (r *body) textWithTags(blocks []turn.Block) {
	start := r.openString()
	for i := range blocks {
		if block := &blocks[i]; block.Type == turn.BlockText {
			r.paragraph(start).bytes(block.Text)
		} else if tag := inside(stateTag.value(block.State)); tag != nil && len(block.Text) > 0 {
			r.paragraph(start).raw("<").bytes(tag).raw(">").bytes(block.Text).raw("</").bytes(tag).raw(">")
		}
	}
	r.raw(`"`)
}

// thoughtsIn writes the thoughts that have the given state as one member, and reports whether there were any.
// The state records which member a thought came in, so a server only gets back a member that it sent.
func (r *body) thoughtsIn(member, state string, blocks []turn.Block) bool {
	if r.target.refuses(member) {
		return false
	}
	found := false
	for i := range blocks {
		if blocks[i].Type == turn.BlockThought && string(blocks[i].State) == state {
			if !found {
				r.raw(`,"`).raw(member).raw(`":"`)
			}
			found = true
			r.bytes(blocks[i].Text)
		}
	}
	if found {
		r.raw(`"`)
	}
	return found
}

func (r *chatRequest) details(blocks []turn.Block) (found bool) {
	for i := range blocks {
		members := inside(stateDetail.value(blocks[i].State))
		if members == nil || r.target.refuses("reasoning_details") {
			continue
		}
		if !found {
			r.raw(`,"reasoning_details":[`)
		}
		found = true
		r.next("{").bytes(members)
		switch {
		case bytes.HasPrefix(members, []byte(`"type":"reasoning.summary"`)):
			r.next(`"summary":`).quoted(blocks[i].Text)
		case !bytes.HasPrefix(members, []byte(`"type":"reasoning.encrypted"`)):
			r.next(`"text":`).quoted(blocks[i].Text)
		}
		r.raw("}")
	}
	if found {
		r.raw("]")
	}
	return found
}

func (r *chatRequest) calls(blocks []turn.Block, signedInDetails bool) {
	for i := range blocks {
		call := &blocks[i]
		if call.Type != turn.BlockCall {
			continue
		}
		first := len(r.openCalls) == 0
		if first {
			r.raw(`,"tool_calls":[`)
		}
		r.openCalls = append(r.openCalls, call)
		r.next(`{"id":`)
		r.callID(call).raw(`,"type":"function","function":{"name":"`).raw(call.Name).raw(`","arguments":`).arguments(call).raw("}")
		if extra := stateExtra.value(call.State); extra != nil && !r.target.refuses("extra_content") {
			r.raw(`,"extra_content":`).bytes(extra)
		} else if first && !signedInDetails && r.needsPlaceholder(call) {
			r.raw(`,"extra_content":{"google":{"thought_signature":` + foreignSignature + `}}`)
		}
		r.raw("}")
	}
	if len(r.openCalls) > 0 {
		r.raw("]")
	}
}

// needsPlaceholder reports whether a call that has no signature in extra_content must get Google's placeholder there.
// LiteLLM keeps the real signature in the call's id.
func (r *chatRequest) needsPlaceholder(call *turn.Block) bool {
	return r.target.Needs.SignedCalls && !r.target.Quirks.SignsInDetails && !r.target.refuses("extra_content") &&
		!bytes.Contains(stateCallID.value(call.State), []byte("__thought__"))
}

func (r *chatRequest) callID(call *turn.Block) *body {
	if own := stateCallID.value(call.State); own != nil {
		return r.bytes(own)
	}
	if !r.target.Quirks.ShortCallIDs {
		return r.raw(`"`).raw(call.CallID).raw(`"`)
	}
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	hash := fnv.New64a()
	hash.Write([]byte(call.CallID))
	var id [9]byte
	for i, sum := 0, hash.Sum64(); i < len(id); i, sum = i+1, sum/uint64(len(digits)) {
		id[i] = digits[sum%uint64(len(digits))]
	}
	return r.quoted(id[:])
}
