// Package diff turns changes to a file's text into hunks that Codex's patch tool applies at that place or not at all.
//
// The tool knows no line numbers. It looks for each hunk's unchanged and removed lines, from the end of the hunk
// before it, and takes the first exact match. If there is none, it takes the first that differs only in white space
// or punctuation. It ignores line ends when it compares, ends new lines as the file's first line ends, and always
// ends the file with a line break.
package diff

import (
	"errors"
	"strings"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// File is a text file as a model sees it.
type File struct {
	Text string // without a byte order mark, and every line end is "\n"
	BOM  bool
	CRLF bool // the first line ends in CRLF, and so will new lines

	otherEnds []int // the lines, counted from 0, that do not end as the first does
}

// Parse reads a file's bytes. It refuses those that the patch tool cannot read or would damage.
func Parse(data string) (File, error) {
	if !utf8.ValidString(data) || strings.Contains(data, "\x00") { // UTF-16 can be valid UTF-8, but then has NUL bytes
		return File{}, errors.New("it is not UTF-8 text")
	}
	var f File
	data, f.BOM = strings.CutPrefix(data, byteOrderMark)
	f.Text = strings.ReplaceAll(data, "\r\n", "\n")
	if strings.Contains(f.Text, "\r") {
		return File{}, errors.New("it has a carriage return that ends no line")
	}
	if len(f.Text) == len(data) {
		return f, nil
	}
	number := 0
	for line := range strings.Lines(data) {
		if crlf := strings.HasSuffix(line, "\r\n"); number == 0 {
			f.CRLF = crlf
		} else if crlf != f.CRLF && strings.HasSuffix(line, "\n") {
			f.otherEnds = append(f.otherEnds, number)
		}
		number++
	}
	return f, nil
}

// Mixed reports whether the file has both kinds of line end.
func (f File) Mixed() bool { return len(f.otherEnds) > 0 }

// Unterminated reports whether the last line lacks its line break.
func (f File) Unterminated() bool { return f.Text != "" && !strings.HasSuffix(f.Text, "\n") }

// Terminated returns the file with a line break at the end of its last line.
func (f File) Terminated() File {
	if f.Unterminated() {
		f.Text += "\n"
	}
	return f
}

// WithBOM returns the text, after the byte order mark if the file has one.
func (f File) WithBOM() string {
	if f.BOM {
		return byteOrderMark + f.Text
	}
	return f.Text
}

// Lines splits text into lines without their ends.
func Lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// Change puts Text in the place of the bytes from Start to End of a file's Text.
type Change struct {
	Start, End int
	Text       string
}

// Apply returns the file after some changes, which are in order and do not overlap.
func (f File) Apply(changes []Change) File {
	var text strings.Builder
	text.Grow(len(f.Text))
	copied := 0
	for _, c := range changes {
		text.WriteString(f.Text[copied:c.Start])
		text.WriteString(c.Text)
		copied = c.End
	}
	text.WriteString(f.Text[copied:])
	f.Text = text.String()
	return f
}
