package toolbridge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
)

// Codex keeps some tools out of its list until tool_search has loaded them, and names only their groups. It runs a
// call of such a tool all the same. So the adapter lists those that Codex's prompts tell the model to call, and loads
// any other when the model calls it.

// promptedTool is a deferred tool that one of Codex's prompts names. It is listed under that name from that prompt on.
type promptedTool struct {
	*tool
	prompt string // how the prompt begins, escaped as in a request
}

func prompted(prompt, group, name, description, parameters string) promptedTool {
	t := ownTool(name, description, parameters)
	t.namespace = group
	return promptedTool{t, string(turn.Escape(prompt))}
}

var promptedTools = []promptedTool{
	prompted(codexwords.TagGoal, codexwords.NamespaceGoals, codexwords.ToolGetGoal,
		"Read this thread's goal, its status and what is left of its budget.", noArguments),
	prompted(codexwords.TagGoal, codexwords.NamespaceGoals, codexwords.ToolUpdateGoal,
		"End the work on this thread's goal. Until you do, you are asked to go on with it.",
		`{"type":"object","properties":{"status":{"type":"string","enum":["complete","blocked","paused"],"description":`+
			`"complete: all of the goal is achieved. blocked: one obstacle has stopped you for three turns running. paused: the user asked for a pause."}},`+
			`"required":["status"]}`),
	prompted(codexwords.TagPlanMode, codexwords.NamespaceMessageUser, codexwords.ToolAskUser,
		"In plan mode, ask the user up to three multiple-choice questions, and wait for the answers.",
		`{"type":"object","properties":{"questions":{"type":"array","items":{"type":"object","properties":{`+
			`"id":{"type":"string","description":"A snake_case key for the answer."},`+
			`"header":{"type":"string","description":"A title of at most 12 characters."},"question":{"type":"string"},`+
			`"options":{"type":"array","description":"Two or three, the best first. The user can always type another answer.",`+
			`"items":{"type":"object","properties":{"label":{"type":"string"},"description":{"type":"string"}},"required":["label","description"]}}},`+
			`"required":["id","header","question","options"]}}},"required":["questions"]}`),
}

const noArguments = `{"type":"object","properties":{}}`

// groupLine captures a group's name in Codex's list of them. The text is still escaped.
var groupLine = lazy.Regexp(`\\n- ([\w-]+)`)

// deferredGroups returns the groups of tools that Codex has named anywhere in the thread.
func deferredGroups(items []turn.Item) (groups []string) {
	for i := range items {
		if items[i].Role != turn.RoleDeveloper {
			continue
		}
		for _, part := range items[i].Parts {
			if !startsWith(part.Text, codexwords.TagTools) {
				continue
			}
			for _, match := range groupLine().FindAllSubmatch(part.Text, -1) {
				groups = append(groups, string(match[1]))
			}
		}
	}
	return groups
}

// listPrompted adds the tools that this text of Codex's tells the model to call.
func (b *Toolbox) listPrompted(text turn.Text) {
	for _, t := range promptedTools {
		if startsWith(text, t.prompt) && slices.Contains(b.groups, t.namespace) && !b.has(t.identity) {
			b.add(t.tool, 0)
		}
	}
}

// groupSeparator is what models write between a group and a tool's name.
var groupSeparator = lazy.Regexp(`__|[./:]+`)

// locate returns the deferred tool that a name stands for, if the name shows its group. Otherwise it returns nil.
func (b *Toolbox) locate(name string) *tool {
	for _, t := range promptedTools {
		if fold(name) == fold(t.name) && slices.Contains(b.groups, t.namespace) {
			return t.tool
		}
	}
	name = strings.ReplaceAll(name, "-", "_") // as Codex does with the names that an MCP server gives
	id := identity{kind: turn.ItemFunctionCall}
	for _, group := range b.groups {
		for _, spelling := range []string{group, strings.TrimPrefix(group, codexwords.NamespaceMCPPrefix)} {
			rest, inGroup := strings.CutPrefix(name, spelling)
			// One group's name may begin with another's, and then the longer one is meant.
			if at := groupSeparator().FindStringIndex(rest); inGroup && at != nil && at[0] == 0 && len(group) > len(id.namespace) {
				id.namespace, id.name = group, rest[at[1]:]
			}
		}
	}
	if !isSafe(id.name, maxNameSize) { // the call stays in the thread, where OpenAI refuses any other name
		return nil
	}
	return &tool{identity: id, function: turn.Function{Name: id.flatName(), Parameters: turn.JSON(noArguments)}}
}

// maxLoadedByCall is how many tools one call may load. Several servers may have a tool of one name.
const maxLoadedByCall = 4

// searchFor returns a call of tool_search that loads the tools of this name. It reports false if Codex cannot
// search, or has searched for that name in this turn.
func (b *Toolbox) searchFor(name string) (turn.ToolCall, bool) {
	if !b.has(searchIdentity) || !isSafe(name, maxNameSize) {
		return turn.ToolCall{}, false
	}
	for i := len(b.items) - 1; i >= 0 && b.items[i].Role != turn.RoleUser; i-- {
		if b.items[i].Type == turn.ItemToolSearchCall && gjson.GetBytes(b.items[i].Object, "query").Str == name {
			return turn.ToolCall{}, false
		}
	}
	arguments := fmt.Sprintf(`{"query":%s,"limit":%d}`, turn.Quote(name), maxLoadedByCall)
	return turn.ToolCall{Type: turn.ItemToolSearchCall, Name: toolSearchTool, Arguments: arguments}, true
}

// searchInstead returns the search that takes the place of a call whose group is unknown. Only Codex can tell
// whether there is such a tool.
func (b *Toolbox) searchInstead(call turn.Call) (turn.ToolCall, bool) {
	words := groupSeparator().Split(bareName(call.Name), -1)
	search, ok := b.searchFor(words[len(words)-1])
	search.State = call.State
	search.Note = fmt.Sprintf("Your call of %.80q has not run: that tool was not loaded, so this search was made for it. "+
		"If the search loaded it, call it now. Otherwise use one of your other tools.", call.Name)
	return search, ok
}

// loadLater notes that a deferred tool was called before it was loaded.
func (b *Toolbox) loadLater(t *tool) {
	search, ok := b.searchFor(t.name)
	if ok && !slices.ContainsFunc(b.loads, func(other turn.ToolCall) bool { return other.Arguments == search.Arguments }) {
		b.loads = append(b.loads, search)
	}
}

// Loads returns the searches that load the deferred tools which the restored calls use. They go to Codex after those
// calls, so that the model's next request has the tools' definitions.
func (b *Toolbox) Loads() []turn.ToolCall { return b.loads }
