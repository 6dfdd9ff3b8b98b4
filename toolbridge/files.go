package toolbridge

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"codex-adapter/internal/turn"
	"codex-adapter/internal/workspace"
	"codex-adapter/toolbridge/diff"
)

// Files reads the thread's workspace, so that an edit can be placed. Paths are as the model wrote them.
type Files interface {
	// Resolve returns the same name for every spelling of one file's path.
	Resolve(path string) string

	// Read returns fs.ErrNotExist only if the file is known to be missing, and one of package workspace's exported
	// errors if it is known to exist. After any other error, either may be true.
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
	size    int                  // of the edited files; past maxDraftBytes, none is kept
	stale   map[string]bool      // the files whose outcome only Codex knows, by resolved name in lower case
	unknown bool                 // a call could have changed any file

	calls  int                     // of the answer, so far
	joined map[string]*joinedEdits // by resolved name
}

func (d *drafts) resolve(path string) string {
	if d.disk == nil {
		return filepath.Clean(path)
	}
	return d.disk.Resolve(path)
}

// read returns a file as the next call will find it.
func (d *drafts) read(path string) (diff.File, error) {
	if d.unknown {
		return diff.File{}, errStale
	}
	return d.lastKnown(path)
}

// toReplace returns a file whose whole text is about to be replaced. The patch quotes that text, so Codex refuses it if
// a command changes the file first. But no patch can require that a file is still missing.
func (d *drafts) toReplace(path string) (diff.File, error) {
	file, err := d.lastKnown(path)
	if d.unknown && mayBeNew(err) {
		return diff.File{}, errStale
	}
	return file, err
}

// lastKnown returns a file as the next call will find it unless a command changes it first.
func (d *drafts) lastKnown(path string) (diff.File, error) {
	name := d.resolve(path)
	if d.size > maxDraftBytes || d.stale[strings.ToLower(name)] {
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
	data, err := d.fetch(path)
	if err != nil {
		return diff.File{}, err
	}
	file, err := diff.Parse(data)
	if err != nil {
		return diff.File{}, unpatchable{err}
	}
	return file, nil
}

// fetch returns a file's bytes from the disk, or from the thread if the adapter may not read the file.
func (d *drafts) fetch(path string) (string, error) {
	data, err := []byte(nil), errNoFiles
	if d.disk != nil {
		data, err = d.disk.Read(path)
	}
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return string(data), err
	case errors.Is(err, workspace.ErrIrregular) || errors.Is(err, workspace.ErrTooLarge):
		return "", unpatchable{err}
	}
	if text, ok := d.printed(path); ok {
		return text, nil
	}
	return "", unseen{err}
}

// unpatchable is why Codex's patch tool cannot safely change a file that exists.
type unpatchable struct{ error }

func (e unpatchable) Unwrap() error { return e.error }

// unseen is why the adapter may not read a file that Codex perhaps can.
type unseen struct{ error }

func (e unseen) Unwrap() error { return e.error }

func isUnseen(err error) bool {
	_, ok := errors.AsType[unseen](err)
	return ok
}

// mayBeNew reports whether an error in reading a file leaves it possible that the file does not exist.
func mayBeNew(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || isUnseen(err) && !errors.Is(err, workspace.ErrOutside)
}

// write notes what a call will leave in a file.
func (d *drafts) write(path string, file diff.File) {
	name := d.resolve(path)
	if d.size += len(file.Text) - len(d.edited[name].Text); d.size > maxDraftBytes {
		d.edited = nil
		return
	}
	if d.edited == nil {
		d.edited = map[string]diff.File{}
	}
	d.edited[name] = file
}

// settle notes what Codex will have made of a file once its patch is applied, for a later patch to build on.
func (d *drafts) settle(path string) {
	file, kept := d.edited[d.resolve(path)]
	switch {
	case !kept:
	case file.Mixed(): // the record of which lines end in which way counts them as they were before the patch
		d.forget(path)
	default:
		file.CRLF = file.CRLF && file.WithBOM() != ""
		d.write(path, file.Terminated())
	}
}

// forget notes that only Codex will know what has become of a file.
func (d *drafts) forget(path string) {
	if d.stale == nil {
		d.stale = map[string]bool{}
	}
	d.stale[strings.ToLower(d.resolve(path))] = true
}

// unreadable tells the model why a file's text is not known, and the way on.
func unreadable(path string, err error) *Slip {
	switch {
	case errors.Is(err, errStale):
		return slipf(slipEditStale, "Nothing was changed: an earlier call of this answer may change %s. Look at that call's result, then send this one again.", path)
	case errors.Is(err, fs.ErrNotExist):
		return slipf(slipEditNoFile, "Nothing was changed: %s does not exist. Check the path, which is relative to the working directory.", path)
	case isUnseen(err):
		return slipf(slipEditUnreadable, "Nothing was changed: the edit cannot be checked against %s, because %v. "+
			"Run exactly the command `%s`, and then send this call again, with no other call in between. "+
			"If that command cannot show the whole file, change the file with a command instead.", path, err, printCommand(path))
	}
	return slipf(slipEditUnreadable, "Nothing was changed: %s cannot be patched, because %v. Change it with a command.", path, err)
}

// readers are the programs that cannot create or change a regular file, whatever their arguments.
var readers = []string{"cat", "ls", "pwd", "head", "tail", "wc", "grep", "nl", "echo", "stat", "diff", "mkdir"}

// onlyReads reports whether a command certainly leaves all files as they are.
func onlyReads(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	return slices.Contains(readers, program) && !strings.ContainsAny(command, ";&|<>`$(){}\n\r")
}
