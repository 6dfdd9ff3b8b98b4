package fake

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Anthropic is a Messages provider.
type Anthropic struct {
	Provider
	thoughtBefore map[string]string // the signature that came before each call
}

// NewAnthropic starts a provider that serves Coder.
func NewAnthropic(t testing.TB) *Anthropic {
	a := &Anthropic{Provider{newServer(t, "the Anthropic provider", coder())}, map[string]string{}}
	a.routes.HandleFunc("GET /v1/models", a.listModels)
	a.serveTurns("POST /v1/messages", dialect{read: a.read, errorBody: anthropicError, stream: func(r *Request, out sink) stream {
		return &anthropicStream{server: a, out: out, model: r.Model}
	}})
	return a
}

func anthropicError(no *refusal) string {
	return jsonf(`{"type":"error","error":{"type":%s,"message":%s}}`, no.code, no.reason)
}

func (a *Anthropic) checkHeaders(r *Request) *refusal {
	if r.Header.Get("Anthropic-Version") == "" {
		return refuse("the anthropic-version header is required")
	}
	return a.checkKey(r, "X-Api-Key", "")
}

func (a *Anthropic) listModels(w http.ResponseWriter, hr *http.Request) {
	if no := a.checkHeaders(recorded(hr)); no != nil {
		a.noteRefusal(no)
		writeJSON(w, no.status, anthropicError(no))
		return
	}
	writeJSON(w, http.StatusOK, jsonf(`{"has_more":false,"data":%s}`, list(a.Models(), func(m Model) string {
		effort := jsonf(`"supported":%s`, len(m.Efforts) > 0)
		for _, level := range m.Efforts {
			effort += jsonf(`,%s:{"supported":true}`, level)
		}
		return jsonf(`{"type":"model","id":%[1]s,"display_name":%[1]s,"max_input_tokens":%[2]s,"max_tokens":%[3]s,
			"capabilities":{"image_input":{"supported":%[4]s},"effort":{%[5]s},
			"thinking":{"supported":%[6]s,"types":{"adaptive":{"supported":%[6]s},"enabled":{"supported":%[6]s}}}}}`,
			m.ID, m.Window, m.OutputLimit, m.Images, literal(effort), len(m.Efforts) > 0)
	})))
}

func (a *Anthropic) read(r *Request) *refusal {
	no := cmp.Or(a.checkHeaders(r), checkParts(r.Get("system"), "text"))
	r.System, r.Effort = readContent("system", r.Get("system")).Text, r.Get("output_config.effort").Str
	messages := r.Get("messages").Array()
	for i, message := range messages {
		if role := []string{"user", "assistant"}[i%2]; message.Get("role").Str != role {
			no = cmp.Or(no, refuse("roles must alternate, and message %d is not the %s's", i, role))
		}
		no = cmp.Or(no, a.readMessage(r, message))
	}
	for _, tool := range r.Get("tools").Array() {
		r.Tools = append(r.Tools, readTool(tool, "input_schema"))
	}
	if no = cmp.Or(no, a.checkTurn(r), a.checkLimits(r)); no != nil {
		return no
	}
	if len(messages)%2 == 0 {
		return refuse("the last message must be the user's")
	}
	if kind := r.Get("thinking.type").Str; len(messages) > 1 && (kind == "enabled" || kind == "adaptive") {
		return a.checkThinkingKept(messages[len(messages)-2])
	}
	return nil
}

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (a *Anthropic) readMessage(r *Request, message gjson.Result) (no *refusal) {
	role, content := message.Get("role").Str, message.Get("content")
	m := readContent(role, content)
	said := content.Type == gjson.String
	if len(content.Array()) == 0 || said && strings.TrimSpace(m.Text) == "" {
		no = refuse("a message is empty")
	}
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "tool_result":
			r.add(readResult(block.Get("tool_use_id").Str, block.Get("content")))
			if no = cmp.Or(no, checkParts(block.Get("content"), "text", "image")); said {
				no = cmp.Or(no, refuse("tool_result blocks must come first in their message"))
			}
			continue
		case "tool_use":
			call := ToolCall{ID: block.Get("id").Str, Name: block.Get("name").Str, Arguments: block.Get("input").Raw}
			if m.Calls = append(m.Calls, call); !toolUseID.MatchString(call.ID) || !block.Get("input").IsObject() {
				no = cmp.Or(no, refuse("the tool_use %q needs an id that matches %s and an object as input", call.ID, toolUseID))
			}
		case "thinking":
			m.Thought = joinLines(m.Thought, block.Get("thinking").Str)
			if signed, issued := a.open(block.Get("signature").Str); !issued || signed != block.Get("thinking").Str {
				no = cmp.Or(no, refuse("invalid signature in a thinking block"))
			}
		case "text":
			if strings.TrimSpace(block.Get("text").Str) == "" {
				no = cmp.Or(no, refuse("a text block is empty"))
			}
		}
		said = true
	}
	if said {
		r.add(m)
	}
	if role == "user" {
		return cmp.Or(no, checkParts(content, "text", "image", "tool_result"))
	}
	return cmp.Or(no, checkParts(content, "text", "thinking", "tool_use"))
}

func (a *Anthropic) checkLimits(r *Request) *refusal {
	model, _ := a.model(r.Model)
	limit, budget := r.Get("max_tokens").Int(), r.Get("thinking.budget_tokens").Int()
	breakpoints := len(r.Get("cache_control").Array())
	for _, path := range []string{"tools.#.cache_control", "system.#.cache_control", "messages.#.content.#.cache_control|@flatten"} {
		breakpoints += len(r.Get(path).Array())
	}
	switch {
	case limit < 1 || model.OutputLimit > 0 && limit > int64(model.OutputLimit):
		return refuse("max_tokens must be between 1 and %d", model.OutputLimit)
	case r.Get("thinking.type").Str == "enabled" && (budget < 1024 || budget >= limit):
		return refuse("budget_tokens must be at least 1024 and below max_tokens")
	case breakpoints > 4:
		return refuse("%d cache breakpoints are more than 4", breakpoints)
	}
	return nil
}

// checkThinkingKept wants the calls that are being answered to come with the thinking that led to them.
func (a *Anthropic) checkThinkingKept(assistant gjson.Result) *refusal {
	var signatures []string
	for _, block := range assistant.Get("content").Array() {
		signatures = append(signatures, block.Get("signature").Str)
		var wanted string
		a.locked(func() { wanted = a.thoughtBefore[block.Get("id").Str] })
		if wanted != "" && !slices.Contains(signatures, wanted) {
			return refuse("the thinking block before %s is missing", block.Get("id").Str)
		}
	}
	return nil
}

type anthropicStream struct {
	server    *Anthropic
	out       sink
	model     string
	index     int
	inText    bool
	signature string
}

func (s *anthropicStream) begin() {
	s.out.event(jsonf(`{"type":"message_start","message":{"id":%s,"type":"message","role":"assistant","model":%s,"content":[],`+
		`"stop_reason":null,"usage":{"input_tokens":1,"output_tokens":1}}}`, "msg_"+rand.Text(), s.model))
	s.out.event(`{"type":"ping"}`)
}

func (s *anthropicStream) start(block string) {
	if s.inText {
		s.stop()
	}
	s.out.event(jsonf(`{"type":"content_block_start","index":%s,"content_block":%s}`, s.index, literal(block)))
}

func (s *anthropicStream) delta(kind, field, value string) {
	s.out.event(jsonf(`{"type":"content_block_delta","index":%s,"delta":{"type":%s,%s:%s}}`, s.index, kind, field, value))
}

func (s *anthropicStream) stop() {
	s.out.event(jsonf(`{"type":"content_block_stop","index":%s}`, s.index))
	s.index, s.inText = s.index+1, false
}

func (s *anthropicStream) text(delta string) {
	if !s.inText {
		s.start(`{"type":"text","text":""}`)
		s.inText = true
	}
	s.delta("text_delta", "text", delta)
}

func (s *anthropicStream) thought(text string) {
	s.start(`{"type":"thinking","thinking":"","signature":""}`)
	for _, half := range halves(text) {
		s.delta("thinking_delta", "thinking", half)
	}
	s.signature = s.server.seal("Eq", text)
	s.delta("signature_delta", "signature", s.signature)
	s.stop()
}

func (s *anthropicStream) call(id, name, arguments string) {
	id = strings.Replace(id, "call_", "toolu_", 1)
	s.server.locked(func() { s.server.thoughtBefore[id] = s.signature })
	s.start(jsonf(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, id, name))
	for _, half := range halves(arguments) {
		s.delta("input_json_delta", "partial_json", half)
	}
	s.stop()
}

func (s *anthropicStream) end(e ending) {
	if s.inText {
		s.stop()
	}
	u := cmp.Or(e.usage, &usage{input: 1, output: 1})
	s.out.event(jsonf(`{"type":"message_delta","delta":{"stop_reason":%s,"stop_sequence":null},`+
		`"usage":{"input_tokens":%s,"cache_read_input_tokens":%s,"cache_creation_input_tokens":0,"output_tokens":%s}}`,
		e.reason("end_turn", "tool_use", "max_tokens"), u.input-u.cached, u.cached, u.output))
	s.out.event(`{"type":"message_stop"}`)
}
