package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"codex-adapter/internal/journal"
	"codex-adapter/test/fake"
)

const routedHandshake = `{"model":"acme/coder","workspaces":{"/private-path":{}}}`

func TestModelsSwitchOnOneSocket(t *testing.T) {
	r := newRig(t)
	codex := r.dial(routedHandshake)
	if got := codex.turn(request(routed, "hi", `"generate":false`)); got.last().Get("response.id").Raw != `""` || len(r.openAI.Requests()) > 0 {
		t.Fatalf("the prewarm gave %v", got)
	}
	history := userMessage("hi")
	for i := range 2 {
		r.acme.Reply(fake.Thought("Hm."), fake.Text("Routed."))
		got := codex.turn(request(routed, "hi"))
		got.wantText(t, "Routed.")

		// The fake refuses our reasoning, so this passes only if it is taken out.
		history += "," + got.items()[0] + "," + userMessage("more")
		r.openAI.Reply(fake.Text("Native."))
		codex.turn(fmt.Sprintf(`{"model":%q,"stream":true,"store":false,"input":[%s],"client_metadata":{"x-codex-turn-metadata":%q}}`,
			gpt, history, metadata("a", "new"))).wantText(t, "Native.")
		if !r.openAI.Turn(i).WebSocket || r.openAI.Saw("private-path") {
			t.Errorf("OpenAI got %v", r.openAI.Turn(i))
		}
	}
	if got := codex.turn(request(routed, "hi", `"previous_response_id":"resp_1"`)).last(); got.Get("error.code").Str != "previous_response_not_found" || got.Get("status").Int() != 400 {
		t.Errorf("got %v", got)
	}
}

func TestGPTFramesKeepTheirBytes(t *testing.T) {
	r := newRig(t)
	codex := r.dial(`{"model":"gpt-6"}`)
	r.openAI.Reply(fake.Text("One."), fake.Usage(9, 0, 1))
	first := codex.turn(request(gpt, strings.Repeat("long ", 500_000)))
	next := request(gpt, "more", `"previous_response_id":`+first.last().Get("response.id").Raw)
	r.openAI.Reply(fake.Text("Two."))
	codex.turn(next).wantText(t, "Two.")
	if seen := r.openAI.Turn(1); string(seen.Raw) != frame(next) || r.records(2)[1].InputTokens != 9 {
		t.Errorf("OpenAI got %s; recorded %+v", seen.Raw, r.records(2))
	}
}

func TestRefusedWebSocketFallsBackToHTTP(t *testing.T) {
	r := newRig(t)
	r.openAI.RefuseUpgrades(http.StatusForbidden)
	_, response, _ := websocket.Dial(t.Context(), r.base+"/responses", &websocket.DialOptions{HTTPHeader: signedIn()}) //nolint:bodyclose // the library owns it
	if response.StatusCode != http.StatusUpgradeRequired {
		t.Errorf("the handshake got %s", response.Status)
	}

	codex := r.dial(routedHandshake)
	r.openAI.Reply(fake.Header("X-Codex-Turn-State", "s"), fake.Text("Native."))
	got := codex.turn(request(gpt, "hi", `"client_metadata":{"ws_request_header_x_lite":"true"}`))
	got.wantText(t, "Native.")
	if seen := r.openAI.Turn(0); seen.WebSocket || seen.Header.Get("X-Lite") != "true" || got.last().Get("response.id").Raw != `""` ||
		got[0].Get("headers.x-codex-turn-state").Str != "s" {
		t.Errorf("OpenAI got %v, and Codex %v", seen.Header, got)
	}
	r.openAI.Reply(fake.HTTPError(429, `{"error":{"type":"usage_limit_reached"}}`))
	if got := codex.turn(request(gpt, "hi")).last(); got.Get("status").Int() != 429 || got.Get("error.type").Str != "usage_limit_reached" {
		t.Errorf("got %v", got)
	}
}

func TestSilentModelKeepsCodexAwakeUntilInterrupted(t *testing.T) {
	r := newRig(t)
	codex := r.dial(routedHandshake)
	r.acme.Reply(fake.Text("So"), fake.Hang())
	codex.send(frame(request(routed, "hi")))
	codex.until("response.output_text.delta")
	codex.until("response.in_progress")
	codex.send(`{"type":"response.interrupt"}`)
	if got := codex.until("response.incomplete"); got.last().Get("response.incomplete_details.reason").Str != "interrupted" || got.items() != nil {
		t.Errorf("got %v", got)
	}
	r.acme.Turn(0).WaitForHangUp()

	codex.send("not JSON")
	codex.until("error")
	codex.turn(request("nope", "hi")).wantFailure(t, "invalid_prompt", "no model")
	r.acme.Reply(fake.Text("Still here."))
	codex.turn(request(routed, "hi")).wantText(t, "Still here.")
}

func TestGPTTurnOverHTTPOutlivesAnInterrupt(t *testing.T) {
	r := newRig(t)
	r.openAI.RefuseUpgrades(http.StatusForbidden)
	release := make(chan struct{})
	r.openAI.Reply(fake.Text("So"), fake.Pause(release), fake.Text(" far."))
	codex := r.dial(routedHandshake)
	codex.send(frame(request(gpt, "hi")))
	codex.until("response.output_text.delta")
	codex.send(`{"type":"response.interrupt"}`)
	codex.send("not JSON") // its refusal shows that the interrupt has been read
	codex.until("error")
	close(release)
	codex.until("response.completed", "response.failed").wantText(t, "So far.")
}

func TestGPTStreamThatStaysOpenDoesNotHoldTheSocket(t *testing.T) {
	r := newRig(t)
	r.openAI.RefuseUpgrades(http.StatusForbidden)
	r.openAI.Handle("POST /chatgpt/codex/responses", func(w http.ResponseWriter, seen *http.Request) {
		_, _ = io.WriteString(w, `data: {"type":"response.completed","response":{}}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-seen.Context().Done():
		case <-t.Context().Done():
		}
	})
	codex := r.dial(routedHandshake)
	codex.turn(request(gpt, "hi")).wantText(t, "")
	r.acme.Reply(fake.Text("Next."))
	codex.turn(request(routed, "hi")).wantText(t, "Next.")
}

func TestJournalKnowsWhoClosedTheSocket(t *testing.T) {
	for _, want := range []journal.Outcome{journal.Failed, journal.Cancelled} {
		t.Run(string(want), func(t *testing.T) {
			r := newRig(t)
			r.openAI.Handle("GET /chatgpt/codex/responses", func(w http.ResponseWriter, seen *http.Request) {
				conn, err := websocket.Accept(w, seen, nil)
				if err != nil {
					return
				}
				_, _, _ = conn.Read(seen.Context())
				if want == journal.Cancelled {
					_, _, _ = conn.Read(seen.Context())
				}
				_ = conn.Close(websocket.StatusInternalError, "")
			})
			const turns = 40
			for range turns {
				codex := r.dial("")
				codex.send(frame(request(gpt, "hi")))
				if want == journal.Cancelled {
					_ = codex.Close(websocket.StatusNormalClosure, "")
				} else if _, _, err := codex.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusInternalError {
					t.Fatal(err)
				}
			}
			for _, record := range r.records(turns) {
				if record.Outcome != want {
					t.Fatalf("recorded %+v", record)
				}
			}
		})
	}
}

func TestPageInPlaceOfAGPTStreamBecomesNoMessage(t *testing.T) {
	r := newRig(t)
	r.openAI.RefuseUpgrades(http.StatusForbidden)
	r.openAI.Handle("POST /chatgpt/codex/responses", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html>Sign in to this network</html>\n")
	})
	for _, message := range r.dial(routedHandshake).turn(request(gpt, "hi")) {
		if !message.Get("type").Exists() {
			t.Errorf("Codex got a message that is no event: %q", message.Raw)
		}
	}
}
