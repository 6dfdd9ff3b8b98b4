package toolbridge

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"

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
	case "tool_search":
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

// maxCachedBytes bounds the cache. A usual list takes 10 KB, and 500 MCP tools about 1 MB.
const maxCachedBytes = 32 << 20

// listCache holds recent translations, since Codex sends the same lists with every request.
type listCache struct {
	seed  maphash.Seed
	mutex sync.Mutex
	lists map[uint64]*toolList
	size  int
}

var translations = listCache{seed: maphash.MakeSeed(), lists: map[uint64]*toolList{}}

func (c *listCache) translate(source turn.JSON) *toolList {
	key := maphash.Bytes(c.seed, source)
	c.mutex.Lock()
	list := c.lists[key]
	c.mutex.Unlock()
	if list == nil || !bytes.Equal(list.source, source) {
		list = translateList(source)
		c.keep(key, list)
	}
	return list
}

// DropCache lets go of the translated tool lists.
func DropCache() {
	translations.mutex.Lock()
	defer translations.mutex.Unlock()
	clear(translations.lists)
	translations.size = 0
}

// keep starts afresh when the cache is full: the lists that are still in use come back with their next request.
func (c *listCache) keep(key uint64, list *toolList) {
	const overhead = 256 // roughly the bytes that a list or a tool takes beside its JSON
	size := overhead + len(list.source)
	for _, t := range list.tools {
		size += overhead + len(t.function.Parameters)
	}
	if size > maxCachedBytes {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.size+size > maxCachedBytes {
		clear(c.lists)
		c.size = 0
	}
	c.lists[key] = list
	c.size += size
}
