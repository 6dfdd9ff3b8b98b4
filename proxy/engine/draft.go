package engine

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/display"
	"codex-adapter/internal/turn"
)

// subject says what a draft is of.
type subject struct {
	answer bool   // it is a final answer that has yet to be checked, and no call
	tool   string // empty if the call is written as text, or has no name yet
	call   int    // its position among the answer's calls
}

// draft is what the model is writing while Codex sees nothing of it.
type draft struct {
	subject
	text    turn.Text // a copy, because the pulse reads it while the model goes on
	started bool
}

func (d *draft) begun() bool { return d.started }

// update takes the whole text so far, and copies only what is new.
func (d *draft) update(of subject, soFar turn.Text) {
	if of != d.subject || len(soFar) < len(d.text) {
		d.subject, d.text = of, d.text[:0]
	}
	d.text, d.started = append(d.text, soFar[len(d.text):]...), true
}

// describe words the draft for the status line, as in "Writing orchard.py, 120 lines so far".
func (d *draft) describe() string {
	written := d.text.String()
	what := "a tool call"
	switch file, start := fileOf(written); {
	case d.answer:
		what = "the answer"
	case file != "":
		what, written = shortened(file[strings.LastIndexAny(file, `/\`)+1:]), written[start:]
	case d.tool == codexwords.ToolShell:
		what = "a command"
	case d.tool != "":
		what = "a call of " + shortened(d.tool)
	}
	// Inside JSON a line break is escaped, and so is a backslash that stands before an n.
	switch lines := cmp.Or(strings.Count(strings.ReplaceAll(written, `\\`, ""), `\n`), strings.Count(written, "\n")); {
	case lines > 0:
		return "Writing " + what + ", " + display.Many(lines, "line") + " so far"
	case len(written) > 200:
		return "Writing " + what + ", " + display.Many(len([]rune(written)), "character") + " so far"
	}
	return "Writing " + what
}

// fileOf returns the file that unfinished arguments name, and where the text for that file begins.
// In a patch it is the last one so far.
func fileOf(arguments string) (path string, start int) {
	for _, field := range gjson.GetMany(arguments, "path", "file_path") {
		if field.Str != "" {
			return field.Str, 0
		}
	}
	for _, marker := range []string{codexwords.PatchAdd, codexwords.PatchUpdate} {
		i := strings.LastIndex(arguments, marker)
		if i < 0 || i < start {
			continue
		}
		rest := arguments[i+len(marker):]
		line, _, whole := strings.Cut(rest, "\n")
		size := len(line) + len("\n")
		if !whole { // it is inside a JSON string
			line, _, whole = strings.Cut(strings.ReplaceAll(rest[:min(len(rest), 1024)], `\\`, "//"), `\n`)
			line, size = turn.Text(line).String(), len(line)+len(`\n`)
		}
		if whole {
			path, start = line, i+len(marker)+size
		}
	}
	return path, start
}
