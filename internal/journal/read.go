package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"codex-adapter/internal/logfile"
)

// Latest is the id that Find takes for the newest request.
const Latest = "latest"

// ErrNotFound means that the journal has no such request.
var ErrNotFound = errors.New("the journal has no such request")

// Newest returns the last n requests, newest first. n is at least 1.
func Newest(dir string, n int) ([]Record, error) {
	records := []Record{}
	err := scan(dir, "", func(record Record) bool {
		records = append(records, record)
		return len(records) < n
	})
	return records, err
}

// Matching returns the last n requests that pass the filter, newest first.
func Matching(dir string, f Filter, n int) ([]Record, error) {
	if f == (Filter{}) {
		return Newest(dir, n) // which reads only the journal's end
	}
	h, err := Read(dir)
	return h.Page(f, "", 0, n).Requests, err
}

// Find returns the newest request whose id begins with id.
func Find(dir, id string) (found Record, err error) {
	if id == Latest {
		id = ""
	}
	missing := ErrNotFound
	err = scan(dir, id, func(record Record) bool {
		found, missing = record, nil
		return false
	})
	return found, cmp.Or(err, missing)
}

// scan visits the requests whose ids begin with prefix, newest first, until visit returns false.
// It passes over lines that are torn, or in a format newer than this program.
func scan(dir, prefix string, visit func(Record) bool) error {
	mark := []byte(`"id":"` + prefix) // lines without this need not be decoded
	visitLine := func(text []byte) bool {
		if !bytes.Contains(text, mark) {
			return true
		}
		var stored line
		if json.Unmarshal(text, &stored) != nil || stored.Version != formatVersion || !strings.HasPrefix(stored.ID, prefix) {
			return true
		}
		return visit(stored.Record)
	}
	var newer fs.FileInfo
	for _, name := range []string{currentFile, logfile.Previous(currentFile)} {
		file, err := os.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil || os.SameFile(info, newer) { // they are the same if it was rotated while we read it
			return err
		}
		if more, err := eachLineBackward(file, info.Size(), visitLine); !more {
			return err
		}
		newer = info
	}
	return nil
}

func eachLineBackward(file *os.File, end int64, visit func(text []byte) bool) (more bool, err error) {
	buffer := make([]byte, 64<<10)
	for end > 0 {
		start := max(0, end-int64(len(buffer)))
		chunk := buffer[:end-start]
		if _, err := file.ReadAt(chunk, start); err != nil {
			return false, err
		}
		end = start
		// The chunk's first line may have begun before it, so the next chunk ends with that line.
		// A line that fills a whole chunk is too long to be a record.
		if head, rest, ok := bytes.Cut(chunk, []byte("\n")); start > 0 && ok {
			end, chunk = start+int64(len(head)), rest
		}
		for len(chunk) > 0 {
			cut := bytes.LastIndexByte(chunk, '\n')
			if !visit(chunk[cut+1:]) {
				return false, nil
			}
			chunk = chunk[:max(cut, 0)]
		}
	}
	return true, nil
}
