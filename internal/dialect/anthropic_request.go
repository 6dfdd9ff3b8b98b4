package dialect

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"codex-adapter/internal/turn"
)

// anthropic is Anthropic's Messages API.
type anthropic struct{ commonErrors }

const (
	minThinkingBudget = 1024

	// bindingBeta lets a request say what happens to thinking that no longer matches the prompt before it.
	bindingBeta = "thinking-binding-controls-2026-08-01"
)

func (t *Target) dropsStaleThinking() bool {
	return t.Quirks.DropsStaleThinking && !t.BudgetThinking && !t.refuses("block_binding")
}

func (anthropic) HostsSearch() bool { return false }

func (anthropic) SetHeaders(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

func (api anthropic) Request(dst []byte, server Server, prompt *turn.Prompt, target Target) Request {
	request := api.EmptyRequest(server)
	request.setSession(prompt, target)
	request.Body = api.encode(dst, prompt, target)
	if target.dropsStaleThinking() {
		request.Header.Set("Anthropic-Beta", strings.Join(append(request.Header.Values("Anthropic-Beta"), bindingBeta), ","))
	}
	return request
}

func (api anthropic) EmptyRequest(server Server) Request {
	return server.newRequest(api, "/messages")
}

func (anthropic) encode(dst []byte, prompt *turn.Prompt, target Target) []byte {
	if prompt.Format != nil && !anthropicCanEnforce(prompt.Format) {
		target.Quirks.Schemas = SchemasNever
	}
	r := anthropicRequest{body: newBody(dst, prompt, target)}
	r.tools()
	if r.hasSystem() && r.field("system") {
		r.raw(`[{"type":"text","text":`).system().raw("}").markCache().raw("]")
	}
	r.messages()
	r.output()
	return r.close()
}

// anthropicCanEnforce reports whether a schema surely keeps to the subset that Anthropic takes: closed objects with
// no bounds, patterns, unions or references. It errs toward no, since the schema is then stated in the prompt.
func anthropicCanEnforce(format *turn.Format) bool {
	count := func(word string) int { return bytes.Count(format.Schema, []byte(word)) }
	refused := []string{`Length"`, `inimum"`, `aximum"`, `Items"`, `"minP`, `"maxP`, `"contains"`, `"pattern`, `"format"`, `Of"`, `"not"`, `"$ref"`}
	return format.Strict && count(`"object"`) <= count(`"additionalProperties":false`) &&
		!slices.ContainsFunc(refused, func(word string) bool { return count(word) > 0 })
}

type anthropicRequest struct {
	body
	deferred []turn.Function
}

func (r *anthropicRequest) tools() {
	if len(r.prompt.Functions) == 0 {
		return
	}
	if r.field("tools") {
		var fixed []turn.Function
		fixed, r.deferred = r.splitFunctions()
		start := "{"
		if r.target.Needs.EagerArguments && !r.target.refuses(eagerField) {
			start = `{"eager_input_streaming":true,`
		}
		r.raw("[").functions(fixed, functionSpelling{start, "input_schema", "}"}).markCache()
		r.functions(r.deferred, functionSpelling{start, "input_schema", `,"defer_loading":true}`}).raw("]")
	}
	serial := `,"disable_parallel_tool_use":` + strconv.FormatBool(!r.prompt.ParallelCalls)
	if r.target.refuses("parallel_tool_calls") {
		serial = ""
	}
	switch {
	case r.prompt.ToolChoice == "none":
		r.set("tool_choice", `{"type":"none"}`)
	case r.prompt.ToolChoice == "required":
		r.set("tool_choice", `{"type":"any"`+serial+"}")
	case !r.prompt.ParallelCalls:
		r.set("tool_choice", `{"type":"auto"`+serial+"}")
	}
}

func (r *anthropicRequest) messages() {
	if !r.field("messages") {
		return
	}
	r.raw("[")
	for i, message := range r.prompt.Messages {
		r.next(`{"role":"`).raw(string(message.Role)).raw(`","content":[`)
		if r.target.Quirks.NeedsReasoning && message.Role == turn.RoleAssistant && !slices.ContainsFunc(message.Blocks, isSigned) {
			r.raw(`{"type":"thinking","thinking":`).reasoningOf(message.Blocks).raw(`,"signature":""}`)
		}
		r.content(message.Blocks)
		if r.endsCachedPrefix(i) {
			r.markCache()
		}
		r.raw("]}")
	}
	r.raw("]")
}

// content writes a message's blocks with the calls last, where their results can follow them.
// The API refuses a message that is empty or ends in a thought.
func (r *anthropicRequest) content(blocks []turn.Block) {
	complete := false
	for i := range blocks {
		switch block := &blocks[i]; block.Type {
		case turn.BlockThought:
			complete = !r.thought(block) && complete
		case turn.BlockResult:
			r.result(block)
			complete = true
		case turn.BlockImage:
			r.image(block.Text)
			complete = true
		case turn.BlockText:
			if !block.Text.IsBlank() { // white space alone is refused
				r.next(`{"type":"text","text":`).quoted(block.Text).raw("}")
				complete = true
			}
		}
	}
	for i := range blocks {
		if blocks[i].Type == turn.BlockCall {
			r.call(&blocks[i])
			complete = true
		}
	}
	if !complete {
		r.next(`{"type":"text","text":"` + noText + `"}`)
	}
}

// result writes a tool's result. The API takes nothing else beside references to the tools that a search loaded.
func (r *anthropicRequest) result(block *turn.Block) {
	r.next(`{"type":"tool_result","tool_use_id":"`).raw(block.CallID).raw(`","content":[`)
	loaded := loadedBy(block, r.deferred)
	for _, f := range loaded {
		r.next(`{"type":"tool_reference","tool_name":"`).raw(f.Name).raw(`"}`)
	}
	if len(loaded) == 0 {
		r.content(block.Content)
	}
	r.raw("]}")
}

// thought reports false, and writes nothing, for a thought that did not come as a block of this API.
func (r *anthropicRequest) thought(block *turn.Block) bool {
	if signature := stateSignature.value(block.State); signature != nil {
		r.next(`{"type":"thinking","thinking":`).quoted(block.Text).raw(`,"signature":`).bytes(signature).raw("}")
		return true
	}
	data := stateRedacted.value(block.State)
	if data != nil {
		r.next(`{"type":"redacted_thinking","data":`).bytes(data).raw("}")
	}
	return data != nil
}

func (r *anthropicRequest) image(url turn.Text) {
	r.next(`{"type":"image","source":`)
	if inline, ok := bytes.CutPrefix(url, []byte("data:")); ok {
		header, data, _ := bytes.Cut(inline, []byte(","))
		mediaType, _, _ := bytes.Cut(header, []byte(";"))
		r.raw(`{"type":"base64","media_type":`).quoted(mediaType).raw(`,"data":`).quoted(data).raw("}}")
		return
	}
	r.raw(`{"type":"url","url":`).quoted(url).raw("}}")
}

func (r *anthropicRequest) call(block *turn.Block) {
	r.next(`{"type":"tool_use","id":"`).raw(block.CallID).raw(`","name":"`).raw(block.Name).raw(`","input":`)
	r.buf = append(block.AppendObject(r.buf), '}')
}

// output writes the limit, the thinking and the schema.
func (r *anthropicRequest) output() {
	limit := r.outputLimit(true)
	if !r.target.replaces("max_tokens") { // this API requires it, even at a host that refuses it on its other APIs
		r.next(`"max_tokens":`).raw(strconv.Itoa(limit))
	}

	effort, adaptive := r.effort(), false
	switch {
	case effort == "" || r.prompt.ToolChoice == "required": // a forced call rules thinking out
	case effort == "none":
		r.set("thinking", `{"type":"disabled"}`)
	case !r.target.BudgetThinking:
		adaptive = true
		r.adaptiveThinking()
	case limit/2 >= minThinkingBudget && turnMayThink(r.prompt.Messages):
		r.set("thinking", `{"type":"enabled","budget_tokens":`+strconv.Itoa(min(thinkingBudget(effort), limit/2))+"}")
	}

	if (adaptive || r.enforcesSchema()) && r.field("output_config") {
		r.raw("{")
		if adaptive {
			r.raw(`"effort":`).quoted(turn.Escape(effort))
		}
		if r.enforcesSchema() {
			r.next(`"format":{"type":"json_schema","schema":`).bytes(r.prompt.Format.Schema).raw("}")
		}
		r.raw("}")
	}
}

func (r *anthropicRequest) adaptiveThinking() {
	if !r.field("thinking") {
		return
	}
	r.raw(`{"type":"adaptive"`)
	if !r.target.refuses("display") {
		r.raw(`,"display":"summarized"`)
	}
	if r.target.dropsStaleThinking() {
		r.raw(`,"block_binding":{"prefix_mismatch_behavior":"drop_block"}`)
	}
	r.raw("}")
}

func thinkingBudget(effort string) int {
	switch effort {
	case "minimal":
		return minThinkingBudget
	case "low":
		return 4096
	case "medium":
		return 8192
	case "high":
		return 16384
	}
	return 32768
}

// turnMayThink reports whether a thinking budget may be sent. Anthropic refuses one in the middle of a run of tool
// calls that began without a signed thought, as happens when another model began it.
func turnMayThink(messages []turn.Message) bool {
	start := len(messages) - 1
	for start >= 2 && messages[start].Blocks[0].Type == turn.BlockResult {
		start -= 2
	}
	if start == len(messages)-1 {
		return true
	}
	return isSigned(messages[start+1].Blocks[0])
}

// isSigned reports whether a block is a thought that came from this API.
func isSigned(block turn.Block) bool {
	return stateSignature.value(block.State) != nil || stateRedacted.value(block.State) != nil
}
