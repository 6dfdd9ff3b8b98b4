package display

import "testing"

func TestOutsideTextCannotSteerATerminal(t *testing.T) {
	const outside = "\uFEFF a\x1b[2J\u009b\u202e\r\n\tb  é\x7f "
	for _, c := range []struct{ got, want string }{
		{Text(outside), " a[2J\n\tb  é "},
		{Line(outside), " a[2J  b  é "},
		{Words(outside), "a[2J b é"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
