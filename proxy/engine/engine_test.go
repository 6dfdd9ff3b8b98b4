package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"codex-adapter/catalog"
	"codex-adapter/internal/dialect"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

const (
	saysHello   = `data: {"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
	saysNothing = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
	runsLong    = `data: {"choices":[{"delta":{"content":"So far"},"finish_reason":"length"}]}` + "\n\ndata: [DONE]\n\n"
	breaksOff   = `data: {"choices":[{"delta":{"content":"Half"}}]}` + "\n\n"
	isDown      = `503 {"error":{"message":"down"}}`
	overflowed  = `400 {"error":{"code":"context_length_exceeded","message":"too long"}}`
)

// bench runs turns with no listener and no network. It is the engine's catalog, its providers and its sink.
type bench struct {
	replies []string // an event stream, or a status and a body
	hosts   []string // of the requests so far
	bodies  []string
	events  []string
	sending sync.Mutex // the pulse sends events too

	facts    map[string]provider.Model
	settings settings.Settings
	notice   string
	effort   string
	trigger  string
	tools    string // offered beside the shell, with a comma in front
	engine   *Engine
}

func (b *bench) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	b.hosts, b.bodies = append(b.hosts, request.URL.Host), append(b.bodies, string(body))
	if len(b.hosts) > len(b.replies) {
		return nil, errors.New("one request too many")
	}
	reply := b.replies[len(b.hosts)-1]
	status, err := strconv.Atoi(reply[:3])
	if err != nil {
		status = http.StatusOK
	} else {
		reply = reply[4:]
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(&stallingReply{reply})}, nil
}

func (*bench) Instead(*catalog.Route) string { return "pick another" }

func (*bench) Lookup(context.Context, string) (*catalog.Route, error) { return nil, nil }
func (*bench) RememberWindow(*catalog.Route)                          {}
func (*bench) Recheck(*catalog.Route)                                 {}
func (*bench) DefaultNative() string                                  { return "gpt-6" }
func (*bench) Flush()                                                 {}

func (b *bench) Send(event []byte) {
	b.sending.Lock()
	defer b.sending.Unlock()
	b.events = append(b.events, string(event))
}

// run has the models answer the input, and returns the turn's record and last event. The engine outlives the turn.
func (b *bench) run(t testing.TB, input string, models ...string) (journal.Record, gjson.Result) {
	t.Helper()
	if b.engine == nil {
		transport := &http.Transport{}
		transport.RegisterProtocol("memory", b)
		b.engine = New(Options{
			Home: settings.Home(t.TempDir()), Catalog: b, Log: zap.NewNop(), BridgeLog: io.Discard,
			Transport: func() *http.Transport { return transport },
			Route: func(_ *exchange.Exchange, id string) (*catalog.Route, error) {
				return catalog.NewRoute(id, provider.Provider{Name: id, URL: "memory://" + id, API: dialect.ByName["chat"]}, b.facts[id]), nil
			},
		})
	}
	x := new(exchange.Ledger).Open(t.Context(), &exchange.Caller{}, &b.settings, "http")
	defer x.Close()
	x.Meta.Thread, x.Meta.Turn, x.Meta.Trigger, x.Notice = "thread", "turn", b.trigger, b.notice
	x.Begin(models[0], models[0])
	x.Plain = &exchange.Buffer{Bytes: []byte(`{"model":"a","reasoning":{"effort":"` + b.effort + `"},"parallel_tool_calls":true,"input":[` + input + `],"tools":[` + shellTool + b.tools + `]}`)}
	request, err := turn.Read(x.Plain.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	b.engine.Run(x, request, models, b)
	return x.Record, gjson.Parse(b.events[len(b.events)-1])
}

const shellTool = `{"type":"function","name":"exec_command","parameters":{"type":"object","properties":{"cmd":{"type":"string"}},"required":["cmd"]}}`

func says(text string) string { return streams(`{"content":`+turn.Quote(text)+`}`, "stop") }

func calls(name, arguments string) string {
	return streams(`{"tool_calls":[{"index":0,"id":"c","function":{"name":"`+name+`","arguments":`+turn.Quote(arguments)+`}}]}`, "tool_calls")
}

func streams(delta, reason string) string {
	return `data: {"choices":[{"delta":` + delta + `,"finish_reason":"` + reason + `"}]}` + "\n\ndata: [DONE]\n\n"
}

func refuses(status int, words string) string {
	return fmt.Sprintf(`%d {"error":{"message":%s}}`, status, turn.Quote(words))
}

// replayed returns the items of a completed reply as Codex would send them back, with a comma in front.
func replayed(ending gjson.Result) (items string) {
	for _, item := range ending.Get("response.output").Array() {
		items += "," + item.Raw
	}
	return items
}

// ran returns a call and its result, with a comma in front.
func ran(name, arguments, output string) string {
	id := rand.Text()
	return fmt.Sprintf(`,{"type":"function_call","call_id":%q,"name":%q,"arguments":%q},{"type":"function_call_output","call_id":%[1]q,"output":%[4]q}`,
		id, name, arguments, "Chunk ID: "+id[:6]+"\nWall time: 0."+id[:3]+" seconds\n"+output)
}

// wantPrefix fails unless the messages of one request begin those of a later one.
func (b *bench) wantPrefix(t *testing.T, earlier, later int) {
	t.Helper()
	start, whole := gjson.Get(b.bodies[earlier], "messages").Raw, gjson.Get(b.bodies[later], "messages").Raw
	if !strings.HasPrefix(whole, strings.TrimSuffix(start, "]")) {
		t.Errorf("the prompt did not just grow:\n%.1500s\n%.1500s", start, whole)
	}
}

func message(role, text string) string {
	return fmt.Sprintf(`{"type":"message","role":%q,"content":[{"type":"input_text","text":%q}]}`, role, text)
}

func TestEachFaultGetsItsRemedyAndNoMore(t *testing.T) {
	for name, test := range map[string]struct {
		replies  []string
		asked    string // the models, in order
		code     string // of the error; empty for an answer
		fallback string
	}{
		"a clean turn":                  {[]string{saysHello}, "a", "", ""},
		"one blank answer":              {[]string{saysNothing, saysHello}, "a a", "", ""},
		"two blank answers":             {[]string{saysNothing, saysNothing, saysHello}, "a a b", "", "b"},
		"each model has its own tries":  {[]string{saysNothing, isDown, saysNothing, saysHello}, "a a b b", "", "b"},
		"all are down":                  {[]string{isDown, isDown, isDown}, "a b c", "server_error", "c"},
		"no fallback after output":      {[]string{breaksOff}, "a", "server_error", ""},
		"an overflow is Codex's":        {[]string{overflowed}, "a", "context_length_exceeded", ""},
		"a fallback's overflow is ours": {[]string{isDown, overflowed, saysHello}, "a b c", "", "c"},
	} {
		b := &bench{replies: test.replies}
		record, ending := b.run(t, message("user", "hi"), "a", "b", "c")
		asked, code := strings.Join(b.hosts, " "), ending.Get("response.error.code").Str
		if asked != test.asked || code != test.code || record.Fallback != test.fallback {
			t.Errorf("%s: asked %q, fell back to %q and ended with %s", name, asked, record.Fallback, ending.Raw)
		}
	}
}

func TestNoFallbackAfterAnEarlierRoundWasShown(t *testing.T) {
	b := &bench{replies: []string{says("Let me run the tests now."), isDown, saysHello}}
	_, ending := b.run(t, message("user", "hi"), "a", "b")
	if asked := strings.Join(b.hosts, " "); asked != "a a" || ending.Get("response.error.code").Str != "server_error" {
		t.Errorf("asked %q and ended with %s", asked, ending.Raw)
	}
}

func TestSummaryIsTrimmedUntilItFits(t *testing.T) {
	step := message("user", strings.Repeat("words ", 300)) + "," + message("assistant", strings.Repeat("reply ", 300)) + ","
	input := strings.Repeat(step, 30) + `{"type":"compaction_trigger"}`

	b := &bench{replies: []string{overflowed, overflowed, overflowed, runsLong, saysHello}}
	if _, ending := b.run(t, input, "a"); ending.Get("response.output.0.type").Str != "compaction" {
		t.Fatalf("ended with %s", ending.Raw)
	}
	for i := 2; i < len(b.bodies); i++ {
		if len(b.bodies[i]) >= len(b.bodies[i-1]) {
			t.Errorf("request %d is no shorter than the one before", i)
		}
	}

	b = &bench{replies: []string{runsLong, runsLong, runsLong}}
	if _, ending := b.run(t, input, "a"); len(b.hosts) != 3 || !strings.Contains(ending.Get("response.error.message").Str, "cut off") {
		t.Errorf("%d requests ended with %s", len(b.hosts), ending.Raw)
	}
}

func TestSummaryThatIsRefusedOrEmpty(t *testing.T) {
	input := strings.Repeat(message("user", strings.Repeat("words ", 3000))+",", 3) + `{"type":"compaction_trigger"}`
	for _, first := range []string{"413 <html><title>Request Entity Too Large</title></html>", saysNothing, calls("exec_command", `{"cmd":"ls"}`)} {
		b := &bench{replies: []string{first, saysHello}}
		if _, ending := b.run(t, input, "a"); ending.Get("response.output.0.type").Str != "compaction" || b.bodies[0] == b.bodies[1] {
			t.Errorf("after %q it ended with %s", first, ending.Raw)
		}
	}
	b := &bench{replies: []string{saysNothing, saysNothing}}
	if _, ending := b.run(t, input, "a"); ending.Get("response.error.code").Str != "invalid_prompt" || len(b.hosts) != 2 {
		t.Errorf("%d requests ended with %s", len(b.hosts), ending.Raw)
	}
}

func TestRecordHasEachAttemptAndItsCost(t *testing.T) {
	const usage = `data: {"choices":[],"usage":{"prompt_tokens":1000000,"completion_tokens":0%s}}` + "\n\n"
	b := &bench{
		replies: []string{fmt.Sprintf(usage, "") + saysNothing, refuses(401, "no"), fmt.Sprintf(usage, `,"cost":0.25`) + saysHello, saysHello},
		facts:   map[string]provider.Model{"a": {Price: &provider.Price{Input: 2}}},
	}
	record, _ := b.run(t, message("user", "hi"), "a", "b")
	if first := record.Attempts[0]; first.Cause != turn.CauseBadKey || first.Status != 401 || first.Requests != 2 || first.Cost != 2 ||
		record.Provider != "b" || record.Requests != 3 || *record.Cost != 2.25 || !record.CostEstimated || strings.Join(record.Recoveries, " ") != "go-on fallback" {
		t.Errorf("recorded %+v", record)
	}
	if record, _ = b.run(t, message("user", "hi"), "b"); record.Cost != nil {
		t.Errorf("an unknown price was recorded as %v", *record.Cost)
	}
}

func TestOnlyWhatMayPassIsRetryable(t *testing.T) {
	filtered := streams(`{}`, "content_filter")
	for name, test := range map[string]struct {
		replies []string
		codes   string // of each of Codex's tries
		models  []string
	}{
		"a filter":                     {[]string{filtered}, "invalid_prompt", []string{"a"}},
		"a filter behind an outage":    {[]string{isDown, filtered}, "invalid_prompt", []string{"a", "b"}},
		"an outage behind a bad key":   {[]string{refuses(401, "no"), isDown}, "server_error", []string{"a", "b"}},
		"an overflow behind a bad key": {[]string{refuses(401, "no"), overflowed}, "context_length_exceeded", []string{"a", "b"}},
		"a cut every time":             {slices.Repeat([]string{breaksOff}, 4), "server_error server_error server_error invalid_prompt", []string{"a"}},
		"unpaid failures":              {slices.Repeat([]string{isDown}, 5), strings.Repeat(" server_error", 5), []string{"a"}},
		"a body that is too large":     {[]string{refuses(413, "too large")}, "context_length_exceeded", []string{"a"}},
	} {
		b := &bench{replies: test.replies}
		for i, want := range strings.Fields(test.codes) {
			if _, ending := b.run(t, message("user", strings.Repeat("hi ", 1000)), test.models...); ending.Get("response.error.code").Str != want {
				t.Errorf("%s: try %d ended with %s", name, i, ending.Raw)
			}
		}
		if len(b.hosts) != len(test.replies) {
			t.Errorf("%s: %d requests", name, len(b.hosts))
		}
	}
}

func TestRefusedFieldIsLeftOutFromThenOn(t *testing.T) {
	b := &bench{replies: []string{refuses(400, "litellm.UnsupportedParamsError: x does not support parameters: ['parallel_tool_calls']"), saysHello, saysHello, saysHello}}
	b.run(t, message("user", "hi"), "a")
	b.run(t, message("user", "again"), "a")
	b.run(t, message("user", "again"), "b")
	for i, want := range []bool{true, false, false, true} {
		if strings.Contains(b.bodies[i], "parallel_tool_calls") != want {
			t.Errorf("request %d is %s", i, b.bodies[i])
		}
	}
}

func TestRefusedReasoningStaysOut(t *testing.T) {
	thinks := func(thought string) string {
		return streams(`{"reasoning_content":"`+thought+`","content":"Hi."}`, "stop")
	}
	b := &bench{replies: []string{thinks("stale"), refuses(400, "invalid_encrypted_content"), thinks("fresh"), saysHello}}
	history := message("user", "hi")
	for range 3 {
		_, ending := b.run(t, history, "a")
		history += replayed(ending) + "," + message("user", "more")
	}
	if !strings.Contains(b.bodies[1], "stale") || strings.Contains(b.bodies[3], "stale") || !strings.Contains(b.bodies[3], "fresh") {
		t.Errorf("sent %q", b.bodies)
	}
	b.wantPrefix(t, 2, 3)
}

func TestNoticeIsShownOnceAndOnlyToTheUser(t *testing.T) {
	b := &bench{replies: []string{saysHello, saysHello}, notice: `GPT's "quota" is spent`}
	_, first := b.run(t, message("user", "hi"), "a")
	_, second := b.run(t, message("user", "hi")+replayed(first)+","+message("user", "more"), "a")
	if !strings.Contains(first.Get("response.output.0.content.0.text").Str, b.notice) || strings.Contains(second.Raw, "quota") || strings.Contains(b.bodies[1], "quota") {
		t.Errorf("showed %s, then %s, and sent %s", first.Raw, second.Raw, b.bodies[1])
	}
}

func TestSharedWindowIsTakenInTurns(t *testing.T) {
	busy := refuses(500, "Context size has been exceeded.")
	for name, test := range map[string]struct {
		window  int
		replies []string
		code    string
	}{
		"it fits alone":             {32768, []string{busy, saysHello}, ""},
		"another program fills it":  {32768, []string{busy, busy}, "server_error"},
		"the thread fills it alone": {16384, []string{busy, busy}, "context_length_exceeded"},
	} {
		b := &bench{replies: test.replies, facts: map[string]provider.Model{"a": {Window: test.window}}}
		record, ending := b.run(t, message("user", strings.Repeat("word", 15000)), "a")
		if ending.Get("response.error.code").Str != test.code || !slices.Equal(record.Recoveries, []string{"take-turns"}) {
			t.Errorf("%s: %q ended with %s", name, record.Recoveries, ending.Raw)
		}
	}
}

func BenchmarkCleanTurn(b *testing.B) {
	for _, steps := range []int{1, 100, 1000} {
		input := message("user", "hi")
		for i := range steps {
			input += ran("exec_command", fmt.Sprintf(`{"cmd":"cat %d"}`, i), strings.Repeat("line ", 100))
		}
		b.Run(fmt.Sprint(steps, " steps"), func(b *testing.B) {
			turns := &bench{replies: []string{saysHello}}
			for b.Loop() {
				turns.hosts, turns.bodies, turns.events = nil, nil, nil
				turns.run(b, input, "a")
			}
		})
	}
}

func TestRefusalsThatUsersMeet(t *testing.T) {
	history := message("user", "hi") + ran("exec_command", `{"cmd":"ls"}`, "a.go")
	for _, test := range []struct {
		refusal    string
		code, says string // of the error, if there is one
		mended     string // what only the second request has
	}{
		{`429 {"error":{"code":"1308","message":"Usage limit reached for 5 hour. Your limit will reset at 2099-01-02 21:00:00"}}`, "invalid_prompt", "21:00:00", ""},
		{refuses(400, "The `reasoning_content` in the thinking mode must be passed back to the API."), "", "", "reasoning_content"},
		{refuses(400, "Recursive JSON schemas are not currently supported: $ref"), "", "", `"child":{"type":"object"`},
	} {
		b := &bench{replies: []string{test.refusal, saysHello}, tools: `,{"type":"function","name":"tree","parameters":{"type":"object",` +
			`"properties":{"child":{"$ref":"#/$defs/node"}},"$defs":{"node":{"type":"object","properties":{"child":{"$ref":"#/$defs/node"}}}}}}`}
		_, ending := b.run(t, history, "a")
		failure := ending.Get("response.error")
		if failure.Get("code").Str != test.code || !strings.Contains(failure.Get("message").Str, test.says) || (len(b.bodies) == 1) != (test.mended == "") {
			t.Errorf("%s: %d requests ended with %s", test.refusal, len(b.bodies), ending.Raw)
		} else if test.mended != "" && strings.Count(b.bodies[1], test.mended) <= strings.Count(b.bodies[0], test.mended) {
			t.Errorf("%s: sent %s and then %s", test.refusal, b.bodies[0], b.bodies[1])
		}
	}
}
