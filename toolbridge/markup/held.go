package markup

import "codex-adapter/internal/turn"

// Calling returns the text that is being held back, once it has read as the start of a call for too long to be a
// false start. It is valid until the next Add.
func (f *Filter) Calling() turn.Text {
	const longestFalseStart = 256
	if len(f.held) < longestFalseStart {
		return nil
	}
	return f.held
}
