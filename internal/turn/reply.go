package turn

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"

	"codex-adapter/internal/codexwords"
)

// Sink carries events to Codex, over HTTP or a WebSocket.
type Sink interface {
	// Send takes one JSON event, which is valid only until Send returns. A sink reports a lost connection by
	// cancelling the turn.
	Send(event []byte)
}

// Reply is the response to one request of Codex's. It writes the answer as events: each item is opened,
// streamed and closed before the next, and exactly one ending follows.
//
// The ids that it mints for items have no underscore, which makes Codex leave them out when it replays the
// history. OpenAI would refuse an id that it did not issue.
//
// Its methods may be called from several goroutines.
type Reply struct {
	// Maker is the routed id of the model that is answering. It goes into every envelope.
	Maker string

	// LoginFree is set if Codex has no OpenAI login, so that the envelopes of calls need a carrier.
	LoginFree bool

	mu    sync.Mutex
	sink  Sink
	id    string
	items []JSON
	event []byte // reused for every event

	open       ItemType // the item that is streaming, or ""
	openID     string
	deltaStart []byte // the part of a delta event that precedes its text
	text       Text   // the open item's text so far
	unfinished Text   // the start of a character that the next delta should finish
	sections   sections
	paused     pausedMessage
}

// The phases of a message.
const (
	phaseCommentary = "commentary"
	phaseFinal      = "final_answer"
)

// NewReply begins a reply.
func NewReply(sink Sink, id string) *Reply {
	r := &Reply{sink: sink, id: id}
	r.send(`{"type":"response.created","response":{"id":%q,"object":"response","status":"in_progress"}}`, id)
	return r
}

// KeepAlive is an event that says nothing but resets Codex's idle timer, which comments and pings do not.
const KeepAlive = `{"type":"response.in_progress","response":{"status":"in_progress"}}`

// Items returns the finished items, as Codex will replay them.
func (r *Reply) Items() []JSON {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.items
}

// OpenText returns the text of the message that is streaming or has paused, if there is one.
func (r *Reply) OpenText() Text {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open != ItemMessage {
		return r.paused.text
	}
	return r.text
}

// Add writes one step of a model's answer.
func (r *Reply) Add(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paused.text != nil && event.Type == EventText && event.Text.IsBlank() {
		r.paused.text = append(r.paused.text, event.Text...)
		return
	}
	r.resume()
	switch event.Type {
	case EventText:
		r.stream(ItemMessage, event.Text)
	case EventThought:
		r.stream(ItemReasoning, event.Text)
	case EventThoughtEnd:
		if len(event.State) > 0 {
			r.openItem(ItemReasoning)
		}
		if r.open == ItemReasoning {
			r.closeReasoning(event.State)
		}
	case EventTextEnd:
		r.closeItem()
	case EventSearched:
		r.search(Search{Query: event.Text.String()}, Envelope{})
	}
}

func (r *Reply) stream(kind ItemType, delta Text) {
	if len(delta) == 0 {
		return
	}
	r.openItem(kind)
	if len(r.unfinished) > 0 {
		delta = append(r.unfinished, delta...)
	}
	if delta, r.unfinished = delta.mend(); len(delta) == 0 {
		return
	}
	r.text = append(r.text, delta...)
	r.event = append(delta.Append(append(r.event[:0], r.deltaStart...)), '}')
	r.sink.Send(r.event)
}

func (r *Reply) openItem(kind ItemType) {
	if r.open == kind {
		return
	}
	r.closeAs(phaseCommentary)
	r.open, r.openID, r.text, r.sections = kind, rand.Text(), r.text[:0], sections{}
	empty, delta, index := `"role":"assistant","content":[]`, "output_text", "content_index"
	if kind == ItemReasoning {
		empty, delta, index = `"summary":[]`, "reasoning_summary_text", "summary_index"
	}
	r.send(`{"type":"response.output_item.added","output_index":%d,"item":{"type":%q,"id":%q,%s}}`, len(r.items), kind, r.openID, empty)
	r.deltaStart = fmt.Appendf(r.deltaStart[:0], `{"type":"response.%s.delta","item_id":%q,%q:0,"delta":`, delta, r.openID, index)
}

// CloseItem finishes the item that is streaming, if any. A message is marked as commentary, not as the final answer.
func (r *Reply) CloseItem() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeItem()
}

func (r *Reply) closeItem() {
	r.resume()
	r.closeAs(phaseCommentary)
}

func (r *Reply) closeAs(phase string) {
	switch r.open {
	case ItemMessage:
		r.finish(`{"type":"message","id":%q,"role":"assistant","phase":%q,"content":[{"type":"output_text","text":"%s"}]}`,
			r.openID, phase, r.takeText())
	case ItemReasoning:
		r.closeReasoning(nil)
	}
}

func (r *Reply) closeReasoning(state JSON) {
	var summary []byte
	text := r.takeText()
	if rest := text[r.sections.thought:]; len(rest) > 0 {
		r.sendSection(rest)
	}
	if r.sections.status != "" {
		r.sendStatus(codexwords.StatusDefault) // Codex would keep showing the last status while it runs the tools
	}
	if len(text) > 0 {
		summary = fmt.Appendf(nil, `{"type":"summary_text","text":"%s"}`, text)
	} else if len(state) == 0 {
		r.finish(`{"type":"reasoning","id":%q,"summary":[],"encrypted_content":%s}`, r.openID, statusSeal.Append(nil))
		return
	}
	r.finish(`{"type":"reasoning","id":%q,"summary":[%s]%s}`, r.openID, summary, r.sealed(Envelope{State: state}))
}

// takeText ends the open item's text. It is plain bytes so that formatting it does not decode it.
func (r *Reply) takeText() []byte {
	if len(r.unfinished) > 0 {
		r.text = append(r.text, "\uFFFD"...)
	}
	r.open, r.unfinished = "", nil
	return r.text
}

// Call hands Codex a tool to run. Codex starts it at once.
func (r *Reply) Call(call ToolCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeItem()
	fields := fmt.Appendf(nil, `"type":%q,"id":%q,"call_id":"call_%s","status":"completed"`, call.Type, rand.Text(), rand.Text())
	switch call.Type {
	case ItemToolSearchCall:
		fields = fmt.Appendf(fields, `,"execution":"client","arguments":%s`, call.Arguments)
	case ItemCustomCall:
		fields = fmt.Appendf(fields, `,"name":%s,"input":%s`, Quote(call.Name), Quote(call.Arguments))
	default:
		fields = fmt.Appendf(fields, `,"name":%s,"arguments":%s`, Quote(call.Name), Quote(call.Arguments))
	}
	if call.Namespace != "" {
		fields = fmt.Appendf(fields, `,"namespace":%s`, Quote(call.Namespace))
	}
	if call.PlainArguments {
		fields = append(fields, `,"encrypted_function_args":[]`...)
	}
	kept := Envelope{State: call.State}
	if call.Note != "" {
		kept.Text = Escape(call.Note)
	}
	if call.Written != nil {
		kept.Tool, kept.Arguments = call.Written.Name, Escape(call.Written.Arguments)
	}
	if len(kept.State)+len(kept.Text)+len(kept.Tool) > 0 {
		fields = append(fields, r.sealedCall(kept)...)
	}
	r.finish(`{%s}`, fields)
}

// Search describes a web search or an opened page for Codex to show.
type Search struct {
	Query  string
	URL    string // set instead of Query for an opened page
	Failed bool
}

// Search shows a search that has been run, and stores its evidence in the thread.
func (r *Reply) Search(search Search, evidence Envelope) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.search(search, evidence)
}

func (r *Reply) search(search Search, evidence Envelope) {
	r.closeItem()
	action, status := fmt.Sprintf(`{"type":"search","query":%s}`, Quote(search.Query)), "completed"
	if search.URL != "" {
		action = fmt.Sprintf(`{"type":"open_page","url":%s}`, Quote(search.URL))
	}
	if search.Failed {
		status = "failed"
	}
	id, sealed := rand.Text(), r.sealedCall(evidence)
	r.send(`{"type":"response.output_item.added","output_index":%d,"item":{"type":"web_search_call","id":%q,"status":"in_progress"}}`, len(r.items), id)
	r.finish(`{"type":"web_search_call","id":%q,"status":%q,"action":%s%s}`, id, status, action, sealed)
}

// Compaction writes the item that replaces the thread's history.
func (r *Reply) Compaction(summary Text, kept *Kept) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeItem()
	whole, _ := summary.mend()
	r.finish(`{"type":"compaction"%s}`, r.sealed(Envelope{Text: whole, Kept: kept}))
}

// End ends the reply as completed, or as incomplete if it was stopped.
//
// A completed answer has an empty id. That makes Codex send the whole history next time, on a WebSocket too.
func (r *Reply) End(stop Stop, usage Usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resume()
	r.end(stop, usage)
}

func (r *Reply) end(stop Stop, usage Usage) {
	r.closeAs(phaseFinal)
	if stop == StopFinished {
		r.event = append(r.event[:0], `{"type":"response.completed","response":{"id":"","status":"completed"`...)
	} else {
		r.event = fmt.Appendf(r.event[:0], `{"type":"response.incomplete","response":{"id":"","status":"incomplete","incomplete_details":{"reason":%q}`, stop)
	}
	r.event = append(r.event, `,"output":[`...)
	for i, item := range r.items {
		if i > 0 {
			r.event = append(r.event, ',')
		}
		r.event = append(r.event, item...)
	}
	r.event = fmt.Appendf(r.event, `],"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},`+
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d},"total_tokens":%d}}}`,
		usage.Input, usage.Cached, usage.Output, usage.Reasoning, usage.Input+usage.Output)
	r.sink.Send(r.event)
}

// EndFull ends a request that did not fit without ending Codex's turn. Seeing a full window, Codex compacts the
// thread and then sends a new request.
//
// The total is above any limit that Codex may go by, such as that of the GPT in whose place a model answers. The input
// stays zero, because Codex counts that as spent.
func (r *Reply) EndFull() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeStatus()
	r.send(`{"type":"response.completed","response":{"id":"","end_turn":false,"usage":{"input_tokens":0,"output_tokens":0,"total_tokens":10000000}}}`)
}

// Interrupt ends the reply at Codex's request. The item that was streaming is discarded.
func (r *Reply) Interrupt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = ""
	r.send(`{"type":"response.interrupt.accepted","response_id":%q}`, r.id)
	r.end(stopInterrupted, Usage{})
}

// Fail ends the reply with an error, in the form that makes Codex show it and retry only if that can help.
// The item that was streaming is not finished, so Codex drops it.
func (r *Reply) Fail(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resume()
	r.closeStatus()
	code, message := "invalid_prompt", fault.Message
	switch fault.Kind {
	case FaultPassing:
		code = "server_error"
	case FaultOverflow:
		code = "context_length_exceeded"
	case FaultRateLimit:
		code = "rate_limit_exceeded"
		if fault.RetryAfter > 0 {
			// Codex takes its delay from the first such phrase, and the provider's text may hold another.
			message = codexwords.RetryDelay + strconv.FormatFloat(fault.RetryAfter.Seconds(), 'f', -1, 64) + "s: " + message
		}
	}
	r.send(`{"type":"response.failed","response":{"id":%q,"status":"failed","error":{"code":%q,"message":%s}}}`, r.id, code, Quote(message))
}

func (r *Reply) sealed(envelope Envelope) []byte {
	envelope.Maker = r.Maker
	return envelope.Seal().Append([]byte(`,"encrypted_content":`))
}

func (r *Reply) finish(format string, args ...any) {
	item := fmt.Appendf(nil, format, args...)
	r.send(`{"type":"response.output_item.done","output_index":%d,"item":%s}`, len(r.items), item)
	r.items = append(r.items, item)
}

// send formats an event. %q is only for the adapter's own ASCII words; other text goes through Quote.
func (r *Reply) send(format string, args ...any) {
	r.event = fmt.Appendf(r.event[:0], format, args...)
	r.sink.Send(r.event)
}
