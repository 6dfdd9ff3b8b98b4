package toolbridge

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

const (
	maxTools       = 128
	maxNamesInNote = 200
)

// Toolbox holds the tools of one request, and maps the model's calls back to them.
type Toolbox struct {
	entries    []entry
	byName     map[string]int
	byIdentity map[identity]int
	webSearch  *turn.Tool
	served     int   // how many entries, at the start, the adapter runs itself
	err        error // the first error in reading a tool list

	items  []turn.Item
	groups []string        // those of which Codex defers the tools
	loads  []turn.ToolCall // see Loads

	searchesInCodex bool // the web's functions are not served by the adapter, but become calls of Codex's web tool

	nested []*tool // those that Codex runs only from a script
	held   []*tool // those that are listed only once they are searched for or called
	drafts drafts

	unknownItems int
}

// entry is a tool as one request has it.
type entry struct {
	*tool
	flat     string // the tool's flat name, unless another tool had that first
	loadedAt int    // the position, from 1, of the last item that loaded it
	usedAt   int    // the position of the last item that called it
	found    bool   // a search's result names it as new
	unlisted bool   // there is no room for it in the prompt

	description turn.Text // used in place of the tool's own, if set
}

// newToolbox collects the declared tools. Those that searches load come after, so the list only grows at its end.
func newToolbox(request *turn.Request, options Options) *Toolbox {
	declared := []*toolList{translations.translate(request.Tools)}
	// Beside top-level tools, additional_tools items are leftovers from a GPT turn and name tools that Codex would
	// no longer run.
	if len(declared[0].tools) == 0 && declared[0].webSearch == nil {
		for i := range request.Items {
			if item := &request.Items[i]; item.Type == turn.ItemAdditionalTools {
				declared = append(declared, translations.translate(item.Tools))
			}
		}
	}
	const ownTools = 4 // for searching and editing
	size := len(declared[len(declared)-1].tools) + ownTools
	b := &Toolbox{entries: make([]entry, 0, size), byName: make(map[string]int, size), byIdentity: make(map[identity]int, size)}
	for _, list := range declared {
		b.webSearch = cmp.Or(list.webSearch, b.webSearch)
	}
	script := scriptDescription(declared)
	b.items, b.groups, b.nested = request.Items, deferredGroups(request.Items), declaredIn(script, nestedTools)
	b.drafts = drafts{disk: options.Files, history: request.Items}
	b.searchesInCodex = b.webSearch == nil && declares(script, webIdentity.flatName())
	if (b.webSearch != nil || b.searchesInCodex) && options.Search != nil {
		// A request for GPT does not say whether the live web is allowed. Codex says so with each search.
		for _, function := range options.Search(b.LiveWeb() || b.searchesInCodex) { // first, so that they keep their names
			b.add(&tool{identity: identify(turn.ItemWebSearchCall, "", function.Name), function: function}, 0)
		}
		b.served = len(b.entries)
	}
	b.declare(declared, script, options)
	return b
}

func (b *Toolbox) has(id identity) bool {
	_, known := b.byIdentity[id]
	return known
}

func (b *Toolbox) hasName(flat string) bool {
	_, known := b.byName[flat]
	return known
}

func (b *Toolbox) offersEditTools() bool {
	i, known := b.byName[editTool.name]
	return known && b.entries[i].tool == editTool
}

func (b *Toolbox) add(t *tool, loadedAt int) {
	if i, known := b.byIdentity[t.identity]; known {
		if e := &b.entries[i]; e.loadedAt > 0 { // only a tool that a search loaded is updated; a declared one is current already
			e.loadedAt = loadedAt
			if !bytes.Equal(e.function.Parameters, t.function.Parameters) {
				e.tool = t
			}
		}
		return
	}
	name := t.function.Name
	for _, taken := b.byName[name]; taken; _, taken = b.byName[name] {
		name = t.hashedName(name)
	}
	b.byName[name], b.byIdentity[t.identity] = len(b.entries), len(b.entries)
	b.entries = append(b.entries, entry{tool: t, flat: name, loadedAt: loadedAt})
}

// use records a past call and returns the function's name. The tool need not be on offer any more.
func (b *Toolbox) use(id identity, position int) string {
	if slices.ContainsFunc(b.held, func(t *tool) bool { return t.identity == id }) {
		b.release(position)
	}
	i, known := b.byIdentity[id]
	if !known {
		return id.flatName()
	}
	b.entries[i].usedAt = position
	return b.entries[i].flat
}

// load adds the tools that a search found, and returns its result, and the names of those that are new. Their
// definitions go among the prompt's functions.
func (b *Toolbox) load(source turn.JSON, withHeld bool, position int) (text turn.Text, added []string) {
	list, before := translations.translate(source), len(b.entries)
	b.err = cmp.Or(b.err, list.err)
	text = turn.Text("These tools are loaded, and you can now call them:")
	mention := func(t *tool) { text = append(append(text, `\n- `...), b.entries[b.byIdentity[t.identity]].flat...) }
	for i := range list.tools {
		b.add(&list.tools[i], position)
		mention(&list.tools[i])
	}
	if withHeld && len(b.held) > 0 {
		b.release(position)
		for _, t := range b.held {
			mention(t)
		}
	} else if len(list.tools) == 0 {
		return turn.Text("No tools matched."), nil
	}
	for i := before; i < len(b.entries); i++ {
		b.entries[i].found, added = true, append(added, b.entries[i].flat)
	}
	return text, added
}

// LiveWeb reports whether Codex allows live access to the web.
func (b *Toolbox) LiveWeb() bool { return b.webSearch != nil && b.webSearch.LiveWeb }

// SearchFilters returns the "filters" of Codex's web_search tool, which limit its domains, if it has any.
func (b *Toolbox) SearchFilters() turn.JSON {
	if b.webSearch == nil {
		return nil
	}
	return turn.JSON(gjson.GetBytes(b.webSearch.Raw, "filters").Raw)
}

// UnknownItems counts the items of unknown types, for which the model got only a note.
func (b *Toolbox) UnknownItems() int { return b.unknownItems }

// offer puts the functions into the prompt.
func (b *Toolbox) offer(prompt *turn.Prompt, options Options) {
	offered := b.entries
	if options.HostedSearch && b.webSearch != nil {
		prompt.HostedSearch, offered = b.webSearch.Raw, offered[b.served:]
	}
	if b.offersEditTools() {
		prompt.System = slices.Insert(prompt.System, min(len(prompt.System), 1), turn.Text(preferEditTools))
	}
	if len(offered) > maxTools {
		prompt.System = append(prompt.System, unlistSurplus(offered))
	}
	prompt.Functions = slices.Grow(prompt.Functions, min(len(offered), maxTools))
	for _, e := range offered {
		if e.unlisted {
			continue
		}
		function := turn.Function{Name: e.flat, Description: e.function.Description, Parameters: e.function.Parameters}
		if e.description != nil {
			function.Description = e.description
		}
		// Past the limit, a search may name a tool that is not listed, so no provider is asked to defer any.
		function.Loaded = e.found && len(offered) <= maxTools
		prompt.Functions = append(prompt.Functions, function)
	}
	if len(offered) > maxTools {
		forgetLoads(prompt.Messages)
	}
	if len(offered) == 0 && prompt.HostedSearch == nil {
		prompt.ToolChoice, prompt.ParallelCalls = "", false // providers refuse them without tools
	}
}

func forgetLoads(messages []turn.Message) {
	for _, message := range messages {
		for i := range message.Blocks {
			message.Blocks[i].Loads = nil
		}
	}
}

// unlistSurplus marks the tools past maxTools as unlisted, and returns a note that tells the model about them.
// Codex's own tools are kept first, then those used most recently, then those loaded most recently.
func unlistSurplus(entries []entry) (note turn.Text) {
	ranked := make([]int, len(entries))
	for i := range ranked {
		ranked[i] = i
	}
	slices.SortStableFunc(ranked, func(i, j int) int {
		a, b := &entries[i], &entries[j]
		return cmp.Or(a.tier()-b.tier(), b.usedAt-a.usedAt, b.loadedAt-a.loadedAt)
	})
	var names []string
	slices.Sort(ranked[maxTools:])
	for _, i := range ranked[maxTools:] {
		entries[i].unlisted, names = true, append(names, entries[i].flat)
	}
	return fmt.Appendf(nil, "You can be given at most %d tools, so %d more are not listed. Tell the user if the task needs one. "+
		"A tool that you call by name or find with a tool search is listed from then on. The unlisted tools include: %s",
		maxTools, len(names), strings.Join(names[:min(len(names), maxNamesInNote)], ", "))
}

// tier ranks a tool for a place in the prompt: top-level tools, then other namespaces, then MCP servers.
func (id identity) tier() int {
	switch {
	case strings.HasPrefix(cmp.Or(id.namespace, id.name), codexwords.NamespaceMCPPrefix):
		return 2
	case id.namespace != "":
		return 1
	}
	return 0
}
