package journal

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"codex-adapter/internal/logfile"
)

// History answers questions about the whole journal, from an index in memory. It is not safe for concurrent use.
type History struct {
	dir      string
	days     days
	segments []*segment // newest first
}

// NewHistory returns the history of the journal in dir. It is empty until Update is called.
func NewHistory(dir string) *History { return &History{dir: dir} }

// Read returns the history of the journal in dir as it is now.
func Read(dir string) (*History, error) {
	h := NewHistory(dir)
	return h, h.Update()
}

// Update reads what any adapter has written since the last call.
//
// It takes no lock. Rotation moves requests from the current file to the previous one, and from there to the days.
// Reading in that order may meet a request twice, which is noticed, but cannot miss one.
func (h *History) Update() error {
	segments, err := h.readSegments(wholeFile)
	if err == nil {
		err = h.days.update(filepath.Join(h.dir, daysFile))
	}
	if err != nil {
		return fmt.Errorf("reading the journal: %w", err)
	}
	h.segments = slices.DeleteFunc(segments, h.days.include)
	return nil
}

func (h *History) readSegments(limit int64) (segments []*segment, err error) {
	for _, name := range []string{currentFile, logfile.Previous(currentFile)} {
		s, err := readSegment(filepath.Join(h.dir, name), slices.Concat(segments, h.segments), max(0, limit))
		if err != nil {
			return nil, err
		}
		if s != nil && !slices.Contains(segments, s) {
			segments, limit = append(segments, s), limit-s.file.Size()
		}
	}
	return segments, nil
}

// matching yields the entries that pass the filter, newest first, each with its segment. Days have none.
func (h *History) matching(f Filter) iter.Seq2[*segment, *entry] {
	return func(yield func(*segment, *entry) bool) {
		m := f.matcher()
		visit := func(s *segment, block []entry) bool {
			for i := len(block) - 1; i >= 0; i-- {
				if e := &block[i]; m.matches(e) && (f.Search == nil || f.Search.finds(s, e)) && !yield(s, e) {
					return false
				}
			}
			return true
		}
		for _, s := range h.segments {
			for _, block := range slices.Backward(s.blocks) {
				if !visit(s, block) {
					return
				}
			}
		}
		visit(nil, h.days.entries)
	}
}

// Page is a run of the requests that pass a filter, newest first.
type Page struct {
	Requests []Record
	Newer    int // how many pass and come before the page
	Total    int // how many pass
}

// Page returns up to n requests. They begin with the request whose id is from, or with the newest if there is none such.
// Naming a request, rather than counting, keeps a page still while new requests arrive. skip moves on from there, or back.
func (h *History) Page(f Filter, from string, skip, n int) Page {
	type found struct {
		segment *segment
		entry   *entry
	}
	var all []found
	for s, e := range h.matching(f) {
		if n := len(all); !e.isDay() && (n == 0 || all[n-1].segment != s || all[n-1].entry.place != e.place) {
			all = append(all, found{s, e})
		}
	}
	start := max(0, slices.IndexFunc(all, func(one found) bool { return from != "" && one.entry.id == from }))
	page := Page{Requests: []Record{}, Total: len(all), Newer: max(0, min(start+skip, len(all)-1))}
	for _, one := range all[page.Newer:][:min(n, len(all)-page.Newer)] {
		if record, ok := one.segment.record(one.entry); ok {
			page.Requests = append(page.Requests, record)
		}
	}
	return page
}

// record reads an entry's whole record. That fails if the file has been rotated since the last Update.
func (s *segment) record(e *entry) (r Record, ok bool) {
	file, err := os.Open(s.path)
	if err != nil {
		return r, false
	}
	defer file.Close()
	text := make([]byte, e.place.size)
	_, err = file.ReadAt(text, e.place.offset)
	ok = err == nil && json.Unmarshal(text, &r) == nil && r.ID == e.id
	return r, ok
}
