package diff

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"codex-adapter/internal/codexwords"
)

// Hunk is one part of a patch, as a model wrote it. One that changes nothing only says where to look for the next.
type Hunk struct {
	Numbers *Numbers // nil if its header has none
	Heading string   // an earlier line of the file, which says where to look
	Lines   []string // each begins with " ", "-" or "+"
	AtEnd   bool     // it is marked as touching the end of the file
	Unified bool     // it is part of a unified diff, which Codex cannot read
}

// Numbers are those of a unified diff's header, as in "@@ -Old,OldCount +New,NewCount @@".
type Numbers struct{ Old, OldCount, New, NewCount int }

// Changes reports whether the hunk adds or removes a line.
func (h Hunk) Changes() bool {
	return slices.ContainsFunc(h.Lines, func(line string) bool { return line[0] != ' ' })
}

// Quoted returns the lines that the hunk says are in the file.
func (h Hunk) Quoted() (lines []string) {
	for _, line := range h.Lines {
		if line[0] != '+' {
			lines = append(lines, line[1:])
		}
	}
	return lines
}

// beginsInsideBlock reports whether the hunk leaves out the line that opens its outermost block.
func (h Hunk) beginsInsideBlock() bool {
	for _, line := range slices.Concat([]string{h.Heading}, h.Quoted()) {
		if indent := indentation(line); indent >= 0 {
			return indent > 0
		}
	}
	return false
}

// Holds reports whether the file consists of exactly these lines.
func (f File) Holds(lines []string) bool {
	return strings.TrimPrefix(strings.Join(lines, "\n"), byteOrderMark) == strings.TrimSuffix(f.Text, "\n")
}

// Placement is what a model's hunks do to a file.
type Placement struct {
	Result File

	// Hunks are the lines of a section with that result, as File.Hunks writes them. They are nil if the model's own
	// hunks are as good, because Codex can apply them and each fits one place by itself.
	Hunks []string
}

// maxSearches bounds the hunks that are out of order or not where their numbers say, since each costs a pass through the file.
const maxSearches = 500

// Place finds the one place that each hunk can mean. A hunk's lines must match exactly. An error is worded for the model.
func (f File) Place(hunks []Hunk) (placed Placement, err error) {
	p := newPlacer(f.Terminated())
	for i, hunk := range hunks {
		if err := p.place(hunk, i+1); err != nil {
			return Placement{}, fmt.Errorf("hunk %d %w", i+1, err)
		}
	}
	if err := p.checkTrails(); err != nil {
		return Placement{}, err
	}
	slices.SortStableFunc(p.changes, func(a, b Change) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	for i := 1; i < len(p.changes); i++ {
		if p.changes[i].Start < p.changes[i-1].End {
			return Placement{}, errors.New("two hunks change the same lines. Join them")
		}
	}
	placed.Result = p.file.Apply(p.changes)
	if p.rewrite || p.unordered || f.Mixed() {
		placed.Hunks, err = p.file.hunks(p.changes, p.quoted)
	}
	return placed, err
}

// placer follows a section's hunks through a file.
type placer struct {
	file    File
	exact   index
	trimmed func() index // the same lines without the white space around them, for headings
	outline func() *outline

	cursor   int // the line after the last hunk
	growth   int // lines added less lines removed, so far
	searches int

	changes []Change
	quoted  []span
	trails  []trail
	trail   trail // of the next change

	unordered bool // some hunk was not found by reading on from the one before, so their order proves nothing
	rewrite   bool // Codex would refuse some hunk as it is written, or could put it elsewhere
}

func newPlacer(f File) *placer {
	p := &placer{file: f, exact: newIndex(f.Text)}
	p.outline = sync.OnceValue(func() *outline { return newOutline(p.exact) })
	p.trimmed = sync.OnceValue(func() index {
		var trimmed strings.Builder
		for line := range strings.Lines(f.Text) {
			trimmed.WriteString(strings.TrimSpace(line))
			trimmed.WriteByte('\n')
		}
		return newIndex(trimmed.String())
	})
	return p
}

// place finds a hunk, and notes its changes. number counts the hunks from 1.
func (p *placer) place(hunk Hunk, number int) error {
	if p.file.BOM { // a model may or may not quote the mark, and the file keeps it either way
		hunk.Lines = slices.Clone(hunk.Lines)
		for i, line := range hunk.Lines {
			hunk.Lines[i] = line[:1] + strings.TrimPrefix(line[1:], byteOrderMark)
		}
	}
	heading := -1
	if hunk.Heading != "" && hunk.Numbers == nil {
		var err error
		if heading, err = p.findHeading(hunk.Heading); err != nil {
			return err
		}
		p.quoted = append(p.quoted, span{heading, heading + 1})
	}
	quoted := hunk.Quoted()
	line, err := p.locate(hunk, quoted, heading)
	if err != nil {
		return err
	}
	found := span{line, line + len(quoted)}
	if heading >= 0 && hunk.Changes() && !hunk.Unified {
		if err := p.checkHeading(heading, found); err != nil {
			return err
		}
	}
	if len(quoted) > 0 {
		p.quoted = append(p.quoted, found)
	}
	p.unordered = p.unordered || line < p.cursor && line != heading
	p.rewrite = p.rewrite || hunk.Unified || line == heading || p.file.BOM && (line == 0 || heading == 0) || len(hunk.Lines) == 0 ||
		!hunk.AtEnd && !p.outline().isUnique(found) || hunk.beginsInsideBlock()
	p.cursor = found.to
	p.appendChanges(hunk, line)
	if hunk.Changes() {
		p.endTrail(number, line, hunk.AtEnd || hunk.Numbers != nil)
	}
	return nil
}

// findHeading finds a heading and moves the cursor past it. Models leave out a heading's indentation, and may.
func (p *placer) findHeading(heading string) (int, error) {
	heading = strings.TrimPrefix(heading, byteOrderMark)
	line := p.follow(p.cursor, mark{p.exact, run([]string{heading}), 1})
	if line < 0 {
		if err := p.countSearch(); err != nil {
			return 0, err
		}
		m := mark{p.trimmed(), run([]string{strings.TrimSpace(heading)}), 1}
		if line = p.follow(p.cursor, m); line < 0 && len(p.trail.marks) == 0 {
			line, p.unordered = p.follow(0, m), true
		}
	}
	if line < 0 {
		return 0, fmt.Errorf("has a heading that is not a whole line of the file, or not in this order. %s", p.file.nearest(heading))
	}
	p.cursor = line + 1
	return line, nil
}

// checkHeading refuses lines that stand in a later block of the heading's own kind, such as the next function.
// Codex takes a heading only as the place to start looking, so it would change that other block.
func (p *placer) checkHeading(heading int, found span) error {
	keyword := func(line int) string { // with its indentation
		text := p.exact.lines(line, line+1)[0]
		word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
		return text[:max(indentation(text), 0)] + word
	}
	first := found.from
	for first < found.to && indentation(p.exact.span(first, first+1)) < 0 {
		first++
	}
	for _, opener := range enclosing(p.exact, lineEdit{span: span{first, min(first+1, found.to)}}, heading+1) {
		if keyword(opener.from) == keyword(heading) {
			return fmt.Errorf("quotes lines that are not under its heading, but under line %d: %.200s\nRead the file again, and use the heading that you mean",
				opener.from+1, p.exact.lines(opener.from, opener.to)[0])
		}
	}
	return nil
}

// locate returns the line, from 0, at which a hunk begins. heading is the line of its heading, or -1.
func (p *placer) locate(hunk Hunk, quoted []string, heading int) (int, error) {
	if len(quoted) == 0 {
		return p.locateInsertion(hunk, heading)
	}
	m := mark{p.exact, run(quoted), len(quoted)}
	switch last := p.exact.size() - len(quoted); {
	case hunk.Numbers != nil:
		return p.locateNumbered(quoted, hunk.Numbers.Old-1)
	case hunk.AtEnd && p.exact.has(m.run, last):
		return last, nil
	case hunk.AtEnd:
		return 0, p.notFound(quoted)
	case heading >= 0 && p.exact.has(m.run, heading): // the hunk begins with its own heading
		p.trail.marks = p.trail.marks[:len(p.trail.marks)-1]
		return p.follow(heading, m), nil
	}
	line := p.follow(p.cursor, m)
	if line < 0 && len(p.trail.marks) == 0 { // it may be out of order, unless something points to a later place
		if err := p.countSearch(); err != nil {
			return 0, err
		}
		line = p.follow(0, m)
	}
	if line < 0 {
		return 0, p.notFound(quoted)
	}
	return line, nil
}

// locateNumbered finds lines at their number. Models miscount, so failing that, one match anywhere is the place.
func (p *placer) locateNumbered(quoted []string, numbered int) (int, error) {
	p.unordered, p.trail = true, trail{}
	if p.exact.has(run(quoted), numbered) {
		return numbered, nil
	}
	if err := p.countSearch(); err != nil {
		return 0, err
	}
	if numbered >= 0 && numbered+len(quoted) <= p.exact.size() {
		// The model most likely means these lines, even if its own spelling of them stands somewhere else.
		if there := p.exact.lines(numbered, numbered+len(quoted)); withoutSpace(run(there)) == withoutSpace(run(quoted)) {
			return 0, fmt.Errorf("does not match line %d and those after it. Only the white space differs. The exact text is:\n%s", numbered+1, strings.Join(there, "\n"))
		}
	}
	var places []int
	for line := p.exact.find(run(quoted), 0); line >= 0 && len(places) < maxListed; line = p.exact.find(run(quoted), line+1) {
		places = append(places, line)
	}
	switch len(places) {
	case 0:
		return 0, p.notFound(quoted)
	case 1:
		return places[0], nil
	}
	return 0, severalPlaces(listLines(places, len(places) == maxListed))
}

// locateInsertion places a hunk that quotes no line.
func (p *placer) locateInsertion(hunk Hunk, heading int) (int, error) {
	n := hunk.Numbers
	switch {
	case p.exact.size() == 0 || hunk.AtEnd:
		return p.exact.size(), nil
	case n != nil && n.OldCount == 0 && n.Old <= p.exact.size() && n.New == n.Old+p.growth+1:
		p.unordered = true
		return n.Old, nil // with no lines to check, the two numbers must at least agree
	case heading >= 0:
		return heading + 1, nil
	}
	return 0, errors.New(`only adds lines, and does not show where. Put the unchanged lines that come before them first, ` +
		`or, to append, end the hunk with the line "` + codexwords.PatchEndOfFile + `"`)
}

func (p *placer) countSearch() error {
	if p.searches++; p.searches > maxSearches {
		return fmt.Errorf("is past the limit of %d hunks that have to be searched for. Send smaller patches", maxSearches)
	}
	return nil
}

func (p *placer) notFound(quoted []string) error {
	if line := p.exact.find(run(quoted), 0); line >= 0 {
		return fmt.Errorf(`quotes lines that are at line %d, which does not fit its heading, the hunk before it or its "`+codexwords.PatchEndOfFile+`"`, line+1)
	}
	return fmt.Errorf("quotes lines that are not in the file. %s", p.file.mismatch(run(quoted)[1:], true))
}

func severalPlaces(lines string) error {
	return fmt.Errorf("fits more than one place, at lines %s. Add unchanged lines until only one fits", lines)
}

// appendChanges makes a change of each added or removed line.
func (p *placer) appendChanges(hunk Hunk, line int) {
	startOf := func(line int) int { return int(p.exact.breaks[line]) }
	for _, marked := range hunk.Lines {
		switch marked[0] {
		case '+':
			p.changes = append(p.changes, Change{startOf(line), startOf(line), marked[1:] + "\n"})
			p.growth++
		case '-':
			p.changes = append(p.changes, Change{Start: startOf(line), End: startOf(line + 1)})
			p.growth--
			line++
		default:
			line++
		}
	}
}
