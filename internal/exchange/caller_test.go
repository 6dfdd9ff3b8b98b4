package exchange

import (
	"testing"

	"codex-adapter/internal/settings"
)

func TestOnlyTheWholeSecretMaySpend(t *testing.T) {
	for _, c := range []struct {
		stored, sent, tail string
		want               bool
	}{
		{"abcd", "abcd", "", true},
		{"abcd", "ab", "cd", true},
		{"abcd", "abcd", "the tail of another run", true},
		{"abcd", "", "", false},
		{"abcd", "ab", "", false},
		{"abcd", "", "cd", false},
		{"abcd", "abcde", "", false},
		{"", "", "", false}, // before setup has made a secret, nobody has it
		{"", "", "cd", false},
		{"", "abcd", "", false},
	} {
		from := Caller{Secret: c.sent, SecretTail: c.tail}
		if got := from.MaySpend(&settings.Settings{Secret: c.stored}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
