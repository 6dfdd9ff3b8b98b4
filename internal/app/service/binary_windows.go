package service

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"codex-adapter/internal/safefile"
)

// Windows lets a program that is running be renamed, but neither replaced nor deleted. So such a file gets a name with
// this mark, and a later command deletes it once it is no longer running.
const retiredMark = ".retired-"

// retiredName is new each time, since several old programs may be draining at once.
func retiredName(path string) string { return path + retiredMark + rand.Text()[:8] }

// replaceBinary moves the old program away only once the new one is on disk, so that a full disk leaves one to start.
func replaceBinary(path string, program []byte) error {
	sweepRetired(filepath.Dir(path))
	draft, old := path+".new", retiredName(path)
	if err := safefile.Write(draft, program, 0o700); err != nil {
		return err
	}
	_ = os.Rename(path, old) // if it is still in the way, the next step says so
	err := patiently(func() error { return os.Rename(draft, path) })
	if err != nil {
		_ = os.Rename(old, path)
	}
	return err
}

func sweepRetired(dir string) {
	names, _ := fs.Glob(os.DirFS(dir), "codex-adapter*"+retiredMark+"*")
	for _, name := range names {
		_ = os.Remove(filepath.Join(dir, name))
	}
}

// removePrograms deletes a folder of programs. One that is still running after a moment, because it drains or is
// this very process, moves to the temporary folder.
func removePrograms(dir string) (err error) {
	sweepRetired(os.TempDir())
	if patiently(func() error { return removeOurs(dir) }) == nil {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(dir, entry.Name()), retiredName(filepath.Join(os.TempDir(), "codex-adapter"))))
	}
	if err != nil {
		return fmt.Errorf("a program in %s is still running; once its turns are done, run this command again, or delete that folder", dir)
	}
	return removeOurs(dir)
}

// patiently repeats a step that fails while a virus scanner, or a process that is just ending, has a file open.
func patiently(step func() error) error {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if err := step(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
