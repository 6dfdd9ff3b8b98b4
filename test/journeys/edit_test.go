package journeys

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func editArguments(path, old, replacement string, all bool) string {
	return fmt.Sprintf(`{"path": %s, "old_string": %s, "new_string": %s, "replace_all": %t}`, jsonText(path), jsonText(old), jsonText(replacement), all)
}

func editFile(path, old, replacement string) fake.Step {
	return fake.Call("edit_file", editArguments(path, old, replacement, false))
}

func writeFile(path, content string) fake.Step {
	return fake.Call("write_file", fmt.Sprintf(`{"path":%s,"content":%s}`, jsonText(path), jsonText(content)))
}

// chatLab starts an adapter that serves labModel.
func chatLab(t *testing.T) (*harness.World, *fake.Chat) {
	t.Parallel()
	w, lab := harness.New(t), fake.NewChat(t)
	w.EditSettings(func(s *settings.Settings) {
		s.Providers = map[string]settings.Provider{"lab": {URL: lab.BaseURL(), Dialect: "chat"}}
	})
	w.Up()
	return w, lab
}

// trickyLines repeat, differ only in white space or punctuation, and look like parts of a patch.
var trickyLines = []string{"x", "x", "x", " x", "x ", "\tx", "", "", " ", "}", "a - b", "a – b", "\"q\" \\ `${é}` \u2028", "+x", "-x",
	"@@", "@@ x", "@@ -1 +1 @@", "*** End Patch", "*** Begin Patch", "*** Delete File: 0", "*** End of File", "EOF"}

// randomFile is a file on disk, and the text that it should have after the calls so far.
type randomFile struct {
	*rand.Rand
	name, text string
	bom, crlf  bool
	changed    bool
}

func (f *randomFile) lines(most int) (text string) {
	for range f.IntN(most + 1) {
		text += trickyLines[f.IntN(len(trickyLines))] + "\n"
	}
	return text
}

func newRandomFile(random *rand.Rand, name string) *randomFile {
	f := &randomFile{Rand: random, name: name}
	block := f.lines(8)
	f.text = strings.Repeat(block, f.IntN(3)) + f.lines(6) + strings.Repeat(block, f.IntN(3))
	if f.IntN(4) == 0 {
		f.text = strings.TrimSuffix(f.text, "\n")
	}
	f.bom = f.IntN(6) == 0
	f.crlf = f.IntN(4) == 0 && strings.Contains(f.text, "\n")
	return f
}

// onDisk is the text with its line ends. Codex ends every file that it patches with one.
func (f *randomFile) onDisk() string {
	text := f.text
	if f.bom {
		text = "\uFEFF" + text
	}
	if f.changed && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if f.crlf {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// edit makes a call of an edit tool, and does to the text what plain string functions would.
func (f *randomFile) edit(path string) fake.Step {
	replacement := f.lines(2) + "new"[:f.IntN(4)]
	if f.crlf && strings.Count(f.text, "\n") < 3 {
		replacement += "\n" // a file without a line end would forget which kind it had
	}
	characters := []rune(f.text)
	if len(characters) == 0 || f.IntN(8) == 0 {
		f.text, f.changed = f.text[:strings.LastIndex(f.text, "\n")+1]+replacement+"\n", true
		return writeFile(path, f.text)
	}
	start := f.IntN(len(characters))
	old, all := string(characters[start:min(start+1+f.IntN(1<<f.IntN(7)), len(characters))]), f.IntN(3) == 0
	if f.IntN(10) == 0 {
		old += "absent"
	}
	text := f.text
	if strings.HasSuffix(old, "\n") && !strings.HasSuffix(text, "\n") && strings.HasSuffix(text+"\n", old) {
		text += "\n" // the last line counts as if it had its line break
	}
	result := strings.ReplaceAll(text, old, replacement)
	if !strings.Contains(result, "\n") && f.crlf || result+"\n" == f.text {
		old = "absent"
	}
	if first := strings.Index(text, old); first >= 0 && old != replacement && (all || first == strings.LastIndex(text, old)) {
		f.text, f.changed = result, true
	}
	return fake.Call("edit_file", editArguments(path, old, replacement, all))
}

// numberedDiff changes one place by its line number, with too little context to find it by.
func (f *randomFile) numberedDiff() fake.Step {
	lines := slices.Collect(strings.Lines(strings.TrimSuffix(f.text, "\n") + "\n"))
	at := f.IntN(len(lines))
	hunk, removed := fmt.Sprintf("@@ -%d,0 +%d @@\n", at, at+1), f.IntN(2)
	if removed > 0 {
		hunk = fmt.Sprintf("@@ -%d +%[1]d @@\n-%s", at+1, lines[at])
	}
	f.text, f.changed = strings.Join(slices.Replace(lines, at, at+removed, "new\n"), ""), true
	return fake.Call("apply_patch", patchInput(fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n%s+new\n", f.name, hunk)))
}

// randomEdits writes files, and returns one answer's calls that change them and a check of the result.
func randomEdits(t *testing.T, w *harness.World, count int) (calls []fake.Step, check func()) {
	random := rand.New(rand.NewPCG(1, 2))
	var files []*randomFile
	var before []string
	for i := range count {
		f := newRandomFile(random, fmt.Sprint(i))
		w.Write(f.name, f.onDisk())
		files, before = append(files, f), append(before, f.onDisk())
		if i%4 == 0 && strings.Contains(f.text, "\n") {
			calls = append(calls, f.numberedDiff())
			continue
		}
		for _, path := range []string{f.name, w.Path(f.name), "./" + f.name}[random.IntN(3):] {
			calls = append(calls, f.edit(path))
		}
	}
	return calls, func() {
		for i, f := range files {
			if got := w.Read(f.name); got != f.onDisk() {
				t.Errorf("file %s\n was %q\n  is %q\nwant %q", f.name, before[i], got, f.onDisk())
			}
		}
	}
}

func TestEditsEndAsStringReplacementsWould(t *testing.T) {
	w, lab := chatLab(t)
	calls, check := randomEdits(t, w, 120)
	lab.Reply(calls...)
	lab.Reply(fake.Text("Edited."))
	w.Exec("-m", labModel, "Edit the files.").Want("Edited.")
	check()
}

func TestAModelSeesItsOwnEditAndGPTSeesAPatch(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		const right = `{"new_string":"2","old_string":"tw\u006f","path":"f"}`
		w.Write("f", "one\ntwo\nthree\n")
		lab.Reply(editFile("f", "e", "x"))
		lab.Reply(editFile("f", "three!", "x"))
		lab.Reply(fake.Call("edit_file", right), writeFile("new/g", "text\n"))
		lab.Reply(fake.Text("Edited."))
		w.ChatGPT.Reply(fake.Text("Seen."))
		thread := w.AppServer().Thread(labModel)
		thread.Ask("Edit.").Want("Edited.")
		if f, g := w.Read("f"), w.Read("new/g"); f != "one\n2\nthree\n" || g != "text\n" {
			t.Errorf("the files hold %q and %q", f, g)
		}
		wantIn(t, "the instructions", lab.Turn(0).System, "Prefer edit_file")
		wantIn(t, "the first result", lab.Turn(1).Last().Text, "3 matches")
		wantIn(t, "the second result", lab.Turn(2).Last().Text, "no match", "two\nthree")
		if calls := lab.Turn(3).Calls; len(calls) != 4 || calls[2].Name != "edit_file" || calls[2].Arguments != right {
			t.Errorf("the history holds the calls %q", calls)
		}

		thread.Model = codeModeGPT
		thread.Ask("Look.").Want("Seen.")
		wantIn(t, "GPT's history", string(w.ChatGPT.Turn(0).Body), `*** Update File: f\n@@\n one\n-two\n+2\n three\n`)
		wantNotIn(t, "GPT's history", string(w.ChatGPT.Turn(0).Body), "old_string")
	})
}

func TestEditsOfOneFileAreOnePatchToCodexAndSeveralCallsToTheModel(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		first, second := editArguments("f", "one", "two", false), editArguments("f", "two", "three", false)
		w.Write("f", "one\n")
		lab.Reply(fake.Call("edit_file", first), fake.Call("edit_file", editArguments("f", "absent", "x", false)), fake.Call("edit_file", second))
		lab.Reply(fake.Text("Edited."))
		w.ChatGPT.Reply(fake.Text("Seen."))
		thread := w.AppServer().Thread(labModel)
		thread.Ask("Edit.").Want("Edited.")
		calls := lab.Turn(1).Calls
		if got := w.Read("f"); got != "three\n" || len(calls) != 3 || !strings.Contains(calls[0].Arguments, `"one"`) || !strings.Contains(calls[2].Arguments, `"three"`) {
			t.Errorf("the file holds %q, and the history the calls %q", got, calls)
		}
		wantIn(t, "the results", lab.Turn(1).Text(), "together with your next valid edit", "Nothing was changed", "Success")

		thread.Model = codeModeGPT
		thread.Ask("Look.").Want("Seen.")
		wantIn(t, "GPT's history", string(w.ChatGPT.Turn(0).Body), `@@\n-one\n+three\n`)
	})
}

func TestEditStyleCanBeSet(t *testing.T) {
	w, lab := chatLab(t)
	override(w, settings.Model{Edits: "patch"})
	lab.Reply(fake.Text("Hello."))
	w.Exec("-m", labModel, "Hello.").Want("Hello.")
	wantNotIn(t, "the request", string(lab.Turn(0).Body), "edit_file", "write_file")
}

func TestEditsReadOnlyWhatTheThreadMay(t *testing.T) {
	w, lab := chatLab(t)
	outside := w.Home + "/outside"
	for _, path := range []string{outside, "keys.env", "f"} {
		w.Write(path, "private text\n")
	}
	lab.Reply(editFile(outside, "private test", "x"), editFile("keys.env", "private test", "x"))
	lab.Reply(fake.Text("Refused."))
	w.Exec("-m", labModel, "-c", `default_permissions="p"`,
		"-c", `permissions.p.filesystem={":root"="read",":workspace_roots"={"."="write","*.env"="deny"}}`, "Edit.").Want("Refused.")
	wantIn(t, "the results", lab.Turn(1).Text(), "outside the workspace", "denies reading")

	lab.Reply(editFile("f", "private test", "x"))
	lab.Reply(fake.Text("Refused."))
	w.Exec("-m", labModel, fmt.Sprintf(`--config=openai_base_url="http://127.0.0.1:%d/v1"`, w.Port), "Edit.").Want("Refused.")
	wantIn(t, "the result without the secret", lab.Turn(3).Last().Text, "may not read", "cat f")
	wantNotIn(t, "what the provider got", lab.Turn(1).Text()+lab.Turn(3).Text(), "private text")
}

func TestAnEditWaitsForACommandThatMayChangeItsFile(t *testing.T) {
	w, lab := chatLab(t)
	w.Write("f", "old\n")
	lab.Reply(fake.Call("exec_command", `{"cmd":"echo old >> f"}`), editFile("f", "old", "new"))
	lab.Reply(fake.Call("edit_file", editArguments("f", "old", "new", true)))
	lab.Reply(fake.Text("Edited."))
	w.Exec("-m", labModel, "Edit.").Want("Edited.")
	wantIn(t, "the edit's result", lab.Turn(1).Text(), "an earlier call of this answer may change f")
	if got := w.Read("f"); got != "new\nnew\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestHunksLandAtTheirPlaceOrNowhere(t *testing.T) {
	const before = "def a():\n    pass\n\ndef b():\n    pass\n"
	w, lab := chatLab(t)
	cases := []struct{ hunk, want string }{
		{"@@ -5 +5 @@\n-    pass\n+    b", "def a():\n    pass\n\ndef b():\n    b\n"},
		{"@@ def a():\n+    a", "def a():\n    a\n    pass\n\ndef b():\n    pass\n"},
		{"@@ def a():\n@@ def b():\n-    pass\n+    b", "def a():\n    pass\n\ndef b():\n    b\n"},
		{"@@\ndef b():\n-    pass\n+    b", "def a():\n    pass\n\ndef b():\n    b\n"},
		{"@@\n+b()\n*** End of File", before + "b()\n"},
		{"@@ -3 +3 @@\n-    pass\n+    b", ""},
		{"@@\n+import os", ""},
		{"@@\n-    pass\n+    b", ""},
		{"@@\n-    pass\n+    a\n@@\n-    pass\n+    b", "def a():\n    a\n\ndef b():\n    b\n"},
		{"@@ def b():\n def b():\n-    pass\n+    b", "def a():\n    pass\n\ndef b():\n    b\n"},
	}
	var calls []fake.Step
	for i, c := range cases {
		w.Write(fmt.Sprint(i), before)
		calls = append(calls, fake.Call("apply_patch", patchInput(fmt.Sprintf("*** Begin Patch\n*** Update File: %d\n%s\n*** End Patch", i, c.hunk))))
	}
	w.Write("sub/f", before)
	command := "cd sub && apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: f\n" + cases[1].hunk + "\n*** End Patch\nEOF"
	lab.Reply(append(calls, fake.Call("exec_command", `{"workdir":`+jsonText(w.Work)+`,"cmd":`+jsonText(command)+`}`))...)
	lab.Reply(fake.Text("Patched."))
	w.Exec("-m", labModel, "Patch.").Want("Patched.")
	if got := w.Read("sub/f"); got != cases[1].want {
		t.Errorf("the patch in a command gave %q", got)
	}
	for i, c := range cases {
		if got := w.Read(fmt.Sprint(i)); got != cmp.Or(c.want, before) {
			t.Errorf("%q gave %q", c.hunk, got)
		}
	}
	wantIn(t, "the results", lab.Turn(1).Text(), "fits more than one place, at lines 2, 5", "only adds lines")
}

func TestEditOfALargeFileIsASmallPatch(t *testing.T) {
	w, lab := chatLab(t)
	half := strings.Repeat("a line that stands many times\n", 85_000)
	w.Write("large", half+"the middle\n"+half)
	lab.Reply(editFile("large", "middle", "centre"))
	lab.Reply(fake.Text("Edited."))
	w.Exec("-m", labModel, "Edit.").Want("Edited.")
	if w.Read("large") != half+"the centre\n"+half || len(lab.Turn(1).Body) > 20_000 {
		t.Errorf("the edit did not land, or left a request of %d bytes: %.300s", len(lab.Turn(1).Body), lab.Turn(1).Last().Text)
	}
}

// Codex made this turn's request for GPT, so every call has to reach it as JavaScript.
func TestEditsAndCommandsThroughGPTsExec(t *testing.T) {
	w, lab := chatLab(t)
	w.EditSettings(func(s *settings.Settings) { s.Native.Fallback = []string{labModel} })
	w.MustRun("models")
	const tricky = "\"});exit();// `${1}` \\ \u2028 </script>"
	w.ChatGPT.Reply(fake.CustomCall("exec", `const r = await tools.exec_command({cmd: "echo begun"}); text(r.output);`))
	w.ChatGPT.Reply(fake.HTTPError(http.StatusTooManyRequests, `{"error":{"type":"usage_limit_reached","resets_in_seconds":9000}}`))
	calls, check := randomEdits(t, w, 30)
	lab.Reply(calls...)
	lab.Reply(fake.Call("exec_command", `{"cmd":`+jsonText("printf %s '"+tricky+"' > quoted; exit 3")+`}`))
	lab.Reply(fake.Call("exec_command", `{"cmd":"read word; echo got-$word","tty":true,"yield_time_ms":250}`))
	lab.ReplyWith(func(r *fake.Request) []fake.Step {
		session := regexp.MustCompile(`session id (\d+)|$`).FindStringSubmatch(r.Results[len(r.Results)-1].Text)[1]
		return []fake.Step{fake.Call("write_stdin", `{"session_id":`+session+`,"chars":"it\n","yield_time_ms":20000}`)}
	})
	lab.Reply(fake.Text("Finished."))
	wantCompleted(t, w.Exec("-m", codeModeGPT, "Do the job."), "Finished.")

	check()
	if got := w.Read("quoted"); got != tricky {
		t.Errorf("the command wrote %q", got)
	}
	wantIn(t, "the results", lab.Turn(4).Text(), "begun", "The patch was applied.", "Exit code 3")
	wantIn(t, "the result of the input", lab.Turn(4).Text(), "got-it")
	for _, call := range lab.Turn(4).Calls {
		if lab.Turn(4).Tool(call.Name).Name != call.Name || call.Name == "run_script" {
			t.Errorf("the history shows the call %s %.100s", call.Name, call.Arguments)
		}
	}
}
