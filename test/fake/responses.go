package fake

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Responses is a stateless Responses provider that knows only plain functions.
type Responses struct{ Provider }

// NewResponses starts a provider that serves Coder.
func NewResponses(t testing.TB) *Responses {
	p := &Responses{Provider{newServer(t, "the Responses provider", coder())}}
	p.routes.HandleFunc("GET /v1/models", p.listModels)
	p.serveResponses()
	return p
}

func (p *Responses) serveResponses() {
	p.serveTurns("POST /v1/responses", dialect{read: p.read, errorBody: openAIError, stream: func(r *Request, out sink) stream {
		return newResponsesStream(p.Server, r, out)
	}})
}

func (p *Responses) read(r *Request) *refusal {
	no := p.checkKey(r, "Authorization", "Bearer ")
	r.System, r.Effort = r.Get("instructions").Str, r.Get("reasoning.effort").Str
	for _, item := range r.Get("input").Array() {
		kind := cmp.Or(item.Get("type").Str, "message")
		if !slices.Contains([]string{"message", "reasoning", "function_call", "function_call_output"}, kind) || item.Get("namespace").Exists() {
			no = cmp.Or(no, refuse("an input item of type %q, or its namespace, is not supported", kind))
		}
		no = cmp.Or(no, p.readItem(r, item))
	}
	for _, tool := range r.Get("tools").Array() {
		r.Tools = append(r.Tools, readTool(tool, "parameters"))
		if strict := tool.Get("strict"); tool.Get("type").Str != "function" || strict.Exists() && !strict.IsBool() {
			no = cmp.Or(no, refuse("a tool must be a function whose strict is true or false: %.80s", tool.Raw))
		}
	}
	if r.Get("previous_response_id").Str != "" {
		no = cmp.Or(no, refuse("previous_response_id is not supported"))
	}
	return cmp.Or(no, p.checkTurn(r))
}

// readItem adds a Responses item to the history. It refuses encrypted content that this server did not issue.
func (s *Server) readItem(r *Request, item gjson.Result) (no *refusal) {
	decrypt := func(holder gjson.Result) string {
		sealed := holder.Get("encrypted_content").Str
		plain, issued := s.open(sealed)
		if sealed != "" && !issued {
			no = refuse("the encrypted content %.40q could not be verified", sealed).as(400, "invalid_encrypted_content")
		}
		return plain
	}
	plain, content := decrypt(item), item.Get("content")
	switch kind := cmp.Or(item.Get("type").Str, "message"); kind {
	case "message":
		role := item.Get("role").Str
		if r.add(readContent(role, content)); role == "assistant" {
			return cmp.Or(no, checkParts(content, "output_text", "refusal"))
		}
		return cmp.Or(no, checkParts(content, "input_text", "input_image"))
	case "reasoning":
		r.add(Message{Role: "assistant", Thought: plain})
		if !item.Get("summary").IsArray() {
			return refuse("a reasoning item needs a summary")
		}
		if item.Get("id").Str != "" && item.Get("encrypted_content").Str == "" {
			return refuse("nothing is stored, so the reasoning item %s was not found", item.Get("id").Str)
		}
	case "compaction":
		r.add(Message{Role: "compaction", Text: plain})
	case "agent_message":
		m := readContent("agent", content)
		for _, part := range content.Array() {
			m.Text = joinLines(m.Text, decrypt(part))
		}
		r.add(m)
	case "function_call", "custom_tool_call", "tool_search_call":
		r.add(readCall(item))
	case "function_call_output", "custom_tool_call_output":
		r.add(readResult(item.Get("call_id").Str, item.Get("output")))
		return cmp.Or(no, checkParts(item.Get("output"), "input_text", "input_image"))
	case "tool_search_output":
		r.add(Message{Role: "tool", CallID: item.Get("call_id").Str, Text: item.Get("tools").Raw})
	}
	return no
}

// idPrefixes holds the start of the id of each kind of output item.
var idPrefixes = map[string]string{
	"message": "msg_", "reasoning": "rs_", "function_call": "fc_", "custom_tool_call": "ctc_",
	"tool_search_call": "tsc_", "web_search_call": "ws_", "compaction": "cmp_",
}

// responsesStream is a well-formed Responses reply.
type responsesStream struct {
	server    *Server
	out       sink
	request   *Request
	id        string
	sequence  int
	output    []string // the finished items
	messageID string   // of the message that is open
	message   strings.Builder
}

func newResponsesStream(s *Server, r *Request, out sink) *responsesStream {
	return &responsesStream{server: s, out: out, request: r, id: s.seal("resp_", "")}
}

func (s *responsesStream) send(kind, fields string, args ...any) {
	s.out.event(jsonf(`{"type":%s,"sequence_number":%s,%s}`, "response."+kind, s.sequence, literal(jsonf(fields, args...))))
	s.sequence++
}

func (s *responsesStream) sendPart(kind, id, fields string, args ...any) {
	s.send(kind, `"item_id":%s,"output_index":%s,%s`, id, len(s.output), literal(jsonf(fields, args...)))
}

// added announces an item and returns the id that it gave it.
func (s *responsesStream) added(item string) string {
	s.closeMessage()
	id := s.server.seal(cmp.Or(idPrefixes[gjson.Get(item, "type").Str], "item_"), "")
	item, _ = sjson.Set(item, "id", id)
	s.send("output_item.added", `"output_index":%s,"item":%s`, len(s.output), literal(item))
	return id
}

func (s *responsesStream) done(id, item string) {
	item, _ = sjson.Set(item, "id", id)
	s.send("output_item.done", `"output_index":%s,"item":%s`, len(s.output), literal(item))
	s.output = append(s.output, item)
}

func (s *responsesStream) item(item string) { s.done(s.added(item), item) }

func (s *responsesStream) begin() {
	s.send("created", `"response":{"id":%s,"object":"response","status":"in_progress","model":%s,"output":[]}`, s.id, s.request.Model)
}

func (s *responsesStream) text(delta string) {
	if s.messageID == "" {
		s.messageID = s.added(`{"type":"message","role":"assistant","content":[]}`)
	}
	s.message.WriteString(delta)
	s.sendPart("output_text.delta", s.messageID, `"content_index":0,"delta":%s`, delta)
}

func (s *responsesStream) closeMessage() {
	if s.messageID == "" {
		return
	}
	s.sendPart("output_text.done", s.messageID, `"content_index":0,"text":%s`, s.message.String())
	s.done(s.messageID, jsonf(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]}`, s.message.String()))
	s.messageID = ""
	s.message.Reset()
}

func (s *responsesStream) thought(text string) {
	id := s.added(`{"type":"reasoning","summary":[]}`)
	for _, half := range halves(text) {
		s.sendPart("reasoning_summary_text.delta", id, `"summary_index":0,"delta":%s`, half)
	}
	s.sendPart("reasoning_summary_text.done", id, `"summary_index":0,"text":%s`, text)
	item := jsonf(`{"type":"reasoning","summary":[{"type":"summary_text","text":%s}]}`, text)
	if strings.Contains(s.request.Get("include").Raw, "reasoning.encrypted_content") {
		item, _ = sjson.Set(item, "encrypted_content", s.server.seal(encryptedPrefix, text))
	}
	s.done(id, item)
}

const encryptedPrefix = "gAAAAA"

func (s *responsesStream) call(callID, name, arguments string) {
	const item = `{"type":"function_call","call_id":%s,"name":%s,"arguments":%s}`
	id := s.added(jsonf(item, callID, name, ""))
	for _, half := range halves(arguments) {
		s.sendPart("function_call_arguments.delta", id, `"delta":%s`, half)
	}
	s.sendPart("function_call_arguments.done", id, `"arguments":%s`, arguments)
	s.done(id, jsonf(item, callID, name, arguments))
}

func (s *responsesStream) end(e ending) {
	s.closeMessage()
	s.finish(e.reason("", "", "max_output_tokens"), e.usage)
}

// finish sends the terminal event. An empty reason means that the reply is complete.
func (s *responsesStream) finish(reason string, u *usage) {
	status, rest := "completed", ""
	if reason != "" {
		status, rest = "incomplete", jsonf(`,"incomplete_details":{"reason":%s}`, reason)
	}
	if u != nil {
		rest += jsonf(`,"usage":{"input_tokens":%s,"input_tokens_details":{"cached_tokens":%s},"output_tokens":%s,"total_tokens":%s}`,
			u.input, u.cached, u.output, u.input+u.output)
	}
	s.send(status, `"response":{"id":%s,"object":"response","status":%s,"model":%s,"output":[%s]%s}`,
		s.id, status, s.request.Model, literal(strings.Join(s.output, ",")), literal(rest))
}
