package toolbridge

import (
	"strings"
	"testing"

	"codex-adapter/internal/turn"
)

const execTools = `{"type":"additional_tools","role":"developer","tools":[{"type":"namespace","name":"functions","tools":[{"type":"custom","name":"exec",` +
	`"description":"const tools: { apply_patch(input: string) } const tools: { exec_command(args: {}) }"},{"type":"function","name":"wait"}]}]}`

func script(code string) string {
	return `{"type":"custom_tool_call","call_id":"c","name":"exec","input":` + turn.Quote(code) + `}`
}

func TestExecGivesWayToPlainTools(t *testing.T) {
	options := testOptions
	options.EditTools = true
	prompt, box := flatten(t, options, "null", execTools, user("u"))
	equal(t, names(prompt), "exec_command apply_patch run_script wait edit_file write_file")

	got, _ := restore(box, "exec", `{"command":"ls"}`)
	equal(t, got.Name+" "+got.Written.Name, "exec exec_command")
	equal(t, strings.Contains(got.Arguments, `tools.exec_command({"cmd":"ls"});`), true)
	got, _ = restore(box, "run_script", `{"input":"text(1)"}`)
	equal(t, got.Name+" "+got.Arguments, "exec text(1)")
	_, outcome := restore(box, "exec_command", `{"cmd":"ls"}); exit(); ({}`)
	equal(t, outcome, slipArgumentsInvalid)
}

func TestGPTsScriptsReadAsPlainCalls(t *testing.T) {
	for code, want := range map[string]string{
		`text((await tools.exec_command({cmd: "ls"})).output)`:                                  `exec_command{"cmd": "ls"}`,
		"const r = await tools.exec_command({\n cmd: 'a', tty: true,\n});\ntext(r.output);":     "exec_command{\n \"cmd\": \"a\", \"tty\": true\n}",
		`text(await tools.apply_patch("p\n"));`:                                                 `apply_patch{"input":"p\n"}`,
		`await tools.exec_command({cmd: name})`:                                                 "",
		`await tools.exec_command({cmd: "a"}); await tools.exec_command({cmd: "b"}); text("x")`: "",
	} {
		if want == "" {
			want = `run_script{"input":` + turn.Quote(code) + `}`
		}
		prompt, _ := flatten(t, testOptions, "null", execTools, user("u"), script(code))
		equal(t, renderBlocks(prompt.Messages[1].Blocks), "c:"+want)
	}
}

func TestTheWebAndDeferredToolsNeedNoScript(t *testing.T) {
	options := testOptions
	options.Search = func(bool) []turn.Function {
		return []turn.Function{
			{Name: "web_search", Parameters: turn.JSON(querySchema)},
			{Name: "open_page", Parameters: turn.JSON(`{"type":"object","properties":{"url":{"type":"string"}},"required":["url"]}`)},
		}
	}
	tools := strings.Replace(execTools, "const tools:", "{ web__run(args: {}) } { read_mcp_resource(args: {}) }", 1)
	prompt, box := flatten(t, options, "null", tools, groupList, user("u"))
	equal(t, names(prompt), "web_search open_page exec_command apply_patch read_mcp_resource tool_search run_script wait")
	for _, c := range [][3]string{
		{"web_search", `{"q":"a \"b\""}`, `web.run{"search_query":[{"q":"a \"b\""}]}`},
		{"open_page", `{"url":"https://example.com"}`, `web.run{"open":[{"ref_id":"https://example.com"}]}`},
		{"mcp__a__add", `{"n":1}`, `mcp__a.add{"n":1}`},
	} {
		_, served := box.Served(turn.Call{Name: c[0], Arguments: c[1]})
		equal(t, served, false)
		got, _ := restore(box, c[0], c[1])
		equal(t, got.Namespace+"."+got.Name+got.Arguments, c[2])
	}

	prompt, _ = flatten(t, options, "null", execTools, user("u")) // the user has turned the web off
	equal(t, names(prompt), "exec_command apply_patch run_script wait")
}
