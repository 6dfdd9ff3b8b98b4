package threads

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/safefile"
)

const (
	keptRecords = 1000
	pruneEvery  = 50 // records that one process writes
)

// Record is what the adapter keeps of a thread that is, or was, routed. It holds no text.
// Each has a small file of its own, so that adapters which share a home need no lock.
//
// A thread that has a record is routed unless the record says Handed. So a record that is damaged, or that holds
// only fields which this version does not know, keeps its thread from OpenAI.
type Record struct {
	// Model is the routed model that the thread last used.
	Model string `json:"model,omitempty"`

	// Inherited means that the thread has had no routed turn of its own. It began with a routed thread's history or plan.
	Inherited bool `json:"inherited,omitempty"`

	// Allowed is set by "threads allow-gpt". It lasts until the thread comes back from GPT to a routed model.
	Allowed bool `json:"allowed,omitempty"`

	// Handed is when the thread became GPT's. It is zero again once the thread is routed.
	Handed time.Time `json:"handed,omitzero"`
}

func (r Record) hasOwnTurn() bool { return r.Model != "" && !r.Inherited }

// ValidID reports whether id could be a thread's, and is safe in a file's name and in a command.
func ValidID(id string) bool {
	return id != "" && len(id) <= 100 && id[0] != '-' && !strings.ContainsFunc(id, func(r rune) bool {
		return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

func (t *Threads) dir() string { return t.home.File("threads") }

func (t *Threads) path(id string) string { return filepath.Join(t.dir(), id+".json") }

// Record returns a thread's record, and whether it has one. A record that cannot be read comes back empty.
func (t *Threads) Record(id string) (record Record, exists bool) {
	if !ValidID(id) {
		return Record{}, false
	}
	unsaved, isUnsaved := t.unsaved.Lookup(id)
	data, err := os.ReadFile(t.path(id))
	if err == nil && json.Unmarshal(data, &record) != nil {
		record = Record{}
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		_, err = os.Lstat(t.path(id)) // if the whole folder is out of reach, nothing shows that this thread is in it
	}
	if !isUnsaved {
		return record, err == nil
	}
	// A command may have allowed the thread since, unless this is the change that ends an older allowance.
	unsaved.Allowed = unsaved.Allowed || record.Allowed && record.Handed.IsZero()
	return unsaved, true
}

// RoutedRecord is Record for a caller that cannot wait for the session file. It reports whether the record says routed.
func (t *Threads) RoutedRecord(id string) (record Record, routed bool) {
	record, exists := t.Record(id)
	return record, exists && record.Handed.IsZero()
}

// NoteRouted records that a routed model has a turn of the thread.
func (t *Threads) NoteRouted(id, model string) {
	before, exists := t.Record(id)
	if record := (Record{Model: strings.Clone(model), Allowed: before.Allowed && before.Handed.IsZero()}); !exists || record != before {
		t.put(id, record)
	}
}

// NoteInherited records that a thread began with a routed thread's history or plan. The thread then stays routed
// whatever becomes of that other one. A record that it already has is left as it is.
func (t *Threads) NoteInherited(id, model string) {
	if _, exists := t.Record(id); !exists {
		t.put(id, Record{Model: model, Inherited: true})
	}
}

// NoteHandedOver records that a thread is GPT's from now on.
func (t *Threads) NoteHandedOver(id string) {
	record, _ := t.Record(id)
	record.Handed = time.Now()
	t.put(id, record)
}

// put changes a thread's record. The change counts at once in this process, and reaches the disk in the background.
func (t *Threads) put(id string, record Record) {
	if !ValidID(id) {
		return
	}
	id = strings.Clone(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsaved.Set(id, record)
	t.writers.Go(func() {
		if err := t.saveUnsaved(id); err != nil && t.OnError != nil {
			t.OnError(err)
		}
	})
}

func (t *Threads) saveUnsaved(id string) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	record, isUnsaved := t.unsaved.Lookup(id)
	if !isUnsaved {
		return nil
	}
	if err := t.save(id, record); err != nil {
		return err
	}
	t.mu.Lock()
	if t.unsaved.Get(id) == record {
		t.unsaved.Delete(id)
	}
	t.mu.Unlock()
	if t.saves++; t.saves%pruneEvery != 1 {
		return nil
	}
	return safefile.KeepNewest(t.dir(), keptRecords)
}

// save writes in place. That costs a hundredth of a safe write, and a torn record counts as a routed thread's.
func (t *Threads) save(id string, record Record) error {
	data, _ := json.Marshal(record) // strings and a time always encode
	if err := os.MkdirAll(t.dir(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(t.path(id), data, 0o600)
}

// Close waits until the changes have been written.
func (t *Threads) Close() { t.writers.Wait() }

// Allow lets a routed thread, and forks of it, go to GPT.
func (t *Threads) Allow(id string) error {
	record, _ := t.Record(id)
	record.Allowed, record.Handed = true, time.Time{} // an earlier handover would mark the allowance as used up
	return t.save(id, record)
}

// HandOver makes a thread GPT's, for a command. An adapter that is running sees that at the thread's next request.
func (t *Threads) HandOver(id string) error {
	record, _ := t.Record(id)
	return t.save(id, Record{Model: record.Model, Handed: time.Now()})
}

// AnyRecord reports whether the adapter has served a routed thread in this home.
func (t *Threads) AnyRecord() bool {
	unsaved := t.unsaved.Len()
	entries, err := os.ReadDir(t.dir())
	return unsaved+len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// Resolve returns the id of the one thread whose id begins with prefix. It also looks among others.
func (t *Threads) Resolve(prefix string, others ...string) (string, error) {
	matches := map[string]bool{}
	consider := func(id string) {
		if prefix != "" && ValidID(id) && len(id) >= len(prefix) && strings.EqualFold(id[:len(prefix)], prefix) {
			matches[id] = true
		}
	}
	for _, id := range others {
		consider(id)
	}
	for file := range Files(t.home) {
		consider(file.Thread)
	}
	entries, _ := os.ReadDir(t.dir()) // most threads have a session file too
	for _, entry := range entries {
		consider(strings.TrimSuffix(entry.Name(), ".json"))
	}
	switch ids := slices.Collect(maps.Keys(matches)); {
	case matches[prefix]:
		return prefix, nil
	case len(ids) == 1:
		return ids[0], nil
	case len(ids) > 1:
		return "", fmt.Errorf("%d threads have an id that begins with %q; give more of it", len(ids), prefix)
	}
	return "", fmt.Errorf(`no thread has the id %.100q; "codex-adapter threads" lists the recent ones`, prefix)
}
