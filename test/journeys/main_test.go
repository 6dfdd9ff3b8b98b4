// Package journeys follows users through the real Codex and the built adapter, against strict fakes.
package journeys

import (
	"strings"
	"testing"

	"codex-adapter/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// needFeature skips the test unless Codex has this feature turned on.
func needFeature(t *testing.T, w *harness.World, name string) {
	t.Helper()
	if !hasFeature(t, w, name) {
		t.Skipf("this test needs a Codex with the feature %s", name)
	}
}

func hasFeature(t *testing.T, w *harness.World, name string) bool {
	t.Helper()
	result := w.RunCodex("features", "list")
	if result.Code != 0 {
		t.Fatalf("codex features list: %s", result.Stderr)
	}
	for line := range strings.Lines(result.Stdout) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name && words[len(words)-1] == "true" {
			return true
		}
	}
	return false
}

// wantIn fails the test for each part that text lacks.
func wantIn(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.2000s", what, part, text)
		}
	}
}

// wantNotIn fails the test for each part that text has.
func wantNotIn(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s has %q:\n%.2000s", what, part, text)
		}
	}
}
