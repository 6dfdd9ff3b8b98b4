package toolbridge

import (
	"strings"
	"testing"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

var groupList = message("developer", "<tools>\nDeferred tool namespaces:\n- goals: Goals.\n- mcp__a\n- mcp__a__b: More.\n- message_user: Ask.\n</tools>")

func TestAPromptListsTheToolsThatItNames(t *testing.T) {
	goal, plan := user(codexwords.TagGoal+"\nGo on."), message("developer", codexwords.TagPlanMode)
	ordinary := message("developer", "<collaboration_mode># Collaboration Mode: Default\nUse request_user_input only if it is listed.")
	for _, c := range []struct {
		history []string
		want    string
	}{
		{[]string{groupList, ordinary, user("What does update_goal do?")}, "tool_search"},
		{[]string{groupList, goal, goal}, "tool_search get_goal update_goal"},
		{[]string{goal, groupList}, "tool_search get_goal update_goal"}, // the order after a compaction
		{[]string{groupList, user("u"), loaded("s", function("f")), plan, ordinary}, "tool_search f request_user_input"},
		{[]string{groupList, user("u"), loaded("s", namespace("goals", function("update_goal"))), goal}, "tool_search goals__update_goal get_goal"},
		{[]string{goal, plan}, "tool_search"}, // Codex defers no such group
	} {
		prompt, _ := flatten(t, testOptions, list(searchTool), c.history...)
		equal(t, names(prompt), c.want)
	}
}

func TestACallOfADeferredToolRunsAndLoadsIt(t *testing.T) {
	for name, want := range map[string]string{
		"mcp__a__add":          "mcp__a add",
		"functions.mcp__a.add": "mcp__a add",
		"mcp__a__add-all":      "mcp__a add_all",
		"a/add":                "mcp__a add",
		"mcp__a__b__add":       "mcp__a__b add",
		"mcp__a___private":     "mcp__a _private",
		"update_goal":          "goals update_goal",
		"goals__create_goal":   "goals create_goal",
		"request_user_input":   "message_user request_user_input",
	} {
		_, box := flatten(t, testOptions, list(searchTool), groupList, user("u"))
		restore(box, name, `{}`)
		got, _ := restore(box, name, `{"n":1}`)
		equal(t, got.Namespace+" "+got.Name+got.Arguments, want+`{"n":1}`)
		equal(t, len(box.Loads()), 1)
		equal(t, box.Loads()[0].Arguments, `{"query":"`+got.Name+`","limit":4}`)
	}
	_, box := flatten(t, testOptions, list(searchTool), groupList, user("u"))
	_, outcome := restore(box, "mcp__a__add", `{"n":`)
	equal(t, outcome, slipArgumentsCut)
	equal(t, len(box.Loads()), 0)
}

func TestAToolIsCalledUnknownOnlyAfterASearchForIt(t *testing.T) {
	_, box := flatten(t, testOptions, list(searchTool), groupList, user("u"))
	got, _ := restore(box, "other.add", `{"n":1}`)
	equal(t, string(got.Type)+got.Arguments, `tool_search_call{"query":"add","limit":4}`)

	search := sealed(`{"type":"tool_search_call","call_id":"s","arguments":`+got.Arguments+`}`, turn.Envelope{Text: turn.Escape(got.Note)})
	history := []string{groupList, user("u"), search, `{"type":"tool_search_output","call_id":"s","tools":[]}`}
	prompt, box := flatten(t, testOptions, list(searchTool), history...)
	equal(t, strings.Contains(render(prompt), `"other.add" has not run`), true)
	_, outcome := restore(box, "other.add", `{}`)
	equal(t, outcome, slipUnknownTool)

	_, box = flatten(t, testOptions, list(searchTool), append(history, user("I have started the server."))...)
	got, _ = restore(box, "other.add", `{}`)
	equal(t, got.Type, turn.ItemToolSearchCall)
}
