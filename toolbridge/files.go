package toolbridge

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge/diff"
)

// Files reads the thread's workspace, so that an edit can be placed. Paths are as the model wrote them.
type Files interface {
	// Resolve returns the same name for every spelling of one file's path.
	Resolve(path string) string

	// Read returns fs.ErrNotExist only if the file is known to be missing.
	Read(path string) ([]byte, error)
}

// maxDraftBytes bounds the edited files that are held during one answer.
const maxDraftBytes = 64 << 20

var (
	errNoFiles = errors.New("the adapter may not read files for this caller")
	errStale   = errors.New("an earlier call of this answer may change it")
)

// drafts knows what each file will hold when Codex reaches the next call of the answer. Codex has run none of the
// calls yet, so the disk is behind.
type drafts struct {
	disk    Files
	history []turn.Item
	edited  map[string]diff.File // by resolved name
	size    int
	patched []string        // the paths that patches name, whose outcome only Codex knows
	stale   map[string]bool // the same once they are resolved, by name in lower case
	unknown bool            // a call could have changed any file

	calls  int                     // of the answer, so far
	joined map[string]*joinedEdits // by resolved name
}

// read returns a file as the next call will find it.
func (d *drafts) read(path string) (diff.File, error) {
	if d.disk == nil {
		return diff.File{}, errNoFiles
	}
	if d.stale == nil {
		d.stale = map[string]bool{}
	}
	for _, other := range d.patched { // only now, since most answers have no later edit
		d.stale[strings.ToLower(d.disk.Resolve(other))] = true
	}
	d.patched = nil
	name := d.disk.Resolve(path)
	if d.unknown || d.stale[strings.ToLower(name)] {
		return diff.File{}, errStale
	}
	if file, ok := d.edited[name]; ok {
		return file, nil
	}
	for other := range d.edited {
		if strings.EqualFold(other, name) { // many file systems take the two for one
			return diff.File{}, errStale
		}
	}
	return d.readDisk(path)
}

func (d *drafts) readDisk(path string) (diff.File, error) {
	if d.disk == nil {
		return diff.File{}, errNoFiles
	}
	data, err := d.disk.Read(path)
	if err != nil {
		return diff.File{}, err
	}
	file, err := diff.Parse(string(data))
	if err != nil {
		return diff.File{}, notText{err}
	}
	return file, nil
}

// notText is why Codex's patch tool cannot change a file that could be read.
type notText struct{ error }

func (d *drafts) isEdited(path string) bool {
	_, edited := d.edited[d.disk.Resolve(path)]
	return edited
}

// write notes what a call will leave in a file.
func (d *drafts) write(path string, file diff.File) {
	if d.disk == nil {
		return
	}
	name := d.disk.Resolve(path)
	if d.size += len(file.Text) - len(d.edited[name].Text); d.size > maxDraftBytes {
		d.edited, d.unknown = nil, true
		return
	}
	if d.edited == nil {
		d.edited = map[string]diff.File{}
	}
	d.edited[name] = file
}

// unreadable tells the model why a file's text is not known, and the way on.
func unreadable(path string, err error) *Slip {
	_, isNotText := errors.AsType[notText](err)
	switch {
	case errors.Is(err, errStale):
		return slipf(slipEditStale, "Nothing was changed: an earlier call of this answer may change %s. Look at that call's result, then send this one again.", path)
	case errors.Is(err, fs.ErrNotExist):
		return slipf(slipEditNoFile, "Nothing was changed: %s does not exist. Check the path, which is relative to the working directory.", path)
	case isNotText:
		return slipf(slipEditUnreadable, "Nothing was changed: %s cannot be patched, because %v. Change it with a command.", path, err)
	}
	return slipf(slipEditUnreadable, "Nothing was changed: the place in %s cannot be checked, because %v. Use apply_patch without line numbers. %s", path, err, patchReminder)
}

// readers are the programs that cannot change a file, whatever their arguments.
var readers = []string{"cat", "ls", "pwd", "head", "tail", "wc", "grep", "nl", "echo", "stat", "diff"}

// onlyReads reports whether a command certainly leaves all files as they are.
func onlyReads(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	return slices.Contains(readers, program) && !strings.ContainsAny(command, ";&|<>`$(){}\n\r")
}
