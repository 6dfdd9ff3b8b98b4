package toolbridge

import (
	"bytes"
	"slices"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/schema"
	"codex-adapter/internal/turn"
)

const (
	patchTool      = codexwords.ToolPatch
	toolSearchTool = codexwords.ToolSearch
	shellName      = codexwords.ToolShell
	imageName      = codexwords.ToolImage
)

var (
	patchIdentity  = identity{kind: turn.ItemCustomCall, name: patchTool}
	shellIdentity  = identity{kind: turn.ItemFunctionCall, name: shellName}
	searchIdentity = identity{kind: turn.ItemToolSearchCall, name: toolSearchTool}
)

// identity is how Codex knows a tool.
type identity struct {
	kind            turn.ItemType // the item type of its calls, or ItemWebSearchCall if the adapter runs it
	namespace, name string
}

func identify(kind turn.ItemType, namespace, name string) identity {
	if namespace == codexwords.NamespaceTopLevel {
		namespace = ""
	}
	if kind == turn.ItemToolSearchCall {
		namespace, name = "", toolSearchTool
	}
	return identity{kind, namespace, name}
}

// tool is one of Codex's tools with its plain form.
type tool struct {
	identity
	function  turn.Function
	encrypted bool // it declares an argument that OpenAI would encrypt
}

// toolList is the translation of one list of Codex's. It is shared between turns and never changed.
type toolList struct {
	source    turn.JSON
	tools     []tool
	webSearch *turn.Tool
	searches  bool  // it has tool_search
	err       error // why the list cannot be read
}

func translateList(source turn.JSON) *toolList {
	source = bytes.Clone(source) // the request's buffer is reused after the turn
	declared, err := turn.ReadTools(source)
	list := &toolList{source: source, err: err}
	for _, entry := range declared {
		switch entry.Type {
		case "namespace":
			for i, member := range entry.Tools {
				// The group's description goes on its first tool only, unless it is Codex's placeholder.
				if i == 0 && len(entry.Description) > 0 && !startsWith(entry.Description, codexwords.NamespacePlaceholder) {
					member.Description = slices.Concat(member.Description, turn.Text(`\n\nAbout this group of tools: `), entry.Description)
				}
				list.add(entry.Name, member)
			}
		case "web_search", "web_search_preview":
			list.webSearch = &entry
		default:
			list.add("", entry)
		}
	}
	return list
}

func (l *toolList) add(namespace string, declared turn.Tool) {
	t := tool{function: turn.Function{Description: declared.Description}}
	switch declared.Type {
	case "function":
		t.identity = identify(turn.ItemFunctionCall, namespace, declared.Name)
		t.function.Parameters, t.encrypted = schema.Safe(declared.Parameters)
	case codexwords.ToolSearch:
		t.identity, l.searches = searchIdentity, true
		if declared.Parameters == nil {
			declared.Parameters = turn.JSON(querySchema)
		}
		t.function.Parameters, _ = schema.Safe(declared.Parameters)
	case "custom":
		t.identity = identify(turn.ItemCustomCall, namespace, declared.Name)
		t.function.Description, t.function.Parameters = describeCustom(declared), turn.JSON(inputSchema)
	default:
		return // a hosted tool, which only OpenAI can run
	}
	t.function.Name = t.flatName()
	l.tools = append(l.tools, t)
}

const (
	inputSchema = `{"type":"object","properties":{"input":{"type":"string","description":"The whole input, as plain text."}},` +
		`"required":["input"],"additionalProperties":false}`
	querySchema = `{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`
)

func describeCustom(declared turn.Tool) turn.Text {
	if declared.Name == patchTool {
		return turn.Escape(patchDescription)
	}
	description := slices.Concat(declared.Description, turn.Text(`\n\nHere, put that raw text in the string argument \"input\".`))
	if len(declared.Grammar) > 0 {
		description = slices.Concat(description, turn.Text(` It must follow this grammar:\n`), declared.Grammar)
	}
	return description
}
