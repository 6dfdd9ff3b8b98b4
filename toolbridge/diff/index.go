package diff

import (
	"bytes"
	"encoding/binary"
	"index/suffixarray"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// index finds runs of whole lines with one string search. A run is written with a line break at both ends.
type index struct {
	text   string
	breaks []int32 // where the break before each line is in text, and then the last one
}

func newIndex(text string) index {
	x := index{text: "\n" + text}
	if !strings.HasSuffix(x.text, "\n") {
		x.text += "\n"
	}
	x.breaks = make([]int32, 0, strings.Count(x.text, "\n"))
	for at := 0; at < len(x.text); at++ {
		at += strings.IndexByte(x.text[at:], '\n')
		x.breaks = append(x.breaks, int32(at))
	}
	return x
}

func (x index) size() int { return len(x.breaks) - 1 }

func (x index) span(from, to int) string { return x.text[x.breaks[from] : x.breaks[to]+1] }

func (x index) lines(from, to int) []string { return Lines(x.span(from, to)[1:]) }

// head returns the index of the first lines alone.
func (x index) head(lines int) index { return index{x.span(0, lines), x.breaks[:lines+1]} }

func run(lines []string) string { return "\n" + strings.Join(lines, "\n") + "\n" }

// find returns the first line, at or after from, at which a run begins, or -1.
func (x index) find(run string, from int) int {
	at := strings.Index(x.text[x.breaks[from]:], run)
	if at < 0 {
		return -1
	}
	line, _ := slices.BinarySearch(x.breaks, x.breaks[from]+int32(at))
	return line
}

func (x index) has(run string, line int) bool {
	return line >= 0 && line < x.size() && strings.HasPrefix(x.text[x.breaks[line]:], run)
}

// outline holds a hash of each line, taken so that lines which Codex could mistake for each other get the same one.
// A collision only makes a hunk longer than it had to be.
type outline struct {
	lines  index
	hashes []byte
	scans  int
	sorted *suffixarray.Index // of the hashes, once maxScans is reached
}

const (
	hashSize = 4

	// maxScans is how often the hashes are searched from end to end. Sorting them costs more than a usual patch's few
	// searches do, but keeps a patch with thousands of hunks from taking quadratic time.
	maxScans = 32
)

func newOutline(lines index) *outline {
	const offset, prime = 2166136261, 16777619 // FNV-1a
	hashes, hash := make([]byte, 0, hashSize*lines.size()), uint32(offset)
	for _, r := range lines.text[1:] {
		switch {
		case ' ' < r && r < utf8.RuneSelf:
			hash = (hash ^ uint32(r)) * prime
		case r == '\n':
			hashes, hash = binary.BigEndian.AppendUint32(hashes, hash), offset
		case !unicode.IsSpace(r):
			hash = (hash ^ uint32(plainPunctuation(r))) * prime
		}
	}
	return &outline{lines: lines, hashes: hashes}
}

// plainPunctuation returns the ASCII form of a typographic dash or quotation mark, and any other character as it is.
func plainPunctuation(r rune) rune {
	switch {
	case '\u2010' <= r && r <= '\u2015' || r == '\u2212':
		return '-'
	case '\u2018' <= r && r <= '\u201B':
		return '\''
	case '\u201C' <= r && r <= '\u201F':
		return '"'
	}
	return r
}

// isUnique reports whether Codex could find these lines nowhere else in the file, not even with its loosest search.
func (o *outline) isUnique(s span) bool {
	if s.to > s.from && o.lines.span(s.to-1, s.to) == "\n\n" {
		s.to-- // Codex tries again without a hunk's last line if that is empty
	}
	start := hashSize * s.from
	wanted := o.hashes[start : hashSize*s.to]
	if len(wanted) == 0 {
		return false
	}
	if o.scans++; o.scans <= maxScans {
		return bytes.Index(o.hashes, wanted) == start && !bytes.Contains(o.hashes[start+1:], wanted)
	}
	if o.sorted == nil {
		o.sorted = suffixarray.New(o.hashes)
	}
	return len(o.sorted.Lookup(wanted, 2)) == 1
}
