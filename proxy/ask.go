package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/internal/dialect"
	"codex-adapter/internal/turn"
	"codex-adapter/internal/version"
	"codex-adapter/toolbridge"
)

// unknownItem is the journal's word for history of a type that the adapter could only mention to the model.
const unknownItem = "unknown-item"

// ask gets one answer from a model and streams it to Codex. Two faults earn a second try: replayed reasoning
// that the provider refuses, and an answer with nothing in it.
func (t *routedTurn) ask(route *catalog.Route, options *toolbridge.Options) (turn.Outcome, *toolbridge.Toolbox, error) {
	for retried := false; ; retried = true {
		prompt, toolbox, err := toolbridge.Flatten(t.request, *options)
		if err != nil {
			return turn.Outcome{}, nil, err
		}
		if toolbox.UnknownItems() > 0 && !slices.Contains(t.record.Repairs, unknownItem) {
			t.record.Repairs = append(t.record.Repairs, unknownItem)
		}
		t.trace("transform.request")
		answered := false
		outcome, err := t.post(route, prompt, func(event turn.Event) {
			answered = answered || event.Type == turn.EventText && len(event.Text) > 0
			t.spoke, t.unflushed = true, true
			t.reply.Add(event)
		})
		t.trace("transform.response")

		finished := err == nil && outcome.Stop == turn.StopFinished && len(outcome.Calls) == 0
		switch {
		case isFault(err, turn.FaultStaleReasoning) && !retried:
			options.Maker = ""
			continue
		case finished && !answered && !retried:
			continue
		case finished && !answered:
			err = turn.Faultf(turn.FaultPermanent, "the model answered twice with nothing; if it meant to call a tool, check that its server has a tool-call parser for it")
		case finished && len(prompt.Functions) > 0 && endsInToolMarkup(t.reply.OpenText()):
			err = turn.Faultf(turn.FaultPermanent, "the model wrote a tool call as plain text; turn on its server's tool-call parser (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice and --tool-call-parser), or use a model that can call tools")
		}
		return outcome, toolbox, err
	}
}

// endsInToolMarkup reports whether an answer ends as a tool call does in one of the common chat templates.
func endsInToolMarkup(answer turn.Text) bool {
	text := strings.TrimSpace(answer.String())
	for _, closing := range []string{"</tool_call>", "</function>", "</function_calls>", "<|tool_calls_section_end|>", "<｜tool▁calls▁end｜>"} {
		if strings.HasSuffix(text, closing) {
			return true
		}
	}
	return false
}

// post sends one prompt to a provider and decodes the reply.
func (t *routedTurn) post(route *catalog.Route, prompt *turn.Prompt, emit func(turn.Event)) (outcome turn.Outcome, err error) {
	if t.prompt == nil {
		t.prompt = prompt
	}
	defer func() { err = explainOverflow(route, prompt, err) }()
	if err := t.checkRoom(route, prompt); err != nil {
		return outcome, err
	}
	body, err := t.buffers.take(len(t.plain.bytes) + len(t.plain.bytes)/16)
	if err != nil {
		return outcome, err
	}
	defer body.release()
	body.bytes = route.Provider.API.Encode(body.bytes, prompt, route.Target)

	response, err := t.callProvider(route, body)
	if err != nil {
		return outcome, err
	}
	defer response.Body.Close()
	closeDump := t.dump(body.bytes, response)
	defer closeDump()
	if response.StatusCode != http.StatusOK {
		if !json.Valid(body.bytes) { // the inside of strings is copied unchecked
			return outcome, turn.Faultf(turn.FaultPermanent, "the request is not valid JSON: a string holds a bad escape or a control character")
		}
		explanation, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status alone still says enough
		return outcome, dialect.ReadError(response.StatusCode, response.Header, explanation)
	}

	written := 0
	outcome, err = route.Provider.API.Decode(flushingReader{response.Body, t.beforeRead}, route.Target, func(event turn.Event) {
		if written == 0 {
			t.noteFirstToken()
		}
		if written += len(event.Text); written > maxAnswer {
			t.cancel(errEndless)
			return
		}
		emit(event)
	})
	if err != nil {
		return outcome, err
	}
	t.noteFirstToken()
	t.noteUsage(&outcome, prompt, written)
	t.Catalog.Recheck(route)
	return outcome, nil
}

const (
	maxErrorBody = 64 << 10
	maxAnswer    = 32 << 20 // of text and reasoning; ten times what any model can write
)

var errEndless = turn.Faultf(turn.FaultPermanent, "the answer passed %d MiB without ending; set an output limit for the model", maxAnswer>>20)

// callProvider sends a request with the adapter's own headers. None of Codex's goes along, except the session's id.
func (t *routedTurn) callProvider(route *catalog.Route, body *buffer) (*http.Response, error) {
	provider := &route.Provider
	request, err := http.NewRequestWithContext(t.ctx, http.MethodPost, provider.URL+provider.API.Path(), nil)
	if err != nil {
		return nil, turn.Faultf(turn.FaultPermanent, "the provider's url in settings.toml is not valid")
	}
	request.Header = http.Header{
		"Content-Type":        {"application/json"},
		"Accept":              {"text/event-stream"},
		"User-Agent":          {"codex-adapter/" + version.Adapter},
		"X-Client-Request-Id": {t.record.ID},

		// This is never sent. It lets net/http try again when a kept connection proves dead, as llama.cpp's do.
		"Idempotency-Key": nil,
	}
	if session := t.from.header["Session-Id"]; session != nil {
		request.Header["Session-Id"] = session
	}
	provider.API.SetHeaders(request.Header, provider.Key)
	for name, value := range route.Headers {
		request.Header.Set(name, value)
	}
	body.attach(request)

	if t.record.OverheadMS == 0 {
		t.record.OverheadMS = t.elapsedMS()
	}
	t.trace("upstream.forward")
	response, err := t.Transport().RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s at %s: %w; check that it is running, or run \"codex-adapter doctor\"", provider.Name, request.URL.Host, err)
	}
	t.record.Status = response.StatusCode
	t.record.Decision = response.Header.Get("X-Role-Model-Routing-Decision-Id")
	t.record.Endpoint = response.Header.Get("X-Role-Model-Endpoint-Id")
	t.trace("upstream.response")
	return response, nil
}

// beforeRead runs when every event at hand has been translated.
func (t *routedTurn) beforeRead() {
	t.pulse.progress()
	if t.unflushed {
		t.unflushed = false
		t.out.Flush()
	}
}

// noteUsage fills in what the provider did not count, because without usage Codex never compacts.
// The journal adds up every request of the turn, since each is paid for.
func (t *routedTurn) noteUsage(outcome *turn.Outcome, prompt *turn.Prompt, written int) {
	usage := &outcome.Usage
	if usage.Input == 0 {
		for _, call := range outcome.Calls {
			written += len(call.Name) + len(call.Arguments)
		}
		usage.Input, usage.Output = prompt.Tokens(), cmp.Or(usage.Output, turn.EstimateTokens(written))
		t.record.Estimated = true
	}
	t.record.InputTokens += usage.Input
	t.record.CachedTokens += usage.Cached
	t.record.OutputTokens += usage.Output
}
