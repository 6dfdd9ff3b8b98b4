// Package workspace reads the files that a thread's model is about to edit. It never writes.
//
// It reads only what Codex would let the model read: a regular file inside the workspace roots that the request
// names, after symbolic links, which the thread's permission profile does not deny. In doubt it refuses.
package workspace

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// MaxFileSize is the largest file that is read.
const MaxFileSize = 16 << 20

// These are the reasons not to read a file that exists.
var (
	ErrOutside   = errors.New("it is outside the workspace")
	ErrIrregular = errors.New("it is not a regular file")
	ErrTooLarge  = fmt.Errorf("it is larger than %d MiB", MaxFileSize>>20)
)

// After these, it is not known whether the file exists.
var (
	errUnknown = errors.New("the request names no workspace on the adapter's machine")
	errDenied  = errors.New("the permission profile denies reading it")
)

// Workspace is the part of the disk that one request may read.
type Workspace struct {
	environment func() environment
}

// Of returns a request's workspace. It costs nothing until a file is wanted.
func Of(request *turn.Request) *Workspace {
	return &Workspace{sync.OnceValue(func() environment { return readEnvironment(request.Items) })}
}

// environment is what Codex's <environment_context> messages say.
type environment struct {
	Directory  string      `xml:"cwd"`
	Shell      string      `xml:"shell"`
	Several    *struct{}   `xml:"environments"` // the thread works on other machines too
	Filesystem *filesystem `xml:"filesystem"`
}

type filesystem struct {
	Roots   []string `xml:"workspace_roots>root"`
	Profile profile  `xml:"permission_profile>file_system"`
}

// readEnvironment follows the messages in order, since a later one holds only what has changed.
func readEnvironment(items []turn.Item) (current environment) {
	for i := range items {
		if items[i].Role != turn.RoleUser {
			continue
		}
		for _, part := range items[i].Parts {
			// A sub-agent's task has the label of typed text. A model wrote it, so it may not name a workspace.
			if part.Label == codexwords.LabelUserText || !bytes.HasPrefix(part.Text, []byte(codexwords.TagEnvironment)) {
				continue
			}
			var update environment
			if err := xml.Unmarshal(part.Text.Decode(), &update); err != nil || update.Several != nil {
				current = environment{}
				continue
			}
			if update.Directory != "" {
				current.Directory = update.Directory
			}
			if update.Shell != "" {
				current.Shell = update.Shell
			}
			if update.Filesystem != nil {
				current.Filesystem = update.Filesystem
			}
		}
	}
	return current
}

// Shell returns the name of the shell in which Codex runs a thread's commands, or "" if the thread does not say.
func Shell(items []turn.Item) string { return readEnvironment(items).Shell }

// Directory returns where Codex works, or "" if the request does not say.
func (w *Workspace) Directory() string { return w.environment().Directory }

// Resolve returns the one name that a file has however a model spells its path. The file need not exist.
func (w *Workspace) Resolve(path string) string { return resolve(w.absolute(path)) }

func (w *Workspace) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(w.environment().Directory, path)
}

// resolve follows the symbolic links in as much of a path as exists.
func resolve(path string) string {
	const maxPathSize = 4096
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path && len(path) <= maxPathSize {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// Read returns a file's bytes. The error is fs.ErrNotExist only for a file that the profile lets the model read.
func (w *Workspace) Read(path string) ([]byte, error) {
	env := w.environment()
	if !filepath.IsAbs(env.Directory) || env.Filesystem == nil {
		return nil, errUnknown
	}
	if _, err := os.Stat(env.Directory); err != nil {
		return nil, errUnknown
	}
	written := w.absolute(path)
	resolved := resolve(written)
	i := slices.IndexFunc(env.Filesystem.Roots, func(root string) bool { return within(resolved, resolve(root)) })
	if i < 0 {
		return nil, whyNotOutside(env.Filesystem.Profile, resolved, written)
	}
	root := env.Filesystem.Roots[i]
	inside, err := filepath.Rel(resolve(root), resolved)
	if err != nil {
		return nil, errUnknown
	}
	// The profile may know the file by any of these names.
	if !env.Filesystem.Profile.allows(resolved, written, filepath.Join(root, inside)) {
		return nil, errDenied
	}
	data, err := readInside(root, inside)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // the caller names the file
	}
	return data, err
}

// whyNotOutside returns the error for a path outside the roots. Such a file is never opened. Where the profile lets
// the model read, the error tells whether the file exists, so that a new one can be written there.
func whyNotOutside(p profile, resolved, written string) error {
	if !p.allows(resolved, written) {
		return errDenied
	}
	switch info, err := os.Lstat(resolved); {
	case errors.Is(err, fs.ErrNotExist):
		return fs.ErrNotExist
	case err == nil && !info.Mode().IsRegular():
		return ErrIrregular
	}
	return ErrOutside
}

// readInside reads through an os.Root, so that a link which appears after the checks cannot lead out.
func readInside(directory, name string) ([]byte, error) {
	root, err := os.OpenRoot(directory)
	if err != nil {
		return nil, errUnknown
	}
	defer root.Close()
	info, err := root.Lstat(name) // before opening, which would wait for ever on a named pipe
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, ErrIrregular
	case info.Size() > MaxFileSize:
		return nil, ErrTooLarge
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, MaxFileSize+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxFileSize {
		return nil, ErrTooLarge
	}
	return data.Bytes(), nil
}

func within(path, directory string) bool {
	inside, err := filepath.Rel(directory, path)
	return err == nil && filepath.IsLocal(inside)
}
