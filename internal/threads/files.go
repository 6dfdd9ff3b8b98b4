package threads

import (
	"bufio"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/settings"
)

// maxLine bounds one line of a session file. A compaction's line holds a whole history, images included.
const maxLine = 256 << 20

// File is one of Codex's session files: rollout-TIME-THREAD.jsonl, which Codex may compress once it is old.
// A thread that was reverted goes on in a new file, rollout-TIME-THREAD_PART.jsonl.
type File struct {
	Path   string
	Thread string
	part   string // the id by which other files refer to this one
}

func parseFileName(dir, name string) (File, bool) {
	const idsAt = len(codexwords.SessionPrefix + "2006-01-02T15-04-05-")
	stem, isLog := strings.CutSuffix(strings.TrimSuffix(name, ".zst"), codexwords.SessionSuffix)
	if !isLog || !strings.HasPrefix(stem, codexwords.SessionPrefix) || len(stem) <= idsAt {
		return File{}, false
	}
	thread, part, reverted := strings.Cut(stem[idsAt:], "_")
	if !reverted {
		part = thread
	}
	return File{dir + string(filepath.Separator) + name, thread, part}, true
}

// FileAt returns the session file that a path names.
func FileAt(path string) (File, bool) {
	cut := strings.LastIndexAny(path, `/\`) // Codex may run in WSL, and the adapter on Windows
	return parseFileName(path[:max(cut, 0)], path[cut+1:])
}

// Files yields the home's session files, the last begun first, and then the archived ones.
func Files(home settings.Home) iter.Seq[File] { return filesSince(home, "") }

// Recent returns the n session files that were written last, newest first.
func Recent(home settings.Home, n int) []File {
	files := slices.Collect(Files(home))
	changed := make(map[string]time.Time, len(files))
	for _, file := range files {
		if info, err := os.Stat(file.Path); err == nil {
			changed[file.Path] = info.ModTime()
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return changed[b.Path].Compare(changed[a.Path]) })
	return files[:min(len(files), n)]
}

// InUse returns the session files of the threads that Codex has open, and the few that it wrote last.
func InUse(home settings.Home) (files []File) {
	const lastWritten = 8 // in case Codex keeps no locks
	locks, _ := os.ReadDir(filepath.Join(string(home), codexwords.LocksFolder))
	for i, file := range Recent(home, math.MaxInt) {
		if i < lastWritten || slices.ContainsFunc(locks, func(lock os.DirEntry) bool { return strings.HasPrefix(lock.Name(), file.Thread) }) {
			files = append(files, file)
		}
	}
	return files
}

// filesSince leaves out the folders of the days before day, which is like "2026/01/31".
func filesSince(home settings.Home, day string) iter.Seq[File] {
	return func(yield func(File) bool) {
		_ = walk(filepath.Join(string(home), codexwords.SessionsFolder), day, yield) &&
			walk(filepath.Join(string(home), codexwords.ArchiveFolder), "", yield)
	}
}

func walk(dir, since string, yield func(File) bool) (more bool) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read holds nothing that Codex could resume
	oldest, within, _ := strings.Cut(since, "/")
	for _, entry := range slices.Backward(entries) {
		more, name := true, entry.Name()
		switch file, ok := parseFileName(dir, name); {
		case ok:
			more = yield(file)
		case !entry.IsDir() && entry.Type() != os.ModeSymlink || strings.Trim(name, "0123456789") != "":
		case name == oldest:
			more = walk(filepath.Join(dir, name), within, yield)
		case name > oldest:
			more = walk(filepath.Join(dir, name), "", yield)
		}
		if !more {
			return false
		}
	}
	return true
}

// FindFile returns the newest file of a thread.
func FindFile(home settings.Home, thread string) (File, bool) {
	return firstFile(home, thread, func(file File) bool { return file.Thread == thread })
}

// FindPart returns the file that another one continues.
func FindPart(home settings.Home, part string) (File, bool) {
	return firstFile(home, part, func(file File) bool { return file.part == part })
}

func firstFile(home settings.Home, id string, matches func(File) bool) (File, bool) {
	for file := range filesSince(home, dayBefore(id)) {
		if matches(file) {
			return file, true
		}
	}
	return File{}, false
}

// MadeAt returns the time with which a version 7 UUID begins. It is zero for any other id.
func MadeAt(id string) time.Time {
	if len(id) != 36 || id[14] != '7' {
		return time.Time{}
	}
	ms, _ := strconv.ParseInt(id[:8]+id[9:13], 16, 64) // a bad id counts as very old
	return time.UnixMilli(ms)
}

// dayBefore returns the day before an id was made, which allows for any time zone. It is "" if the id does not tell.
func dayBefore(id string) string {
	made := MadeAt(id)
	if made.IsZero() {
		return ""
	}
	return made.UTC().AddDate(0, 0, -1).Format("2006/01/02")
}

// LockedAt returns when the lock was made that Codex holds on an open thread. It is zero if there is no such lock.
func LockedAt(home settings.Home, id string) time.Time {
	if !ValidID(id) {
		return time.Time{}
	}
	lock, err := os.Stat(filepath.Join(string(home), codexwords.LocksFolder, id+".lock"))
	if err != nil {
		return time.Time{}
	}
	return lock.ModTime()
}

// Compressed reports whether the file is packed with zstd.
func (f File) Compressed() bool { return strings.HasSuffix(f.Path, ".zst") }

// EachLine visits the lines within the file's first limit bytes, until visit returns false.
func (f File) EachLine(limit int64, visit func(line []byte) bool) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	var text io.Reader = file
	if f.Compressed() {
		plain, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer plain.Close()
		text = plain
	}
	lines := bufio.NewScanner(io.LimitReader(text, limit))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	for lines.Scan() && visit(lines.Bytes()) {
	}
	return lines.Err()
}
