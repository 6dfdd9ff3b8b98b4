package proxy

import (
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
)

func TestAModelsHeadersNeedTheSecret(t *testing.T) {
	r := newRig(t, func(s *settings.Settings) {
		s.Models = map[string]settings.Model{spare: {Headers: map[string]string{"X-Team-Key": "stored-team-key"}}}
	})
	r.do(t.Context(), r.origin+"/v1/responses", request(spare, "hello")).events().wantFailure(t, "invalid_prompt", "secret")
	if r.spare.Saw("stored-team-key") {
		t.Error("the header was sent for a caller without the secret")
	}
	r.spare.Reply(fake.Text("Hello."))
	r.do(t.Context(), r.base+"/responses", request(spare, "hello"))
	if !r.spare.Saw("stored-team-key") {
		t.Error("the header was not sent for a caller with the secret")
	}
}
