package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"codex-adapter/internal/logfile"
)

// The journal is two files of JSON lines. When the current one is full it replaces the previous one,
// of which daily totals remain.
const (
	currentFile = "turns.jsonl"
	fileLimit   = 8 << 20 // about 20,000 requests

	formatVersion = 1
	maxPending    = 10_000

	restBetweenWrites = 20 * time.Millisecond // a write costs a tenth as much as a small request
)

// line is a Record as it is stored.
type line struct {
	Version int `json:"v"`
	Record
}

var errBehind = errors.New("the disk is too slow for the journal, so some requests were not recorded")

// Writer records requests. Begin and End touch only memory, and a goroutine writes at once, so that a command run
// straight after a request sees it. Requests that follow closely make up the next batch.
type Writer struct {
	file    logfile.Writer
	writing sync.Mutex // keeps batches in order; only a request under a daily budget waits for it

	spending spending

	mu      sync.Mutex
	live    map[string]Record
	pending []Record
	flushed time.Time
	err     error
	closed  bool
}

// Open returns a Writer for the journal in dir. Nothing is created until a request ends.
func Open(dir string) *Writer {
	return &Writer{file: logfile.Writer{Path: filepath.Join(dir, currentFile), Limit: fileLimit, Dropping: keepDays}, live: map[string]Record{}}
}

// Dir is the journal's folder, for Newest, Find and Read.
func (w *Writer) Dir() string { return filepath.Dir(w.file.Path) }

// Begin makes a request show in Live until End is called with the same ID. Calling it again updates what Live shows.
func (w *Writer) Begin(record Record) {
	record.clip()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.live[record.ID] = record
}

// End records a finished request, whether or not it was begun.
func (w *Writer) End(record Record) {
	record.clip()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.live, record.ID)
	if w.closed || len(w.pending) == maxPending {
		return
	}
	if len(w.pending) == 0 {
		time.AfterFunc(time.Until(w.flushed.Add(restBetweenWrites)), w.flush)
	}
	w.pending = append(w.pending, record)
}

// Forget takes a request out of Live without recording it.
func (w *Writer) Forget(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.live, id)
}

// Live returns the requests in flight, oldest first.
func (w *Writer) Live() []Record {
	w.mu.Lock()
	live := slices.AppendSeq([]Record{}, maps.Values(w.live))
	w.mu.Unlock()
	slices.SortFunc(live, func(a, b Record) int { return a.Time.Compare(b.Time) })
	return live
}

// Err returns why requests are being lost, or nil if the last batch was written.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) == maxPending {
		return errBehind
	}
	return w.err
}

// Close writes the requests that have ended. Later ones are not recorded.
func (w *Writer) Close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.flush()
}

func (w *Writer) flush() {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.mu.Lock()
	batch := w.pending
	w.pending, w.flushed = nil, time.Now()
	w.mu.Unlock()
	if len(batch) == 0 {
		return
	}

	var lines bytes.Buffer
	var err error
	encoder := json.NewEncoder(&lines)
	for _, record := range batch {
		err = cmp.Or(err, encoder.Encode(line{formatVersion, record})) // a bad record loses only itself
	}
	_, writeErr := w.file.Write(lines.Bytes())
	if writeErr != nil {
		w.spending.noteLost(batch)
	}
	if err = cmp.Or(writeErr, err); err != nil {
		err = fmt.Errorf("writing the journal: %w", err)
	}
	w.mu.Lock()
	w.err = err
	w.mu.Unlock()
}

// clip bounds the parts of a record that came from outside, so that no line can be huge.
func (r *Record) clip() {
	const maxText, maxNames = 200, 50
	for _, text := range [...]*string{&r.Thread, &r.Purpose, &r.Model, &r.Fallback, &r.Decision, &r.Endpoint} {
		*text = (*text)[:min(len(*text), maxText)]
	}
	r.Repairs = r.Repairs[:min(len(r.Repairs), maxNames)]
	r.Recoveries = r.Recoveries[:min(len(r.Recoveries), maxNames)]
}
