package toolbridge

import (
	"errors"
	"strings"
	"testing"

	"codex-adapter/internal/turn"
)

var restoreTools = list(shellTool, patchEntry, searchTool, `{"type":"custom","name":"sql"}`,
	namespace("mcp__fs", function("read"), function("stat")), namespace("mcp__codex_apps__git", function("_fetch"), function("stat")),
	namespace("collaboration", `{"type":"function","name":"spawn_agent","parameters":{"properties":{"message":{"type":"string","encrypted":true}}}}`),
	`{"type":"function","name":"typed","parameters":{"$defs":{"s":{"type":"string"}},"properties":{"s":{"$ref":"#/$defs/s"},"n":{"type":["integer","null"]},"b":{"type":"boolean"},
	"either":{"anyOf":[{"type":"string"},{"type":"number"}]},"open":{"anyOf":[{"type":"string"},{}]},"list":{"anyOf":[{"type":"null"},{"type":"array","items":{"type":"string"}}]}}}}`)

func TestNameSpellings(t *testing.T) {
	_, box := flatten(t, testOptions, restoreTools)
	for written, want := range map[string]string{
		"mcp__fs__read": "mcp__fs read", "mcp__fs.read": "mcp__fs read", "fs/read": "mcp__fs read", "read": "mcp__fs read",
		"mcp__codex_apps__git__fetch": "mcp__codex_apps__git _fetch", "functions.exec_command": " exec_command", "execCommand<|channel|>x": " exec_command",
		"stat": " stat", "mcp__other__read": " mcp__other__read", "bash": " bash",
	} {
		got, _, err := box.Restore(turn.Call{Name: written, Arguments: "{}"})
		equal(t, err, nil)
		equal(t, got.Namespace+" "+got.Name, want)
	}
}

func TestRestoredKinds(t *testing.T) {
	_, box := flatten(t, testOptions, restoreTools)
	for name, want := range map[string]turn.ItemType{
		"apply_patch": turn.ItemCustomCall, "tool_search": turn.ItemToolSearchCall, "spawn_agent": turn.ItemFunctionCall, "unknown": turn.ItemFunctionCall,
	} {
		got, _, _ := box.Restore(turn.Call{Name: name, State: turn.JSON("1")})
		equal(t, got.Type, want)
		equal(t, string(got.State), "1")
		equal(t, got.PlainArguments, name == "spawn_agent")
	}
}

func TestArguments(t *testing.T) {
	_, box := flatten(t, testOptions, restoreTools)
	for _, c := range []struct{ tool, written, want, repairs string }{
		{"exec_command", `{ "cmd": "\u00e9", "yield_time_ms": 1.5 }`, "", ""},
		{"exec_command", `{"yield_time_ms":1000.0,"x":[1e3,-2.50e1]}`, `{"yield_time_ms":1000,"x":[1000,-25]}`, repairFloat},
		{"typed", `{"n":12345678901234567890123,"x":[1e-400,1e400,1.00000000000000000001],"either":1,"open":1,"b":"yes"}`, "", ""},
		{"typed", `{"s":4.10,"list":[1]}`, `{"s":"4.10","list":["1"]}`, repairType},
		{"typed", `{"n":"4","b":"true","list":"[\"a\"]","s":"1","either":"1"}`, `{"n":4,"b":true,"list":["a"],"s":"1","either":"1"}`, repairType},
		{"typed", ` { "s": 1, "list": [ "a", 2 ], "n": "null" }`, `{ "s": "1", "list": [ "a", "2" ], "n": "null" }`, repairType},
		{"exec_command", " ", "{}", repairEmpty},
		{"exec_command", `"{\"cmd\":\"ls\"}"`, `{"cmd":"ls"}`, repairWrapper},
		{"exec_command", "```json\n{\"cmd\":\"ls\"}\n```", `{"cmd":"ls"}`, repairWrapper},
		{"exec_command", "{\"cmd\":\"a\nb\"}", `{"cmd":"a\nb"}`, repairEscapes},
		{"exec_command", "{\"cmd\":\"a \\\nb\"}", "", ""},
		{"exec_command", `{"cmd":"grep \d"}`, "", ""},
		{"exec_command", `{"cmd":"a"}{"cmd":"b"}`, "", ""},
		{"sql", `{"input":"a\n\"b\""}`, "a\n\"b\"", ""},
		{"sql", `{"code":"a"}`, "a", repairKey},
		{"sql", `select 1`, "", ""},
		{"tool_search", "{\n\"q\": \"a\",\n\"limit\": 2.0\n}", `{"query":"a","limit":2}`, repairKey + " " + repairFloat},
		{"tool_search", "{\"query\":\"\xff\\ud800\",\"limit\":-1}", "{\"query\":\"\uFFFD\uFFFD\"}", ""},
		{"tool_search", "files", `{"query":"files"}`, ""},
	} {
		got, repairs, err := box.Restore(turn.Call{Name: c.tool, Arguments: c.written})
		if c.want == "" {
			c.want = c.written
		}
		equal(t, err, nil)
		equal(t, got.Arguments, c.want)
		equal(t, strings.Join(repairs, " "), c.repairs)
	}
}

func TestValuesThatAnOpenBranchAllowsAreLeftAlone(t *testing.T) {
	const texts, written = `{"type":"array","items":{"type":"string"}}`, `{"a":[1]}`
	for _, branches := range []string{list(texts, "{}"), list("{}", texts)} {
		_, box := flatten(t, testOptions, `[{"type":"function","name":"f","parameters":{"properties":{"a":{"anyOf":`+branches+`}}}}]`)
		got, _, _ := box.Restore(turn.Call{Name: "f", Arguments: written})
		equal(t, got.Arguments, written)
	}
}

func TestCutOffCallsAreNeverDelivered(t *testing.T) {
	_, box := flatten(t, testOptions, restoreTools)
	check := func(tool, whole string, from int) {
		for end := from; end < len(whole); end++ {
			_, _, err := box.Restore(turn.Call{Name: tool, Arguments: whole[:end]})
			if _, isFault := errors.AsType[*turn.Fault](err); !isFault {
				t.Fatalf("%s was given %q", tool, whole[:end])
			}
		}
	}
	for _, tool := range []string{"exec_command", "apply_patch", "tool_search", "sql", "unknown"} {
		check(tool, "{\"cmd\":\"rm -rf \\\"/tmp/\u00e9\nbuild\",\"n\":[1.5,true]}", 1)
	}
	check("apply_patch", strings.TrimSpace(patch(edit)), len(beginPatch))
}

const (
	edit     = "*** Update File: a.txt\n@@\n one\n-two\n+2"
	diffEdit = "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@ heading\n one\n-two\n+2\n"
)

func patch(body string) string { return beginPatch + "\n" + body + "\n" + endPatch + "\n" }

// An empty want means that the patch is passed on as it was written.
var patchCases = map[string]struct{ written, want, repairs string }{
	"right":                {written: patch(edit)},
	"right, with CRLF":     {written: strings.ReplaceAll(patch(edit), "\n", "\r\n")},
	"right, about patches": {written: patch("*** Add File: n.md\n+*** End Patch ***\n+```\n+@@ -1 +1 @@")},
	"right, the example":   {written: patchDescription[strings.Index(patchDescription, beginPatch) : strings.Index(patchDescription, endPatch)+len(endPatch)]},
	"decorated":            {"*** Begin Patch ***\n*** update file: a.txt ***\n@@\n one\n-two\n+2\n**End Patch**", patch(edit), repairPatchMarkers},
	"ended twice":          {patch(edit) + endPatch, patch(edit), repairPatchMarkers},
	"not begun":            {edit + "\n" + endPatch, patch(edit), repairPatchMarkers},
	"fence":                {"Here it is:\n```diff\n" + patch(edit) + "```\n", patch(edit), repairPatchWrapper},
	"heredoc":              {"apply_patch <<'EOF'\n" + patch(edit) + "EOF", patch(edit), repairPatchWrapper},
	"JSON in the input":    {`{"patch":` + turn.Quote(patch(edit)) + `}`, patch(edit), repairPatchWrapper},
	"numbered":             {patch("*** Update File: a.txt\n" + diffEdit[:len(diffEdit)-1]), patch(edit), repairPatchHunks},
	"added without plus":   {patch("*** Add File: n.md\n**Delete file:** b.txt\n\n- x\n"), patch("*** Add File: n.md\n+**Delete file:** b.txt\n+\n+- x"), repairPatchAdded},
	"added with gaps":      {patch("*** Add File: n.md\n@@\n+a\n\n+b"), patch("*** Add File: n.md\n+a\n+\n+b"), repairPatchAdded},
	"unified":              {diffEdit, patch(edit), repairPatchUnified},
	"unified in markers":   {patch(diffEdit), patch(edit), repairPatchUnified},
	"unified, no numbers":  {"--- a.txt\t2027\n+++ a.txt\n@@ ... @@\n one\n-two\n+2", patch(edit), repairPatchUnified},
	"git": {"diff --git a/n b/n\nnew file mode 100644\nindex 0..1\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+n\n\\ No newline at end of file\n" +
		"--- a/b.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\ndiff --git a/a.txt b/c\nrename from a.txt\nrename to c\n--- a/a.txt\n+++ b/c\n@@ -1 +1 @@\n-one\n+1\n",
		patch("*** Add File: n\n+n\n*** Delete File: b.txt\n*** Update File: a.txt\n*** Move to: c\n@@\n-one\n+1"), repairPatchUnified},
	"headings": {"--- a/a.py\n+++ b/a.py\n@@ -9,2 +9,2 @@ def two():\n x\n-y\n+z\n@@ -19 +19 @@ def two():\n-v\n+w\n@@ -29,2 +29 @@ def three():\n def three():\n-u\n",
		patch("*** Update File: a.py\n@@ def two():\n x\n-y\n+z\n@@\n-v\n+w\n@@\n def three():\n-u"), repairPatchUnified},
	"numbered, with a heading": {patch("*** Update File: a.py\n@@ -9 +9 @@ def two():\n-y\n+z"), patch("*** Update File: a.py\n@@ def two():\n-y\n+z"), repairPatchHunks},

	"added in a fence":               {written: patch("*** Add File: n.py\n```python\nx = 1\n```")},
	"added as context":               {written: patch("*** Add File: n.py\n x = 1\n y = 2")},
	"added under a hunk header":      {written: patch("*** Add File: n.py\n@@ -0,0 +1 @@\nx = 1")},
	"added before an unknown marker": {written: patch("*** Add File: n.py\nx = 1\n*** Rename File: a.txt -> b.txt")},
	"no end":                         {written: beginPatch + "\n" + edit},
	"no end, in a fence":             {written: "```\n" + beginPatch + "\n" + edit + "\n```"},
	"end as content":                 {written: beginPatch + "\n*** Add File: n\n+n\n+" + endPatch},
	"two patches":                    {written: patch(edit) + patch("*** Delete File: b.txt")},
	"more after the end":             {written: patch(edit) + "*** Delete File: b.txt"},
	"other directory":                {written: "cd sub && apply_patch <<EOF\n" + patch(edit) + "EOF"},
	"some plus":                      {written: patch("*** Add File: n\n+a\nb")},
	"numbered insertion":             {written: patch("*** Update File: a.txt\n@@ -1,0 +2 @@\n+x")},
	"unified, cut":                   {written: strings.TrimSuffix(diffEdit, "+2\n")},
	"unified insertion":              {written: "--- a/a.txt\n+++ b/a.txt\n@@ -1,0 +2 @@\n+x\n"},
	"unified, two names":             {written: strings.Replace(diffEdit, "a/a.txt", "a/a.orig", 1)},
	"unified with mode":              {written: "diff --git a/a.txt b/a.txt\nold mode 100644\nnew mode 100755\n" + diffEdit},
	"empty":                          {},
}

func TestPatches(t *testing.T) {
	_, box := flatten(t, testOptions, restoreTools)
	for name, c := range patchCases {
		t.Run(name, func(t *testing.T) {
			got, repairs, err := box.Restore(turn.Call{Name: "apply_patch", Arguments: `{"input":` + turn.Quote(c.written) + `}`})
			if c.want == "" {
				c.want = c.written
			}
			equal(t, err, nil)
			equal(t, got.Arguments, c.want)
			equal(t, strings.Join(repairs, " "), c.repairs)
		})
	}
}

func TestPatchArguments(t *testing.T) {
	_, box := flatten(t, testOptions, restoreTools)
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
		got, _, _ := box.Restore(turn.Call{Name: "apply_patch", Arguments: written})
		equal(t, got.Arguments, map[bool]string{true: right, false: written}[unwraps])
	}
}

func FuzzRestore(f *testing.F) {
	for _, c := range patchCases {
		f.Add(c.written)
	}
	f.Add(`{"s":1,"n":"2.0","list":"[1]","q":"\ud800"}`)
	_, box := flatten(f, testOptions, restoreTools)
	f.Fuzz(func(t *testing.T, written string) {
		if got, _, err := box.Restore(turn.Call{Name: "tool_search", Arguments: written}); err == nil {
			equal(t, isJSON(got.Arguments) && !strings.Contains(got.Arguments, "\n") && strings.ToValidUTF8(got.Arguments, "") == got.Arguments, true)
		}
		if got, _, _ := box.Restore(turn.Call{Name: "typed", Arguments: written}); isJSON(written) && strings.HasPrefix(written, "{") {
			equal(t, isJSON(got.Arguments), true)
		}
		if got, _, err := box.Restore(turn.Call{Name: "apply_patch", Arguments: written}); err == nil {
			equal(t, got.Type, turn.ItemCustomCall)
		}
		got, repairs, _ := box.Restore(turn.Call{Name: "apply_patch", Arguments: `{"input":` + turn.Quote(written) + `}`})
		if len(repairs) == 0 || isJSON(written) {
			return
		}
		if !strings.Contains(written, "+++ ") && !strings.Contains(fold(written), "endpatch") && !strings.Contains(fold(written), "endofpatch") {
			t.Fatalf("an end was added: %q", got.Arguments)
		}
		written = strings.ToValidUTF8(written, "\uFFFD")
		for line := range strings.SplitSeq(got.Arguments, "\n") {
			if strings.IndexAny(line, " +-") == 0 && !strings.Contains(written, line[1:]) {
				t.Fatalf("a line was altered: %q", line)
			}
		}
	})
}
