//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/journal"
)

// fullJournal is just short of the size at which the journal drops its older half.
const fullJournal = 16<<20 - 256<<10

type filledJournal struct {
	requests int
	oldest   string
}

// fillJournal replaces the journal with one of about size bytes.
func (l *lab) fillJournal(size int) (filledJournal, error) {
	dir := l.home.Journal()
	if err := os.RemoveAll(dir); err != nil {
		return filledJournal{}, err
	}
	id := func(n int) string { return fmt.Sprintf("T%025d", n) }
	filled := filledJournal{oldest: id(0)}
	for written := 0; written < size; {
		writer := journal.Open(dir)
		for range 200 {
			n := filled.requests
			writer.End(journal.Record{
				ID: id(n), Time: time.Now(), Thread: fmt.Sprintf("%036d", n/50), Transport: "websocket",
				Model: fmt.Sprint("chat/model-", n%7), Provider: "chat", Outcome: journal.Completed, Status: 200,
				FirstTokenMS: float64(n*7919%100_000) / 37, TotalMS: 4200.125, OverheadMS: 0.312,
				InputTokens: 40_000 + n, CachedTokens: 30_000, OutputTokens: 350, Calls: n % 3,
			})
			filled.requests++
		}
		writer.Close()
		before := written
		if written = folderSize(dir); written <= before {
			return filled, errors.Join(fmt.Errorf("the journal stopped growing at %d bytes", before), writer.Err())
		}
	}
	return filled, nil
}

func folderSize(dir string) (size int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += int(info.Size())
		}
	}
	return size
}

// timeStart times a command from its launch to the adapter's first answer.
func timeStart(command string) func(*lab, filledJournal) (time.Duration, error) {
	return func(l *lab, _ filledJournal) (time.Duration, error) {
		began := time.Now()
		adapter, err := l.startBy(command)
		defer adapter.stop()
		return time.Since(began), err
	}
}

func (l *lab) timeStatus(filledJournal) (time.Duration, error) {
	adapter, err := l.startAdapter()
	if err != nil {
		return 0, err
	}
	defer adapter.stop()
	if _, err := settledCPU(l.quiet/4, adapter); err != nil {
		return 0, err
	}
	_, took, err := l.run("status") // it fails unless the adapter answers
	return took, err
}

func (l *lab) timeExplain(filled filledJournal) (time.Duration, error) {
	output, took, err := l.run("explain", filled.oldest)
	if err == nil && !bytes.Contains(output, []byte(filled.oldest)) {
		err = fmt.Errorf("explain shows another request:\n%s", output)
	}
	return took, err
}

func (l *lab) timeUsage(filled filledJournal) (time.Duration, error) {
	output, took, err := l.run("usage", "--json")
	counted := 0
	for _, requests := range gjson.GetBytes(output, "models.#.turns").Array() {
		counted += int(requests.Int())
	}
	if err == nil && counted != filled.requests {
		err = fmt.Errorf("usage counts %d requests of %d", counted, filled.requests)
	}
	return took, err
}

func (l *lab) measureMemory(c memoryCase) (mebibytes float64, err error) {
	adapter, err := l.startAdapter()
	if err != nil {
		return 0, err
	}
	defer adapter.stop()
	if c.after != "" {
		load := requestCases[slices.IndexFunc(requestCases, func(t requestCase) bool { return t.name == c.after })]
		if _, err := l.compare(newWorkload(load, slices.Max(l.sizes(load.size)), l.seed, l.dir), adapter); err != nil {
			return 0, err
		}
	}
	if _, err := settledCPU(l.quiet, adapter); err != nil {
		return 0, err
	}
	time.Sleep(c.wait)
	return adapter.mebibytes("VmRSS")
}
