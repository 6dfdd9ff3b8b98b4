package dialect

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func TestPhasesGoBackToTheProviderThatGaveThem(t *testing.T) {
	answer := decode("responses", strings.NewReader(asEvents(messageAdded("commentary"), sayHi, messageAdded("final_answer"), sayHi, completed)))
	got := gjson.Get(encode(t, "responses", answered(answer.blocks), Target{}), `input.#(role=="assistant")#.[phase,content]`).Raw
	if want := `[["commentary","Hi"],["final_answer","Hi"]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if body := encode(t, "responses", answered(blocks{text("Hi")}), Target{}); strings.Contains(body, "phase") {
		t.Errorf("a phase was made up: %s", body)
	}
}

func TestLoadedToolsStayOutOfTheCachedStart(t *testing.T) {
	found := result("call_1", text("found: late"))
	found.Loads = []string{"late"}
	prompt := chatting(blocks{text("hi")}, blocks{called("call_1", "")}, blocks{found})
	prompt.Functions = []turn.Function{run, {Name: "late", Parameters: run.Parameters, Loaded: true}}
	defers := Target{Quirks: Quirks{DefersTools: true}}
	refused, _ := defers.Without(readError(400, nil, errorWith("", "Invalid value: 'additional_tools'.")).Refused)
	for _, c := range []struct {
		dialect    string
		target     Target
		path, want string
	}{
		{"anthropic", defers, "tools.#.[name,defer_loading,cache_control.type]", `[["run","ephemeral"],["late",true]]`},
		{"anthropic", defers, "messages.2.content.0.content", `[{"type":"tool_reference","tool_name":"late"}]`},
		{"anthropic", Target{}, "[tools.1.defer_loading,messages.2.content.0.content.0.text]", `["found: late"]`},
		{"responses", defers, "[tools.#.name,input.3.type,input.3.tools.#.name]", `[["run"],"additional_tools",["late"]]`},
		{"responses", refused, "[tools.#.name,input.#]", `[["run","late"],3]`},
	} {
		if got := gjson.Get(encode(t, c.dialect, prompt, c.target), c.path).Raw; got != c.want {
			t.Errorf("%s: %s is %s, want %s", c.dialect, c.path, got, c.want)
		}
	}
}

func TestGatewaysGetTheirHeadersAndQuery(t *testing.T) {
	server := Server{URL: "http://gateway/v1", Key: "k", KeyHeader: "api-key", Header: http.Header{"anthropic-beta": {"own"}}, Query: url.Values{"v": {"a b"}}}
	prompt := chatting(blocks{text("hi")})
	prompt.CacheKey = "thread"
	for _, name := range names {
		request := named(name).Request(nil, server, prompt, Target{Quirks: Quirks{SessionHeader: "X-Session", DropsStaleThinking: true}})
		h := request.Header
		if !strings.HasSuffix(request.URL, "?v=a+b") || h.Get("Api-Key") != "k" || h.Get("Authorization")+h.Get("X-Api-Key") != "" ||
			h.Get("X-Session") != "thread" || !strings.HasPrefix(h.Get("Anthropic-Beta"), "own") ||
			strings.Contains(h.Get("Anthropic-Beta"), bindingBeta) != (name == "anthropic") {
			t.Errorf("%s: %s, %v", name, request.URL, h)
		}
	}
}

func TestCostAndCacheWritesAreRead(t *testing.T) {
	for members, want := range map[string]float64{
		`"cost":0.25`:                    0.25,
		`"cost":{"total_cost":0.25}`:     0.25,
		`"cost_in_usd_ticks":2500000000`: 0.25,
		`"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}`:  1.25,
		`"cost":0.25,"is_byok":false,"cost_details":{"upstream_inference_cost":1}`: 0.25,
	} {
		// A filtered answer is paid for too.
		body := asEvents(finish("content_filter"), `{"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cache_write_tokens":4},`+members+`}}`)
		if usage := decode("chat", strings.NewReader(body)).outcome.Usage; usage.Cost == nil || *usage.Cost != want || usage.CacheWrite != 4 {
			t.Errorf("%s: got %+v", members, usage)
		}
	}
}

type watchedReply struct {
	io.Reader
	steps int
}

func (w *watchedReply) Progress()                    { w.steps++ }
func (*watchedReply) Reading(int, int)               {}
func (*watchedReply) Writing(int, string, turn.Text) {}

func TestOnlyAGrowingAnswerIsProgress(t *testing.T) {
	idle := ": waiting\n\n" + asEvents(delta(`"content":""`), `{"type":"ping"}`)
	body := &watchedReply{Reader: strings.NewReader(idle + asEvents(delta(`"reasoning":"Hm"`), delta(`"content":"<"`),
		fragment(`"function":{"name":"run"}`), fragment(`"function":{"arguments":"{}"}`)) + idle)}
	if decode("chat", body); body.steps != 4 {
		t.Errorf("%d events counted as progress, want 4", body.steps)
	}
}
