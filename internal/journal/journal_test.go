package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"codex-adapter/internal/logfile"
)

// sample is the content of testdata/turns.jsonl, which is frozen: journals like it are on users' disks.
var sample = []Record{{
	ID: "FIRST", Time: time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC), Transport: "websocket", Model: "gpt-6",
	Provider: NativeProvider, Outcome: Cancelled, TotalMS: 40, OverheadMS: 0.05,
}, {
	ID: "SECOND", Time: time.Date(2026, 11, 3, 9, 1, 0, 5e8, time.UTC), Thread: "t1", Purpose: "subagent", Transport: "http",
	Model: "acme/big", Provider: "role-model", Fallback: "hybrid", Outcome: Failed, Status: 502, Cause: "the stream broke off",
	FirstTokenMS: 812.5, TotalMS: 4200, OverheadMS: 0.31, InputTokens: 12000, CachedTokens: 9000, OutputTokens: 350,
	Estimated: true, Calls: 2, Searches: 1, Repairs: []string{"patch-markers", "whole-floats"},
	Decision: "decision-req-7", Endpoint: "local.coder", CacheBreak: "tools",
}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(dir string, records ...Record) error {
	w := Open(dir)
	for _, record := range records {
		w.End(record)
	}
	w.Close()
	return w.Err()
}

func ids(dir string) (found []string) {
	for _, record := range must(Newest(dir, math.MaxInt)) {
		found = append(found, record.ID)
	}
	return found
}

// overfill writes more numbered requests than a journal holds, and returns how many.
func overfill(dir string) (n int) {
	w, record := Open(dir), sample[1]
	for n < 50_000 {
		n++
		record.ID = strconv.Itoa(n) + "."
		if w.End(record); n%500 == 0 {
			w.flush()
		}
	}
	return n
}

func TestFrozenSampleIsReadAndWritten(t *testing.T) {
	if got := must(Newest("testdata", 5)); !reflect.DeepEqual(got, []Record{sample[1], sample[0]}) {
		t.Errorf("read %+v", got)
	}
	dir := filepath.Join(t.TempDir(), "journal")
	path := filepath.Join(dir, currentFile)
	if err := write(dir, sample...); err != nil {
		t.Fatal(err)
	}
	if got := must(os.ReadFile(path)); !bytes.Equal(got, must(os.ReadFile("testdata/turns.jsonl"))) {
		t.Errorf("wrote %s", got)
	}
	for _, path := range []string{dir, path} {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

func TestTurnsAreLiveThenReadableWithoutClose(t *testing.T) {
	w := Open(t.TempDir())
	defer w.Close()
	w.Begin(sample[1])
	w.Begin(sample[0])
	if got := w.Live(); !reflect.DeepEqual(got, sample) {
		t.Errorf("live: %+v", got)
	}
	for _, record := range sample { // the second needs a write of its own
		w.End(record)
		for deadline := time.Now().Add(10 * time.Second); !slices.Contains(ids(w.Dir()), record.ID); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s was never written", record.ID)
			}
		}
	}
	if got := w.Live(); len(got) > 0 {
		t.Errorf("still live: %+v", got)
	}
}

// In the bubble no time passes by itself, so a write that waited for any would not have happened.
func TestATurnIsWrittenWithoutDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := Open(t.TempDir())
		defer w.Close()
		for _, record := range sample {
			w.End(record)
			synctest.Wait()
			if got, err := Find(w.Dir(), Latest); got.ID != record.ID {
				t.Errorf("the latest after %s is %q, %v", record.ID, got.ID, err)
			}
			time.Sleep(restBetweenWrites) // only requests closer together than this are batched
		}
	})
}

func TestConcurrentTurnsOfTwoAdaptersAreAllKept(t *testing.T) {
	dir := t.TempDir()
	writers := []*Writer{Open(dir), Open(dir)}
	var requests sync.WaitGroup
	for i := range 400 {
		requests.Go(func() {
			record := Record{ID: strconv.Itoa(i)}
			writers[i%2].Begin(record)
			writers[i%2].End(record)
		})
	}
	requests.Wait()
	writers[0].Close()
	writers[1].Close()
	if got := slices.Compact(slices.Sorted(slices.Values(ids(dir)))); len(got) != 400 {
		t.Errorf("kept %d of 400", len(got))
	}
}

func TestDamageLosesOnlyItself(t *testing.T) {
	frozen := string(must(os.ReadFile("testdata/turns.jsonl")))
	for name, damage := range map[string]string{
		"torn line":    `{"v":1,"id":"TORN","time":"2026-11-03T09:00:00Z","model":"gpt-6","input_tokens":5`,
		"newer format": `{"v":2,"id":"NEWER","time":"2026-11-03T09:00:00Z","model":"gpt-6"}` + "\n",
		"zeros":        strings.Repeat("\x00", 200_000),
		"blank lines":  "\n\r\n\n",
	} {
		dir := t.TempDir()
		err := errors.Join(os.WriteFile(filepath.Join(dir, currentFile), []byte(frozen+damage), 0o600),
			write(dir, Record{ID: "THIRD", Model: "gpt-6"}))
		if got := ids(dir); err != nil || !slices.Equal(got, []string{"THIRD", "SECOND", "FIRST"}) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
		if totals := must(Read(dir)).Usage(Filter{}).Models; totals[1].Requests != 2 {
			t.Errorf("%s: usage %+v", name, totals)
		}
	}
}

func TestOddRecordsHarmNoOther(t *testing.T) {
	dir := t.TempDir()
	huge := strings.Repeat("\x01", 1<<20)
	unwritable := Record{ID: "NAN", TotalMS: math.NaN()}
	// It comes last too, because a later write that succeeds clears the error.
	err := write(dir, unwritable, Record{ID: "HUGE", Model: huge, Thread: huge}, sample[0], unwritable)
	if got := ids(dir); err == nil || !slices.Equal(got, []string{"FIRST", "HUGE"}) {
		t.Errorf("%v, %v", got, err)
	}
}

func TestFailedWriteShowsInErrUntilOneSucceeds(t *testing.T) {
	obstacles := map[string]func(dir string) error{
		"no folder": func(dir string) error { return os.WriteFile(dir, nil, 0o600) },
	}
	if runtime.GOOS == "linux" {
		obstacles["full disk"] = func(dir string) error {
			return errors.Join(os.Mkdir(dir, 0o700), os.Symlink("/dev/full", filepath.Join(dir, currentFile)))
		}
	}
	for name, obstruct := range obstacles {
		w := Open(filepath.Join(t.TempDir(), "journal"))
		err := obstruct(w.Dir())
		w.End(sample[0])
		if w.flush(); err != nil || w.Err() == nil {
			t.Errorf("%s: no error shows (%v)", name, err)
		}
		err = os.RemoveAll(w.Dir())
		w.End(sample[1])
		if w.Close(); err != nil || w.Err() != nil || !slices.Equal(ids(w.Dir()), []string{"SECOND"}) {
			t.Errorf("%s: no recovery: %v, %v", name, err, w.Err())
		}
	}
}

func TestStuckDiskBlocksNoRequest(t *testing.T) {
	w := Open(t.TempDir())
	w.writing.Lock()
	for range 2 * maxPending {
		w.End(sample[0])
	}
	if err := w.Err(); !errors.Is(err, errBehind) {
		t.Errorf("got %v", err)
	}
	w.writing.Unlock()
	if w.Close(); len(ids(w.Dir())) != maxPending {
		t.Error("the backlog was lost, or is not bounded")
	}
}

func TestFullJournalKeepsTheNewestInOrder(t *testing.T) {
	dir := t.TempDir()
	n := overfill(dir)
	for _, entry := range must(os.ReadDir(dir)) {
		if size := must(entry.Info()).Size(); size > fileLimit {
			t.Errorf("%s has %d bytes", entry.Name(), size)
		}
	}
	kept := ids(dir)
	for i, id := range kept {
		if id != strconv.Itoa(n-i)+"." {
			t.Fatalf("request %d from the end is %s", i, id)
		}
	}
	if len(kept) < 15_000 || len(kept) == n {
		t.Errorf("kept %d of %d", len(kept), n)
	}
	oldest := kept[len(kept)-1]
	for id, want := range map[string]string{Latest: kept[0], oldest: oldest, "4999": "49999.", "1.": ""} {
		if got, err := Find(dir, id); got.ID != want || errors.Is(err, ErrNotFound) != (want == "") {
			t.Errorf("Find(%q) = %q, %v", id, got.ID, err)
		}
	}
	// Decoding a line allocates, so this counts the lines that were decoded.
	if allocations := testing.AllocsPerRun(1, func() { must(Newest(dir, 10)); must(Find(dir, oldest)) }); allocations > 1000 {
		t.Errorf("reading 11 requests took %v allocations", allocations)
	}
}

func BenchmarkRequest(b *testing.B) {
	w := Open(b.TempDir())
	defer w.Close()
	for i := 1; b.Loop(); i++ {
		w.Begin(sample[1])
		if w.End(sample[1]); i%300 == 0 {
			w.flush()
		}
	}
}

func BenchmarkLoneRequest(b *testing.B) {
	w := Open(b.TempDir())
	for b.Loop() {
		w.End(sample[1])
		w.flush()
	}
}

func BenchmarkFullJournal(b *testing.B) {
	dir := b.TempDir()
	text := append(must(json.Marshal(line{formatVersion, sample[1]})), '\n')
	for i, name := range []string{currentFile, logfile.Previous(currentFile)} {
		if err := os.WriteFile(filepath.Join(dir, name), bytes.Repeat(text, fileLimit/len(text)-i), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	polled := must(Read(dir))
	for name, read := range map[string]func(){
		"poll":         func() { _ = polled.Update(); polled.Usage(Filter{}) },
		"recent":       func() { must(ReadRecent(dir)) },
		"usage":        func() { must(Read(dir)).Usage(Filter{}) },
		"newest":       func() { _, _ = Newest(dir, 20) },
		"find-missing": func() { _, _ = Find(dir, "none") },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read()
			}
		})
	}
}
