package toolbridge

import (
	"errors"
	"slices"
	"strings"

	"codex-adapter/internal/workspace"
	"codex-adapter/toolbridge/diff"
)

// section is the part of a patch that concerns one file.
type section struct {
	lines  []string   // as Codex must get them
	paths  []string   // the file, and then its new name if it is moved
	result *diff.File // nil if the file is deleted or moved, or only Codex will know its text
}

// repairSections repairs the parts of a patch, and checks each against its file. If one is refused, so are all.
func (d *drafts) repairSections(body []string, made *repairs) (out []string, err error) {
	var sections []section
	named := map[string]bool{}
	for len(body) > 0 {
		size := 1
		for size < len(body) && !isFileMarker(marker(body[size])) {
			size++
		}
		s, err := d.repairSection(repairMarkers(body[:size], made), made)
		if err != nil {
			return nil, err
		}
		for _, path := range s.paths {
			// Each section is checked against the file as it is now, and an approval shows only one change for a file.
			name := d.resolve(path)
			if named[name] {
				return nil, slipf(slipPatchPlace, "Nothing was changed: the patch names %s twice. Put all its changes in one section.", path)
			}
			named[name] = true
		}
		sections, out, body = append(sections, s), append(out, s.lines...), body[size:]
	}
	d.endJoining()
	for _, s := range sections {
		for _, path := range s.paths {
			if s.result == nil {
				d.forget(path)
				continue
			}
			d.write(path, *s.result)
			d.settle(path)
		}
	}
	return out, nil
}

func (d *drafts) repairSection(lines []string, made *repairs) (section, error) {
	if path, ok := strings.CutPrefix(lines[0], updateFile); ok {
		if len(lines) > 1 && strings.HasPrefix(lines[1], moveTo) {
			return d.repairMove(path, strings.TrimPrefix(lines[1], moveTo), lines[2:], made)
		}
		return d.repairUpdate(path, lines[1:], made)
	}
	if path, ok := strings.CutPrefix(lines[0], addFile); ok {
		return d.repairAddition(path, lines[1:], made)
	}
	if path, ok := strings.CutPrefix(lines[0], deleteFile); ok {
		return section{lines: lines[:1], paths: []string{path}}, d.checkDeletion(path, lines[1:], made)
	}
	return section{lines: lines}, nil // it names no file, and Codex says what is wrong with it
}

// repairMove refuses to move a file onto another. Codex would replace that one without showing what is lost.
func (d *drafts) repairMove(path, target string, lines []string, made *repairs) (section, error) {
	if d.resolve(path) == d.resolve(target) { // Codex would write the file and then delete it
		return section{}, slipf(slipPatchPlace, "Nothing was changed: %s and %s are the same file. Leave out the line %q.", path, target, moveTo+target)
	}
	if _, err := d.read(target); !mayBeNew(err) {
		if errors.Is(err, errStale) {
			return section{}, unreadable(target, err)
		}
		return section{}, slipf(slipPatchPlace, "Nothing was changed: %s already exists. Choose another name, or move the file with a command.", target)
	}
	s, err := d.repairUpdate(path, lines, made)
	if err != nil {
		return section{}, err
	}
	return section{lines: slices.Insert(s.lines, 1, moveTo+target), paths: []string{path, target}}, nil
}

// repairAddition checks an "Add File" section. Codex would overwrite a file of that name and show it as new, so the
// section becomes an update if there is one.
func (d *drafts) repairAddition(path string, written []string, made *repairs) (section, error) {
	lines := repairAddedLines(written)
	if !slices.Equal(lines, written) {
		made.note(repairPatchAdded)
	}
	s := section{lines: append([]string{addFile + path}, lines...), paths: []string{path}}
	var content strings.Builder
	for _, line := range lines {
		if !strings.HasPrefix(line, "+") {
			return s, nil // Codex refuses the patch, and says why
		}
		content.WriteString(strings.TrimRight(line[1:], "\r") + "\n")
	}
	file, err := d.toReplace(path)
	switch {
	case mayBeNew(err):
		if added, err := diff.Parse(content.String()); err == nil {
			s.result = &added
		}
		return s, nil
	case !errors.Is(err, errStale) && slices.Contains(*made, repairPatchUnified):
		return section{}, alreadyExists(path)
	case err != nil:
		return section{}, unreadable(path, err)
	}
	r, err := rewrite(path, file, content.String())
	if err != nil {
		return section{}, err
	}
	made.note(repairPatchPlaced)
	s.result = &r.after
	s.lines, err = r.section(path)
	return s, err
}

func alreadyExists(path string) *Slip {
	return slipf(slipPatchPlace, "Nothing was changed: the diff creates %s, but that file already exists. Read it, and send the changes to it.", path)
}

// checkDeletion checks a "Delete File" section. If it lists the file's lines, as a diff does, they must be all of them.
func (d *drafts) checkDeletion(path string, lines []string, made *repairs) error {
	hunks := readHunks(markContext(lines, made), false)
	if len(hunks) == 0 {
		// Codex reads a file that it deletes, and would wait for ever on a named pipe.
		if _, err := d.lastKnown(path); errors.Is(err, workspace.ErrIrregular) {
			return unreadable(path, err)
		}
		return nil
	}
	file, err := d.read(path)
	if err != nil {
		return unreadable(path, err)
	}
	var removed []string
	for _, hunk := range hunks {
		removed = append(removed, hunk.Quoted()...)
	}
	if !file.Holds(removed) {
		return slipf(slipPatchPlace, "Nothing was changed: the diff deletes %s, but the lines that it removes are not all that the file holds. Read the file first.", path)
	}
	made.note(repairPatchPlaced)
	return nil
}

// repairAddedLines supplies the "+" if it is missing from every line or only from empty ones. With any other
// mixture, a "+" could be a marker or part of the file's text, so nothing is changed.
func repairAddedLines(written []string) []string {
	lines := written
	if len(lines) > 1 && strings.HasPrefix(lines[0], "@@") && strings.HasPrefix(lines[1], "+") {
		lines = lines[1:]
	}
	for len(lines) > 0 && isEmptyLine(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	out, marked, unmarked := slices.Clone(lines), false, false
	for i, line := range lines {
		if strings.HasPrefix(line, "+") {
			marked = true
		} else {
			out[i], unmarked = "+"+line, unmarked || !isEmptyLine(line)
		}
	}
	if unmarked && (marked || !isPlainContent(lines)) {
		return written
	}
	return out
}

// isPlainContent reports whether lines can only be a file's text, with no fence, marker or indent of a patch's.
func isPlainContent(lines []string) bool {
	isMarkup := func(line string) bool { return strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "*** ") }
	return !strings.HasPrefix(lines[0], "```") && !strings.HasPrefix(lines[0], " ") && !slices.ContainsFunc(lines, isMarkup)
}

func isEmptyLine(line string) bool { return line == "" || line == "\r" }
