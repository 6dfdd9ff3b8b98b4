package journeys

import (
	"path"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// behindGateway starts a world whose provider "gw" is a gateway that the adapter does not know.
func behindGateway(t *testing.T, withResponses bool, id string) (*harness.World, fake.Provider) {
	t.Parallel()
	w := harness.New(t)
	gateway := fake.NewGateway(t, withResponses, fake.Model{ID: id, Window: 200000, Efforts: []string{"none", "low", "medium", "high", "xhigh"}})
	w.Up()
	w.MustRun("provider", "add", "gw", "--url", gateway.BaseURL())
	return w, gateway
}

// wantPaths checks where the gateway's requests for an answer went, refused ones included.
func wantPaths(t *testing.T, gateway fake.Provider, want string) {
	t.Helper()
	var paths []string
	for _, r := range gateway.Requests() {
		if r.Get("stream").Bool() {
			paths = append(paths, strings.TrimPrefix(r.Path, "/v1/"))
		}
	}
	if got := strings.Join(paths, " "); got != want {
		t.Errorf("the requests went to %q, want %q", got, want)
	}
}

func TestClaudeBehindAGatewayIsCached(t *testing.T) {
	w, gateway := behindGateway(t, false, "claude-opus-5")
	gateway.ExpectRefusal("within `tool_result.content`")
	gateway.Reply(fake.Call("exec_command", `{"cmd":"echo one"}`))
	gateway.Reply(fake.Call("exec_command", `{"cmd":"echo two"}`))
	gateway.Reply(fake.Text("Done."))
	turn := w.Exec("-m", "gw/claude-opus-5", "Go.").Want("Done.")
	wantPaths(t, gateway, strings.TrimSpace(strings.Repeat("chat/completions ", 4)))
	last := gateway.Turn(3)
	if marks := last.Get(`[messages.0.content.0.cache_control.type,messages.#(role=="tool")#.cache_control.type]`).Raw; marks != `["ephemeral",["ephemeral","ephemeral"]]` {
		t.Errorf("the last request has the marks %s", marks)
	}
	wantNotIn(t, "what the user saw", shown(turn, "reasoning")+shown(turn, "agent_message"), "caching")
}

func TestModelWhoseIDHidesItsFamily(t *testing.T) {
	w, gateway := behindGateway(t, false, "smart")
	gateway.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Done.")} })
	w.Exec("-m", "gw/smart", "Go.").Want("Done.")
	w.MustRun("models", "set", "gw/smart", "family=qwen")
	w.Exec("-m", "gw/smart", "Go.").Want("Done.")
	wantNotIn(t, "the first request", string(gateway.Turn(0).Body), "cache_control", "preserve_thinking")
	wantIn(t, "the second request", string(gateway.Turn(1).Body), "cache_control", "preserve_thinking")
}

func TestRefusalThatNamesAnotherAPIMovesTheModel(t *testing.T) {
	w, gateway := behindGateway(t, true, "house-pro")
	gateway.ExpectRefusal("only supported in v1/responses")
	gateway.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Done.")} })
	w.Exec("-m", "gw/house-pro", "Go.").Want("Done.")
	w.Exec("-m", "gw/house-pro", "And in another thread.").Want("Done.")
	wantPaths(t, gateway, "chat/completions responses responses")

	w.MustRun("models", "set", "gw/house-pro", "dialect=chat")
	w.Exec("-m", "gw/house-pro", "Go.").WantFailure("dialect=responses")
}

func TestNewGPTBehindAGatewayIsAskedOnResponses(t *testing.T) {
	w, gateway := behindGateway(t, true, "gpt-5.6-sol")
	gateway.Reply(fake.Thought("Run it."), fake.Call("exec_command", `{"cmd":"echo one"}`))
	gateway.Reply(fake.Text("Done."))
	w.Exec("-m", "gw/gpt-5.6-sol", "Go.").Want("Done.")
	wantPaths(t, gateway, "responses responses")
}

func TestNewGPTBehindAGatewayWithoutResponsesStillWorks(t *testing.T) {
	w, gateway := behindGateway(t, false, "gpt-5.6-sol")
	gateway.ExpectRefusal("Function tools with reasoning_effort")
	gateway.Reply(fake.Call("exec_command", `{"cmd":"echo one"}`))
	gateway.Reply(fake.Text("Done."))
	turn := w.Exec("-m", "gw/gpt-5.6-sol", "Go.").Want("Done.")
	wantPaths(t, gateway, "responses chat/completions chat/completions chat/completions")
	wantIn(t, "what the user saw", shown(turn, "reasoning")+shown(turn, "agent_message"), "beside tools")
}

func TestReasoningCutByAGatewaysOwnLimitIsAskedForAgain(t *testing.T) {
	w, gateway := behindGateway(t, false, "thinker")
	gateway.Reply(fake.Thought("A very long thought"), fake.Usage(9000, 0, 4096), fake.Length())
	gateway.Reply(fake.Thought("A shorter one."), fake.Call("exec_command", `{"cmd":"echo one"}`))
	gateway.Reply(fake.Text("Done."))
	w.Exec("-m", "gw/thinker", "Go.").Want("Done.")
	for i, want := range []int64{0, 32768, 32768} {
		if got := gateway.Turn(i).Get("max_tokens").Int(); got != want {
			t.Errorf("request %d has the limit %d, want %d", i, got, want)
		}
	}
}

func TestTextCutByAGatewaysOwnLimitIsFinishedInOneMessage(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		w.MustRun("provider", "remove", "lab")
		lab.SetModels(fake.Model{ID: "writer", Window: 200000}) // its list states no output limit
		lab.Reply(fake.Text("The first half"), fake.Usage(9000, 0, 4096), fake.Length())
		lab.Reply(fake.Thought("Go on."), fake.Text("The first"), fake.Text(" half and the second."))
		w.MustRun("provider", "add", "gw", "--url", lab.BaseURL(), "--dialect", path.Base(t.Name()))
		turn := w.Exec("-m", "gw/writer", "Go.").Want("The first half and the second.")
		if n := strings.Count(shown(turn, "agent_message"), "first half"); n != 1 {
			t.Errorf("the text was shown %d times", n)
		}
	})
}

func TestGatewayThatRefusesWithoutAReasonLosesTheFamilysFields(t *testing.T) {
	w, gateway := behindGateway(t, false, "qwen3.6-plus")
	gateway.Otherwise(func(r *fake.Request) []fake.Step {
		if r.Get("messages.0.content").IsArray() {
			return []fake.Step{fake.HTTPError(400, `{"error":{"message":"Bad request"}}`)}
		}
		return []fake.Step{fake.Text("Done.")}
	})
	turn := w.Exec("-m", "gw/qwen3.6-plus", "Go.").Want("Done.")
	wantIn(t, "what the user saw", shown(turn, "reasoning")+shown(turn, "agent_message"), "without prompt caching")
}

func TestClaudeLosesOnlyWhatAGatewayRefusesWithoutAReason(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		lab.SetModels(fake.Model{ID: "sonnet-4.6", Window: 200000})
		lab.BeLenient()
		w.MustRun("provider", "add", "gw", "--url", lab.BaseURL(), "--dialect", path.Base(t.Name()))
		for _, field := range []string{"eager_input_streaming", "cache_control"} {
			lab.Otherwise(func(r *fake.Request) []fake.Step {
				if strings.Contains(string(r.Body), `"`+field+`":`) {
					return []fake.Step{fake.HTTPError(400, "Bad Request")}
				}
				return []fake.Step{fake.Text("Done.")}
			})
			w.Exec("-m", "gw/sonnet-4.6", "Go.").Want("Done.")
			if marked := strings.Contains(string(lastTurn(lab.Server).Body), `"cache_control":`); marked != (field != "cache_control") {
				t.Errorf("where %s is refused, the request is marked for caching: %t", field, marked)
			}
		}
	})
}
