package toolbridge

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/schema"
	"codex-adapter/internal/turn"
)

func TestToolsOffered(t *testing.T) {
	additional := `{"type":"additional_tools","role":"developer","tools":` + list(namespace("functions", function("exec")), namespace("clock", function("sleep"))) + `}`
	for name, c := range map[string]struct {
		tools string
		items []string
		want  string
	}{
		"every kind":       {list(shellTool, patchEntry, searchTool, hostedTool, `{"type":"image_generation"}`, namespace("mcp__fs", function("read"))), nil, "web_search exec_command apply_patch tool_search mcp__fs__read"},
		"additional tools": {"null", []string{additional, additional}, "exec clock__sleep"},
		"GPT's leftovers":  {list(shellTool), []string{additional}, "exec_command"},
		"loaded, in order": {list(shellTool), []string{loaded("A", function("z")), loaded("B", function("y"), function("z"), shellTool)}, "exec_command z y"},
	} {
		t.Run(name, func(t *testing.T) {
			prompt, _ := flatten(t, testOptions, c.tools, c.items...)
			equal(t, names(prompt), c.want)
			equal(t, len(prompt.System), 0)
		})
	}
}

func TestUsedAndLoadedToolsStayListed(t *testing.T) {
	fs := namespace("mcp__fs", function("a"), function("b"), function("c"), function("d"))
	prompt, _ := flatten(t, testOptions, list(mcpTools(maxTools-4), fs, shellTool),
		callWith("A", "mcp__fs", "d", "{}"), loaded("B", namespace("mcp__x", function("e"))))
	prompt.Functions = prompt.Functions[maxTools-4:]
	equal(t, names(prompt), "mcp__fs__a mcp__fs__d exec_command mcp__x__e")
	equal(t, strings.Contains(render(prompt), "include: mcp__fs__b, mcp__fs__c |"), true)
}

func TestUnreadableToolListFailsEveryTurn(t *testing.T) {
	const bad = `{"type":"function","name":"\x"}`
	for _, request := range []*turn.Request{
		readRequest(t, list(bad)), readRequest(t, list(bad)), readRequest(t, list(shellTool), loaded("A", bad)),
		readRequest(t, "null", `{"type":"additional_tools","tools":`+list(bad)+`}`),
	} {
		_, _, err := Flatten(request, testOptions)
		equal(t, strings.Contains(fmt.Sprint(err), "tool list cannot be read"), true)
	}
}

func TestAtMost128Tools(t *testing.T) {
	prompt, box := flatten(t, testOptions, list(mcpTools(200), shellTool))
	equal(t, len(prompt.Functions), 128)
	equal(t, prompt.Functions[127].Name, "exec_command")
	unlisted, _, _ := box.Restore(turn.Call{Name: "mcp__tracker__action_199"})
	equal(t, unlisted.Namespace, "mcp__tracker")
}

func TestToolSearchWithoutParametersTakesAQuery(t *testing.T) {
	prompt, _ := flatten(t, testOptions, list(`{"type":"tool_search"}`))
	equal(t, gjson.GetBytes(prompt.Functions[0].Parameters, "properties.query.type").Str, "string")
}

func TestNoToolsMeansNoToolChoice(t *testing.T) {
	prompt, _ := flatten(t, Options{}, list(hostedTool))
	equal(t, prompt.Functions == nil && prompt.ToolChoice == "" && !prompt.ParallelCalls, true)
}

func TestDescriptions(t *testing.T) {
	prompt, _ := flatten(t, testOptions, list(patchEntry, `{"type":"custom","name":"sql","format":{"definition":"start: q"}}`,
		`{"type":"namespace","name":"n","description":"A tracker.","tools":`+list(function("a"), function("b"))+`}`))
	for i, want := range []string{"*** Update File: ", "start: q", "A tracker."} {
		equal(t, strings.Contains(prompt.Functions[i].Description.String(), want), true)
	}
}

func TestSearchFunctions(t *testing.T) {
	tools := list(function("web_search"), namespace("mcp__s", function("web_search")), hostedTool)
	for _, options := range []Options{testOptions, {Search: testOptions.Search, HostedSearch: true}} {
		prompt, box := flatten(t, options, tools)
		equal(t, prompt.Functions[0].Name == "web_search", !options.HostedSearch)
		equal(t, string(prompt.HostedSearch) == hostedTool, options.HostedSearch)
		equal(t, box.LiveWeb(), true)
		got, served := box.Served(turn.Call{Name: "WebSearch", Arguments: `{"q":2027}`})
		equal(t, fmt.Sprintf("%v %s %s", served, got.Name, got.Arguments), `true web_search {"query":"2027"}`)
		_, served = box.Served(turn.Call{Name: "web_search", Arguments: `{"query":"cut`})
		equal(t, served, false)
		displaced := turn.Call{Name: prompt.Functions[len(prompt.Functions)-2].Name}
		_, served = box.Served(displaced)
		restored, _, _ := box.Restore(displaced)
		equal(t, !served && restored.Name == "web_search", true)
	}
	_, box := flatten(t, testOptions, list(shellTool))
	_, served := box.Served(turn.Call{Name: "web_search"})
	equal(t, served, false) // the user turned search off
}

func TestNamesAreUniqueStableAndReversible(t *testing.T) {
	word := rapid.StringMatching(`(a|_|\.|é|x{40}){1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		pairs := rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) [2]string {
			return [2]string{word.Draw(t, "namespace"), word.Draw(t, "name")}
		}), 1, 30, rapid.ID).Draw(t, "tools")
		var tools []string
		for _, pair := range pairs {
			tools = append(tools, namespace(pair[0], function(pair[1])))
		}
		prompt, box := flatten(t, testOptions, rawjson.Array(tools))
		for i, pair := range pairs {
			alone, _ := flatten(t, testOptions, list(tools[i]))
			equal(t, prompt.Functions[i].Name, names(alone))
			restored, _, _ := box.Restore(turn.Call{Name: names(alone)})
			equal(t, [2]string{restored.Namespace, restored.Name}, pair)
		}
	})
}

func TestCacheOwnsItsBytesAndIsBounded(t *testing.T) {
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 30 {
				source := fmt.Appendf(nil, `[{"type":"function","name":"f","description":"%d%400000d"}]`, worker, i)
				again := turn.JSON(string(source))
				got := translations.translate(source)
				clear(source)
				if !bytes.Equal(got.source, again) || !strings.Contains(string(again), string(got.tools[0].function.Description)) {
					t.Error("the translation changed with the request's buffer")
				}
			}
		})
	}
	group.Wait()
	equal(t, translations.lists.Len() <= maxCachedBytes/400000, true)
	DropCache()
	equal(t, translations.lists.Len(), 0)
	first := translations.translate(turn.JSON(list(shellTool)))
	second := translations.translate(turn.JSON(list(shellTool)))
	equal(t, first, second)
}

const emptySchema = `{"type":"object","properties":{},"required":[]}`

var schemaCases = map[string]struct{ schema, want string }{
	"fine":     {schema: `{ "properties": {"z":{"$ref":"#/$defs/z"}, "encrypted":{"type":["integer","null"],"default":{"encrypted":1}}}, "type":"object", "required":[], "$defs":{"z":{"items":{"$ref":"#/$defs/z"}}} }`},
	"absent":   {"", emptySchema},
	"null":     {`{"type":null,"required":null}`, `{"type":"object","required":[],"properties":{}}`},
	"no table": {`true`, emptySchema},
	"private keywords": {`{"type":"object","defer_loading":true,"properties":{"m":{"encrypted":true,"type":"string"}}}`,
		`{"type":"object","properties":{"m":{"type":"string"}},"required":[]}`},
	"root union": {`{"oneOf":[{"$ref":"#/$defs/a"},{"properties":{"k":{"const":2},"y":{}},"required":["k","y"]}],"$defs":{"a":{"properties":{"k":{"const":1}},"required":["k"]}}}`,
		`{"$defs":{"a":{"properties":{"k":{"const":1}},"required":["k"]}},"type":"object","properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"y":{}},"required":["k"]}`},
	"root allOf": {`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"required":["b","a"]}]}`, `{"type":"object","properties":{"a":{}},"required":["a","b"]}`},
	"root cycle": {`{"$ref":"#","anyOf":[{"$ref":"#"}]}`, emptySchema},
	"siblings": {`{"type":"object","properties":{"p":{"$ref":"#/$defs/a","description":"mine"}},"$defs":{"a":{"type":"string","description":"its"}}}`,
		`{"type":"object","properties":{"p":{"description":"mine","type":"string"}},"$defs":{"a":{"type":"string","description":"its"}},"required":[]}`},
	"cycle with siblings": {`{"type":"object","properties":{},"$defs":{"a":{"items":{"$ref":"#/$defs/a","title":"t"}}}}`,
		`{"type":"object","properties":{},"$defs":{"a":{"items":{"title":"t","items":{"$ref":"#/$defs/a"}}}},"required":[]}`},
	"encoded reference": {schema: `{"type":"object","properties":{"p":{"$ref":"#/definitions/List%3Cstring%3E"}},"definitions":{"List<string>":{"type":"array"}},"required":[]}`},
	"other references": {`{"type":"object","properties":{"a":{"type":"string"},"b":{"$ref":"#/properties/a"},"c":{"$ref":"https://x/y"}}}`,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"},"c":{}},"required":[]}`},
}

func TestSchemas(t *testing.T) {
	for name, c := range schemaCases {
		t.Run(name, func(t *testing.T) {
			got, encrypted := schema.Safe(turn.JSON(c.schema))
			if c.want == "" {
				c.want = c.schema
			}
			equal(t, string(got), c.want)
			equal(t, encrypted, name == "private keywords")
		})
	}
}
