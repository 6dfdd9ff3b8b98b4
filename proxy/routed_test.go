package proxy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/test/fake"
)

const shellTool = `"tools":[{"type":"function","name":"shell","parameters":{"type":"object"}},{"type":"web_search"}]`

func TestRoutedTurnInEachEncodingSendsOnlyOurHeaders(t *testing.T) {
	r := newRig(t)
	prompt := strings.Repeat("long ", 50_000)
	for i, encoding := range []string{"", "zstd", "gzip"} {
		body := request(routed, prompt)
		if encoding != "" {
			body = compress(encoding, body)
		}
		r.acme.Reply(fake.Text("Hi."), fake.NoUsage())
		got := r.post(body, "Content-Encoding", encoding, "Session-Id", "s1", codexwords.HeaderMetadata, `{"cwd":"/home"}`).events()
		got.wantText(t, "Hi.")
		if tokens := got.last().Get("response.usage.input_tokens").Int(); tokens < 50_000 || tokens > 80_000 {
			t.Errorf("estimated %d tokens", tokens)
		}
		seen := r.acme.Turn(i)
		names := strings.Join(slices.Sorted(maps.Keys(seen.Header)), " ")
		if names != "Accept Authorization Content-Length Content-Type Session-Id User-Agent X-Client-Request-Id" ||
			seen.Header.Get("Authorization") != "Bearer acme-key-123" || seen.Last().Text != prompt {
			t.Errorf("the provider got %v", seen.Header)
		}
	}
}

func TestFailuresAreNeverSuccess(t *testing.T) {
	r := newRig(t)
	for _, test := range []struct {
		steps      []fake.Step
		code, says string
	}{
		{[]fake.Step{fake.Text("So"), fake.Call("shell", `{}`), fake.Cut()}, "server_error", routed},
		{[]fake.Step{fake.HTTPError(401, `{"error":{"message":"bad key acme-key-123 \u001b[2J"}}`)}, "invalid_prompt", "bad key"},
		{[]fake.Step{fake.Header("Retry-After", "3"), fake.HTTPError(429, `{}`)}, "rate_limit_exceeded", "try again in 3s"},
		{[]fake.Step{fake.HTTPError(400, `{"error":{"code":"context_length_exceeded"}}`)}, "context_length_exceeded", routed},
		{[]fake.Step{fake.Hang()}, "invalid_prompt", "sent nothing"},
	} {
		r.acme.Reply(test.steps...)
		got := r.post(request(routed, "hi", shellTool))
		got.events().wantFailure(t, test.code, test.says)
		if got.status != http.StatusOK || got.events().items() != nil || strings.Contains(got.body, "acme-key") || strings.Contains(got.body, `\u001b`) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestBadEscapeIsBlamedOnTheRequest(t *testing.T) {
	r := newRig(t)
	r.acme.Handle("POST /v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	r.post(`{"model":"acme/coder","input":"\x"}`).events().wantFailure(t, "invalid_prompt", "not valid JSON")
}

func TestLengthStopDeliversNoCall(t *testing.T) {
	r := newRig(t)
	r.acme.Reply(fake.Text("So"), fake.Call("shell", `{"cmd":"rm -rf /tmp/bu`), fake.Length())
	r.acme.Reply(fake.Text("Shorter"), fake.Length())
	got := r.post(request(routed, "hi", shellTool)).events()
	if got.last().Get("response.incomplete_details.reason").Str != "max_output_tokens" || got.last().Get(`response.output.#(type=="function_call")`).Exists() {
		t.Errorf("got %v", got)
	}
}

func TestEmptyAnswerIsAskedAgainOnce(t *testing.T) {
	r := newRig(t)
	r.acme.Reply()
	r.acme.Reply(fake.Text("Now."))
	r.post(request(routed, "hi")).events().wantText(t, "Now.")
	r.acme.Reply()
	r.acme.Reply()
	r.post(request(routed, "hi")).events().wantFailure(t, "invalid_prompt", "nothing")
}

func TestFallbackOnlyBeforeTheFirstOutput(t *testing.T) {
	r := newRig(t, func(s *settings.Settings) {
		s.Models = map[string]settings.Model{routed: {Fallback: []string{gpt, spare}}}
	})
	r.acme.Reply(fake.HTTPError(503, "down"))
	r.spare.Reply(fake.Text("Spare."))
	r.post(request(routed, "private")).events().wantText(t, "Spare.")
	if r.records(1)[0].Fallback != spare || r.openAI.Saw("private") || r.spare.Saw("acme-key") {
		t.Errorf("recorded %+v", r.records(1))
	}
	r.acme.Reply(fake.Text("So"), fake.Cut())
	r.post(request(routed, "private")).events().wantFailure(t, "server_error", routed)
}

func TestSearchRoundsExtendOnePrompt(t *testing.T) {
	r := newRig(t)
	r.acme.Reply(fake.Text("Looking."), fake.Call("web_search", `{"query":"a"}`))
	r.acme.Reply(fake.Call("web_search", `{"query":"b"}`), fake.Call("shell", `{}`), fake.Usage(70, 0, 1))
	got := r.post(request(routed, "hi", shellTool)).events()
	if len(got.items()) != 4 || got.last().Get("response.usage.input_tokens").Int() != 70 {
		t.Fatalf("got %v", got)
	}

	r.acme.Reply(fake.Text("Done."))
	result := fmt.Sprintf(`{"type":"function_call_output","call_id":%s,"output":"ok"}`, gjson.Get(got.items()[3], "call_id").Raw)
	history := strings.Join(slices.Concat([]string{userMessage("hi")}, got.items(), []string{result}), ",")
	r.post(fmt.Sprintf(`{"model":%q,"input":[%s],%s}`, routed, history, shellTool)).events().wantText(t, "Done.")
	second, third := r.acme.Turn(1).Get("messages").Raw, r.acme.Turn(2)
	if !strings.HasPrefix(third.Get("messages").Raw, strings.TrimSuffix(second, "]")) || !strings.Contains(third.Text(), fake.HitFor("b").Text) {
		t.Errorf("the prompt did not just grow:\n%s\n%s", second, third.Get("messages").Raw)
	}
}

func TestCodexsDomainFilterLimitsSearch(t *testing.T) {
	r := newRig(t)
	r.acme.Reply(fake.Call("web_search", `{"query":"a"}`))
	r.acme.Reply(fake.Text("Done."))
	tools := `"tools":[{"type":"web_search","filters":{"allowed_domains":["only.example"]}}]`
	r.post(request(routed, "hi", tools), "Authorization", "", "Chatgpt-Account-Id", "").events().wantText(t, "Done.")
	if text := r.acme.Turn(1).Text(); strings.Contains(text, fake.HitFor("a").URL) || !strings.Contains(strings.ToLower(text), "no results") {
		t.Errorf("the model read %s", text)
	}
}

func TestUnknownItemIsJournalled(t *testing.T) {
	r := newRig(t)
	r.acme.Reply(fake.Text("Hi."))
	r.post(`{"model":"acme/coder","input":[{"type":"hologram"},`+userMessage("hi")+`]}`).events().wantText(t, "Hi.")
	if repairs := r.records(1)[0].Repairs; !slices.Equal(repairs, []string{"unknown-item"}) {
		t.Errorf("recorded %q", repairs)
	}
}

func TestWindowWithoutRoomIsRefusedUnasked(t *testing.T) {
	r := newRig(t, func(s *settings.Settings) { s.Models = map[string]settings.Model{routed: {Window: 4096}} })
	r.post(request(routed, "hi", fmt.Sprintf(`"instructions":%q`, strings.Repeat("rule ", 3000)))).events().wantFailure(t, "invalid_prompt", "too small")
}

func TestRefusedReasoningIsDroppedOnce(t *testing.T) {
	claude := fake.NewAnthropic(t)
	r := newRig(t, func(s *settings.Settings) {
		s.Providers["acme"] = settings.Provider{URL: claude.BaseURL(), Dialect: "anthropic", Models: []string{fake.Coder}}
		s.Models = map[string]settings.Model{routed: {Efforts: []string{"high"}}}
	})
	const effort = `"reasoning":{"effort":"high"}`
	claude.Reply(fake.Thought("Hm."), fake.Text("One."))
	history := slices.Concat([]string{userMessage("hi")}, r.post(request(routed, "hi", effort)).events().items(), []string{userMessage("more")})
	next := fmt.Sprintf(`{"model":%q,"input":[%s],%s}`, routed, strings.Join(history, ","), effort)

	refusal := fake.HTTPError(400, `{"type":"error","error":{"type":"invalid_request_error","message":"messages.1.content.0: Invalid `+"`signature` in `thinking`"+` block"}}`)
	claude.Reply(refusal)
	claude.Reply(fake.Text("Two."))
	r.post(next).events().wantText(t, "Two.")
	if claude.Turn(1).Messages[1].Thought != "Hm." || claude.Turn(2).Messages[1].Thought != "" {
		t.Errorf("sent %v, then %v", claude.Turn(1).Messages, claude.Turn(2).Messages)
	}
	claude.Reply(refusal)
	claude.Reply(refusal)
	r.post(next).events().wantFailure(t, "invalid_prompt", "signature")
}

func TestDrainFinishesTurnsAndThenEndsThem(t *testing.T) {
	r := newRig(t)
	release := make(chan struct{})
	r.acme.Reply(fake.Pause(release), fake.Text("Whole."))
	r.spare.Reply(fake.Hang())
	quick, stuck := make(chan reply), r.dial(`{"model":"spare/coder"}`)
	go func() { quick <- r.post(request(routed, "hi")) }()
	stuck.send(frame(request(spare, "hi")))
	r.acme.Turn(0)
	r.spare.Turn(0)

	deadline, expire := context.WithCancel(t.Context())
	go r.Drain(deadline)
	fake.Eventually(t, "the drain", r.draining.Load)
	close(release)
	(<-quick).events().wantText(t, "Whole.")
	expire()
	stuck.until("response.failed").wantFailure(t, "server_error", "stopped")
}

func TestFaultNamesItsModelOnce(t *testing.T) {
	r := newRig(t, func(s *settings.Settings) {
		s.Providers["spare"] = settings.Provider{URL: s.Providers["spare"].URL, Dialect: "chat", KeyEnv: "UNSET_SPARE_KEY", Models: []string{fake.Coder}}
		s.Models = map[string]settings.Model{routed: {Fallback: []string{spare}}}
	})
	r.acme.Reply(fake.HTTPError(503, "down"))
	message := r.post(request(routed, "hi")).events().last().Get("response.error.message").Str
	if strings.Count(message, routed) != 1 || strings.Count(message, spare) != 1 {
		t.Errorf("got %q", message)
	}
}

// These arguments are the only JSON of a model's that stands unquoted in an event.
func TestToolSearchArgumentsStayOnOneLine(t *testing.T) {
	r := newRig(t)
	r.acme.Reply(fake.Call("tool_search", "{\r\n  \"query\": \"add\"\n}"))
	got := r.post(request(routed, "hi", `"tools":[{"type":"tool_search","execution":"client","parameters":{"type":"object"}}]`)).events()
	if items := got.items(); len(items) != 1 || gjson.Get(items[0], "arguments.query").Str != "add" {
		t.Errorf("got %v", got)
	}
}

func TestSilentProviderIsAskedOnceAndItsFallbackServes(t *testing.T) {
	r := newRig(t, func(s *settings.Settings) { s.Models = map[string]settings.Model{routed: {Fallback: []string{spare}}} })
	r.acme.Handle("POST /v1/chat/completions", func(w http.ResponseWriter, request *http.Request) {
		for request.Context().Err() == nil {
			fmt.Fprint(w, ": PROCESSING\n\ndata: {\"choices\":[{\"delta\":{}}]}\n\n")
			w.(http.Flusher).Flush()
			time.Sleep(20 * time.Millisecond)
		}
	})
	r.spare.Reply(fake.Text("Spare."))
	r.post(request(routed, "hi")).events().wantText(t, "Spare.")
	if record := r.records(1)[0]; record.Requests != 2 || record.Attempts[0].Cause != turn.CauseSilent {
		t.Errorf("recorded %+v", record)
	}
}

func TestHostedProviderIsWaitedForThoughItsLocalFallbackIsDown(t *testing.T) {
	r := newRig(t, func(s *settings.Settings) {
		s.Providers["acme"] = settings.Provider{URL: "http://acme.test/v1", Dialect: "chat", Models: []string{fake.Coder}}
		s.Models = map[string]settings.Model{routed: {Fallback: []string{spare}}}
	})
	var dials atomic.Int32
	r.upstream.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != "acme.test:80" || dials.Add(1) < 30 {
			return nil, &net.OpError{Op: "dial", Err: errors.New("network is unreachable")}
		}
		return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(r.acme.URL, "http://"))
	}
	const metadata = `{"turn_id":"turn-1"}`
	r.acme.Reply(fake.Text("Back."))
	r.post(request(routed, "hi"), codexwords.HeaderMetadata, metadata).events().wantText(t, "Back.")
	if record := r.records(1)[0]; len(record.Attempts) > 2 || record.Requests != 1 || record.LastModel() != routed || record.Provider != "acme" {
		t.Errorf("recorded %+v", record)
	}
}

func TestCacheBreakIsRecordedOnTheTurnThatPaid(t *testing.T) {
	r := newRig(t)
	r.acme.Reply(fake.Text("One."))
	r.spare.Reply(fake.HTTPError(503, "down"))
	r.spare.Reply(fake.Text("Two."))
	for i, model := range []string{routed, spare, spare} {
		r.post(request(model, "hi"), codexwords.HeaderMetadata, `{"thread_id":"t"}`)
		r.records(i + 1)
	}
	for _, record := range r.records(3) {
		if paid := record.Model == spare && record.Outcome == journal.Completed; (record.CacheBreak == journal.BreakModelSwitch) != paid {
			t.Errorf("recorded %+v", record)
		}
	}
}
