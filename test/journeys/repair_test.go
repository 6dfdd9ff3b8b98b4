package journeys

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func jsonText(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func patchInput(patch string) string { return `{"input":` + jsonText(patch) + `}` }

// Each patch gets a FILE of its own, which holds "one" and "two". Afterwards the second line is "2".
func TestRepairedPatchesLand(t *testing.T) {
	const (
		edit  = "*** Update File: FILE\n@@\n one\n-two\n+2\n"
		right = "*** Begin Patch\n" + edit + "*** End Patch\n"
		diff  = "--- a/FILE\n+++ b/FILE\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
	)
	arguments := map[string]string{
		"decorated":       patchInput("*** Begin Patch ***\n*** update file: FILE ***\n@@\n one\n-two\n+2\n**End Patch**"),
		"not-begun":       patchInput(edit + "*** End Patch"),
		"ended-twice":     patchInput(right + "*** End Patch"),
		"fence":           patchInput("Here it is:\n```diff\n" + right + "```\n"),
		"heredoc":         patchInput("apply_patch <<'EOF'\n" + right + "EOF"),
		"json-in-input":   patchInput(`{"patch":` + jsonText(right) + `}`),
		"numbered-hunk":   patchInput(strings.Replace(right, "@@", "@@ -1,2 +1,2 @@", 1)),
		"unified":         patchInput(diff),
		"unified-git":     patchInput("diff --git a/FILE b/FILE\nindex 1111111..2222222 100644\n" + diff),
		"unified-marked":  patchInput("*** Begin Patch\n" + diff + "*** End Patch"),
		"new-unified":     patchInput("--- /dev/null\n+++ b/FILE\n@@ -0,0 +1,2 @@\n+one\n+2\n"),
		"new-no-plus":     patchInput("*** Begin Patch\n*** Add File: FILE\none\n2\n*** End Patch"),
		"other-key":       `{"patch":` + jsonText(right) + `}`,
		"command":         `{"command":["apply_patch",` + jsonText(right) + `]}`,
		"shell-command":   `{"command":["bash","-lc",` + jsonText("apply_patch <<EOF\n"+right+"EOF") + `]}`,
		"raw-line-breaks": `{"input":"` + right + `"}`,
		"not-ended":       patchInput("*** Begin Patch\n" + edit),
		"as-edit":         `{"file_path":"FILE","old_string":"two","new_string":"2"}`,
		"bare":            right,
	}
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		var calls []fake.Step
		names := slices.Sorted(maps.Keys(arguments))
		for _, name := range names {
			if !strings.HasPrefix(name, "new-") {
				w.Write(name, "one\ntwo\n")
			}
			calls = append(calls, fake.Call("apply_patch", strings.ReplaceAll(arguments[name], "FILE", name)))
		}
		lab.Reply(calls...)
		lab.Reply(fake.Text("Patched."))
		w.Exec("-m", labModel, "Edit the files.").Want("Patched.")
		for i, name := range names {
			if got := w.Read(name); got != "one\n2\n" {
				t.Errorf("%s holds %q; Codex said %q", name, got, lab.Turn(1).Results[i].Text)
			}
		}
	})
}

func TestRepairedCallsRun(t *testing.T) {
	calls := []struct{ name, arguments, result string }{
		{"exec_command", `{"cmd":"echo float-$((1+1))","yield_time_ms":30000.0}`, "float-2"},
		{"exec_command", `{"cmd":"echo quoted-$((1+1))","yield_time_ms":"30000","tty":"false"}`, "quoted-2"},
		{"exec_command", `{"cmd":"cat number.txt","workdir":2027}`, "inside 2027"},
		{"exec_command", jsonText(`{"cmd":"echo twice-$((1+1))"}`), "twice-2"},
		{"exec_command", "```json\n{\"cmd\":\"echo fenced-$((1+1))\"}\n```", "fenced-2"},
		{"exec_command", "{\"cmd\":\"true\necho lines-$((1+1))\"}", "lines-2"},
		{"functions.exec_command", `{"cmd":"echo prefixed-$((1+1))"}`, "prefixed-2"},
		{"execCommand", `{"cmd":"echo camel-$((1+1))"}`, "camel-2"},
		{"sums.add_numbers", `{"a":"19","b":23}`, "sum=42"},
		{"list_mcp_resources", ``, `"resources"`},
		{"default.exec_command", `{}{"cmd":"echo again-$((1+1))"}{"cmd":"echo again-$((1+1))"}`, "again-2"},
		{"exec_command", `{"arguments":{"command":"echo nested-$((1+1))",}}`, "nested-2"},
		{"Bash", `{"command":"echo alias-$((1+1))","description":"Add","timeout":9000}`, "alias-2"},
		{"exec_command", `{"script":"echo other"}`, `"cmd" is missing`},
		{"teleport", `{}`, `Your call of "teleport" has not run`},
	}
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		w.AddMCP("sums")
		w.Write("2027/number.txt", "inside 2027")
		lab.Reply(fake.Call("tool_search", `{"q":"add two numbers","limit":2.0}`))
		var steps []fake.Step
		for _, call := range calls {
			steps = append(steps, fake.Call(call.name, call.arguments))
		}
		lab.Reply(steps...)
		lab.Reply(fake.Text("Ran."))
		w.Exec("-m", labModel, "Run them.").Want("Ran.")
		for i, call := range calls {
			wantIn(t, fmt.Sprintf("the result of %s %s", call.name, call.arguments), lab.Turn(2).Results[1+i].Text, call.result)
		}
	})
}

func TestCutOffCallsNeverLand(t *testing.T) {
	const halfPatch = "*** Begin Patch\n*** Add File: landed\n+the first half\n"
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		thread := w.AppServer().Thread(labModel)
		// Codex asks again after each of these, or tells the model what was wrong.
		for _, reply := range [][]fake.Step{
			{fake.Call("apply_patch", strings.TrimSuffix(patchInput(halfPatch), `"}`))},
			{fake.Call("apply_patch", halfPatch)},
			{fake.Call("apply_patch", patchInput("--- /dev/null\n+++ b/landed\n@@ -0,0 +1,2 @@\n+the first half\n"))},
			{fake.Call("exec_command", `{"cmd":"touch landed`)},
			{fake.Call("exec_command", `{"cmd":"touch landed"}`), fake.Cut()},
		} {
			lab.Reply(reply...)
			lab.Reply(fake.Text("Once more."))
			if turn := thread.Ask("Write the file."); turn.Answer != "Once more." {
				t.Fatalf("the turn is %s with %q and the error %q", turn.Status, turn.Answer, turn.Error)
			}
		}
		lab.Otherwise(func(*fake.Request) []fake.Step {
			return []fake.Step{fake.Call("exec_command", `{"cmd":"touch landed"}`), fake.Length()}
		})
		thread.Ask("Write the file.").WantFailure("max_output_tokens")
		if files, err := os.ReadDir(w.Work); err != nil || len(files) > 0 {
			t.Errorf("the work folder holds %v, %v", files, err)
		}
	})
}

func TestArgumentsThatBreakOffGoBackToTheModel(t *testing.T) {
	w, lab := chatLab(t)
	lab.Reply(fake.Call("exec_command", `{"cmd": "touch landed"`))
	lab.Reply(fake.Text("Once more."))
	w.Exec("-m", labModel, "Run it.").Want("Once more.")
	wantIn(t, "the call's result", lab.Turn(1).Last().Text, "broke off", "Send the whole call again")
}
