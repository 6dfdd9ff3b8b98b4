package diff

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// span is the lines from one number up to another, counted from 0.
type span struct{ from, to int }

// lineEdit replaces a span of lines.
type lineEdit struct {
	span
	added []string
}

// Hunks returns the lines of an "Update File" section that makes the changes, which are in order and do not overlap.
//
// The file may change before Codex applies the patch, as it can while the user is asked for approval. So the hunks
// quote all the text that the changes cover, and then as much more as it takes for each to fit only one place in the
// whole file. A hunk whose lines have changed then fails, where a shorter one would land on a copy of them.
//
// An error is worded for the model.
func (f File) Hunks(changes []Change) ([]string, error) { return f.hunks(changes, nil) }

// hunks also quotes the lines by which the model pointed to the changes.
func (f File) hunks(changes []Change, quoted []span) (out []string, err error) {
	const context = 3
	f, changes = f.asCodexReadsIt(changes)
	file := newIndex(f.Text)
	edits, touched := f.wholeLines(changes)
	quoted = slices.Concat(quoted, touched)
	previous := 0
	for _, edit := range edits {
		if err := f.checkLineEnds(edit, file.size()); err != nil {
			return nil, err
		}
		quoted = append(quoted, span{max(edit.from-context, 0), min(edit.to+context, file.size())})
		quoted, previous = append(quoted, enclosing(file, edit, previous)...), edit.from
	}
	for _, hunk := range widenUntilUnique(file, quoted) {
		out = append(out, "@@")
		for ; len(edits) > 0 && edits[0].to <= hunk.to; edits = edits[1:] {
			out = appendMarked(out, " ", file.lines(hunk.from, edits[0].from))
			out = appendMarked(out, "-", file.lines(edits[0].from, edits[0].to))
			out, hunk.from = appendMarked(out, "+", edits[0].added), edits[0].to
		}
		out = appendMarked(out, " ", file.lines(hunk.from, hunk.to))
	}
	if len(out) == 1 { // an empty file stays empty, but Codex refuses a hunk without lines
		out = append(out, " ")
	}
	return out, nil
}

// enclosing returns the lines that open the blocks around an edit, such as its function and class, going by their
// indentation. With these quoted, a copy of the block that appears earlier under another name cannot take the edit.
// The search ends at the line limit, since the edit before this one has covered the rest.
func enclosing(file index, edit lineEdit, limit int) (openers []span) {
	depth := 0
	for _, line := range slices.Concat(file.lines(edit.from, edit.to), edit.added) {
		depth = max(depth, indentation(line))
	}
	for line := edit.from - 1; line >= limit && depth > 0; line-- {
		if indent := indentation(file.span(line, line+1)[1:]); indent >= 0 && indent < depth {
			openers, depth = append(openers, span{line, line + 1}), indent
		}
	}
	return openers
}

// indentation returns the size of the white space that begins a line, or -1 if the line has nothing else.
func indentation(line string) int {
	return strings.IndexFunc(line, func(r rune) bool { return !unicode.IsSpace(r) })
}

// asCodexReadsIt makes the byte order mark a part of the first line, and moves the changes past it.
func (f File) asCodexReadsIt(changes []Change) (File, []Change) {
	if !f.BOM {
		return f, changes
	}
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Start += len(byteOrderMark)
		changes[i].End += len(byteOrderMark)
	}
	f.Text, f.BOM = f.WithBOM(), false
	return f, changes
}

// checkLineEnds refuses an edit whose new lines would not end like those that they replace or stand between.
func (f File) checkLineEnds(edit lineEdit, size int) error {
	count := func(s span) int {
		from, _ := slices.BinarySearch(f.otherEnds, s.from)
		to, _ := slices.BinarySearch(f.otherEnds, s.to)
		return to - from
	}
	neighbours := span{max(edit.from-1, 0), min(edit.to+1, size)}
	amongOthers := edit.from == edit.to && count(neighbours) == neighbours.to-neighbours.from
	if f.Mixed() && len(edit.added) > 0 && (count(edit.span) > 0 || amongOthers) {
		return fmt.Errorf("CRLF and LF are mixed, and a patch cannot keep the line ends of the change at line %d. Make it with a command", edit.from+1)
	}
	return nil
}

// widenUntilUnique returns spans that cover the given ones, in order and apart, each of which stands once in the file.
func widenUntilUnique(file index, spans []span) (unique []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var joined []span
	for _, s := range spans {
		joined = appendJoined(joined, s)
	}
	outline, whole := newOutline(file), span{0, file.size()}
	for _, s := range joined {
		// A span that reaches the one before it becomes part of that, which is unique already.
		joinsLast := func() bool { return len(unique) > 0 && s.from <= unique[len(unique)-1].to }
		for more := 1; s != whole && !joinsLast() && !outline.isUnique(s); more *= 2 {
			s = span{max(s.from-more, 0), min(s.to+more, whole.to)}
		}
		unique = appendJoined(unique, s)
	}
	return unique
}

// appendJoined appends a span, which absorbs those at the end of the list that it reaches.
func appendJoined(spans []span, s span) []span {
	for last := len(spans) - 1; last >= 0 && s.from <= spans[last].to; last-- {
		s, spans = span{min(s.from, spans[last].from), max(s.to, spans[last].to)}, spans[:last]
	}
	return append(spans, s)
}

func appendMarked(out []string, mark string, lines []string) []string {
	for _, line := range lines {
		out = append(out, mark+line)
	}
	return out
}

// wholeLines widens the changes to the lines that they touch, and joins those that share a line. It returns the lines
// that differ as edits, and all the lines that were touched.
func (f File) wholeLines(changes []Change) (edits []lineEdit, touched []span) {
	line, counted := 0, 0
	for len(changes) > 0 {
		start := strings.LastIndexByte(f.Text[:changes[0].Start], '\n') + 1
		var replaced strings.Builder
		at, end := start, -1
		for len(changes) > 0 && (end < 0 || changes[0].Start < end || end == len(f.Text)) {
			replaced.WriteString(f.Text[at:changes[0].Start])
			replaced.WriteString(changes[0].Text)
			at, changes = changes[0].End, changes[1:]
			if at >= end {
				end = f.endOfLine(at)
			}
		}
		replaced.WriteString(f.Text[at:end])
		line, counted = line+strings.Count(f.Text[counted:start], "\n"), start

		before, after := Lines(f.Text[start:end]), Lines(replaced.String())
		from := line
		touched = append(touched, span{line, line + len(before)})
		for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
			before, after, from = before[1:], after[1:], from+1
		}
		for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
			before, after = before[:len(before)-1], after[:len(after)-1]
		}
		if len(before)+len(after) > 0 {
			edits = append(edits, lineEdit{span{from, from + len(before)}, after})
		}
	}
	return edits, touched
}

func (f File) endOfLine(at int) int {
	if size := strings.IndexByte(f.Text[at:], '\n'); size >= 0 {
		return at + size + 1
	}
	return len(f.Text)
}
