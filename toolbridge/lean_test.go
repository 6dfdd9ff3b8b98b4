package toolbridge

import (
	"fmt"
	"testing"

	"codex-adapter/internal/codexwords"
)

var leanTools = list(function("view_image"), function("list_mcp_resources"), function("read_mcp_resource"), searchTool)

func TestToolsOfNoUseAreLeftOut(t *testing.T) {
	servers := func(name string) string { return message("developer", "<tools>\n- goals: g\n- "+name+"\n</tools>") }
	const resourceSearch = `{"type":"tool_search_call","call_id":"s","arguments":{"query":"MCP Resources"}},{"type":"tool_search_output","call_id":"s","tools":[]}`
	for history, want := range map[string]string{
		servers("mcp__codex_tui"): "tool_search",
		servers("mcp__docs"):      "list_mcp_resources read_mcp_resource tool_search",
		loaded("s"):               "tool_search",
		resourceSearch:            "tool_search list_mcp_resources read_mcp_resource",
		callWith("c", "", "read_mcp_resource", "{}"): "tool_search list_mcp_resources read_mcp_resource",
	} {
		prompt, box := flatten(t, Options{}, leanTools, history, user("u"))
		equal(t, names(prompt), want)
		got, _ := restore(box, "read_mcp_resource", "{}")
		equal(t, got.Name, "read_mcp_resource")
	}
	prompt, _ := flatten(t, testOptions, list(function("view_image"), function("read_mcp_resource")))
	equal(t, names(prompt), "view_image read_mcp_resource") // without a search, nothing could bring it back
}

func TestASearchMarksWhatItIsTheFirstToLoad(t *testing.T) {
	prompt, _ := flatten(t, testOptions, list(searchTool), user("u"), loaded("a", function("f")), loaded("b", function("f"), function("g")))
	equal(t, fmt.Sprint(prompt.Messages[2].Blocks[0].Loads, prompt.Messages[4].Blocks[0].Loads), "[f] [g]")
	equal(t, fmt.Sprint(prompt.Functions[0].Loaded, prompt.Functions[1].Loaded, prompt.Functions[2].Loaded), "false true true")
}

func TestAWarmUpHasTheTurnsToolsAndSystemText(t *testing.T) {
	options, base := Options{WarmedUp: true}, labelled(codexwords.LabelBaseInstructions, "base")
	early, _ := flatten(t, options, leanTools, base)
	whole, _ := flatten(t, options, leanTools, base, message("developer", "<tools>\n- mcp__docs\n</tools>"), user("u"))
	equal(t, fmt.Sprint(whole.System, whole.Functions), fmt.Sprint(early.System, early.Functions))
	equal(t, render(whole), "base | <system_message>\n<tools>\n- mcp__docs\n</tools>\n</system_message>, u")
}

func TestSummaryInPlaceNeedsRoom(t *testing.T) {
	prompt, _ := flatten(t, testOptions, leanTools, user("u"))
	equal(t, len(SummaryInPlace(prompt, 0, false).Messages[0].Blocks), 2)
	equal(t, len(prompt.Messages[0].Blocks), 1)
	equal(t, SummaryInPlace(prompt, 1000, false) == nil, true)
}
