package threads

import (
	"cmp"
	"math"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/settings"
)

// Index lists a home's session files once, for a command that looks at many threads. It also reads what Codex knows
// about a thread for people to recognise it by. The adapter stores none of that.
type Index struct {
	// Newest has the newest file of each thread, in the order of Files.
	Newest []File

	byThread, byPart map[string]File
	titles           func() map[string]string
}

// NewIndex lists the session files of a home.
func NewIndex(home settings.Home) *Index {
	x := &Index{byThread: map[string]File{}, byPart: map[string]File{}}
	x.titles = sync.OnceValue(func() map[string]string { return readTitles(home) })
	for file := range Files(home) {
		if _, seen := x.byThread[file.Thread]; !seen {
			x.byThread[file.Thread], x.Newest = file, append(x.Newest, file)
		}
		if _, seen := x.byPart[file.part]; !seen {
			x.byPart[file.part] = file
		}
	}
	return x
}

// File returns the newest file of a thread.
func (x *Index) File(thread string) (File, bool) {
	file, found := x.byThread[thread]
	return file, found
}

// Part returns the file that another one continues.
func (x *Index) Part(part string) (File, bool) {
	file, found := x.byPart[part]
	return file, found
}

// Folder returns the folder in which a thread began, or "" if Codex has no file for it.
func (x *Index) Folder(thread string) string {
	return origin(x.byThread[thread]).Get(codexwords.MetaDirectory).Str
}

// Root returns the user's thread for which a sub-agent works, through any sub-agents between them.
// Any other thread is its own root.
func (x *Index) Root(thread string) string {
	for range MaxForks {
		meta := origin(x.byThread[thread])
		parent := meta.Get(codexwords.MetaParent).Str
		if parent == "" || !meta.Get(codexwords.MetaSubagent).Exists() {
			break
		}
		thread = strings.Clone(parent)
	}
	return thread
}

// Title returns what Codex's own list shows for a thread: its title, or else its first prompt, or else "".
// The text is the user's or a model's, and may be long.
func (x *Index) Title(thread string) string {
	if title := x.titles()[thread]; title != "" {
		return title
	}
	prompt := x.firstPrompt(x.byThread[thread], math.MaxInt64, 0)
	if i := strings.LastIndex(prompt, codexwords.EditorRequest); i >= 0 {
		prompt = prompt[i+len(codexwords.EditorRequest):]
	}
	return prompt
}

// firstPrompt looks in the history that a file continues, and then in the file's first limit bytes.
func (x *Index) firstPrompt(file File, limit int64, depth int) (prompt string) {
	meta := origin(file)
	if base, found := x.byPart[meta.Get(codexwords.MetaBaseThread).Str]; found && depth < MaxForks {
		prompt = x.firstPrompt(base, cmp.Or(meta.Get(codexwords.MetaBaseEnd).Int(), math.MaxInt64), depth+1)
	}
	if prompt != "" {
		return prompt
	}
	_ = file.EachLine(limit, func(line []byte) bool { // a thread that cannot be read is shown without a title
		if gjson.GetBytes(line, "type").Str == codexwords.LineEvent {
			if message, _ := readMessage(gjson.GetBytes(line, "payload")); message.ByUser {
				prompt = message.Text
			}
		}
		return prompt == ""
	})
	return prompt
}

// origin returns the payload of a file's first line. It is empty if the file cannot be read.
func origin(file File) (meta gjson.Result) {
	_ = file.EachLine(math.MaxInt64, func(line []byte) bool {
		meta = gjson.GetBytes(line, "payload")
		return false
	})
	return meta
}

func readTitles(home settings.Home) map[string]string {
	titles := map[string]string{}
	names := File{Path: filepath.Join(string(home), codexwords.NamesFile)}
	_ = names.EachLine(math.MaxInt64, func(line []byte) bool { // the file is missing until a thread gets a title
		if gjson.ValidBytes(line) {
			titles[gjson.GetBytes(line, codexwords.NamesThread).Str] = strings.TrimSpace(gjson.GetBytes(line, codexwords.NamesTitle).Str)
		}
		return true
	})
	return titles
}
