package provider

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOldOllamasAreKnownToCutPrompts(t *testing.T) {
	for version, want := range map[string]bool{"0.9.6": true, "0.12.5-rc1": true, "0.12.6": false, "0.24.0": false, "1.0.0": false, "0.0.0": false, "": false} {
		if ignoresTruncate(version) != want {
			t.Errorf("%q: want %t", version, want)
		}
	}
}

func TestOllamaIsLoadedWithTheShiftOfItsTurns(t *testing.T) {
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	defer server.Close()
	for api, want := range map[string]string{"ollama": `{"model":"m","shift":false}`, "chat": `{"model":"m"}`} {
		p := configured(t, "ollama")
		p.URL, p.Preset.Dialect = server.URL+"/v1", api
		NewClient(p, server.Client().Transport).Load(t.Context(), "m")
		if got := string(<-bodies); got != want {
			t.Errorf("on %s: %s", api, got)
		}
	}
}
