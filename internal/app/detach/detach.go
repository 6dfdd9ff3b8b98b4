// Package detach makes threads resumable with plain Codex, on GPT.
//
// survey.go finds the threads. Two things tie a thread to the adapter: envelopes in its history, which OpenAI
// refuses, and the routed model or the provider on which Codex resumes it. rewrite.go changes both in the session
// files, and index.go has Codex read them again. Either step can be repeated, so a run that was killed is finished
// by the next.
package detach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"codex-adapter/catalog"
	"codex-adapter/internal/codex"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/threads"
)

// Detacher detaches the threads of one home. The caller must close it.
type Detacher struct {
	home     settings.Home
	settings settings.Settings
	models   *catalog.Catalog
	records  *threads.Threads
	files    *threads.Index
	surveys  map[stretch]survey

	// These are set when the first thread needs them.
	codex *codex.AppServer
	gpt   string
}

// New returns a Detacher. It changes nothing yet.
func New(home settings.Home, s settings.Settings) *Detacher {
	models := catalog.Open(home, s, nil)
	return &Detacher{
		home: home, settings: s, models: models,
		records: threads.Open(home, models.Native), files: threads.NewIndex(home), surveys: map[stretch]survey{},
	}
}

// Backups is the folder that holds session files as they were before.
func Backups(home settings.Home) string { return home.File("detached") }

// Count returns how many threads need detaching. It gives up after two seconds, and then there may be more.
func Count(home settings.Home, s settings.Settings) (n int, complete bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return len(New(home, s).Attached(ctx)), ctx.Err() == nil
}

// Thread is a thread that may be detached.
type Thread struct {
	ID string

	// Detach sets these.
	Changed bool  // the thread needed detaching
	Err     error // why it is not detached

	file     threads.File
	searched bool // a search of Codex's has found it since its file was edited
}

// Attached returns the threads that the adapter served and that still need it, oldest first.
func (d *Detacher) Attached(ctx context.Context) (attached []*Thread) {
	for _, file := range slices.Backward(d.files.Newest) {
		if ctx.Err() != nil {
			break
		}
		// A file that cannot be read to its end is listed if its start shows the need, and Detach then says why not.
		if parts, _ := d.history(file); d.isAttached(parts) && d.wasServed(parts) {
			attached = append(attached, &Thread{ID: file.Thread, file: file})
		}
	}
	return attached
}

// Find returns the thread with this id. It refuses one that needs some other tool, and not the adapter.
func (d *Detacher) Find(id string) (*Thread, error) {
	file, found := d.files.File(id)
	if !found {
		return nil, fmt.Errorf("this Codex home has no session file for thread %s", id)
	}
	if parts, err := d.history(file); err == nil && d.isAttached(parts) && !d.wasServed(parts) {
		return nil, fmt.Errorf("thread %s uses %.80s, but the adapter never served it, so nothing was changed; "+
			"to move it to GPT, resume it and pick a model with /model", id, parts[0].model)
	}
	return &Thread{ID: id, file: file}, nil
}

// Title returns a thread's title, as Codex shows it.
func (d *Detacher) Title(thread *Thread) string { return d.files.Title(thread.ID) }

// Detach detaches the threads, and notes the outcome in each. It edits all session files first, so that Codex can
// then read them again in one pass.
func (d *Detacher) Detach(ctx context.Context, all ...*Thread) {
	var moved []*Thread
	for _, thread := range all {
		var tied bool
		if tied, thread.Err = d.release(ctx, thread); tied && thread.Err == nil {
			moved = append(moved, thread)
		}
	}
	d.reindex(moved)
}

// release edits a thread's files and its record. It reports whether the thread was moved to GPT, which Codex's index
// has yet to follow.
func (d *Detacher) release(ctx context.Context, thread *Thread) (tied bool, err error) {
	if ctx.Err() != nil {
		return false, errors.New("the command was interrupted; run it again")
	}
	clear(d.surveys) // an earlier thread may have shared a file with this one
	parts, err := d.history(thread.file)
	if err != nil {
		return false, err
	}
	if tied = d.isTied(parts[0]); tied {
		if err := d.startCodex(ctx); err != nil { // first, so that nothing changes if Codex is missing
			return false, err
		}
	}
	if d.isAttached(parts) {
		if err := d.rewrite(parts, tied); err != nil {
			return false, err
		}
	} else if !d.records.Privacy(thread.ID, "").Routed() {
		return false, nil // plain Codex can resume it as it is, and no adapter is keeping it from GPT
	}
	thread.Changed = true
	return tied, d.records.HandOver(thread.ID) // an adapter that still runs then lets it through
}

// Close ends the Codex that Detach may have started.
func (d *Detacher) Close() {
	if d.codex != nil {
		d.codex.Close()
	}
}
