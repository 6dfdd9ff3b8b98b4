package fake

import (
	"cmp"
	"crypto/rand"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// Chat is a Chat Completions provider.
type Chat struct {
	Provider
	wantsReasoning atomic.Bool
}

// NewChat starts a provider that serves Coder.
func NewChat(t testing.TB) *Chat {
	c := &Chat{Provider: Provider{newServer(t, "the chat provider", coder())}}
	c.routes.HandleFunc("GET /v1/models", c.listModels)
	c.serveChat(c.read)
	return c
}

func (c *Chat) serveChat(read func(*Request) *refusal) {
	c.serveTurns("POST /v1/chat/completions", dialect{read: read, errorBody: openAIError, stream: func(r *Request, out sink) stream {
		return &chatStream{out: out, id: "chatcmpl-" + rand.Text(), request: r}
	}})
}

// RequireReasoning adds DeepSeek's rule: every assistant message with calls must bring its reasoning_content back.
func (c *Chat) RequireReasoning() { c.wantsReasoning.Store(true) }

func (c *Chat) read(r *Request) *refusal {
	no := c.checkKey(r, "Authorization", "Bearer ")
	for i, message := range r.Get("messages").Array() {
		no = cmp.Or(no, c.readMessage(r, i, message))
	}
	for _, tool := range r.Get("tools").Array() {
		r.Tools = append(r.Tools, readTool(tool.Get("function"), "parameters"))
		if tool.Get("type").Str != "function" {
			no = cmp.Or(no, refuse("a tool has the type %q", tool.Get("type").Str))
		}
	}
	r.Effort = cmp.Or(r.Get("reasoning_effort").Str, r.Get("reasoning.effort").Str)
	return cmp.Or(no, c.checkTurn(r))
}

func (c *Chat) readMessage(r *Request, index int, message gjson.Result) *refusal {
	role, content := message.Get("role").Str, message.Get("content")
	m := readContent(role, content)
	m.CallID, m.Thought = message.Get("tool_call_id").Str, message.Get("reasoning_content").Str
	for _, call := range message.Get("tool_calls").Array() {
		m.Calls = append(m.Calls, ToolCall{ID: call.Get("id").Str, Name: call.Get("function.name").Str, Arguments: call.Get("function.arguments").Str})
	}
	splitsCalls := role == "assistant" && len(r.Last().Calls) > 0
	r.add(m)
	switch {
	case role == "user":
		return checkParts(content, "text", "image_url")
	case role == "system" && index > 0:
		return refuse("a system message must come first, and alone")
	case role != "system" && role != "assistant" && role != "tool":
		return refuse("the role %q is unknown", role)
	case splitsCalls:
		return refuse("a message with tool_calls must be followed by their results")
	case content.Type == gjson.Null && len(m.Calls) == 0:
		return refuse("message %d has neither content nor tool_calls", index)
	case len(m.Calls) > 0 && m.Thought == "" && c.wantsReasoning.Load():
		return refuse("reasoning_content must be passed back with message %d", index)
	}
	return checkParts(content, "text")
}

type chatStream struct {
	out     sink
	id      string
	request *Request
	calls   int
}

func (s *chatStream) chunk(rest string) {
	s.out.data(jsonf(`{"id":%s,"object":"chat.completion.chunk","created":1790000000,"model":%s,%s}`, s.id, s.request.Model, literal(rest)))
}

func (s *chatStream) delta(delta string) {
	s.chunk(`"choices":[{"index":0,"delta":` + delta + `,"finish_reason":null}]`)
}

func (s *chatStream) begin()            { s.delta(`{"role":"assistant","content":""}`) }
func (s *chatStream) text(delta string) { s.delta(jsonf(`{"content":%s}`, delta)) }

func (s *chatStream) thought(text string) {
	for _, half := range halves(text) {
		s.delta(jsonf(`{"content":null,"reasoning_content":%s}`, half))
	}
}

func (s *chatStream) call(id, name, arguments string) {
	s.delta(jsonf(`{"tool_calls":[{"index":%s,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]}`, s.calls, id, name))
	for _, half := range halves(arguments) {
		s.delta(jsonf(`{"tool_calls":[{"index":%s,"function":{"arguments":%s}}]}`, s.calls, half))
	}
	s.calls++
}

func (s *chatStream) end(e ending) {
	s.chunk(jsonf(`"choices":[{"index":0,"delta":{},"finish_reason":%s}]`, e.reason("stop", "tool_calls", "length")))
	if u := e.usage; u != nil && s.request.Get("stream_options.include_usage").Bool() {
		s.chunk(jsonf(`"choices":[],"usage":{"prompt_tokens":%s,"completion_tokens":%s,"total_tokens":%s,"prompt_tokens_details":{"cached_tokens":%s}}`,
			u.input, u.output, u.input+u.output, u.cached))
	}
	s.out.data("[DONE]")
}
