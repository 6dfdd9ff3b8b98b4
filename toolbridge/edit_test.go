package toolbridge

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"codex-adapter/internal/turn"
)

func replacement(path, old, replacement string) string {
	return fmt.Sprintf(`{"path":%s,"old_string":%s,"new_string":%s}`, turn.Quote(path), turn.Quote(old), turn.Quote(replacement))
}

func everywhere(arguments string) string {
	return strings.TrimSuffix(arguments, "}") + `,"replace_all":true}`
}

func TestEditsThatChangeNothingSayWhy(t *testing.T) {
	files := disk{"f": "func total() {\n\tsum := 0\n\treturn sum\n}\naaa\n", "latin": "caf\xe9\n", "returns": "a\rb\n"}
	for arguments, want := range map[string]string{
		replacement("f", "sum", "s"):                      "2 matches in f, at lines 2, 3",
		replacement("f", "aa", "b"):                       "2 matches",
		replacement("f", "  sum := 0\n  return sum", "x"): "Only the white space differs.\nThe exact text, from line 2, is:\n\tsum := 0\n\treturn sum",
		replacement("f", "return summ", "x"):              "lines are 2 to 4:",
		replacement("f", "", "x"):                         "old_string is empty",
		replacement("f", "sum", "sum"):                    "are the same",
		replacement("f", "aaa\n", "aaa"):                  "cannot remove the line break",
		replacement("f", "aaa", "a\rb"):                   "carriage return",
		replacement("missing", "a", "b"):                  "missing does not exist",
		replacement("latin", "caf", "b"):                  "not UTF-8",
		replacement("returns", "a", "b"):                  "carriage return",
		replacement("n\n*** Delete File: f", "", "b"):     "control character",
		`{"path":"f","old_string":"aaa"}`:                 `"new_string" is missing`,
		`{"path":"f","old_string":"aaa","new_string":[]}`: "must be a string",

		`{"path":"f","old_string":"aaa","new_string":"b","old_string":"total","new_string":"c"}`: "one argument twice",
	} {
		_, _, err := editing(t, files).Restore(turn.Call{Name: "edit_file", Arguments: arguments})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", arguments, err, want)
		}
	}
}

func TestEditAfterOtherCallsOfTheAnswer(t *testing.T) {
	for _, c := range []struct{ name, arguments, want string }{
		{"exec_command", `{"cmd":"cat a.txt"}`, patch(edit)},
		{"exec_command", `{"cmd":"cat b > a.txt"}`, slipEditStale},
		{"exec_command", `{"cmd":"make fmt"}`, slipEditStale},
		{"mcp__fs__read", `{}`, slipEditStale},
		{"apply_patch", turn.Quote(patch("*** Delete File: b")), patch(edit)},
		{"apply_patch", turn.Quote(patch("*** Update File: /work/a.txt\n*** Move to: b\n@@\n one")), slipEditStale},
		{"apply_patch", turn.Quote(patch("*** Update File: a.txt\n@@\n-one\n+1")), patch("*** Update File: a.txt\n@@\n 1\n-two\n+2")},
		{"write_file", `{"path":"A.txt","content":"x"}`, slipEditStale},
		{"write_file", `{"path":"./a.txt","content":"zero\ntwo\n"}`, patch("*** Update File: a.txt\n@@\n-one\n-two\n+zero\n+2\n" + endOfFile)},
		{"edit_file", replacement("/work/a.txt", "one", "two"), slipEditSeveral},
		{"edit_file", replacement("a.txt", "absent", "two"), patch(edit)},
	} {
		box := editing(t, disk{"a.txt": "one\ntwo\n"})
		restore(box, c.name, c.arguments)
		got, outcome := restore(box, "edit_file", replacement("a.txt", "two", "2"))
		equal(t, cmp.Or(got.Arguments, outcome), c.want)
	}
}

func TestEditsOfOneFileBecomeOnePatch(t *testing.T) {
	box := editing(t, disk{"f": "a\n1\n2\n3\n4\n5\n6\n7\nz\n"})
	for _, c := range []struct {
		name, arguments, want string
		absorbs               int
	}{
		{"edit_file", replacement("f", "z", "y"), "*** Update File: f\n@@\n 5\n 6\n 7\n-z\n+y", 0},
		{"write_file", `{"path":"new","content":"one\n"}`, "*** Add File: new\n+one", 0},
		{"edit_file", replacement("f", "absent", "b"), "", 0},
		{"edit_file", replacement("/work/f", "a", "b"), "*** Update File: /work/f\n@@\n-a\n+b\n 1\n 2\n 3\n@@\n 5\n 6\n 7\n-z\n+y", 3},
		{"edit_file", replacement("f", "y", "z"), "*** Update File: f\n@@\n-a\n+b\n 1\n 2\n 3\n@@\n z", 1},
		{"edit_file", replacement("new", "one", "two"), "*** Add File: new\n+two", 4},
		{"exec_command", `{"cmd":"cat new"}`, "", 0},
		{"edit_file", replacement("new", "two", "three"), "*** Update File: new\n@@\n-two\n+three", 0},
	} {
		got, _ := restore(box, c.name, c.arguments)
		if got.Absorbs != c.absorbs || c.want != "" && got.Arguments != patch(c.want) {
			t.Errorf("%s gave %q, which absorbs the call %d back", c.arguments, got.Arguments, got.Absorbs)
		}
	}
}

func TestEditsAreNotJoinedAcrossASlipThatCodexGets(t *testing.T) {
	box := editing(t, disk{"f": "one\n"})
	restore(box, "apply_patch", replacement("f", "one", "two"))
	between := turn.Call{Name: "exec_command", Arguments: `{"cmd":"cat f","cmd":"wc f"}`}
	_, _, err := box.Restore(between)
	slip, slipped := errors.AsType[*Slip](err)
	if !slipped {
		t.Fatalf("the call between the edits gave %v, and no slip", err)
	}
	box.Unchecked(between, slip)
	got, _ := restore(box, "apply_patch", replacement("f", "two", "three"))
	if got.Absorbs != 0 || got.Arguments != patch("*** Update File: f\n@@\n-two\n+three") {
		t.Errorf("the second edit gave %q, which absorbs the call %d back", got.Arguments, got.Absorbs)
	}
}

func TestHistoryShowsAnEditAsTheModelCanMakeIt(t *testing.T) {
	written := ` { "new_string":"2", "path":"a.txt","old_string":"\u0074wo"}`
	got, _ := restore(editing(t, disk{"a.txt": "one\ntwo\n"}), "edit_file", written)
	item := sealed(`{"type":"custom_tool_call","call_id":"c","name":"apply_patch","input":`+turn.Quote(got.Arguments)+`}`,
		turn.Envelope{Maker: maker, Tool: got.Written.Name, Arguments: turn.Escape(got.Written.Arguments), Text: turn.Text("Mind.")})
	options := testOptions
	prompt, _ := flatten(t, options, restoreTools, user("u"), item, output("c", "ok"))
	equal(t, render(prompt), ` | u | c:apply_patch{"input":`+turn.Quote(patch(edit))+`} | c=ok, Mind.`)
	options.EditTools = true
	prompt, _ = flatten(t, options, restoreTools, user("u"), item, output("c", "ok"))
	equal(t, render(prompt), preferEditTools+" | u | c:edit_file"+written+" | c=ok, Mind.")
}

func BenchmarkEdit(b *testing.B) {
	for _, megabytes := range []int{1, 5} {
		var numbered strings.Builder
		for i := 0; numbered.Len() < megabytes<<20; i++ {
			fmt.Fprintf(&numbered, "\tvalue = compute(value, %d)\n", i)
		}
		same := strings.Repeat("the same line\n", megabytes<<20/14)
		files := disk{"numbered": numbered.String() + "the end\n", "same": same, "line": strings.Repeat("word ", megabytes<<20/5)}
		for name, call := range map[string]turn.Call{
			"once":        {Name: "edit_file", Arguments: replacement("numbered", "the end", "done")},
			"no-match":    {Name: "edit_file", Arguments: replacement("numbered", "the ending", "done")},
			"all":         {Name: "edit_file", Arguments: everywhere(replacement("numbered", "compute", "f"))},
			"long-line":   {Name: "edit_file", Arguments: everywhere(replacement("line", "word word", "w"))},
			"clean patch": {Name: "apply_patch", Arguments: turn.Quote(patch("*** Update File: numbered\n@@\n-the end\n+done"))},
			"repeated":    {Name: "apply_patch", Arguments: turn.Quote(patch(fmt.Sprintf("*** Update File: same\n@@ -%d +1 @@\n-the same line\n+x", len(same)/15)))},
		} {
			b.Run(fmt.Sprintf("%s/%dMB", name, megabytes), func(b *testing.B) {
				for b.Loop() {
					if _, _, err := editing(b, files).Restore(call); (err != nil) != (name == "no-match") {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
