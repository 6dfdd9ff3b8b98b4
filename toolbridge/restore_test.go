package toolbridge

import (
	"cmp"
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
		"default.exec_command": " exec_command", "functions.exec_command:0": " exec_command", "to=functions.exec_command": " exec_command",
		"exec_commandexec_command": " exec_command", "exec_command\n</parameter": " exec_command", "exec_commandcommentary": " exec_command",
		"<tool_call>exec_command": " exec_command", "function=exec_command": " exec_command", "functions_exec_command": " exec_command",
		"stat": " tool_search", "mcp__other__read": " tool_search", "github.exec_command": " tool_search", "": " ",
	} {
		got, _ := restore(box, written, "{}")
		equal(t, got.Namespace+" "+got.Name, want)
	}
}

func TestOtherHarnessesNames(t *testing.T) {
	for _, c := range []struct{ name, arguments, want string }{
		{"Bash", `{"command":"ls","description":"List"}`, `{"description":"List","cmd":"ls"}`},
		{"exec", `{"cmd":"ls"}`, `{"cmd":"ls"}`},
		{"container.exec", `{"cmd":["bash","-lc","ls | wc"],"cwd":"a"}`, `{"cmd":"ls | wc","workdir":"a"}`},
		{"shell", `{"command":["grep","a $b","f"]}`, `{"cmd":"grep 'a $b' f"}`},
		{"shell", `{"command":["ls","|","wc"]}`, slipArgumentsWrong},
		{"bash", `{"command":"serve","run_in_background":true}`, slipArgumentsWrong},
		{"exec", `{"input":"await tools.x()"}`, slipArgumentsWrong},
		{"Edit", `{"file_path":"a.txt","old_string":"two","new_string":"2"}`, patch(edit)},
		{"edit", `{"filePath":"a.txt","oldString":"two","newString":"2","replaceAll":"False"}`, patch(edit)},
		{"str_replace_editor", `{"command":"str_replace","path":"a.txt","old_str":"two","new_str":"2"}`, patch(edit)},
		{"str_replace_editor", `{"command":"view","path":"a.txt"}`, `{"query":"str_replace_editor","limit":4}`},
		{"replace", `{"file_path":"a.txt","old_string":"two","new_string":"2","expected_replacements":3}`, slipArgumentsWrong},
		{"Write", `{"file_path":"n","content":"x\n"}`, patch("*** Add File: n\n+x")},
		{"write_file", `{"path":"a.txt","content":"x\n","mode":"append"}`, slipArgumentsWrong},
		{"read_file", `{"path":"a.txt"}`, `{"query":"read_file","limit":4}`},
		{"replace", `{"file_path":"a.txt","path":"a.txt","old_content":"two","new_content":"2","expected_replacements":1}`, patch(edit)},
		{"MultiEdit", `{"file_path":"a.txt","edits":[{"old_string":"two","new_string":"2"}]}`, patch(edit)},
		{"write_file", `{"path":"n","content":"x\n","overwrite":true,"encoding":"UTF-8"}`, patch("*** Add File: n\n+x")},
		{"write_file", `{"path":"n","content":"x\n","encoding":"base64"}`, slipArgumentsWrong},
		{"write_file", `{"path":"n.json","content":{"b":1.0,"a":"<"}}`, patch("*** Add File: n.json\n+{\n+  \"b\": 1.0,\n+  \"a\": \"<\"\n+}")},
		{"write_file", `{"path":"n.py","content":{"a":1}}`, slipArgumentsWrong},
		{"write_file", `{"path":"~/n","content":"x"}`, slipArgumentsWrong},
		{"shell", `{"command":"[\"bash\",\"-lc\",\"ls\"]"}`, `{"cmd":"ls"}`},
	} {
		got, outcome := restore(editing(t, disk{"a.txt": "one\ntwo\n"}), c.name, c.arguments)
		equal(t, cmp.Or(got.Arguments, outcome), c.want)
	}
}

func TestAnUnknownToolIsAnsweredWithTheRightNames(t *testing.T) {
	_, box := flatten(t, testOptions, restoreTools, user("u"), `{"type":"tool_search_call","call_id":"s","arguments":{"query":"teleport"}}`)
	_, _, err := box.Restore(turn.Call{Name: "teleport", Arguments: "{}"})
	equal(t, strings.Contains(err.Error(), `"teleport". The tools are: exec_command, apply_patch, tool_search`), true)
}

func TestRestoredKinds(t *testing.T) {
	for name, want := range map[string]turn.ItemType{
		"apply_patch": turn.ItemCustomCall, "tool_search": turn.ItemToolSearchCall, "spawn_agent": turn.ItemFunctionCall,
	} {
		got, _, _ := editing(t, patchedFiles).Restore(turn.Call{Name: name, Arguments: `{"input":` + turn.Quote(patch(edit)) + `}`, State: turn.JSON("1")})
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
		{"exec_command", "{\n\"cmd\":\"a\nb\"\n}", "{\n" + `"cmd":"a\nb"` + "\n}", repairSyntax},
		{"exec_command", `{"cmd":"grep \"\d\""}`, `{"cmd":"grep \"\\d\""}`, repairSyntax},
		{"exec_command", `{"cmd":"a,}",}`, `{"cmd":"a,}"}`, repairSyntax},
		{"exec_command", `{'cmd': 'say "it\'s"', 'tty': True}`, `{"cmd": "say \"it's\"", "tty": true}`, repairSyntax},
		{"exec_command", `{cmd:<|"|>a "b"<|"|>,n:1e2}`, `{"cmd":"a \"b\"","n":100}`, repairSyntax + " " + repairFloat},
		{"exec_command", `{{"cmd":"a"}}`, `{"cmd":"a"}`, repairSyntax},
		{"exec_command", `{"cmd":\n"a"}}</tool_call><|call|>`, `{"cmd":"a"}`, repairSyntax},
		{"exec_command", `{"cmd":"a"}{"cmd": "a"}`, `{"cmd":"a"}`, repairRepeated},
		{"exec_command", `{}{"cmd":"a"}{}`, `{"cmd":"a"}`, repairRepeated},
		{"exec_command", `{"cmd":"l{"cmd":"ls"}`, `{"cmd":"ls"}`, repairRepeated},
		{"exec_command", `{"arguments":{"cmd":"a"}}`, `{"cmd":"a"}`, repairWrapper},
		{"exec_command", `{"name":"exec_command","parameters":"{\"command\":\"a\"}"}`, `{"cmd":"a"}`, repairWrapper + " " + repairKey},
		{"exec_command", `[{"cmd":"a"}]`, `{"cmd":"a"}`, repairWrapper},
		{"exec_command", `{"cmd":"a","cwd":"b"}`, `{"cmd":"a","workdir":"b"}`, repairKey},
		{"mcp__fs__read", `{"arguments":{"a":1}}`, "", ""},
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

func TestArgumentsInDoubtGoBack(t *testing.T) {
	for _, written := range []string{
		"{\"cmd\":\"a \\\nb\"}", `{"cmd":"dir C:\new\dir"}`, `{"cmd":"it\'s"}`, `{"cmd":"a"}{"cmd":"b"}`, `{"cmd":"a"}{"cmd":"a`,
		`{"cmd":"echo "a""}`, `{"cmd":"echo "}"}`, `{"cmd":"a"}, "workdir":"b"}`, `{"cmd":"\ud800"}`, `{cmd: ls}`, `{'cmd': 'rm a`, "ls", `["ls"]`,
	} {
		_, outcome := restore(editing(t, nil), "exec_command", written)
		equal(t, written+outcome, written+slipArgumentsInvalid)
	}
}

func TestAnotherProgramsToolJudgesWhatIsMissing(t *testing.T) {
	_, box := flatten(t, testOptions, `[{"type":"function","name":"f","parameters":{"properties":{"path":{"type":"string"}},"required":["path"]}}]`)
	got, _ := restore(box, "f", `{"file":"a"}`)
	equal(t, got.Arguments, `{"file":"a"}`)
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
			if !isSlip(err, slipArgumentsCut) {
				t.Fatalf("%s was given %q", tool, whole[:end])
			}
		}
	}
	for _, tool := range []string{"exec_command", "apply_patch", "tool_search", "sql"} {
		check(tool, "{\"cmd\":\"rm -rf \\\"/tmp/\u00e9\nbuild\",\"n\":[1.5,true]}", 1)
	}
	check("apply_patch", strings.TrimSpace(patch(edit)), len(beginPatch))
}
