package fake

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Script decides the reply to a turn. It runs on the server's goroutine, so it must not call t.Fatal.
type Script func(*Request) []Step

// Reply queues the reply to one turn. Unless a step says otherwise, the reply ends well and reports some usage.
func (s *Server) Reply(steps ...Step) { s.ReplyWith(func(*Request) []Step { return steps }) }

// ReplyWith queues a reply that depends on its request.
func (s *Server) ReplyWith(script Script) { s.locked(func() { s.queue = append(s.queue, script) }) }

// Otherwise answers every turn that finds the queue empty.
func (s *Server) Otherwise(script Script) { s.locked(func() { s.otherwise = script }) }

// Step is one thing that a server does in a reply.
type Step func(*playback)

// Text streams one delta. Neighbouring deltas make one message.
func Text(delta string) Step { return func(p *playback) { p.begun().text(delta) } }

// Thought streams reasoning, signed or encrypted where the dialect does that. The runtime drops it.
func Thought(text string) Step { return func(p *playback) { p.begun().thought(text) } }

// Call calls a function. The arguments go out as they are, valid or not.
func Call(name, arguments string) Step {
	return func(p *playback) {
		p.called = true
		p.begun().call("call_"+rand.Text(), name, arguments)
	}
}

// Item sends one finished output item, given as JSON without an id. Only ChatGPT and Responses can.
func Item(item string) Step { return func(p *playback) { p.begun().(*responsesStream).item(item) } }

// CustomCall is an Item that calls a freeform tool, such as exec or apply_patch.
func CustomCall(name, input string) Step {
	return callItem(`{"type":"custom_tool_call","call_id":%s,"name":%s,"input":%s}`, name, input)
}

// NamespacedCall is an Item that calls a function of a namespace.
func NamespacedCall(namespace, name, arguments string) Step {
	return callItem(`{"type":"function_call","call_id":%s,"namespace":%s,"name":%s,"arguments":%s}`, namespace, name, arguments)
}

func callItem(format string, args ...any) Step {
	return func(p *playback) { Item(jsonf(format, append([]any{"call_" + rand.Text()}, args...)...))(p) }
}

// Usage sets the token counts. Input includes cached.
func Usage(input, cached, output int) Step {
	return func(p *playback) { p.usage = &usage{input, cached, output} }
}

// NoUsage leaves the token counts out, where the dialect allows that.
func NoUsage() Step { return func(p *playback) { p.usage = nil } }

// Length makes the reply end at the output limit.
func Length() Step { return func(p *playback) { p.length = true } }

// PlainStop makes a reply with calls end with the stop reason of one without, as some servers do.
func PlainStop() Step { return func(p *playback) { p.plainStop = true } }

// Cut ends the stream here, cleanly but without the dialect's ending.
func Cut() Step { return func(p *playback) { p.over = true } }

// Raw writes bytes as they are; on a WebSocket they are one message. Follow it with Cut to send nothing else.
func Raw(data string) Step { return func(p *playback) { p.out.raw(data) } }

// Header sets a header of an HTTP reply. It comes before any output.
func Header(name, value string) Step { return func(p *playback) { p.out.header().Set(name, value) } }

// HTTPError answers with a status and a body in place of a stream. It is no refusal, so it does not fail the test.
func HTTPError(status int, body string) Step {
	return func(p *playback) { p.out.fail(status, body); p.over = true }
}

// Pause waits until release is closed or the client hangs up. As a first step it holds back the headers too.
func Pause(release <-chan struct{}) Step {
	return func(p *playback) {
		select {
		case <-release:
		case <-p.ctx.Done():
			p.request.hungUp.Store(true)
			p.over = true
		}
	}
}

// Hang waits until the client hangs up.
func Hang() Step { return Pause(nil) }

// stream writes a reply in one dialect.
type stream interface {
	begin()
	text(delta string)
	thought(text string)
	call(id, name, arguments string)
	end(ending)
}

type usage struct{ input, cached, output int }

type ending struct {
	usage                     *usage
	called, length, plainStop bool
}

// reason picks the dialect's word for why the reply ended.
func (e ending) reason(stop, calls, length string) string {
	switch {
	case e.length:
		return length
	case e.called && !e.plainStop:
		return calls
	}
	return stop
}

// playback is a reply under way.
type playback struct {
	ending
	ctx           context.Context
	request       *Request
	out           sink
	stream        stream
	started, over bool
}

func (p *playback) begun() stream {
	if !p.started {
		p.started = true
		p.stream.begin()
	}
	return p.stream
}

// dialect is what sets one model server apart from another.
type dialect struct {
	read      func(*Request) *refusal // fills in the request's content and checks it
	stream    func(*Request, sink) stream
	errorBody func(*refusal) string
}

// turnHandler records its request itself, once it has read the content.
type turnHandler func(http.ResponseWriter, *http.Request)

func (h turnHandler) ServeHTTP(w http.ResponseWriter, hr *http.Request) { h(w, hr) }

func (s *Server) serveTurns(pattern string, d dialect) {
	s.routes.Handle(pattern, turnHandler(func(w http.ResponseWriter, hr *http.Request) {
		s.answer(hr.Context(), recorded(hr), httpSink{w}, d)
	}))
}

// answer checks a turn and plays its script. It reports whether the reply reached its ending.
func (s *Server) answer(ctx context.Context, r *Request, out sink, d dialect) bool {
	r.isTurn = !r.Prewarm
	no := refuse("the body is not JSON")
	if json.Valid(r.Body) {
		r.Model = r.Get("model").Str
		if no = d.read(r); s.lenient.Load() {
			no = nil
		}
	}
	if no == nil && !r.Get("stream").Bool() {
		no = refuse("this fake only streams")
	}
	var script Script
	if no == nil {
		if script = s.nextScript(r); script == nil {
			no = refuse("no reply is scripted for %s", r)
		}
	}
	s.record(r)
	if no != nil {
		s.noteRefusal(no)
		out.fail(no.status, d.errorBody(no))
		return false
	}
	p := playback{ctx: ctx, request: r, out: out, stream: d.stream(r, out), ending: ending{usage: &usage{input: 100, output: 10}}}
	for _, step := range script(r) {
		if step(&p); p.over {
			return false
		}
	}
	p.begun().end(p.ending)
	return true
}

func (s *Server) nextScript(r *Request) Script {
	if r.Prewarm {
		return func(*Request) []Step { return []Step{NoUsage()} }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return s.otherwise
	}
	script := s.queue[0]
	s.queue = s.queue[1:]
	return script
}

// sink carries a reply over one transport. A failed write means that the client has gone, which a Pause notices.
type sink interface {
	header() http.Header
	data(event string)  // an event without a name
	event(event string) // an event named after its type
	raw(data string)
	fail(status int, body string)
}

type httpSink struct{ w http.ResponseWriter }

func (h httpSink) header() http.Header { return h.w.Header() }
func (h httpSink) data(event string)   { h.raw("data: " + event + "\n\n") }
func (h httpSink) event(event string) {
	h.raw("event: " + gjson.Get(event, "type").Str + "\ndata: " + event + "\n\n")
}
func (h httpSink) fail(status int, body string) { writeJSON(h.w, status, body) }

func (h httpSink) raw(data string) {
	defaultContentType(h.w, "text/event-stream")
	_, _ = io.WriteString(h.w, data)
	h.w.(http.Flusher).Flush()
}

func writeJSON(w http.ResponseWriter, status int, body string) {
	defaultContentType(w, "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func defaultContentType(w http.ResponseWriter, kind string) {
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), kind))
}

// literal is JSON that jsonf puts in as it is.
type literal string

// jsonf fills each %s of a JSON template with the JSON of an argument.
func jsonf(template string, args ...any) string {
	encoded := make([]any, len(args))
	for i, arg := range args {
		if encoded[i] = arg; !isLiteral(arg) {
			encoded[i], _ = json.Marshal(arg)
		}
	}
	return fmt.Sprintf(template, encoded...)
}

func isLiteral(arg any) bool {
	_, is := arg.(literal)
	return is
}

// list makes a JSON array of what encode returns for each value.
func list[T any](values []T, encode func(T) string) literal {
	encoded := make([]string, len(values))
	for i, value := range values {
		encoded[i] = encode(value)
	}
	return literal("[" + strings.Join(encoded, ",") + "]")
}

// halves splits text in two, so that arguments and reasoning arrive in fragments.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
