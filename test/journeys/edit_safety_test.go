package journeys

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"codex-adapter/internal/codexwords"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func applyPatch(body string) fake.Step {
	return fake.Call("apply_patch", patchInput("*** Begin Patch\n"+body+"\n*** End Patch"))
}

func runCommand(command string) fake.Step {
	return fake.Call("exec_command", `{"cmd":`+jsonText(command)+`}`)
}

// askingThread starts a thread in which Codex asks the user before each patch.
func askingThread(w *harness.World) *harness.Thread {
	return w.AppServer("-c", "approval_policy=on-request", "-c", "sandbox_mode=read-only").Thread(labModel)
}

func TestAFileThatChangesDuringApprovalGetsTheRightEditOrNone(t *testing.T) {
	const (
		head   = "    a = 1\n    b = 2\n    c = 3\n    d = 4\n"
		body   = head + "    limit = 5\n    e = 6\n    f = 7\n    g = 8\n    h = 9\n\n"
		before = "def first():\n" + body + "def second():\n" + body + "class C:\n    def third():\n"
	)
	original := before + strings.ReplaceAll(body, "    ", "        ")
	edited := func(text string) string { return strings.Replace(text, "limit = 5", "limit = 50", 1) }
	below, farAway := strings.Replace(original, "e = 6", "e = 60", 1), original+"# a remark\n"
	byReplacing := editFile("f", "def first():\n"+head+"    limit = 5", "def first():\n"+head+"    limit = 50")
	byHeading := applyPatch("*** Update File: f\n@@ def first():\n-    limit = 5\n+    limit = 50")

	w, lab := chatLab(t)
	thread := askingThread(w)
	for _, c := range []struct {
		name            string
		call            fake.Step
		meanwhile, want string // an empty want means no edit
	}{
		{"a line below a replacement", byReplacing, below, ""},
		{"a line far from a replacement", byReplacing, farAway, edited(farAway)},
		{"the line under a heading", byHeading, strings.Replace(original, "limit = 5", "limit = 0", 1), ""},
		{"a line far from a hunk", byHeading, farAway, edited(farAway)},
		{"a line below a numbered hunk", applyPatch("*** Update File: f\n@@ -6 +6 @@\n-    limit = 5\n+    limit = 50"), below, ""},
		{"a line of a file that is rewritten", writeFile("f", edited(original)), below, ""},
		{"the end of a file that is rewritten", writeFile("f", edited(original)), farAway, ""},
	} {
		w.Write("f", original)
		lab.Reply(c.call)
		lab.Reply(fake.Text("Done."))
		thread.Begin("Edit, while I change " + c.name + ".")
		changes, accept := thread.AwaitPatchApproval()
		wantIn(t, "the approval", changes[0].Get("diff").Str, "@@ -5,3 +5,3 @@", "+    limit = 50")
		w.Write("f", c.meanwhile)
		accept()
		thread.Wait().Want("Done.")
		if got := w.Read("f"); got != cmp.Or(c.want, c.meanwhile) {
			t.Errorf("after a change of %s, the file holds\n%s", c.name, got)
		}
	}
}

func TestATwinThatAppearsDuringApprovalDoesNotTakeTheEdit(t *testing.T) {
	const body = "  a\n  b\n  c\n  d\n  x\n  e\n  f\n  g\n"
	w, lab := chatLab(t)
	thread := askingThread(w)
	for _, call := range []fake.Step{editFile("f", "x", "y"), applyPatch("*** Update File: f\n@@\n-  x\n+  y")} {
		w.Write("f", "def old():\n"+body)
		lab.Reply(call)
		lab.Reply(fake.Text("Done."))
		thread.Begin("Edit.")
		_, accept := thread.AwaitPatchApproval()
		w.Write("f", "def twin():\n"+body+"def old():\n"+body)
		accept()
		thread.Wait().Want("Done.")
		if got := w.Read("f"); got != "def twin():\n"+body+"def old():\n"+strings.Replace(body, "x", "y", 1) {
			t.Errorf("the file holds\n%s", got)
		}
	}
}

func TestAnApprovalShowsWhatIsLost(t *testing.T) {
	w, lab := chatLab(t)
	thread := askingThread(w)
	for _, calls := range [][]fake.Step{
		{runCommand("git status"), writeFile("f", "new\n")},
		{applyPatch("*** Add File: f\n+new")},
		{writeFile("f", ""), writeFile("f", "new\n")},
	} {
		w.Write("f", "precious\r\n")
		lab.Reply(calls...)
		lab.Reply(fake.Text("Done."))
		thread.Begin("Rewrite it.")
		changes, accept := thread.AwaitPatchApproval()
		wantIn(t, "the approval", changes[0].Raw, `"update"`, "-precious", "+new")
		accept()
		thread.Wait().Want("Done.")
		if got := w.Read("f"); got != "new\r\n" {
			t.Errorf("the file holds %q", got)
		}
	}
}

func TestFilesKeepTheirEncodingOrStayAsTheyAre(t *testing.T) {
	w, lab := chatLab(t)
	write := func(path string) fake.Step { return writeFile(path, "new\n") }
	diff := func(format string) func(string) fake.Step {
		return func(path string) fake.Step { return fake.Call("apply_patch", patchInput(fmt.Sprintf(format, path))) }
	}
	cases := []struct {
		call         func(path string) fake.Step
		before, want string // an empty want means no change
	}{
		{write, "\uFEFFold\r\n", "\uFEFFnew\r\n"},
		{write, "", "new\n"},
		{write, "\xff\xfeo\x00\n\x00", ""},
		{write, "o\x00\n\x00", ""},
		{write, "caf\xe9\n", ""},
		{write, "one\ntwo\r\n", ""},
		{func(path string) fake.Step { return writeFile(path, "") }, "", ""},
		{func(path string) fake.Step { return editFile(path, "one", "1") }, "one\ntwo\r\n", "1\ntwo\r\n"},
		{func(path string) fake.Step { return editFile(path, "two\n", "2\n") }, "one\ntwo", "one\n2\n"},
		{func(path string) fake.Step {
			return fake.Call("edit", `{"path":"`+path+`","edits":[{"oldText":"one","newText":"1"},{"oldText":"two","newText":"2"}]}`)
		}, "one\ntwo\n", "1\n2\n"},
		{diff("--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n+new\n"), "old\n", ""},
		{diff("--- a/%s\n+++ /dev/null\n@@ -1 +0,0 @@\n-other\n"), "old\n", ""},
	}
	var calls []fake.Step
	for i, c := range cases {
		w.Write(fmt.Sprint(i), c.before)
		calls = append(calls, c.call(fmt.Sprint(i)))
	}
	lab.Reply(calls...)
	lab.Reply(fake.Text("Done."))
	w.Exec("-m", labModel, "Edit.").Want("Done.")
	for i, c := range cases {
		if got := w.Read(fmt.Sprint(i)); got != cmp.Or(c.want, c.before) {
			t.Errorf("case %d: %q became %q", i, c.before, got)
		}
	}
	wantNotIn(t, "the results", lab.Turn(1).Text(), "verification failed")
}

func TestWritingToANamedPipeIsRefused(t *testing.T) {
	w, lab := chatLab(t)
	inside, outside := w.Path("pipe"), w.Home+"/pipe"
	if output, err := w.Command(harness.Need(t, "mkfifo"), inside, outside).CombinedOutput(); err != nil {
		t.Fatalf("mkfifo: %v: %s", err, output)
	}
	lab.Reply(writeFile(inside, "x\n"), writeFile(outside, "x\n"), applyPatch("*** Add File: pipe\n+x"), applyPatch("*** Delete File: pipe"))
	lab.Reply(fake.Text("Refused."))
	w.Exec("-m", labModel, "Write.").Want("Refused.")
	if results := lab.Turn(1).Text(); strings.Count(results, "not a regular file") != 4 {
		t.Errorf("the model was told %s", results)
	}
}

func TestAFileOutsideTheWorkspaceIsEditedOnceItIsPrinted(t *testing.T) {
	const twice = "\uFEFFa:\r\n  x\r\nb:\r\n  x\r\n"
	w, lab := chatLab(t)
	path, long, created := w.Home+"/outside", w.Home+"/long", w.Home+"/created"
	w.Write(path, twice)
	w.Write(long, "x\n"+strings.Repeat("filler\n", 20_000)+"x\n"+strings.Repeat("filler\n", 20_000))
	ambiguous := applyPatch("*** Update File: " + path + "\n@@\n-  x\n+  y")
	for _, reply := range [][]fake.Step{
		{ambiguous, writeFile(path, "lost\n"), writeFile(created, "new\n")},
		{runCommand("cat " + path)},
		{ambiguous},
		{applyPatch("*** Update File: " + path + "\n@@\n b:\n-  x\n+  y")},
		{runCommand("cat " + path)},
		{writeFile(path, "c:\n  x\nb:\n  y\n")},
		{runCommand("cat " + long)},
		{editFile(long, "x", "y")},
		{fake.Text("Done.")},
	} {
		lab.Reply(reply...)
	}
	w.Exec("-m", labModel, "-s", "danger-full-access", "Edit.").Want("Done.")
	wantIn(t, "the first refusal", lab.Turn(1).Results[0].Text, "outside the workspace", "cat "+path)
	wantIn(t, "the refusal of the printed file", lab.Turn(3).Last().Text, "fits more than one place, at lines 2, 4")
	wantIn(t, "the file after the patch", lab.Turn(5).Last().Text, "a:\r\n  x\r\nb:\r\n  y\r\n")
	wantIn(t, "the long output", lab.Turn(7).Last().Text, codexwords.ResultTruncated)
	wantIn(t, "the refusal of the long file", lab.Turn(8).Last().Text, "cannot be checked")
	if got, made := w.Read(path), w.Read(created); got != "\uFEFFc:\r\n  x\r\nb:\r\n  y\r\n" || made != "new\n" {
		t.Errorf("the files hold %q and %q", got, made)
	}
}
