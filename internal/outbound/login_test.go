package outbound

import (
	"net/http"
	"reflect"
	"testing"
)

func TestLoginKeepsResidencyAndDropsTheThread(t *testing.T) {
	want := http.Header{"Authorization": {"Bearer t"}, "X-Openai-Fedramp": {"true"}, "X-Openai-Internal-Codex-Residency": {"us"}}
	codex := want.Clone()
	codex.Set("Session-Id", "s")
	codex.Set("X-Codex-Turn-Metadata", `{"model":"acme/coder"}`)
	if got := Login(codex); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
