package dialect

import (
	"net/http"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

// responses is OpenAI's Responses API, or the role-model runtime's version of it. The runtime hands messages to
// chat back ends as they are, refuses reasoning items, ignores text.format, and sends calls after its last event.
type responses struct {
	commonErrors
	roleModel bool
}

var responsesParts = partSpelling{
	`{"type":"message","role":"user","content":`, `{"type":"input_text","text":`, `{"type":"input_image","detail":"auto","image_url":`, `}`,
}

func (responses) HostsSearch() bool                         { return true }
func (responses) SetHeaders(header http.Header, key string) { setBearer(header, key) }

func (api responses) Request(dst []byte, server Server, prompt *turn.Prompt, target Target) Request {
	request := api.EmptyRequest(server)
	request.setSession(prompt, target)
	request.Body = api.encode(dst, prompt, target)
	return request
}

func (api responses) EmptyRequest(server Server) Request {
	return server.newRequest(api, "/responses")
}

func (api responses) encode(dst []byte, prompt *turn.Prompt, target Target) []byte {
	if api.roleModel {
		target.Quirks.Schemas, target.Quirks.CacheKey = SchemasNever, true
	}
	r := responsesRequest{body: newBody(dst, prompt, target), responses: api}
	r.tools()
	// The system text is a message, because some servers ignore instructions.
	r.conversation("input", `{"type":"message","role":"system","content":`, r.user, r.assistant)
	r.reasoning()
	r.setLimit("max_output_tokens")
	if r.enforcesSchema() && r.field("text") {
		r.raw(`{"format":{"type":"json_schema",`).schema().raw("}}")
	}
	if target.Quirks.CacheKey {
		r.setString("prompt_cache_key", prompt.CacheKey)
	}
	if target.marksCache() && !api.roleModel { // items take no marks, so the server is asked to mark the prompt's end
		r.set("cache_control", ephemeral)
	}
	r.set("store", "false")
	return r.close()
}

type responsesRequest struct {
	body
	responses
	deferred []turn.Function
}

func (r *responsesRequest) function() functionSpelling {
	if r.target.refuses("strict") {
		return functionSpelling{`{"type":"function",`, "parameters", "}"}
	}
	return functionSpelling{`{"type":"function","strict":false,`, "parameters", "}"}
}

// hostedSearch returns Codex's tool. A provider that refuses its first option gets none but the filter of domains.
func (r *responsesRequest) hostedSearch() turn.JSON {
	tool := r.prompt.HostedSearch
	if tool == nil || !r.target.refuses("external_web_access") {
		return tool
	}
	return turn.JSON(gjson.GetBytes(tool, "{type,filters}").Raw)
}

func (r *responsesRequest) tools() {
	if len(r.prompt.Functions) == 0 && r.prompt.HostedSearch == nil {
		return
	}
	if r.field("tools") {
		// The hosted tool is first, so that newly loaded functions come last.
		var fixed []turn.Function
		fixed, r.deferred = r.splitFunctions()
		r.raw("[").bytes(r.hostedSearch()).functions(fixed, r.function()).raw("]")
	}
	r.toolControls()
}

func (r *responsesRequest) reasoning() {
	effort := r.effort()
	if r.roleModel && (effort == "none" || r.prompt.Effort == "none") {
		return // any reasoning field at all rules out the endpoints that cannot reason
	}
	if effort != "" && r.field("reasoning") {
		r.raw(`{"effort":`).quoted(turn.Escape(effort))
		if !r.roleModel && effort != "none" && !r.target.refuses(summaryField) {
			r.raw(`,"summary":"auto"`)
		}
		r.raw("}")
	}
	if !r.roleModel && (effort != "" || r.target.Quirks.EncryptsReasoning) {
		r.set("include", `["reasoning.encrypted_content"]`)
	}
}

func (r *responsesRequest) user(blocks []turn.Block) {
	for i := range blocks {
		if blocks[i].Type == turn.BlockResult {
			r.next(`{"type":"function_call_output","call_id":"`).raw(blocks[i].CallID).raw(`","output":`).resultText(&blocks[i]).raw("}")
		}
	}
	for i := range blocks {
		if loaded := loadedBy(&blocks[i], r.deferred); len(loaded) > 0 {
			r.next(`{"type":"additional_tools","role":"developer","tools":[`).functions(loaded, r.function()).raw("]}")
		}
	}
	switch {
	case !needsUserMessage(blocks):
	case r.roleModel:
		spelling := chatParts
		spelling.message = responsesParts.message
		r.userMessage(blocks, &spelling)
	default:
		r.userMessage(blocks, &responsesParts)
	}
}

// assistant writes thoughts, then text, then calls, so that nothing stands between a call and its result.
func (r *responsesRequest) assistant(blocks []turn.Block) {
	start := len(r.buf)
	for i := range blocks {
		if blocks[i].Type == turn.BlockThought && !r.roleModel {
			r.thought(&blocks[i])
		}
	}
	if len(r.buf) == start && r.target.Quirks.NeedsReasoning && !r.roleModel {
		r.next(`{"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":`).reasoningOf(blocks).raw("}]}")
	}
	if has(blocks, turn.BlockText) {
		r.messages(blocks)
	} else if !has(blocks, turn.BlockCall) {
		r.message(nil, nil)
	}
	for i := range blocks {
		if call := &blocks[i]; call.Type == turn.BlockCall {
			r.next(`{"type":"function_call","call_id":"`).raw(call.CallID).raw(`","name":"`).raw(call.Name)
			r.raw(`","arguments":`).arguments(call).raw("}")
		}
	}
}

// messages writes the text among blocks as one message, or as one for each phase that the provider gave.
func (r *responsesRequest) messages(blocks []turn.Block) {
	var phase []byte
	start := 0
	for i := range blocks {
		if next := statePhase.value(blocks[i].State); next != nil && !r.target.refuses("phase") {
			if has(blocks[start:i], turn.BlockText) {
				r.message(blocks[start:i], phase)
			}
			start, phase = i, next
		}
	}
	if has(blocks[start:], turn.BlockText) {
		r.message(blocks[start:], phase)
	}
}

func (r *responsesRequest) message(blocks []turn.Block, phase []byte) {
	r.next(`{"type":"message","role":"assistant","content":`).joinedText(blocks, noText)
	if phase != nil {
		r.raw(`,"phase":`).bytes(phase)
	}
	r.raw("}")
}

func (r *responsesRequest) thought(block *turn.Block) {
	if members := stateContent.value(block.State); members != nil {
		r.next("{").bytes(inside(members)).next(`"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":`)
		r.quoted(block.Text).raw("}]}")
	} else if members := stateSummary.value(block.State); members != nil {
		r.next("{").bytes(inside(members)).next(`"type":"reasoning","summary":[`)
		if len(block.Text) > 0 {
			r.raw(`{"type":"summary_text","text":`).quoted(block.Text).raw("}")
		}
		r.raw("]}")
	}
}
