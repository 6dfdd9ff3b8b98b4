package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-adapter/internal/turn"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch makes a workspace, a folder beside it and a link to it, and returns the folder that holds them.
func scratch(t *testing.T) string {
	top := t.TempDir()
	for _, name := range []string{"work/a", "work/sub/a", "work/sub/x.env", "work/r&d/a", "work/large", "work-other/a"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(top, name), []byte(name), 0o600))
	}
	must(t, os.Truncate(filepath.Join(top, "work/large"), MaxFileSize+1))
	for link, target := range map[string]string{"link": "work", "work/in": "a", "work/out": "../work-other", "work/hidden": "sub/x.env", "work/dangling": "../absent"} {
		if err := os.Symlink(target, filepath.Join(top, link)); err != nil {
			t.Skip("this test needs symbolic links:", err)
		}
	}
	return top
}

func context(root, profile string) turn.Part {
	return turn.Part{Text: turn.Escape(fmt.Sprintf(`<environment_context><cwd>%s</cwd><filesystem><workspace_roots><root>%[1]s</root></workspace_roots>`+
		`<permission_profile>%s</permission_profile></filesystem></environment_context>`, root, strings.ReplaceAll(profile, "ROOT", root)))}
}

func of(parts ...turn.Part) *Workspace {
	return Of(&turn.Request{Items: []turn.Item{{Role: turn.RoleUser, Parts: parts}}})
}

const unrestricted = `<file_system type="unrestricted" />`

func TestOnlyWhatCodexAllowsIsRead(t *testing.T) {
	const profile = `<file_system type="restricted"><entry access="read"><special>:root</special></entry>` +
		`<entry access="deny"><glob>ROOT/**/*.env</glob></entry><entry access="deny"><path>ROOT/r&amp;d</path></entry></file_system>`
	top := scratch(t)
	for _, root := range []string{"work", "link"} {
		w := of(context(filepath.Join(top, root), profile))
		for path, want := range map[string]error{
			"a": nil, "in": nil, "sub/../a": nil, filepath.Join(top, "work/a"): nil, "new/file": fs.ErrNotExist,
			"../work-other/a": ErrOutside, "../work-other/absent": fs.ErrNotExist, "../work-other": ErrIrregular, "out/a": ErrOutside,
			"sub/x.env": errDenied, "sub/X.ENV": errDenied, "hidden": errDenied, "r&d/a": errDenied, "r&d/absent": errDenied,
			"sub": ErrIrregular, "dangling": ErrIrregular, "large": ErrTooLarge,
		} {
			if data, err := w.Read(path); !errors.Is(err, want) || want == nil && string(data) != "work/a" {
				t.Errorf("%s in %s gave %q, %v; want %v", path, root, data, err, want)
			}
		}
		if w.Resolve("in") != w.Resolve(filepath.Join(top, "work/a")) {
			t.Errorf("one file has the names %s and %s", w.Resolve("in"), w.Resolve("a"))
		}
	}
}

func TestNothingIsToldOfAFileOutsideThatTheProfileHides(t *testing.T) {
	const profile = `<file_system type="restricted"><entry access="write"><path>ROOT</path></entry></file_system>`
	w := of(context(filepath.Join(scratch(t), "work"), profile))
	for _, path := range []string{"../work-other/a", "../work-other/absent", "../work-other"} {
		if _, err := w.Read(path); !errors.Is(err, errDenied) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestTheRequestSaysWhereTheWorkspaceIs(t *testing.T) {
	top := scratch(t)
	work := context(filepath.Join(top, "work"), unrestricted)
	typed := context(filepath.Join(top, "work-other"), unrestricted)
	typed.Label = "user.text"
	update := func(inner string) turn.Part {
		return turn.Part{Text: turn.Escape("<environment_context>" + inner + "</environment_context>")}
	}
	for name, c := range map[string]struct {
		parts []turn.Part
		want  string
	}{
		"none":                  {nil, ""},
		"a new date":            {[]turn.Part{work, update("<current_date>2027-01-03</current_date>")}, "work/a"},
		"a new folder":          {[]turn.Part{work, update("<cwd>" + filepath.Join(top, "work/sub") + "</cwd>")}, "work/sub/a"},
		"typed text":            {[]turn.Part{work, typed}, "work/a"},
		"several machines":      {[]turn.Part{work, update("<environments><environment/></environments>")}, ""},
		"damaged":               {[]turn.Part{work, update("<cwd>")}, ""},
		"another machine's":     {[]turn.Part{context(filepath.Join(top, "absent"), unrestricted)}, ""},
		"a profile with no say": {[]turn.Part{context(filepath.Join(top, "work"), `<file_system type="restricted" />`)}, ""},
	} {
		if data, err := of(c.parts...).Read("a"); string(data) != c.want || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: read %q, %v; want %q", name, data, err, c.want)
		}
	}
}
