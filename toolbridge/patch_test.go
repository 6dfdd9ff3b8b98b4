package toolbridge

import (
	"path/filepath"
	"strings"
	"testing"

	"codex-adapter/internal/turn"
)

const (
	edit     = "*** Update File: a.txt\n@@\n one\n-two\n+2"
	diffEdit = "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@ heading\n one\n-two\n+2\n"
)

const placed = " " + repairPatchPlaced

func patch(body string) string { return beginPatch + "\n" + body + "\n" + endPatch + "\n" }

var patchedFiles = disk{
	"a.txt": "one\ntwo\n", "bom": "\uFEFFone\r\ntwo", "empty": "",
	"twice": "x\ny\n1\n2\n3\nx\ny\n", "spaced": "x\n  x\n", "a.py": "def one():\n  v\ndef two():\n  v\n",
	"b.py": "class A:\n def f():\n  v\nclass B:\n def f():\n  v\n", "sub dir/a.txt": "one\nsub\n", "b.txt": "b\n",
	"src/shop.py": "def total(items):\n    amount = 0\n    for item in items:\n        amount += item.price\n    return amount\n" +
		"def is_empty(items):\n    return items == []\n",
}

// An empty want means that the patch is passed on as it was written, or refused if repairs names a slip.
var patchCases = map[string]struct{ written, want, repairs string }{
	"right":                     {written: patch(edit)},
	"right, with CRLF":          {written: strings.ReplaceAll(patch(edit), "\n", "\r\n")},
	"right, about patches":      {written: patch("*** Add File: n.md\n+*** End Patch ***\n+```\n+@@ -1 +1 @@")},
	"right, the example":        {written: patchDescription[strings.Index(patchDescription, beginPatch) : strings.Index(patchDescription, endPatch)+len(endPatch)]},
	"decorated":                 {"*** Begin Patch ***\n*** update file: a.txt ***\n@@\n one\n-two\n+2\n**End Patch**", patch(edit), repairPatchMarkers},
	"ended twice":               {patch(edit) + endPatch, patch(edit), repairPatchMarkers},
	"not begun":                 {edit + "\n" + endPatch, patch(edit), repairPatchMarkers},
	"fence":                     {"Here it is:\n```diff\n" + patch(edit) + "```\n", patch(edit), repairPatchWrapper},
	"heredoc":                   {"apply_patch <<'EOF'\n" + patch(edit) + "EOF", patch(edit), repairPatchWrapper},
	"JSON in the input":         {`{"patch":` + turn.Quote(patch(edit)) + `}`, patch(edit), repairPatchWrapper},
	"numbered":                  {patch("*** Update File: a.txt\n" + diffEdit[:len(diffEdit)-1]), patch(edit), repairPatchHunks + placed},
	"added without plus":        {patch("*** Add File: n.md\n**Delete file:** b.txt\n\n- x\n"), patch("*** Add File: n.md\n+**Delete file:** b.txt\n+\n+- x"), repairPatchAdded},
	"added with gaps":           {patch("*** Add File: n.md\n@@\n+a\n\n+b"), patch("*** Add File: n.md\n+a\n+\n+b"), repairPatchAdded},
	"unified":                   {diffEdit, patch(edit), repairPatchUnified + placed},
	"unified in markers":        {patch(diffEdit), patch(edit), repairPatchUnified + placed},
	"unified, no numbers":       {"--- a.txt\t2027\n+++ a.txt\n@@ ... @@\n one\n-two\n+2", patch(edit), repairPatchUnified + placed},
	"no end":                    {beginPatch + "\n" + edit, patch(edit), repairPatchMarkers},
	"no end, in a fence":        {"```\n" + beginPatch + "\n" + edit + "\n```", patch(edit), repairPatchWrapper + " " + repairPatchMarkers},
	"context without its space": {patch(strings.Replace(edit, " one", "one", 1)), patch(edit), repairPatchContext},
	"path beside the hunks":     {`{"operation":{"type":"update_file","path":"a.txt","diff":"@@\n one\n-two\n+2\n"}}`, strings.TrimSpace(patch(edit)), repairPatchWrapper},
	"git": {"diff --git a/n b/n\nnew file mode 100644\nindex 0..1\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+n\n\\ No newline at end of file\n" +
		"--- a/b.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\ndiff --git a/a.txt b/c\nrename from a.txt\nrename to c\n--- a/a.txt\n+++ b/c\n@@ -1 +1 @@\n-one\n+1\n",
		patch("*** Add File: n\n+n\n*** Delete File: b.txt\n*** Update File: a.txt\n*** Move to: c\n@@\n-one\n+1\n two"), repairPatchUnified + placed},
	"stacked headings": {patch("*** Update File: b.py\n@@ class B:\n@@ def f():\n-  v"), patch("*** Update File: b.py\n@@\n   v\n class B:\n  def f():\n-  v"), repairPatchPlaced},
	"out of order":     {patch("*** Update File: a.txt\n@@\n-two\n+2\n@@\n-one\n+1"), patch("*** Update File: a.txt\n@@\n-one\n-two\n+1\n+2"), repairPatchPlaced},

	"the second of two places":      {patch("*** Update File: twice\n@@ -6,2 +6,2 @@\n x\n-y\n+z"), patch("*** Update File: twice\n@@\n 2\n 3\n x\n-y\n+z"), repairPatchPlaced},
	"miscounted, but one place":     {patch("*** Update File: a.txt\n@@ -70,2 +70,2 @@\n one\n-two\n+2"), patch(edit), repairPatchPlaced},
	"numbered insertion":            {patch("*** Update File: a.txt\n@@ -1,0 +2 @@\n+x"), patch("*** Update File: a.txt\n@@\n one\n+x\n two"), repairPatchPlaced},
	"insertion before a BOM's line": {patch("*** Update File: bom\n@@ -0,0 +1 @@\n+x"), patch("*** Update File: bom\n@@\n-\uFEFFone\n+\uFEFFx\n+one\n two"), repairPatchPlaced},
	"insertion under a heading":     {patch("*** Update File: a.py\n@@ def one():\n+  u"), patch("*** Update File: a.py\n@@\n def one():\n+  u\n   v\n def two():\n   v"), repairPatchPlaced},
	"insertion in an empty file":    {patch("*** Update File: empty\n@@\n+x"), patch("*** Update File: empty\n@@\n+x"), repairPatchPlaced},
	"appended":                      {written: patch("*** Update File: a.txt\n@@\n+x\n*** End of File")},

	"each of two places":             {patch("*** Update File: twice\n@@\n-y\n+a\n@@\n-y\n+b"), patch("*** Update File: twice\n@@\n x\n-y\n+a\n 1\n 2\n 3\n x\n-y\n+b"), repairPatchPlaced},
	"the place before the next hunk": {patch("*** Update File: twice\n@@\n-y\n+a\n@@\n-2\n+b"), patch("*** Update File: twice\n@@\n x\n-y\n+a\n 1\n-2\n+b\n 3\n x\n y"), repairPatchPlaced},
	"the place after the last hunk":  {patch("*** Update File: twice\n@@\n-2\n+b\n@@\n-y\n+a"), patch("*** Update File: twice\n@@\n x\n y\n 1\n-2\n+b\n 3\n x\n-y\n+a"), repairPatchPlaced},
	"the place at the end":           {written: patch("*** Update File: twice\n@@\n-y\n+a\n*** End of File")},
	"the place under a heading":      {patch("*** Update File: a.py\n@@ def one():\n-  v\n+  w"), patch("*** Update File: a.py\n@@\n def one():\n-  v\n+  w\n def two():\n   v"), repairPatchPlaced},
	"the place under two headings":   {patch("*** Update File: b.py\n@@\n class A:\n@@ def f():\n-  v\n+  w"), patch("*** Update File: b.py\n@@\n class A:\n  def f():\n-  v\n+  w\n class B:\n  def f():\n   v"), repairPatchPlaced},
	"insertion under two headings":   {patch("*** Update File: b.py\n@@ class B:\n@@ def f():\n+  u"), patch("*** Update File: b.py\n@@\n   v\n class B:\n  def f():\n+  u\n   v"), repairPatchPlaced},
	"heading said twice":             {patch(strings.Replace(edit, "@@", "@@ one", 1)), patch(edit), repairPatchPlaced},

	"two places, Codex's format":          {written: patch("*** Update File: twice\n@@\n x\n-y\n+z"), repairs: slipPatchPlace},
	"other white space":                   {written: patch("*** Update File: a.py\n@@\n-v\n+w"), repairs: slipPatchPlace},
	"two places under two of one heading": {written: patch("*** Update File: b.py\n@@ def f():\n-  v\n+  w"), repairs: slipPatchPlace},
	"two places before the next hunk":     {written: patch("*** Update File: b.py\n@@\n- def f():\n+ def g():\n@@\n-  v\n+  w\n*** End of File"), repairs: slipPatchPlace},
	"neither of two places":               {written: patch("*** Update File: twice\n@@ -4,2 +4,2 @@\n x\n-y\n+z"), repairs: slipPatchPlace},
	"two places, no numbers":              {written: "--- twice\n+++ twice\n@@\n x\n-y\n+z", repairs: slipPatchPlace},
	"numbered place, other space":         {written: patch("*** Update File: spaced\n@@ -2 +2 @@\n-x\n+z"), repairs: slipPatchPlace},
	"insertion without a place":           {written: patch("*** Update File: a.txt\n@@\n+x"), repairs: slipPatchPlace},
	"insertion past the end":              {written: patch("*** Update File: a.txt\n@@ -7,0 +8 @@\n+x"), repairs: slipPatchPlace},
	"insertion, numbers disagree":         {written: patch("*** Update File: a.txt\n@@ -1,0 +1 @@\n+x"), repairs: slipPatchPlace},
	"heading that stands twice":           {written: patch("*** Update File: twice\n@@ x\n+z"), repairs: slipPatchPlace},
	"hunks that overlap":                  {written: patch("*** Update File: a.txt\n@@ -1 +1 @@\n-one\n+1\n@@ -1 +1 @@\n-one\n+I"), repairs: slipPatchPlace},
	"one file in two sections":            {written: patch(edit + "\n*** Update File: ./a.txt\n@@ -1 +1 @@\n-one\n+1"), repairs: slipPatchPlace},

	"added in a fence":               {written: patch("*** Add File: n.py\n```python\nx = 1\n```")},
	"added as context":               {written: patch("*** Add File: n.py\n x = 1\n y = 2")},
	"added under a hunk header":      {written: patch("*** Add File: n.py\n@@ -0,0 +1 @@\nx = 1")},
	"added before an unknown marker": {written: patch("*** Add File: n.py\nx = 1\n*** Rename File: a.txt -> b.txt")},
	"some plus":                      {written: patch("*** Add File: n\n+a\nb")},

	"end as content":     {written: beginPatch + "\n*** Add File: n\n+n\n+" + endPatch, repairs: slipPatchInvalid},
	"two patches":        {written: patch(edit) + patch("*** Delete File: b.txt"), repairs: slipPatchInvalid},
	"more after the end": {written: patch(edit) + "*** Delete File: b.txt", repairs: slipPatchInvalid},
	"other directory":    {written: "cd sub && apply_patch <<EOF\n" + patch(edit) + "EOF", repairs: slipPatchInvalid},
	"unified, cut":       {written: strings.TrimSuffix(diffEdit, "+2\n"), repairs: slipPatchInvalid},
	"unified, two names": {written: strings.Replace(diffEdit, "a/a.txt", "a/a.orig", 1), repairs: slipPatchInvalid},
	"unified with mode":  {written: "diff --git a/a.txt b/a.txt\nold mode 100644\nnew mode 100755\n" + diffEdit, repairs: slipPatchInvalid},
	"empty":              {repairs: slipPatchInvalid},
}

func TestPatches(t *testing.T) {
	for name, c := range patchCases {
		t.Run(name, func(t *testing.T) {
			got, outcome := restore(editing(t, patchedFiles), "apply_patch", `{"input":`+turn.Quote(c.written)+`}`)
			if c.want == "" && c.repairs == "" {
				c.want = c.written
			}
			equal(t, outcome, c.repairs)
			equal(t, got.Arguments, c.want)
		})
	}
}

func TestNoPlaceIsGuessedWithoutTheFile(t *testing.T) {
	for _, written := range []string{diffEdit, patch(edit), patch("*** Update File: a.txt\n@@ one\n+x")} {
		_, outcome := restore(editing(t, nil), "apply_patch", `{"input":`+turn.Quote(written)+`}`)
		equal(t, outcome, slipEditUnreadable)
	}
}

func TestPatchThroughTheShellIsPlacedToo(t *testing.T) {
	command := func(body string) string {
		return `{"cmd":` + turn.Quote("apply_patch <<'EOF'\n"+patch(body)+"EOF") + `}`
	}
	got, _ := restore(editing(t, patchedFiles), "exec_command", command("*** Update File: a.txt\n@@ one\n+x"))
	equal(t, got.Arguments, patch("*** Update File: a.txt\n@@\n one\n+x\n two"))
	got, _ = restore(editing(t, patchedFiles), "exec_command", command(edit))
	equal(t, got.Arguments, command(edit))

	insertion := "apply_patch <<'EOF'\n" + patch("*** Update File: a.txt\n@@ one\n+x") + "EOF"
	for _, arguments := range []string{
		`{"workdir":"sub dir","cmd":` + turn.Quote(insertion) + `}`,
		`{"cmd":` + turn.Quote("cd 'sub dir' && "+insertion) + `}`,
		`{"workdir":"sub dir/deep","cmd":` + turn.Quote("cd .. && "+insertion) + `}`,
	} {
		got, _ = restore(editing(t, patchedFiles), "exec_command", arguments)
		equal(t, got.Arguments, patch("*** Update File: "+filepath.Join("sub dir", "a.txt")+"\n@@\n one\n+x\n sub"))
	}
}

func TestContentSentToThePatchToolReplacesNoFile(t *testing.T) {
	got, _ := restore(editing(t, patchedFiles), "apply_patch", `{"path":"new","content":"- x\n"}`)
	equal(t, got.Arguments, patch("*** Add File: new\n+- x"))
	for _, files := range []Files{patchedFiles, nil} {
		_, outcome := restore(editing(t, files), "apply_patch", `{"path":"a.txt","content":"-two\n+2\n"}`)
		equal(t, outcome, slipPatchInvalid)
	}
}

func TestPatchArguments(t *testing.T) {
	right := patch(edit)
	for written, unwraps := range map[string]bool{
		right: true, turn.Quote(right): true, `{"patch":` + turn.Quote(right) + `}`: true, `{"input":"` + right + `"}`: true,
		`{"command":["apply_patch",` + turn.Quote(right) + `]}`:                                       true,
		`{"command":["bash","-lc",` + turn.Quote("apply_patch <<EOF\n"+right+"EOF") + `]}`:            true,
		`{"input":` + turn.Quote(right) + `,"why":"because"}`:                                         true,
		`{"input":` + turn.Quote(right) + `,"workdir":"sub"}`:                                         false,
		`{"arguments":{"input":` + turn.Quote(right) + `,"workdir":"sub"}}`:                           false,
		`{"input":` + turn.Quote(right) + `,"working_directory":"sub"}`:                               false,
		`{"patches":[` + turn.Quote(right) + `,"*** Delete File: b.txt"]}`:                            false,
		`{"a":` + turn.Quote(right) + `,"b":` + turn.Quote(strings.Replace(right, "2", "3", 1)) + `}`: false,
	} {
		got, _, _ := editing(t, patchedFiles).Restore(turn.Call{Name: "apply_patch", Arguments: written})
		equal(t, got.Arguments, map[bool]string{true: right}[unwraps])
	}
}

func FuzzRestore(f *testing.F) {
	for _, c := range patchCases {
		f.Add(c.written)
	}
	f.Add(`{"s":1,"n":"2.0","list":"[1]","q":"\ud800"}`)
	f.Fuzz(func(t *testing.T, written string) {
		box := editing(t, nil)
		if got, _, err := box.Restore(turn.Call{Name: "tool_search", Arguments: written}); err == nil {
			equal(t, isJSON(got.Arguments) && !strings.Contains(got.Arguments, "\n") && strings.ToValidUTF8(got.Arguments, "") == got.Arguments, true)
		}
		if got, _, err := box.Restore(turn.Call{Name: "typed", Arguments: written}); err == nil {
			equal(t, isJSON(got.Arguments), true)
		}
		if got, _, err := box.Restore(turn.Call{Name: "apply_patch", Arguments: written}); err == nil {
			equal(t, got.Type, turn.ItemCustomCall)
		}
		restore(editing(t, patchedFiles), "apply_patch", turn.Quote(written)) // placing must not panic
		got, repairs, _ := box.Restore(turn.Call{Name: "apply_patch", Arguments: `{"input":` + turn.Quote(written) + `}`})
		if len(repairs) == 0 || isJSON(written) {
			return
		}
		written = strings.ToValidUTF8(written, "\uFFFD")
		for line := range strings.SplitSeq(got.Arguments, "\n") {
			if strings.IndexAny(line, " +-") == 0 && !strings.Contains(written, line[1:]) {
				t.Fatalf("a line was altered: %q", line)
			}
		}
	})
}
