package dialect

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func toolTurn() *turn.Prompt {
	prompt := chatting(
		blocks{text("one"), text("two")},
		blocks{called("a", ""), text("Looking."), called("b", "")},
		blocks{result("a", text("ok")), result("b", image("data:image/png;base64,AAAA")), text("note")},
	)
	prompt.System, prompt.Functions, prompt.CacheKey = []turn.Text{turn.Text("Be"), turn.Text("brief")}, []turn.Function{run}, "thread"
	return prompt
}

func TestWholeRequests(t *testing.T) {
	const arguments, mark = `"{\"cmd\":\"a\\nb\"}"`, `,"cache_control":{"type":"ephemeral"}}`
	const items = `"tools":[{"type":"function","strict":false,"name":"run","description":"Runs.","parameters":{"type":"object"}}],"parallel_tool_calls":true,
		"input":[{"type":"message","role":"system","content":"Be\n\nbrief"},{"type":"message","role":"user","content":"one\n\ntwo"},
		{"type":"message","role":"assistant","content":"Looking."},
		{"type":"function_call","call_id":"a","name":"run","arguments":` + arguments + `},{"type":"function_call","call_id":"b","name":"run","arguments":` + arguments + `},
		{"type":"function_call_output","call_id":"a","output":"ok"},{"type":"function_call_output","call_id":"b","output":"The result is an image, which follows."},
		{"type":"message","role":"user","content":`
	const parts = `[{"type":"text","text":"From the result of run:"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},{"type":"text","text":"note"}]}]`
	for name, want := range map[string]string{
		"chat": `"stream_options":{"include_usage":true},
			"tools":[{"type":"function","function":{"name":"run","description":"Runs.","parameters":{"type":"object"}}}],"parallel_tool_calls":true,
			"messages":[{"role":"system","content":"Be\n\nbrief"},{"role":"user","content":"one\n\ntwo"},{"role":"assistant","content":"Looking.","tool_calls":[
			{"id":"a","type":"function","function":{"name":"run","arguments":` + arguments + `}},{"id":"b","type":"function","function":{"name":"run","arguments":` + arguments + `}}]},
			{"role":"tool","tool_call_id":"a","content":"ok"},{"role":"tool","tool_call_id":"b","content":"The result is an image, which follows."},
			{"role":"user","content":` + parts,
		"anthropic": `"tools":[{"name":"run","description":"Runs.","input_schema":{"type":"object"}` + mark + `],"system":[{"type":"text","text":"Be\n\nbrief"` + mark + `],
			"messages":[{"role":"user","content":[{"type":"text","text":"one"},{"type":"text","text":"two"` + mark + `]},
			{"role":"assistant","content":[{"type":"text","text":"Looking."},
			{"type":"tool_use","id":"a","name":"run","input":{"cmd":"a\nb"}},{"type":"tool_use","id":"b","name":"run","input":{"cmd":"a\nb"}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"ok"}]},
			{"type":"tool_result","tool_use_id":"b","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]},
			{"type":"text","text":"note"` + mark + `]}],"max_tokens":16384`,
		"responses": items + `[{"type":"input_text","text":"From the result of run:"},
			{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,AAAA"},{"type":"input_text","text":"note"}]}],"store":false`,
		"role-model": items + parts + `,"prompt_cache_key":"thread","store":false`,
	} {
		want = `{"model":"m","stream":true,` + strings.NewReplacer("\n", "", "\t", "").Replace(want) + "}"
		if got := encode(t, name, toolTurn(), Target{Model: "m"}); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestRequestFields(t *testing.T) {
	with := func(change func(*turn.Prompt)) *turn.Prompt {
		prompt := toolTurn()
		change(prompt)
		return prompt
	}
	effort := func(effort string) *turn.Prompt {
		return with(func(p *turn.Prompt) { p.Effort, p.Messages = effort, p.Messages[:1] })
	}
	schema := func(schema string, functions ...turn.Function) *turn.Prompt {
		return with(func(p *turn.Prompt) {
			p.System, p.Functions, p.Format = nil, functions, &turn.Format{Name: "n", Strict: true, Schema: turn.JSON(schema)}
		})
	}
	quirky := func(q Quirks) Target { return Target{Quirks: q, Efforts: []string{"none", "high"}} }
	gateway := func(signed bool) Target {
		return Target{Needs: Needs{SignedCalls: signed}, Quirks: Quirks{SignsInDetails: true}}
	}
	graded := Target{Efforts: []string{"low", "high", "max"}}
	budget := Target{Efforts: []string{"low", "high"}, BudgetThinking: true, OutputLimit: 64000}
	always, long := Target{Quirks: Quirks{Schemas: SchemasAlways}}, chatting(blocks{text(strings.Repeat("word", 30000))})
	noTools := with(func(p *turn.Prompt) { p.Functions, p.ToolChoice = nil, "none" })
	hosted := with(func(p *turn.Prompt) { p.HostedSearch = turn.JSON(`{"type":"web_search"}`) })
	const stated = `"Your final answer must be one JSON value that follows this JSON Schema, with no other text and no code fence:\n{\"a\":1}"`

	for _, c := range []struct {
		name, dialect string
		prompt        *turn.Prompt
		target        Target
		path, want    string
	}{
		{"no tools, no companions", "chat", noTools, Target{}, "[tools,tool_choice,parallel_tool_calls]", "[]"},
		{"no tools, no companions", "anthropic", noTools, Target{}, "[tools,tool_choice]", "[]"},
		{"no tools, no companions", "responses", noTools, Target{}, "[tools,tool_choice,parallel_tool_calls]", "[]"},
		{"forced call", "chat", with(func(p *turn.Prompt) { p.ToolChoice = "required" }), Target{}, "tool_choice", `"required"`},
		{"forced call", "anthropic", with(func(p *turn.Prompt) { p.ToolChoice, p.Effort = "required", "high" }), graded, "[tool_choice.type,thinking]", `["any"]`},
		{"serial calls", "anthropic", with(func(p *turn.Prompt) { p.ParallelCalls = false }), Target{}, "tool_choice.disable_parallel_tool_use", "true"},
		{"hosted search", "responses", hosted, Target{}, "tools.#.type", `["web_search","function"]`},
		{"hosted search", "role-model", hosted, Target{}, "tools.#.type", `["web_search","function"]`},

		{"no efforts, no effort", "chat", effort("xhigh"), Target{}, "reasoning_effort", ""},
		{"no efforts, no effort", "role-model", effort("xhigh"), Target{}, "[reasoning,include]", "[]"},
		{"tie goes up", "chat", effort("medium"), graded, "reasoning_effort", `"high"`},
		{"above the scale", "chat", effort("ultra"), graded, "reasoning_effort", `"max"`},
		{"below the scale", "chat", effort("none"), graded, "reasoning_effort", `"low"`},
		{"unknown effort", "chat", effort("frantic"), graded, "reasoning_effort", ""},
		{"weak is not off", "chat", effort("minimal"), quirky(Quirks{}), "reasoning_effort", `"high"`},
		{"nested effort", "chat", effort("high"), quirky(Quirks{NestedEffort: true}), "[reasoning,reasoning_effort]", `[{"effort":"high"}]`},
		{"thinking switch", "chat", effort("none"), quirky(Quirks{ThinkingSwitch: true}), "[thinking,reasoning_effort]", `[{"type":"disabled"}]`},
		{"effort", "responses", effort("high"), graded, "[reasoning,include]", `[{"effort":"high","summary":"auto"},["reasoning.encrypted_content"]]`},
		{"encrypted without effort", "responses", effort(""), quirky(Quirks{EncryptsReasoning: true}), "include.0", `"reasoning.encrypted_content"`},
		{"effort", "role-model", effort("high"), graded, "[reasoning,include]", `[{"effort":"high"}]`},
		{"none narrows no pool", "role-model", effort("none"), quirky(Quirks{}), "reasoning", ""},
		{"adaptive", "anthropic", effort("max"), graded, "[thinking.type,output_config]", `["adaptive",{"effort":"max"}]`},
		{"budget", "anthropic", effort("high"), budget, "[thinking,output_config,max_tokens]", `[{"type":"enabled","budget_tokens":16384},64000]`},
		{"no room for a budget", "anthropic", effort("high"), Target{Efforts: budget.Efforts, BudgetThinking: true, OutputLimit: 1500}, "thinking", ""},
		{"no budget amid another model's calls", "anthropic", with(func(p *turn.Prompt) { p.Effort = "low" }), budget, "thinking", ""},
		{"budget amid its own calls", "anthropic", with(func(p *turn.Prompt) {
			p.Effort, p.Messages[1].Blocks = "low", append(blocks{thought("t", `{"signature":"s"}`)}, p.Messages[1].Blocks...)
		}), budget, "thinking.budget_tokens", "4096"},

		{"discovered limit", "chat", toolTurn(), Target{OutputLimit: 900}, "max_tokens", "900"},
		{"unknown limit", "chat", toolTurn(), Target{}, "max_tokens", ""},
		{"discovered limit", "responses", toolTurn(), Target{OutputLimit: 900}, "max_output_tokens", "900"},
		{"limit that crowds the prompt", "chat", long, Target{Window: 32768, OutputLimit: 8000}, "max_tokens", "1382"},
		{"limit that crowds the prompt", "anthropic", long, Target{Window: 32768, OutputLimit: 8000}, "max_tokens", "1382"},

		{"schema alone", "chat", schema(`{"a":1}`), Target{}, "[response_format,messages.0.content]",
			`[{"type":"json_schema","json_schema":{"name":"n","strict":true,"schema":{"a":1}}},` + stated + `]`},
		{"schema beside tools", "chat", schema(`{"a":1}`, run), Target{}, "[response_format,messages.0.content]", "[" + stated + "]"},
		{"schema", "role-model", schema(`{"a":1}`), Target{}, "[text,input.0.content]", "[" + stated + "]"},
		{"schema", "responses", schema(`{"a":1}`, run), always, "[text.format.schema,input.0.role]", `[{"a":1},"user"]`},
		{"schema", "anthropic", schema(`{"a":1}`, run), always, "[output_config,system]", `[{"format":{"type":"json_schema","schema":{"a":1}}}]`},
		{"schema that it refuses", "anthropic", schema(`{"maxLength":1}`), always, "[output_config,system.0.type]", `["text"]`},
		{"closed object", "anthropic", schema(`{"type":"object","additionalProperties":false}`), always, "output_config.format.type", `"json_schema"`},
		{"open object", "anthropic", schema(`{"type":"object"}`), always, "[output_config,system.0.type]", `["text"]`},
		{"union", "anthropic", schema(`{"oneOf":[]}`), always, "output_config", ""},
		{"negation", "anthropic", schema(`{"not":{}}`), always, "output_config", ""},
		{"array constraint", "anthropic", schema(`{"uniqueItems":true}`), always, "output_config", ""},
		{"lookahead", "anthropic", schema(`{"pattern":"(?=a)"}`), always, "output_config", ""},

		{"cache key", "chat", toolTurn(), quirky(Quirks{CacheKey: true}), "prompt_cache_key", `"thread"`},
		{"refused field", "chat", toolTurn(), quirky(Quirks{Refuses: []string{"stream_options"}}), "stream_options", ""},
		{"tool stream", "chat", toolTurn(), quirky(Quirks{ToolStream: true}), "tool_stream", "true"},
		{"bridge after results", "chat", toolTurn(), quirky(Quirks{StrictRoles: true}), "messages.#.role", `["system","user","assistant","tool","tool","assistant","user"]`},
		{"filler reasoning", "chat", toolTurn(), quirky(Quirks{NeedsReasoning: true}), "messages.2.reasoning_content", `"(no text)"`},
		{"foreign calls", "chat", toolTurn(), Target{Needs: Needs{SignedCalls: true}}, "messages.2.tool_calls.#.extra_content.google.thought_signature", `["skip_thought_signature_validator"]`},
		{"foreign calls behind a gateway", "chat", toolTurn(), gateway(true), "messages.2.reasoning_details",
			`[{"type":"reasoning.encrypted","format":"google-gemini-v1","data":"skip_thought_signature_validator","id":"a"}]`},
		{"own calls behind a gateway", "chat", answered(blocks{thought("", `{"chat_detail":{"type":"reasoning.encrypted","data":"d"}}`), called("a", "")}),
			gateway(true), "messages.1.reasoning_details.#.data", `["d"]`},
		{"no calls behind a gateway", "chat", answered(blocks{text("said")}), gateway(true), "messages.1.reasoning_details", ""},
		{"the gateway's other models", "chat", toolTurn(), gateway(false), "messages.2.reasoning_details", ""},
		{"reasoning only where it came", "chat", answered(blocks{thought("t", fieldReasoning), called("a", "")}), Target{}, "messages.1.[reasoning,reasoning_content]", `["t"]`},
		{"reasoning before parallel calls", "responses", answered(blocks{thought("t", `{"responses_content":{}}`), called("a", ""), called("b", "")}), Target{},
			"[input.#.type,input.1.content.0.text]", `[["message","reasoning","function_call","function_call","function_call_output","function_call_output","message"],"t"]`},
		{"only calls", "chat", answered(blocks{called("a", "")}), Target{}, "messages.1.content", "null"},
		{"blank text", "anthropic", chatting(blocks{text(" \n")}), Target{}, "messages.0.content.#.text", `["(no text)"]`},
		{"only a thought", "anthropic", answered(blocks{thought("t", `{"signature":"s"}`)}), Target{}, "messages.1.content.#.type", `["thinking","text"]`},
		{"linked image", "anthropic", chatting(blocks{image("https://example.com/a.png")}), Target{}, "messages.0.content.0.source", `{"type":"url","url":"https://example.com/a.png"}`},
	} {
		if got := gjson.Get(encode(t, c.dialect, c.prompt, c.target), c.path).Raw; got != c.want {
			t.Errorf("%s, %s: %s is %s, want %s", c.dialect, c.name, c.path, got, c.want)
		}
	}
}

// These states are in users' threads. Each must go on working, and must be invisible to the other dialects.
func TestFrozenStates(t *testing.T) {
	for _, c := range []struct {
		dialect string
		block   turn.Block
		want    string
	}{
		{"chat", thought("SEEN", ""), `"reasoning_content":"SEEN"`},
		{"chat", thought("SEEN", `{"chat_field":"reasoning"}`), `"reasoning":"SEEN"`},
		{"chat", thought("SEEN", `{"chat_field":"content"}`), `"content":[{"type":"thinking","thinking":[{"type":"text","text":"SEEN"}]},{"type":"text","text":"said"}]`},
		{"chat", thought("SEEN", `{"tag":"think"}`), `"content":"<think>SEEN</think>\n\nsaid"`},
		{"chat", thought("SEEN", `{"chat_detail":{"type":"reasoning.text","signature":"s"}}`), `"reasoning_details":[{"type":"reasoning.text","signature":"s","text":"SEEN"}]`},
		{"chat", thought("SEEN", `{"chat_detail":{"type":"reasoning.summary"}}`), `[{"type":"reasoning.summary","summary":"SEEN"}]`},
		{"chat", thought("", `{"chat_detail":{"type":"reasoning.encrypted","data":"SEEN"}}`), `[{"type":"reasoning.encrypted","data":"SEEN"}]`},
		{"chat", called("a", `{"chat_extra":{"google":{"thought_signature":"SEEN"}}}`), `"extra_content":{"google":{"thought_signature":"SEEN"}}`},
		{"chat", called("a", `{"chat_id":"SEEN"}`), `}]},{"role":"tool","tool_call_id":"SEEN"`},
		{"anthropic", thought("SEEN", `{"signature":"s"}`), `[{"type":"thinking","thinking":"SEEN","signature":"s"},`},
		{"anthropic", thought("", `{"redacted":"SEEN"}`), `[{"type":"redacted_thinking","data":"SEEN"},`},
		{"responses", thought("SEEN", `{"responses_summary":{"encrypted_content":"e"}}`), `{"encrypted_content":"e","type":"reasoning","summary":[{"type":"summary_text","text":"SEEN"}]}`},
		{"responses", thought("SEEN", `{"responses_content":{"id":"rs_1"}}`), `{"id":"rs_1","type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":"SEEN"}]}`},
		{"none", thought("SEEN", `{"newer":1}`), ""},
	} {
		for _, name := range names {
			body := encode(t, name, answered(blocks{c.block, text("said")}), Target{})
			if name == c.dialect && !strings.Contains(body, c.want) || name != c.dialect && !sharesChats(name, c.block) && strings.Contains(body, "SEEN") {
				t.Errorf("%s given %s wrote %s", name, c.block.State, body)
			}
		}
	}
}

// sharesChats reports whether a dialect replays a thought that the chat dialect made.
func sharesChats(name string, block turn.Block) bool {
	return name == "ollama" && (string(block.State) == fieldReasoning || stateTag.value(block.State) != nil)
}

func TestUserFieldsReplaceOurs(t *testing.T) {
	prompt := toolTurn()
	prompt.Effort, prompt.Format = "high", &turn.Format{Schema: turn.JSON("{}"), Strict: true}
	for _, name := range names {
		target := Target{Model: "m", Efforts: []string{"high"}, OutputLimit: 9, Quirks: Quirks{Schemas: SchemasAlways, CacheKey: true}}
		for _, key := range append(gjson.Get(encode(t, name, prompt, target), "@keys").Array(), gjson.Parse(`"odd\"name"`)) {
			target.Body = []Field{{key.Str, turn.JSON("7")}}
			var values []string
			gjson.Parse(encode(t, name, prompt, target)).ForEach(func(k, v gjson.Result) bool {
				if k.Str == key.Str {
					values = append(values, v.Raw)
				}
				return true
			})
			if len(values) != 1 || values[0] != "7" && key.Str != "options" { // Ollama's options are merged
				t.Errorf("%s: %s has the values %v", name, key.Str, values)
			}
		}
	}
}

func TestShortCallIDsStayPaired(t *testing.T) {
	body := encode(t, "chat", toolTurn(), Target{Quirks: Quirks{ShortCallIDs: true}})
	calls, results := gjson.Get(body, "messages.2.tool_calls.#.id"), gjson.Get(body, "messages.#.tool_call_id")
	if !regexp.MustCompile(`^\["[0-9A-Za-z]{9}","[0-9A-Za-z]{9}"\]$`).MatchString(calls.Raw) || calls.Raw != results.Raw || calls.Get("0").Str == calls.Get("1").Str {
		t.Errorf("calls %s, results %s", calls.Raw, results.Raw)
	}
}

func TestEarlierTurnsKeepTheirBytes(t *testing.T) {
	for _, name := range names {
		prompt, before := toolTurn(), ""
		for range 4 {
			body := encode(t, name, prompt, Target{Quirks: Quirks{ShortCallIDs: true, StrictRoles: true, NeedsReasoning: true}})
			if marks := strings.Count(body, "cache_control"); name == "anthropic" && marks != 4 {
				t.Errorf("%d cache marks", marks)
			}
			history := strings.ReplaceAll(gjson.Get(body, "[messages,input].0").Raw, `,"cache_control":`+ephemeral, "")
			if !strings.HasPrefix(history, before) || len(history) <= len(before) {
				t.Errorf("%s: %s does not extend %s", name, history, before)
			}
			before = strings.TrimSuffix(history, "]")
			prompt.Messages = append(prompt.Messages, answered(blocks{thought("t", ""), text("said")}).Messages[1:]...)
		}
	}
}

func TestHeaders(t *testing.T) {
	for _, name := range names {
		field, want := "Authorization", "Bearer k"
		if name == "anthropic" {
			field, want = "X-Api-Key", "k"
		}
		keyed, keyless := http.Header{}, http.Header{}
		named(name).SetHeaders(keyed, "k")
		named(name).SetHeaders(keyless, "")
		if keyed.Get(field) != want || keyless[field] != nil || (keyless.Get("Anthropic-Version") != "") != (name == "anthropic") {
			t.Errorf("%s: %v with a key, %v without", name, keyed, keyless)
		}
	}
}

func TestRequestIsReadyToSend(t *testing.T) {
	paths := map[string]string{"chat": "/chat/completions", "anthropic": "/messages", "responses": "/responses", "role-model": "/responses", "ollama": "/api/chat"}
	server, prompt := Server{URL: "https://example.com/v1", Key: "k"}, chatting(blocks{text("hi")})
	for name, api := range ByName {
		header := http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}}
		if name == "ollama" {
			header.Set("Accept", "application/x-ndjson")
		}
		api.SetHeaders(header, server.Key)
		dst := make([]byte, 0, 1024)
		full, empty := api.Request(dst, server, prompt, Target{Model: "m"}), api.EmptyRequest(server)
		for _, request := range []Request{full, empty} {
			if request.URL != strings.Replace(server.URL+paths[name], "/v1/api", "/api", 1) || fmt.Sprint(request.Header) != fmt.Sprint(header) {
				t.Errorf("%s: %s with %v", name, request.URL, request.Header)
			}
		}
		if !strings.HasPrefix(string(full.Body), `{"model":"m"`) || &full.Body[0] != &dst[:1][0] || string(empty.Body) != "{}" {
			t.Errorf("%s: the body must be written into dst, and be empty without a prompt: %s, %s", name, full.Body, empty.Body)
		}
	}
}
