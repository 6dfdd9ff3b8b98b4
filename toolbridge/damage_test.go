package toolbridge

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"codex-adapter/internal/turn"
	"codex-adapter/internal/workspace"
)

func writing(path, content string) turn.Call {
	return turn.Call{Name: "write_file", Arguments: fmt.Sprintf(`{"path":%s,"content":%s}`, turn.Quote(path), turn.Quote(content))}
}

func replacing(path, old, text string) turn.Call {
	return turn.Call{Name: "edit_file", Arguments: replacement(path, old, text)}
}

func patching(text string) turn.Call {
	return turn.Call{Name: "apply_patch", Arguments: `{"input":` + turn.Quote(text) + `}`}
}

func running(command string) turn.Call {
	return turn.Call{Name: "exec_command", Arguments: `{"cmd":` + turn.Quote(command) + `}`}
}

// wantLast restores the calls of one answer. The last must give the body of a patch, or else advice that holds want.
func wantLast(t *testing.T, box *Toolbox, want string, calls ...turn.Call) {
	t.Helper()
	var got turn.ToolCall
	var err error
	for _, call := range calls {
		got, _, err = box.Restore(call)
	}
	if isPatch := strings.HasPrefix(want, "***"); isPatch && got.Arguments != patch(want) || !isPatch && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Errorf("%v\n gave %q, %v\n want %q", calls, got.Arguments, err, want)
	}
}

// guardedDisk answers for some files as a workspace does when it will not read them.
type guardedDisk struct{ disk }

func (g guardedDisk) Read(name string) ([]byte, error) {
	if err := map[string]error{"pipe": workspace.ErrIrregular, "huge": workspace.ErrTooLarge, "/etc/out": workspace.ErrOutside}[name]; err != nil {
		return nil, err
	}
	return g.disk.Read(name)
}

var fragileFiles = guardedDisk{disk{
	"f": "one\ntwo\n", "open": "one\ntwo", "empty": "", "bom": "\uFEFFone\n", "crlf": "one\r\n", "mixed": "one\ntwo\r\n",
	"latin": "caf\xe9\n", "utf16": "\xff\xfeo\x00\n\x00", "bare16": "o\x00\n\x00",
}}

func TestThePatchQuotesAllThatMadeThePlaceUnique(t *testing.T) {
	const body = "  1\n  2\n  3\n  4\n  5\n  x\n  6\n  7\n  8\n"
	const above = "*** Update File: f\n@@\n def a():\n   1\n   2\n   3\n   4\n   5\n-  x\n+  y\n   6\n   7\n   8"
	files := disk{"f": "def a():\n" + body + "def b():\n" + body}
	wantLast(t, editing(t, files), above, replacing("f", "def a():\n  1\n  2\n  3\n  4\n  5\n  x", "def a():\n  1\n  2\n  3\n  4\n  5\n  y"))
	for _, hunk := range []string{"@@ def a():\n-  x\n+  y", "@@ -7 +7 @@\n-  x\n+  y"} {
		got, _, err := editing(t, files).Restore(patching(patch("*** Update File: f\n" + hunk)))
		if err != nil || !strings.Contains(got.Arguments, "-  x\n+  y\n   6\n   7\n   8\n def b():\n") {
			t.Errorf("%q gave %q, %v", hunk, got.Arguments, err)
		}
	}
}

func TestAFileThatExistsIsNeverShownAsNew(t *testing.T) {
	const update = "*** Update File: f\n@@\n-one\n-two\n+new\n" + endOfFile
	for _, c := range []struct {
		want  string
		calls []turn.Call
	}{
		{update, []turn.Call{writing("f", "new\n")}},
		{update, []turn.Call{running("git status"), writing("f", "new\n")}},
		{update, []turn.Call{patching(patch("*** Add File: f\n+new"))}},
		{update, []turn.Call{running("apply_patch <<'EOF'\n" + patch("*** Add File: f\n+new") + "EOF")}},
		{update, []turn.Call{writing("f", ""), writing("f", "new\n")}},
		{update, []turn.Call{replacing("f", "one\ntwo\n", ""), replacing("f", "", "new\n")}},
		{"*** Update File: empty\n@@\n+new", []turn.Call{writing("empty", "new\n")}},
		{"*** Add File: d/n\n+new", []turn.Call{running("mkdir -p d"), writing("d/n", "new\n")}},
		{"may change n", []turn.Call{running("mv f n"), writing("n", "new\n")}},
		{"may change n", []turn.Call{running("mv f n"), patching(patch("*** Add File: n\n+new"))}},
		{"may change n", []turn.Call{running("make n"), patching(patch("*** Update File: f\n*** Move to: n\n@@\n one"))}},
		{"may change f", []turn.Call{patching(patch("*** Update File: f\n*** Move to: g\n@@\n one")), writing("f", "new\n")}},
		{"already exists", []turn.Call{patching("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+new\n")}},
		{"already exists", []turn.Call{patching("--- /dev/null\n+++ b/latin\n@@ -0,0 +1 @@\n+new\n")}},
		{"already exists", []turn.Call{patching(patch("*** Update File: f\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+new"))}},
		{"already exists", []turn.Call{patching(patch("*** Update File: f\n*** Move to: latin\n@@\n one"))}},
		{"names ./f twice", []turn.Call{patching(patch("*** Delete File: f\n*** Add File: ./f\n+new"))}},
	} {
		wantLast(t, editing(t, fragileFiles), c.want, c.calls...)
	}
}

func TestAHunkDoesNotLandInAnotherFunctionThanItsHeading(t *testing.T) {
	files := disk{"f": "import a\nimport b\ndef f(\n  n,\n):\n  x\ndef g():\n\n  y\n"}
	for hunk, want := range map[string]string{
		"@@ def f(\n-  y\n+  z":               "under line 7: def g():",
		"@@ def f(\n \n-  y\n+  z":            "under line 7: def g():",
		"@@ def f(\n-  x\n+  z":               "",
		"@@ def f(\n def g():\n \n-  y\n+  z": "",
		"@@ import a\n-  y\n+  z":             "",
	} {
		section := "*** Update File: f\n" + hunk
		wantLast(t, editing(t, files), cmp.Or(want, section), patching(patch(section)))
	}
}

func TestAFileIsNotMovedOntoItself(t *testing.T) {
	for _, target := range []string{"f", "./f", "/work/f"} {
		wantLast(t, editing(t, fragileFiles), "are the same file", patching(patch("*** Update File: f\n*** Move to: "+target+"\n@@\n-one\n+1")))
	}
}

func TestAHunkIsNotPlacedInAFileThatACommandMayChangeFirst(t *testing.T) {
	wantLast(t, editing(t, fragileFiles), "may change f", running("cat f f > g && mv g f"), patching(patch("*** Update File: f\n@@\n-one\n+1")))
}

func TestADiffDeletesOnlyTheFileThatItLists(t *testing.T) {
	for removed, want := range map[string]string{
		"-one\n-two\n": "*** Delete File: f", "-one\n": "not all that", "-one\n-2\n": "not all that", "-one\n-two\n-\n": "not all that",
	} {
		wantLast(t, editing(t, fragileFiles), want, patching("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n"+removed))
	}
	wantLast(t, editing(t, nil), "cannot be checked", patching("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n"))
}

func TestWhatAPatchWouldDamageIsRefused(t *testing.T) {
	for path, why := range map[string]string{
		"latin": "not UTF-8", "utf16": "not UTF-8", "bare16": "not UTF-8", "mixed": "CRLF and LF are mixed",
		"pipe": "not a regular file", "huge": "larger than", "/etc/out": "outside the workspace",
	} {
		for _, call := range []turn.Call{
			writing(path, "new\n"), replacing(path, "two", "new"),
			patching(patch("*** Add File: " + path + "\n+new")), patching(patch("*** Update File: " + path + "\n@@\n-two\n+new")),
		} {
			wantLast(t, editing(t, fragileFiles), why, call)
		}
	}
	wantLast(t, editing(t, fragileFiles), "not a regular file", patching(patch("*** Delete File: pipe")))
	for _, call := range []turn.Call{writing("n", "a\r\n"), writing("f", "a\r\n"), writing("empty", "a\r\n"), replacing("n", "", "a\nb\r\n")} {
		wantLast(t, editing(t, fragileFiles), "has CRLF line ends", call)
	}
	wantLast(t, editing(t, fragileFiles), "has CRLF line ends", writing("crlf", ""), running("cat crlf"), writing("crlf", "a\r\n"))
}

func TestAByteOrderMarkIsKeptOnce(t *testing.T) {
	const kept = "*** Update File: bom\n@@\n-\uFEFFone\n+\uFEFFnew"
	for _, mark := range []string{"", "\uFEFF"} {
		wantLast(t, editing(t, fragileFiles), kept+"\n"+endOfFile, writing("bom", mark+"new\n"))
		wantLast(t, editing(t, fragileFiles), kept, replacing("bom", mark+"one", "new"))
		wantLast(t, editing(t, fragileFiles), kept, patching(patch("*** Update File: bom\n@@\n-"+mark+"one\n+new")))
	}
	wantLast(t, editing(t, fragileFiles), "*** Add File: n\n+\uFEFFnew", writing("n", "\uFEFFnew\n"))
}

func TestTheLastLineMatchesWithALineBreakThatItLacks(t *testing.T) {
	wantLast(t, editing(t, fragileFiles), "*** Update File: open\n@@\n one\n-two\n+2", replacing("open", "two\n", "2\n"))
	wantLast(t, editing(t, fragileFiles), "*** Update File: open\n@@\n one\n-two", replacing("open", "two\n", ""))
	wantLast(t, editing(t, fragileFiles), "0 matches", replacing("open", "two\n\n", ""))
	wantLast(t, editing(t, disk{"f": "x\nx"}), "2 matches", replacing("f", "x\n", "y\n"))
}

func TestHunksMustMatchWhiteSpaceToo(t *testing.T) {
	for _, header := range []string{"@@", "@@ -2 +2 @@", "@@ -9 +9 @@", "@@ if a:"} {
		wantLast(t, editing(t, disk{"f": "if a:\n\t\tgo()\n"}), "is:\n\t\tgo()", patching(patch("*** Update File: f\n"+header+"\n-\tgo()\n+\tstop()")))
	}
}

func TestAListOfEditsIsAppliedWholeOrNotAtAll(t *testing.T) {
	const both = "*** Update File: f\n@@\n-one\n+1\n-two\n+2"
	const joined = "*** Update File: f\n@@\n-one\n-two\n+1\n+2"
	const pair = `[{"oldText":"one","newText":"1"},{"old_string":"two","new_string":"2"}]`
	for arguments, want := range map[string]string{
		`{"path":"f","edits":` + pair + `}`:                                                                  both,
		`{"file_path":"f","edits":` + turn.Quote(pair) + `}`:                                                 both,
		`{"replacements":[` + replacement("f", "one", "x") + `,` + replacement("f", "x\ntwo", "1\n2") + `]}`: joined,
		`{"path":"f","edit":{"old":"one\ntwo","new":"1\n2"}}`:                                                joined,
		`{"path":"f","edits":[{"old":"o","new":"0","replace_all":true}]}`:                                    "*** Update File: f\n@@\n-one\n+0ne\n-two\n+tw0",

		`{"path":"f","edits":[{"old":"one","new":"1"},{"old":"three","new":"3"}]}`:                 "edit 2 of 2 failed: old_string has no match",
		`{"edits":[` + replacement("f", "one", "1") + `,` + replacement("open", "two", "2") + `]}`: "several files",
		`{"path":"f","old_string":"a","new_string":"b","edits":` + pair + `}`:                      "both in its list and beside it",
		`{"path":"f","edits":[{"old":"one"}]}`:                                                     `"new_string" is missing`,
		`{"path":"f","edits":["one"]}`:                                                             "not one valid edit",
		`{"path":"f","edits":[]}`:                                                                  "is missing",
	} {
		box := editing(t, fragileFiles)
		wantLast(t, box, want, turn.Call{Name: "edit", Arguments: arguments})
		if !strings.HasPrefix(want, "***") {
			wantLast(t, box, "*** Update File: f\n@@\n one\n-two\n+2", replacing("f", "two", "2"))
		}
	}
	wantLast(t, editing(t, fragileFiles), both, turn.Call{Name: "apply_patch", Arguments: `{"path":"f","edits":` + pair + `}`})
}

func TestAnUnreadFileIsEditedOnlyFromItsWholePrintedText(t *testing.T) {
	ran := func(command, code string, tokens int, text string) string {
		return callWith(command, "", "exec_command", running(command).Arguments) + "," +
			output(command, fmt.Sprintf("Wall time: 0 seconds\nProcess exited with code %s\nOriginal token count: %d\nOutput:\n%s", code, tokens, text))
	}
	const applied, refused = "*** Update File: a b\n@@\n one\n-two\n+2", "Run exactly the command `cat 'a b'`"
	whole := ran("cat 'a b'", "0", 2, "one\ntwo\n")
	for history, want := range map[string]string{
		whole: applied,
		ran(`cat "./a b"`, "0", 2, "one\ntwo\n") + "," + ran("ls", "0", 0, ""): applied,
		ran("cat 'a b'", "0", 3, "two\none\ntwo\n"):                            "2 matches",

		ran("cat a b", "0", 2, "one\ntwo\n"):                        refused,
		ran("cat 'a b' | head", "0", 2, "one\ntwo\n"):               refused,
		ran("cat 'a b'", "1", 2, "one\ntwo\n"):                      refused,
		ran("cat 'a b'", "0", 9000, "one\ntwo\n"):                   refused,
		whole + "," + ran("make", "0", 0, ""):                       refused,
		whole + "," + user("I changed it."):                         refused,
		whole + `,{"type":"custom_tool_call","name":"apply_patch"}`: refused,
	} {
		_, box := flatten(t, Options{Maker: maker, EditTools: true}, restoreTools, user("u"), history)
		wantLast(t, box, want, replacing("a b", "two", "2"))
	}
	wantLast(t, editing(t, nil), `create it with apply_patch`, writing("n", "new\n"))
	wantLast(t, editing(t, nil), "*** Add File: n\n+new", patching(patch("*** Add File: n\n+new")))
}
