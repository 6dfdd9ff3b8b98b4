package proxy

import (
	"testing"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
	"codex-adapter/test/fake"
)

const gptTurnMetadata = `{"model":"gpt-6","turn_id":"turn-1"}`

func TestAnOutageIsNamedOnceAndThenWaitedOut(t *testing.T) {
	r := newRig(t)
	r.openAI.Stop()
	r.post(request(gpt, "hi"), codexwords.HeaderMetadata, gptTurnMetadata).events().wantFailure(t, "server_error", "cannot reach 127.0.0.1")
	if got := r.records(1)[0]; got.Cause != turn.CauseUnreachable || got.Requests != 0 {
		t.Errorf("recorded %+v", got)
	}

	// A socket gets two faults in all, since Codex may hide one.
	codex := r.dial(gptTurnMetadata)
	codex.turn(request(gpt, "hi")).wantFailure(t, "server_error", "cannot reach 127.0.0.1")
	codex.send(frame(request(gpt, "hi")))
	for range 20 { // far longer than a first request waits
		codex.until("response.in_progress")
	}
	r.openAI.Reply(fake.Text("Back."))
	r.openAI.Start()
	codex.until("response.completed", "response.failed").wantText(t, "Back.")

	r.openAI.Reply(fake.Text("On a socket again."))
	codex.turn(request(gpt, "hi")).wantText(t, "On a socket again.")
	if !r.openAI.Turn(1).WebSocket {
		t.Error("the outage cost the thread its WebSocket")
	}
}
