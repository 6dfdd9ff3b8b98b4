package toolbridge

import (
	"bytes"
	"fmt"
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
)

// A request that Codex made for GPT has one tool, exec, which runs JavaScript that calls the others. A routed model
// that takes over such a turn gets plain tools instead, and each of its calls becomes a short script.

var (
	execIdentity = identity{kind: turn.ItemCustomCall, name: codexwords.ToolScript}

	// nestedTools are offered if exec's description declares them.
	nestedTools = []*tool{
		ownTool(codexwords.ToolShell, "Run a shell command. Returns its output, or a session id if it is still running.",
			`{"type":"object","properties":{"`+codexwords.ArgCommand+`":{"type":"string"},"`+codexwords.ArgDirectory+`":{"type":"string"},`+
				`"`+codexwords.ArgTerminal+`":{"type":"boolean"},`+
				`"`+codexwords.ArgWait+`":{"type":"number","description":"How long to wait for output, up to 30000."},`+
				`"`+codexwords.ArgOutputLimit+`":{"type":"number"},`+
				`"`+codexwords.ArgPermissions+`":{"type":"string","enum":["`+codexwords.PermissionsDefault+`","`+codexwords.PermissionsEscalated+`"]},`+
				`"`+codexwords.ArgJustification+`":{"type":"string","description":"With `+codexwords.PermissionsEscalated+`, the question for the user."},`+
				`"`+codexwords.ArgPrefixRule+`":{"type":"array","items":{"type":"string"}}},"required":["`+codexwords.ArgCommand+`"]}`),
		ownTool(codexwords.ToolStdin, "Send input to a running command, or none to wait for more of its output.",
			`{"type":"object","properties":{"`+codexwords.ArgSession+`":{"type":"number"},"`+codexwords.ArgChars+`":{"type":"string"},`+
				`"`+codexwords.ArgWait+`":{"type":"number"}},"required":["`+codexwords.ArgSession+`"]}`),
		{identity: patchIdentity, function: turn.Function{Name: codexwords.ToolPatch, Description: turn.Escape(patchDescription), Parameters: turn.JSON(inputSchema)}},
		ownTool(codexwords.ToolImage, "Look at an image file.",
			`{"type":"object","properties":{"`+codexwords.ArgImagePath+`":{"type":"string"}},"required":["`+codexwords.ArgImagePath+`"]}`),
	}

	// scriptTool is exec itself, which keeps the other nested tools within reach.
	scriptTool = &tool{identity: execIdentity, function: turn.Function{Name: "run_script", Parameters: turn.JSON(inputSchema), Description: turn.Escape(
		"Run JavaScript, only to reach tools that are not listed, such as those of MCP servers. " + codexwords.ScriptAllTools + " lists each {name, description}, " +
			"await tools.NAME(arguments) calls one, and text(value) prints.")}}
)

// unnest returns the tools that stand in for exec, or nil if the request offers the shell directly.
func unnest(lists []*toolList) (tools []*tool) {
	var description turn.Text
	for _, list := range lists {
		for i := range list.tools {
			switch t := &list.tools[i]; t.identity {
			case shellIdentity:
				return nil
			case execIdentity:
				description = t.function.Description
			}
		}
	}
	for _, t := range nestedTools {
		if bytes.Contains(description, []byte("{ "+t.name+"(")) {
			tools = append(tools, t)
		}
	}
	return tools
}

// scriptOptions keeps exec from giving up on a script that waits for a long command or for the user's approval.
const scriptOptions = codexwords.ScriptOptions + ` {"` + codexwords.ArgWait + `": 600000}` + "\n"

// StillRunning begins what a script prints when its command has not ended.
const StillRunning = "Still running, with session id "

// asScript rewrites a call of a nested tool as a call of exec. The model's text enters the script only as JSON,
// which JavaScript reads as data.
func asScript(call turn.ToolCall) turn.ToolCall {
	var script string
	switch call.Name {
	case codexwords.ToolPatch:
		script = fmt.Sprintf("await tools.%s(%s);\ntext(\"The patch was applied.\");", call.Name, turn.Quote(call.Arguments))
	case codexwords.ToolImage:
		script = fmt.Sprintf("image(await tools.%s(%s));", call.Name, call.Arguments)
	default:
		script = fmt.Sprintf("const r = await tools.%s(%s);\n", call.Name, call.Arguments) +
			fmt.Sprintf(`text((r.%[1]s == null ? "Exit code " + r.%[2]s : %[3]q + r.%[1]s) + "\n" + r.output);`,
				codexwords.ArgSession, codexwords.ScriptExitCode, StillRunning)
	}
	call.Type, call.Name, call.Arguments = execIdentity.kind, execIdentity.name, scriptOptions+script
	return call
}

// oneCall matches the scripts that GPT writes most: one call of a nested tool, whose result is printed.
var oneCall = lazy.Regexp(`(?s)^(?://[^\n]*\n)?\s*(?:(?:const|let) \w+ = |text\(\(?)?await tools\.` +
	`(` + codexwords.ToolShell + `|` + codexwords.ToolStdin + `|` + codexwords.ToolPatch + `)\((.*[}"])\)` +
	`\)?(?:\.output\)?)?;?\s*(?:text\([\w.]+\);?\s*)?$`)

// asPlainCall reads such a script as the call that it stands for, so that the history shows a model only tools
// that it has.
func asPlainCall(script string) (name, arguments string, ok bool) {
	match := oneCall().FindStringSubmatch(script)
	if match == nil {
		return "", "", false
	}
	name, arguments = match[1], strings.TrimSpace(match[2])
	if name == codexwords.ToolPatch {
		arguments = `{"input":` + arguments + `}`
	}
	object, rest, ok := relax(arguments)
	return name, object, ok && rest == "" && object[0] == '{' && isJSON(object) && !hasHalfPair(object)
}
