// Package safefile replaces files so that a crash or a full disk leaves either the old content or the new.
package safefile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// patience is far longer than any write takes. A lock that is held for longer counts as stuck, and a temporary
// file that is older counts as left behind by a killed writer.
const patience = 10 * time.Second

// draftPrefix begins the name of every file that is still being written.
const draftPrefix = ".codex-adapter-draft-"

// ErrChanged means that another program wrote the file during an edit.
var ErrChanged = errors.New("another program changed it meanwhile; try again")

// Read returns a file's content, which is nil only if the file does not exist.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Write replaces the file at path with data. A symbolic link stays, and its target is written.
// An existing file keeps its mode, and a new one gets perm. Missing folders are made owner-only.
func Write(path string, data []byte, perm fs.FileMode) error {
	return replace(path, data, perm, func() error { return nil })
}

// Update is Write, unless the file already holds data.
func Update(path string, data []byte, perm fs.FileMode) error {
	if Holds(path, data) {
		return nil
	}
	return Write(path, data, perm)
}

// Holds reports whether the file exists and has exactly this content.
func Holds(path string, data []byte) bool {
	now, err := os.ReadFile(path)
	return err == nil && bytes.Equal(now, data)
}

// Stamp changes whenever one of the files does, and costs no read.
func Stamp(paths ...string) (s string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			s += fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano())
		}
		s += ";"
	}
	return s
}

// Swap is Write for an owner-only file that is also edited by programs that do not take our lock.
// It returns ErrChanged unless, at the last moment, the file still holds old.
func Swap(path string, old, data []byte) error {
	return replace(path, data, 0o600, func() error {
		now, err := Read(path)
		if err == nil && !bytes.Equal(now, old) {
			return ErrChanged
		}
		return err
	})
}

// Shrink is Swap that also works on a full disk, if data is no longer than old. It then writes in place, and pads with
// blank lines until the file is cut, so that a text file is valid after a crash between the two.
func Shrink(path string, old, data []byte) error {
	err := Swap(path, old, data)
	full := slices.ContainsFunc(diskFull, func(cause error) bool { return errors.Is(err, cause) })
	if !full || len(data) > len(old) || !Holds(path, old) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(slices.Concat(data, bytes.Repeat([]byte{'\n'}, len(old)-len(data))))
	return cmp.Or(err, file.Truncate(int64(len(data))), file.Close())
}

// ClearFolder removes a folder that stands where a file of the adapter's own belongs.
func ClearFolder(path string) {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // the write that follows reports a failure
	}
}

func replace(name string, data []byte, perm fs.FileMode, ready func() error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("writing %s: %w", name, err)
		}
	}()
	path, err := Follow(name)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	sweep(dir)

	draft, err := os.CreateTemp(dir, draftPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := cmp.Or(err, draft.Chmod(perm), draft.Sync(), draft.Close(), ready()); err != nil {
		return err
	}
	// Windows refuses to replace a file that another program is reading.
	for try := 0; ; try++ {
		if err := os.Rename(draft.Name(), path); err == nil || runtime.GOOS != "windows" || try == 20 {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Follow resolves symbolic links. Unlike filepath.EvalSymlinks it accepts one whose target does not exist yet.
func Follow(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil // a new file
	}
	if filepath.IsAbs(target) {
		return Follow(target)
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	return Follow(filepath.Join(dir, target))
}

// swept holds the folders that this process has swept.
var swept sync.Map

// sweep removes the drafts that killed writers left behind. It lists each folder only once, or writing all the files
// of a folder would take quadratic time.
func sweep(dir string) {
	if _, done := swept.LoadOrStore(dir, true); done {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), draftPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > patience {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Lock keeps out all others who lock the same path, in this process too, until unlock is called or the process ends.
// The lock is on path + ".lock", because Write replaces the file at path, and a lock on that would be lost.
func Lock(path string) (unlock func(), err error) { return lockWithin(path, patience) }

// LockIfAble is Lock for work that must not be held up: it goes on without a lock that is stuck or cannot be made.
func LockIfAble(path string) (unlock func()) {
	unlock, err := lockWithin(path, patience/2)
	if err != nil {
		return func() {}
	}
	return unlock
}

func lockWithin(path string, limit time.Duration) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	lock := flock.New(path + ".lock")
	switch _, err := lock.TryLockContext(ctx, 10*time.Millisecond); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("another codex-adapter command holds %s; let it finish, then try again", lock.Path())
	case err != nil:
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}
