package safefile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, path, content string, perm fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if string(data) != content || runtime.GOOS != "windows" && info.Mode().Perm() != perm {
		t.Errorf("%s holds %q with mode %v, want %q with %v", path, data, info.Mode(), content, perm)
	}
}

func TestWriteKeepsTheMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	must(t, Write(path, []byte("one"), 0o600))
	expect(t, path, "one", 0o600)
	must(t, os.Chmod(path, 0o664))
	must(t, Write(path, []byte("two"), 0o600))
	expect(t, path, "two", 0o664)
}

func TestWriteKeepsLinks(t *testing.T) {
	dir := t.TempDir()
	link, loop := filepath.Join(dir, "link"), filepath.Join(dir, "loop")
	if err := os.Symlink("target", link); err != nil {
		t.Skip(err)
	}
	for _, content := range []string{"the target is missing", "the target exists"} {
		must(t, Write(link, []byte(content), 0o600))
		expect(t, filepath.Join(dir, "target"), content, 0o600)
	}
	must(t, os.Symlink("loop", loop))
	if Write(loop, nil, 0o600) == nil {
		t.Error("a link to itself was written")
	}
}

func TestDraftsDoNotPileUp(t *testing.T) {
	dir := t.TempDir()
	abandoned, busy := filepath.Join(dir, draftPrefix+"A"), filepath.Join(dir, draftPrefix+"B")
	must(t, os.WriteFile(abandoned, nil, 0o600))
	must(t, os.WriteFile(busy, nil, 0o600))
	must(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-time.Minute)))
	must(t, Write(filepath.Join(dir, "file"), nil, 0o600))
	must(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	if Write(filepath.Join(dir, "folder"), nil, 0o600) == nil {
		t.Error("a folder was replaced")
	}
	if drafts, _ := filepath.Glob(filepath.Join(dir, ".*")); len(drafts) != 1 || drafts[0] != busy {
		t.Errorf("drafts left: %v, want only the busy writer's", drafts)
	}
}

func TestOnlyTheFirstWriteListsAFolder(t *testing.T) {
	dir := t.TempDir()
	must(t, Write(filepath.Join(dir, "first"), nil, 0o600))
	abandoned := filepath.Join(dir, draftPrefix+"A")
	must(t, os.WriteFile(abandoned, nil, 0o600))
	must(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-time.Minute)))
	must(t, Write(filepath.Join(dir, "second"), nil, 0o600))
	if _, err := os.Stat(abandoned); err != nil {
		t.Errorf("the second write swept the folder again: %v", err)
	}
}

func TestReadersSeeOnlyWholeFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	const size = 1 << 20
	must(t, Write(path, make([]byte, size), 0o600))
	var writers sync.WaitGroup
	for letter := range byte(8) {
		writers.Go(func() {
			if err := Write(path, bytes.Repeat([]byte{letter}, size), 0o600); err != nil {
				t.Error(err)
			}
			if data, _ := os.ReadFile(path); len(data) != size || bytes.Count(data, data[:1]) != size {
				t.Errorf("read a partial or mixed file of %d bytes", len(data))
			}
		})
	}
	writers.Wait()
}

func TestLockSerialisesEdits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	var editors sync.WaitGroup
	for range 8 {
		editors.Go(func() {
			unlock, err := Lock(path)
			if err != nil {
				t.Error(err)
				return
			}
			defer unlock()
			data, _ := os.ReadFile(path)
			if err := Write(path, append(data, 'x'), 0o600); err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	expect(t, path, strings.Repeat("x", 8), 0o600)
}

func TestSwapLeavesAnotherProgramsWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, Swap(path, nil, []byte("theirs")))
	if err := Swap(path, []byte("stale"), []byte("ours")); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
	expect(t, path, "theirs", 0o600)
}
