package proxy

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
	"codex-adapter/test/fake"
)

const spentQuota = `{"error":{"type":"usage_limit_reached","resets_in_seconds":600}}`

func withFallback(s *settings.Settings) { s.Native.Fallback = []string{spare} }

func (e events) wantFallback(t *testing.T) {
	t.Helper()
	if items := e.items(); len(items) == 0 || !strings.Contains(items[len(items)-1], "In GPT's place.") || e.last().Get("type").Str != "response.completed" {
		t.Fatalf("want the fallback's answer, got %v", e)
	}
}

func TestAFallbackCarriesOnAnHTTPTurn(t *testing.T) {
	r := newRig(t, withFallback)
	r.openAI.Reply(fake.HTTPError(429, spentQuota))
	r.spare.Reply(fake.Text("In GPT's place."))
	r.post(string(zstd.EncodeTo(nil, []byte(request(gpt, "the prompt")))), "Content-Encoding", "zstd").events().wantFallback(t)
	if got := r.records(1)[0]; got.Fallback != spare || len(got.Attempts) != 1 || got.Attempts[0].Cause != turn.CauseQuota || !r.spare.Saw("the prompt") {
		t.Errorf("recorded %+v", got)
	}
}

func TestAFallbackCarriesOnATurnThatIsRefusedInsideItsStream(t *testing.T) {
	const opening = `data: {"type":"response.created","response":{"id":"resp_1"}}` + "\n\n"
	r := newRig(t, withFallback)
	replies := make(chan string, 1)
	r.openAI.Handle(gptTurns, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, <-replies) })
	failure := func(code string) string {
		return `data: {"type":"response.failed","response":{"error":{"code":"` + code + `"}}}` + "\n\n"
	}
	output := `data: {"type":"response.output_text.delta","delta":"Half"}` + "\n\n"
	for _, kept := range []string{opening + completed, opening + failure("server_error"), opening + output + failure("insufficient_quota")} {
		replies <- kept
		if got := r.post(request(gpt, "hi")); got.body != kept {
			t.Errorf("Codex got %q in place of %q", got.body, kept)
		}
	}
	replies <- opening + failure("insufficient_quota")
	r.spare.Reply(fake.Text("In GPT's place."))
	r.post(request(gpt, "hi")).events().wantFallback(t)
}

func TestAFallbackCarriesOnAFrameWhenCodexSendsItAgain(t *testing.T) {
	for name, upgradeStatus := range map[string]int{"on OpenAI's socket": 0, "posted": http.StatusForbidden} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withFallback)
			r.openAI.RefuseUpgrades(upgradeStatus)
			r.openAI.Reply(fake.HTTPError(429, spentQuota))
			r.spare.Reply(fake.Text("In GPT's place."))
			if got := r.dial(`{"model":"acme/coder"}`).turn(request(gpt, "hi")).last(); got.Get("error.code").Str != "previous_response_not_found" {
				t.Fatalf("Codex got %s", got)
			}
			r.dial(`{"model":"gpt-6"}`).turn(request(gpt, "hi")).wantFallback(t)
			if got := r.records(1)[0]; got.Outcome != journal.Completed || got.Fallback != spare || len(r.Journal.Live()) > 0 {
				t.Errorf("recorded %+v", got)
			}
		})
	}
}

// A second model would start its answer again under the half that the user has already read.
func TestNoFallbackTakesAFrameOnceGPTHasSpoken(t *testing.T) {
	r := newRig(t, withFallback)
	r.openAI.Reply(fake.Text("Half"), fake.Raw(`{"type":"error","status":429,`+spentQuota[1:]))
	if got := r.dial(`{"model":"gpt-6"}`).turn(request(gpt, "hi")).last(); got.Get("error.type").Str != "usage_limit_reached" {
		t.Errorf("Codex got %s in place of OpenAI's error", got)
	}
}
