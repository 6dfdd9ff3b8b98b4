package diff

import (
	"fmt"
	"slices"
)

// trail is the runs of lines that lead, one after the other, to a change: headings, hunks that change nothing, and
// the hunk's own lines. It has none if a line number or the end of the file fixes the place.
type trail struct {
	marks        []mark
	hunk         int // counted from 1
	start, place int // the lines of the first mark and of the last
}

// mark is a run of lines, and the spelling of the file in which it is looked for.
type mark struct {
	in    index
	run   string
	lines int
}

// follow finds a mark at or after a line, and adds it to the present trail. It returns the mark's line, or -1.
func (p *placer) follow(from int, m mark) int {
	line := m.in.find(m.run, from)
	if line < 0 {
		return line
	}
	if len(p.trail.marks) == 0 {
		p.trail.start = line
	}
	p.trail.marks, p.trail.place = append(p.trail.marks, m), line
	return line
}

// endTrail completes the trail of a hunk that begins at a line. fixed says that no search chose that line.
func (p *placer) endTrail(hunk, line int, fixed bool) {
	if fixed || len(p.trail.marks) == 0 {
		p.trail = trail{start: line}
	}
	p.trail.hunk = hunk
	p.trails, p.trail = append(p.trails, p.trail), trail{}
}

// checkTrails refuses hunks that could mean more than one place, of which Codex would take the first without a word.
func (p *placer) checkTrails() error {
	end := p.exact.size()
	for _, t := range slices.Backward(p.trails) {
		first := t.place
		if p.unordered && len(t.marks) > 0 {
			if err := p.countSearch(); err != nil {
				return fmt.Errorf("hunk %d %w", t.hunk, err)
			}
			first = t.leadsTo(0, end)
		}
		if other := t.leadsTo(first+1, end); other >= 0 {
			return fmt.Errorf("hunk %d %w", t.hunk, severalPlaces(listLines([]int{first, other}, t.leadsTo(other+1, end) >= 0)))
		}
		if !p.unordered { // then another place counts only if it lies before the next hunk
			end = t.start
		}
	}
	return nil
}

// leadsTo returns the place to which the trail leads among the lines from one number up to another, or -1.
func (t trail) leadsTo(from, to int) int {
	place := -1
	for _, m := range t.marks {
		if from > to {
			return -1
		}
		if place = m.in.head(to).find(m.run, from); place < 0 {
			break
		}
		from = place + m.lines
	}
	return place
}
