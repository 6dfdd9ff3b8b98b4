package journal

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"time"

	"codex-adapter/internal/safefile"
)

// Before a full file of requests is dropped, its daily totals are added to daysFile.
const (
	daysFile    = "days.jsonl"
	maxDayLines = 10_000 // about 3 MiB, or five years of five models a day
)

// dayLine is one line of daysFile: the requests of one local day that had the same model and outcome.
type dayLine struct {
	Version int `json:"v"`

	// From names the file that the requests were in. If a crash leaves that file in place, it is not counted twice.
	From string `json:"from"`

	First    time.Time `json:"first_turn"`
	Model    string    `json:"model"`
	Provider string    `json:"provider"`
	Outcome  Outcome   `json:"outcome"`
	Sum
}

// days is the content of daysFile.
type days struct {
	stamp    string
	entries  []entry
	lastFrom string
}

func (d *days) update(path string) error {
	stamp := safefile.Stamp(path)
	if stamp == d.stamp {
		return nil
	}
	content, err := safefile.Read(path)
	if err != nil {
		return err
	}
	*d = days{stamp: stamp}
	for text := range bytes.Lines(content) {
		var day dayLine
		if json.Unmarshal(text, &day) == nil && day.Version == formatVersion {
			d.entries = append(d.entries, entry{
				labels: &labels{model: day.Model, provider: day.Provider, outcome: day.Outcome}, Sum: day.Sum, began: day.First.UnixMicro(),
			})
			d.lastFrom = day.From
		}
	}
	return nil
}

// include reports whether the days already count the requests of s.
func (d *days) include(s *segment) bool { return s.name() == d.lastFrom }

// keepDays adds the requests of the file at path to the days beside it. The caller holds the lock on rotation.
func keepDays(path string) error {
	daysPath := filepath.Join(filepath.Dir(path), daysFile)
	var known days
	if err := known.update(daysPath); err != nil {
		return err
	}
	s, err := readSegment(path, nil, wholeFile)
	if err != nil || s == nil || known.include(s) {
		return err
	}
	content, err := safefile.Read(daysPath)
	if err != nil {
		return err
	}
	lines := bytes.FieldsFunc(content, func(r rune) bool { return r == '\n' })
	for _, e := range byDay(s.blocks) {
		text, err := json.Marshal(dayLine{formatVersion, s.name(), e.time(), e.model, e.provider, e.outcome, e.Sum})
		if err == nil { // else a damaged figure made the sum infinite
			lines = append(lines, text)
		}
	}
	lines = append(lines[max(0, len(lines)-maxDayLines):], nil)
	return safefile.Write(daysPath, bytes.Join(lines, []byte("\n")), 0o600)
}

// byDay sums up entries by local day, model, provider and outcome.
func byDay(blocks [][]entry) (sums []entry) {
	type key struct {
		day int64
		labels
	}
	positions := map[key]int{}
	for _, block := range blocks {
		for i := range block {
			e := &block[i]
			k := key{midnight(e.time(), 0).Unix(), labels{model: e.model, provider: e.provider, outcome: e.outcome}}
			position, known := positions[k]
			if !known {
				position, positions[k] = len(sums), len(sums)
				sums = append(sums, entry{labels: new(k.labels), began: e.began})
			}
			sums[position].Add(&e.Sum)
			sums[position].began = min(sums[position].began, e.began)
		}
	}
	return slices.Clip(sums)
}
