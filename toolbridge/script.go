package toolbridge

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
)

// A request that Codex made for GPT has one tool, exec, which runs JavaScript that calls the others. A routed model
// that takes over such a turn gets plain tools instead. Its calls of the shell and the file tools become short scripts,
// which is how GPT knows them. Its other calls go to Codex as they are, since Codex runs them without a script too.

var (
	execIdentity = identity{kind: turn.ItemCustomCall, name: codexwords.ToolScript}
	webIdentity  = identity{kind: turn.ItemFunctionCall, namespace: codexwords.NamespaceWeb, name: codexwords.ToolWeb}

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

	// nestedResourceTools are offered on the same condition.
	nestedResourceTools = []*tool{
		ownTool(codexwords.ToolResources, "List the resources of one MCP server, or of all.", resourceListSchema),
		ownTool(codexwords.ToolResourceTemplates, "List the resource templates of one MCP server, or of all.", resourceListSchema),
		ownTool(codexwords.ToolReadResource, "Read a resource of an MCP server.",
			`{"type":"object","properties":{"server":{"type":"string"},"uri":{"type":"string"}},"required":["server","uri"]}`),
	}

	// lentSearchTool is tool_search, which Codex answers although it does not offer it to GPT.
	lentSearchTool = &tool{identity: searchIdentity, function: turn.Function{
		Name: toolSearchTool, Description: turn.Text(searchDescription), Parameters: turn.JSON(querySchema)}}

	// scriptTool is exec itself, which keeps the other nested tools within reach.
	scriptTool = &tool{identity: execIdentity, function: turn.Function{Name: "run_script", Parameters: turn.JSON(inputSchema), Description: turn.Escape(
		"Run JavaScript, only to reach tools that you can neither see nor load. " + codexwords.ScriptAllTools + " lists each {name, description}, " +
			"await tools.NAME(arguments) calls one, and text(value) prints.")}}
)

const resourceListSchema = `{"type":"object","properties":{"server":{"type":"string"},"cursor":{"type":"string"}}}`

// scriptDescription returns exec's description, which declares the tools that a script can call. It returns nil if
// the request offers the shell directly.
func scriptDescription(lists []*toolList) (description turn.Text) {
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
	return description
}

func declares(description turn.Text, name string) bool {
	return bytes.Contains(description, []byte("{ "+name+"("))
}

// declaredIn returns those of the tools that exec's description declares, or nil.
func declaredIn(description turn.Text, tools []*tool) (declared []*tool) {
	for _, t := range tools {
		if declares(description, t.name) {
			declared = append(declared, t)
		}
	}
	return declared
}

// asWebCall rewrites a call of one of the web's functions as a call of Codex's web tool. Codex then posts the search
// with the user's limits on live access and domains, which the request for GPT does not show.
func asWebCall(target *tool, arguments string) turn.ToolCall {
	command := `{"search_query":[{"q":` + turn.Quote(gjson.Get(arguments, "query").String()) + `}]}`
	if gjson.GetBytes(target.function.Parameters, "properties.url").Exists() {
		command = `{"open":[{"ref_id":` + turn.Quote(gjson.Get(arguments, "url").String()) + `}]}`
	}
	return turn.ToolCall{Type: webIdentity.kind, Namespace: webIdentity.namespace, Name: webIdentity.name, Arguments: command}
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
		ending := `"Exit code " + r.` + codexwords.ScriptExitCode
		if catCommand().MatchString(gjson.Get(call.Arguments, codexwords.ArgCommand).Str) {
			// An edit may be checked against this output, so it gets the header that shows whether it is whole.
			ending = fmt.Sprintf("%q + r.%s + %q + r.%s + %q", codexwords.ResultExited, codexwords.ScriptExitCode,
				"\n"+codexwords.ResultTokens, codexwords.ScriptTokens, "\n"+codexwords.ResultOutput)
		}
		script = fmt.Sprintf("const r = await tools.%s(%s);\n", call.Name, call.Arguments) +
			fmt.Sprintf(`text((r.%[1]s == null ? %[2]s : %[3]q + r.%[1]s) + "\n" + r.output);`, codexwords.ArgSession, ending, StillRunning)
	}
	call.Type, call.Name, call.Arguments = execIdentity.kind, execIdentity.name, scriptOptions+script
	return call
}

// scriptedCommand returns the arguments of the shell call that asScript turned into this script, if it did.
func scriptedCommand(script string) (arguments string, ok bool) {
	_, call, _ := strings.Cut(script, "tools."+codexwords.ToolShell+"(")
	arguments, _, _ = strings.Cut(call, ");\n")
	return arguments, asScript(turn.ToolCall{Name: codexwords.ToolShell, Arguments: arguments}).Arguments == script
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
