package engine

import (
	"slices"
	"strings"
	"testing"

	"codex-adapter/toolbridge"
)

func TestWhatAnnouncesAStep(t *testing.T) {
	for want, answers := range map[bool][]string{
		true: {
			"Let me write it now:", "I found the bug. Let me fix it.", "Now I’ll run the tests.", "The import is wrong.\n\nI will now update `main.go`.",
			"Okay, let's check the logs.", "**Let me look at the config:**", "Running the tests now.", "Checking the build...", "Now updating the handler",
			"That failed, so I need to read the file first.", "1. a is wrong\n2. b is wrong\n\nLet me fix both:", "Ich schreibe jetzt die Datei:",
			"现在让我检查一下配置。", "我来修改这个文件：", "```go\nx := 1\n```\nI'm going to apply this change.", "Got it — I'll create the file.",
			"I'll use grep to find the callers.", "Now running the tests.", "Now we need to update the handler.",
			"Let me make sure the tests pass.", "Let me see how the parser is called.", "That approach failed. Let me try again.", "Let me rebuild.",
			"I'll take a closer look at the handler.", "Let me carefully read the file.", "Let me dig into the parser.", "Let me check `a?.b` in the file.",
			"I'll run the tests now. Please wait.", "I'm now going to edit main.go.", "好的，我来看一下这个文件。", "找到问题了，让我修复它。",
			"好的我去执行", "Now verify:", "讓我讀取設定檔。", "測試通過。接下來更新文件～", "编译失败了，我这就修改 `main.go`。", "让我看看是否还有别的调用。", "我将创建这个文件，请稍等。",
			"The linter objects, so I’m renaming the variable.", "Let me compare the two - one of them drops the field.", "Now remove the old helper.", "I'm narrowing the patch to one hunk.",
			"Let me read the plan first.", "Only 3 ms? Let me measure again:", "次に、テストを実行します。", "이제 파일을 수정하겠습니다.", "Ahora voy a revisar el archivo.",
		},
		false: {
			"Done.", "The tests pass now.", "Shall I write it now?", "Let me know if you want more.", "I'll fix it once you confirm.",
			"I'll leave the rest as it is.", "Which one do you want? I'll start then.", "Please paste the error:", "Next time I'll run the tests first.",
			"My plan:\n1. Read the file\n2. I'll fix the bug", "Here is the plan.\n\n1. Read\n2. Fix\n\nI'll start with step 1.",
			"<proposed_plan>\nFix it.\n</proposed_plan>\nI will begin with the parser.", "The syntax is:\n```python\nfor x in y:", "Use this:\n\n    for x in y:",
			"The log says:\n> Let me write it now:", `It printed "Let me check."`, "I checked the logs and fixed it. Everything works now.",
			"Let me explain: the cache was stale.", "Testing shows that it works.", "I can run the tests if you like.", "The label is now 5.", "Result:",
			"I'll run it tomorrow.", "Let me check the file.\n\nIt is fine.", "Building works now.", "Testing passes now.",
			"The bug is in parse. To fix it, we need to add a nil check.", "Understood. I'll use pnpm.", "Got it, I'll run the tests before each commit.",
			"The server is up. Now running on port 3000.", "Done. Now using the new API.", "Now building the image takes 3 s.", "You're welcome! I'll see you around.",
			"It is deployed. Let's see how it goes.", "Sorry. I'll make sure to ask first.", "I'll do my best.", "Paste the log and I'll look. Then I'll fix it.",
			"I need to see the full error from you.", "I'll start as soon as the key is set.", "Now reading the port from the environment.",
			"Hello! Let's get started.", "I need to get credentials before I can continue.", "The commit message:\n\nFix the parser:", "The regex is ^(a|b):",
			"Signature: def f(a, b):", "变量名：", "我现在已经修改了文件。", "Looking good...", "It is fine. Let's move on.", "I'll change nothing.", "Let me check: 17 * 3 = 51.", "Let me list them: a, b and c.",
			"Thanks! I'll look into it if it happens again.", "I will review any further changes.", "I'll update you.", "Which do you prefer:", "It works. Let's see.",
			"現在執行正常。", "现在运行 `make` 即可。", "要我现在修改吗？", "如果需要，我来修改。", "下次我会先运行测试。", "我来总结一下：共有三处。", "现在用户列表按名字排序。", "现在查询速度快了。",
			"Let me wait for the reviewers.", "I'll update the page once the job ends.", "I'm seeing the same error.", "I'm assuming that it is UTC.", "Now update your config.", "I'm getting the same result.", "I'm leaving the rest alone.", "Let me summarize.", "Want both? Just let me know.",
			"この関数はファイルを作成します。", "必要なら、次にテストを実行します。", "파일을 수정했습니다.", "Si quieres, voy a revisar el resto.",
		},
	} {
		for _, answer := range answers {
			if announcesStep(answer, func() string { return "Implement the plan." }) != want {
				t.Errorf("%q: want %v", answer, want)
			}
		}
	}
	for _, c := range []struct {
		request, answer string
		want            bool
	}{
		{"Give me a plan, and don't change anything.", "First I'll read the parser, then I'll fix it.", false},
		{"Tell me what you intend to do.", "First I'll read the parser. Then I'll fix it.", false},
		{"Look, but don't edit any file yet.", "The loop is off by one. I'll change it to <=.", false},
		{"Give me a plan.", "Let me read the parser first:", true},
		{"Fix it without breaking anything.", "I'll read the parser.", true},
		{"Translate: Enter your name:", "Geben Sie Ihren Namen ein:", false},
		{"From now on, lint before you finish.", "Understood. I'll run the linter.", false},
		{"Fix it, and always lint.", "Let me run the linter.", true},
		{"Why does it crash?", "The pointer is nil. I need to add a check there.", false},
		{"Why does it crash?", "I'll read the log.", true},
	} {
		if announcesStep(c.answer, func() string { return c.request }) != c.want {
			t.Errorf("%q after %q: want %v", c.answer, c.request, c.want)
		}
	}
}

func TestEarlyStopGetsOneRequestToGoOn(t *testing.T) {
	thinks, announces := streams(`{"reasoning_content":"Hm.","content":" "}`, "stop"), says("Let me write it now:")
	afterTool := ran("exec_command", `{"cmd":"ls"}`, "a.go")
	for name, test := range map[string]struct {
		history string
		replies []string
		fails   string
	}{
		"white space":                       {"", []string{says(" \n"), saysHello}, ""},
		"reasoning":                         {"", []string{thinks, saysHello}, ""},
		"always reasoning":                  {"", []string{thinks, thinks}, "reasoning parser"},
		"always blank":                      {"", []string{saysNothing, saysNothing}, "with nothing"},
		"an announcement":                   {"", []string{announces, saysHello}, ""},
		"a call of no tool, as text":        {"", []string{says("<function=Read><parameter=path>a</parameter></function>"), saysHello}, ""},
		"a call that the user asked to see": {"," + message("user", "Show a tool call."), []string{says("<function=Read></function>")}, ""},
		"two announcements":                 {"", []string{announces, announces}, ""},
		"nothing to add":                    {"", []string{announces, saysNothing}, ""},
		"nothing to add but thought":        {"", []string{announces, thinks}, ""},
		"blank, then announcing":            {"", []string{saysNothing, announces}, ""},
		"blank after a result":              {afterTool, []string{saysNothing}, ""},
		"reasoning after a result":          {afterTool, []string{thinks, saysHello}, ""},
		"blank after the user's reply":      {afterTool + "," + message("user", "more"), []string{saysNothing, saysHello}, ""},
		"blank after a slip":                {afterTool, []string{calls("exec_command", `{"cmd": "l`), saysNothing, saysNothing}, "with nothing"},
	} {
		b := &bench{replies: test.replies}
		_, ending := b.run(t, message("user", "hi")+test.history, "a")
		failure := ending.Get("response.error.message").Str
		if len(b.bodies) != len(test.replies) || !strings.Contains(failure, test.fails) || (failure == "") != (test.fails == "") {
			t.Errorf("%s: %d requests ended with %s", name, len(b.bodies), ending.Raw)
		}
		if len(slices.Compact(b.bodies)) != len(test.replies) {
			t.Errorf("%s: a request was repeated unchanged", name)
		}
	}
}

func TestWhatTheModelWasToldStaysInItsPromptAndNotInGPTs(t *testing.T) {
	for _, slip := range []string{saysNothing, says("Let me write it now:"), calls("exec_command", `{"cmd": "l`), calls("teleport", `{}`)} {
		b := &bench{replies: []string{slip, saysHello, saysHello}}
		record, ending := b.run(t, message("user", "hi"), "a")
		history := message("user", "hi") + replayed(ending) + "," + message("user", "more")
		b.run(t, history, "a")
		b.wantPrefix(t, 1, 2)
		native, err := toolbridge.ForNative([]byte(`{"input":[` + history + `]}`))
		if err != nil || strings.Contains(string(native), "reasoning") || len(record.Recoveries) == 0 || record.Requests != 2 {
			t.Errorf("recorded %+v, and GPT gets %s (%v)", record, native, err)
		}
	}
}

func TestCallsAreSignedOnceAServerAsksForIt(t *testing.T) {
	b := &bench{replies: []string{refuses(400, "Function call is missing a thought_signature in functionCall parts."), saysHello, saysHello}}
	history := message("user", "hi") + ran("exec_command", `{"cmd":"ls"}`, "a.go")
	b.run(t, history, "a")
	b.run(t, history, "a")
	if len(b.bodies) != 3 || !strings.Contains(b.bodies[1], "thought_signature") || b.bodies[2] != b.bodies[1] {
		t.Errorf("the requests were %q", b.bodies)
	}
}

func TestSlipsAreBounded(t *testing.T) {
	b := &bench{replies: slices.Repeat([]string{calls("exec_command", `{"cmd": "l`)}, 8)}
	for _, want := range []string{"server_error", "invalid_prompt"} {
		if _, ending := b.run(t, message("user", "hi"), "a"); ending.Get("response.error.code").Str != want {
			t.Errorf("ended with %s after %d requests", ending.Raw, len(b.bodies))
		}
	}
}

func labelled(text, label string) string {
	return strings.TrimSuffix(message("user", text), "}") + `,"internal_chat_message_metadata_passthrough":{"content_item_kinds":["` + label + `"]}}`
}

func TestLoopIsToldAndThenStopped(t *testing.T) {
	for name, test := range map[string]struct {
		step     func(i int) string
		told, in int // how many steps precede the telling, and the stop; zero for never
	}{
		"one call":       {func(int) string { return ran("exec_command", `{"cmd":"ls"}`, "a.go") }, 3, 6},
		"two by turns":   {func(i int) string { return ran("exec_command", `{"cmd":"cat `+"ab"[i%2:][:1]+`"}`, "x") }, 6, 12},
		"a dead process": {func(int) string { return ran("write_stdin", `{"session_id":1}`, "Unknown process id 1") }, 3, 6},
		"a long round":   {func(i int) string { return ran("exec_command", `{"cmd":"cat `+"abcde"[i%5:][:1]+`"}`, "x") }, 15, 25},
		"in no order": {func(i int) string {
			return ran("exec_command", `{"cmd":"cat `+"-abcacbbcacabcbaabcbcaccbabcab"[i:][:1]+`"}`, "x")
		}, 13, 23},
		"a new call": {func(i int) string { return ran("exec_command", `{"cmd":"touch `+strings.Repeat("a", i)+`"}`, "") }, 0, 0},
		"in the user's own tags": {func(i int) string {
			return "," + labelled("<task>fix bug "+strings.Repeat("i", i)+"</task>", "user.text") + ran("exec_command", `{"cmd":"make test"}`, "ok")
		}, 0, 0},
		"between notes of Codex's": {func(int) string {
			return "," + labelled("The folder has changed.", "environments.environment_context") + ran("exec_command", `{"cmd":"ls"}`, "a.go")
		}, 3, 6},
		"a new result": {func(i int) string { return ran("exec_command", `{"cmd":"ls"}`, strings.Repeat("a", i)) }, 0, 0},
		"polling": {func(int) string {
			return ran("write_stdin", `{"session_id":1,"chars":""}`, "Process running with session ID 1")
		}, 0, 0},
		"polling through GPT's exec": {func(int) string {
			return `,{"type":"function_call","call_id":"c","name":"write_stdin","arguments":"{}"},{"type":"function_call_output","call_id":"c","output":[` +
				`{"type":"input_text","text":"Script completed"},{"type":"input_text","text":"Still running, with session id 1"}]}`
		}, 0, 0},
		"a tool that waits":       {func(int) string { return ran("mcp__ci__waitForJob", `{}`, "pending") }, 0, 0},
		"a script that waits":     {func(int) string { return ran("exec_command", `{"cmd":"./wait-for-db.sh"}`, "not yet") }, 0, 0},
		"sleeping for a variable": {func(int) string { return ran("exec_command", `{"cmd":"sleep $DELAY; cat state"}`, "pending") }, 0, 0},
		"sleeping":                {func(int) string { return ran("exec_command", `{"cmd":"sleep 5; cat state"}`, "pending") }, 0, 0},
		"an agent":                {func(int) string { return ran("wait_agent", `{}`, "timed out") }, 0, 0},
		"at the user's word": {func(int) string {
			return "," + message("user", "again") + ran("exec_command", `{"cmd":"ls"}`, "a.go")
		}, 0, 0},
	} {
		b, history, told, stopped := &bench{replies: slices.Repeat([]string{saysNothing}, 30)}, message("user", "hi"), 0, 0
		for i := 1; i < 30 && stopped == 0; i++ {
			history += test.step(i)
			b.replies[len(b.bodies)] = calls("exec_command", `{"cmd":"ls"}`)
			record, ending := b.run(t, history, "a", "b")
			if slices.Contains(record.Recoveries, "loop") {
				history, told = history+","+ending.Get("response.output.0").Raw, told+i
			}
			if ending.Get("response.error.code").Str == "invalid_prompt" && record.Requests == 0 && len(record.Attempts) == 0 {
				stopped = i
			}
		}
		if told != test.told || stopped != test.in {
			t.Errorf("%s: told after %d steps and stopped after %d", name, told, stopped)
		}
	}
}

func TestPlainMakesNoRecovery(t *testing.T) {
	loop := ran("exec_command", `{"cmd":"ls"}`, "") + ran("exec_command", `{"cmd":"ls"}`, "") + ran("exec_command", `{"cmd":"ls"}`, "")
	for _, reply := range []string{
		streams(`{"reasoning_content":"Hm."}`, "stop"), says("Let me write it now:"),
		says(`<tool_call>{"name":"exec_command","arguments":{"cmd":"ls"}}</tool_call>`), refuses(400, "does not support parameters: ['parallel_tool_calls']"),
	} {
		b := &bench{replies: []string{reply}}
		b.settings.Debug.Plain = true
		record, ending := b.run(t, message("user", "hi")+loop, "a")
		if record.Requests != 1 || record.Calls > 0 || len(record.Recoveries) > 0 || ending.Get("response.error.code").Str == "server_error" {
			t.Errorf("recorded %+v, and ended with %s", record, ending.Raw)
		}
	}
}

func TestPlainLeavesABadCallToCodex(t *testing.T) {
	const patchTool = `,{"type":"custom","name":"apply_patch","description":"Edits."}`
	for _, c := range []struct{ name, arguments, want string }{
		{"no.such tool", `{"a":1}`, `"name":"no_such_tool`},
		{"exec_command", `{"nothing":1}`, `{\"nothing\":1}`},
		{"apply_patch", `{"input":"no patch"}`, `"input":"no patch"`},
		{"exec_command", `{"cmd": "l`, ""}, // it breaks off, so Codex asks again
	} {
		b := &bench{replies: []string{calls(c.name, c.arguments)}, tools: patchTool}
		b.settings.Debug.Plain = true
		record, ending := b.run(t, message("user", "hi"), "a")
		passed, retried := record.Calls == 1 && strings.Contains(strings.Join(b.events, ""), c.want), ending.Get("response.error.code").Str == "server_error"
		if passed != (c.want != "") || retried == passed || len(record.Recoveries) > 0 {
			t.Errorf("%s(%s) gave %s", c.name, c.arguments, b.events)
		}
	}
}
