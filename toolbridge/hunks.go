package toolbridge

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"codex-adapter/internal/lazy"
	"codex-adapter/toolbridge/diff"
)

var hunkHeader = lazy.Regexp(`^@@ *(?:-(\d+)(?:,(\d+))? +\+(\d+)(?:,(\d+))? *(?:@@|$)|(?:\.\.\. )?@@)(.*)`)

// readHeader reads the line that begins a hunk.
func readHeader(line string) (hunk diff.Hunk) {
	match := hunkHeader().FindStringSubmatch(line)
	if match == nil {
		if heading := strings.TrimPrefix(line[len("@@"):], " "); strings.TrimSpace(heading) != "" {
			hunk.Heading = heading
		}
		return hunk
	}
	if match[1] != "" {
		number := func(digits string) int {
			n, _ := strconv.ParseInt(cmp.Or(digits, "1"), 10, 32) // one that is too large becomes the largest
			return int(n)
		}
		hunk.Numbers = &diff.Numbers{Old: number(match[1]), OldCount: number(match[2]), New: number(match[3]), NewCount: number(match[4])}
	}
	hunk.Heading, hunk.Unified = strings.TrimSpace(match[5]), true
	return hunk
}

// repairUpdate places the hunks of an "Update File" section in the file. They pass as they are written only if Codex
// can put each in no other place, even after the file has changed.
func (d *drafts) repairUpdate(path string, lines []string, made *repairs) (section, error) {
	creates := false
	if startsFile(lines) {
		from, _ := diffPaths(lines[0], lines[1])
		creates, lines = from == noFile, lines[2:]
		made.note(repairPatchHunks)
	}
	lines = markContext(lines, made)
	hunks := readHunks(lines, slices.Contains(*made, repairPatchUnified))
	unified := slices.ContainsFunc(hunks, func(h diff.Hunk) bool { return h.Unified })
	s := section{lines: append([]string{updateFile + path}, lines...), paths: []string{path}}

	file, err := d.read(path)
	switch {
	case err == nil && creates:
		return section{}, alreadyExists(path)
	case isUnseen(err) && !unified && !slices.ContainsFunc(hunks, diff.Hunk.Changes):
		return s, nil // the file is only moved
	case d.mayHaveMovedLines(path) && slices.ContainsFunc(hunks, isNumbered):
		return section{}, unreadable(path, errStale)
	case err != nil:
		return section{}, unreadable(path, err)
	case len(hunks) == 0:
		return s, nil // Codex says what is missing
	}
	placed, err := file.Place(hunks)
	switch {
	case err != nil:
		return section{}, noPlace(path, err)
	case unified && placed.Result.Text == file.Terminated().Text:
		return section{}, noPlace(path, errors.New("the hunks would change nothing"))
	}
	if s.result = &placed.Result; placed.Hunks != nil {
		s.lines = append(s.lines[:1], placed.Hunks...)
		made.note(repairPatchPlaced)
	}
	return s, nil
}

func isNumbered(hunk diff.Hunk) bool { return hunk.Numbers != nil }

// mayHaveMovedLines reports whether an earlier edit of the answer changes a file. A hunk's numbers could then count
// the lines before that edit or after it.
func (d *drafts) mayHaveMovedLines(path string) bool {
	_, edited := d.edited[d.resolve(path)]
	return edited
}

func noPlace(path string, why error) *Slip {
	return slipf(slipPatchPlace, "Nothing was changed. In %s, %v", path, why)
}

// markContext supplies the space that an unchanged line lacks. If the line was meant to be added, it is not in the
// file, and the patch is refused.
func markContext(lines []string, made *repairs) []string {
	out := make([]string, 0, len(lines))
	for _, line := range lines {
		switch {
		case strings.HasPrefix(line, `\ No newline`): // a patch has no way to say so
			made.note(repairPatchHunks)
			continue
		case !isEmptyLine(line) && !strings.Contains(" +-", line[:1]) && !strings.HasPrefix(line, "@@") && !strings.HasPrefix(line, "*** "):
			line = " " + line
			made.note(repairPatchContext)
		}
		out = append(out, line)
	}
	return out
}

// readHunks parses a section's lines. A hunk may be only a heading, as a class's before a method's.
// unified says that the lines come from a unified diff, whatever their headers look like.
func readHunks(lines []string, unified bool) (hunks []diff.Hunk) {
	blanks := 0 // held back, since those at a hunk's end only set it apart from the next
	for _, line := range lines {
		line = strings.TrimRight(line, "\r")
		if line == "" {
			blanks++
			continue
		}
		if strings.HasPrefix(line, "@@") {
			hunk := readHeader(line)
			hunk.Unified = hunk.Unified || unified
			hunks, blanks = append(hunks, hunk), 0
			continue
		}
		if len(hunks) == 0 {
			hunks, blanks = append(hunks, diff.Hunk{}), 0
		}
		last := &hunks[len(hunks)-1]
		if line == endOfFile {
			last.AtEnd = true
			continue
		}
		if line[0] == '*' {
			line = " " + line
		}
		last.Lines, blanks = append(append(last.Lines, slices.Repeat([]string{" "}, blanks)...), line), 0
	}
	isEmpty := func(h diff.Hunk) bool { return len(h.Lines) == 0 && (h.Heading == "" || h.Numbers != nil) }
	return slices.DeleteFunc(hunks, isEmpty)
}
