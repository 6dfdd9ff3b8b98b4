package dialect

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

func TestEachTextAndCallComesOnce(t *testing.T) {
	each := func(before, after string, texts ...string) string {
		var events []string
		for _, text := range texts {
			events = append(events, before+turn.Quote(text)+after)
		}
		return asEvents(events...)
	}
	content := func(texts ...string) string { return each(`{"choices":[{"delta":{"content":`, `}}]}`, texts...) }
	deltas := func(texts ...string) string {
		return each(`{"type":"response.output_text.delta","delta":`, `}`, texts...)
	}
	message := func(phase string, texts ...string) string {
		return asEvents(`{"type":"response.output_item.added","item":{"type":"message","phase":"`+phase+`"}}`) + deltas(texts...)
	}
	last := func(members string) string {
		return asEvents(`{"choices":[{"delta":{},"message":{` + members + `},"finish_reason":"stop"}]}`)
	}
	const (
		call     = `"id":"a","function":{"name":"run","arguments":"{}"}`
		long     = "The model wrote this sentence, which is a long one, and then wrote it again."
		numbered = `{"type":"response.output_text.delta","sequence_number":4,"delta":"ha"}`
		done     = `{"type":"response.output_item.done","item":{"type":"message","id":"m","content":[{"text":"Hi"}]}}`
	)
	stop, end := asEvents(finish("stop")), asEvents(completed)
	for _, c := range []reply{
		{"chat", "only in the last message", last(`"content":"Hi"`), "text(Hi)"},
		{"chat", "a call only there", content("Hi") + last(`"content":"Hi","tool_calls":[{`+call+`}]`), "text(Hi) run({})"},
		{"chat", "again in the last message", content("H", "i") + last(`"content":"Hi!"`), "text(Hi!)"},
		{"chat", "reasoning in both", asEvents(delta(`"reasoning_content":"Hm","content":"Hm"`)) + content("Hi") + stop, "thought(Hm) text(Hi)"},
		{"chat", "snapshots", content("It", "It is", "It is so", "It is so", "It is so.") + stop, "text(It is so.)"},
		{"chat", "snapshots of reasoning", each(`{"choices":[{"delta":{"reasoning_content":`, `}}]}`, "So", "So it", "So it goes") + content("Hi") + stop, "thought(So it goes) text(Hi)"},
		{"chat", "all again at the end", content("It is", " so.", "It is so.") + stop, "text(It is so.)"},
		{"chat", "a line that is repeated", content("import", " os;", "import os;", "x") + stop, "text(import os;import os;x)"},
		{"chat", "a pattern", content("ha", "haha", "hahahaha", "hahahaha") + stop, "text(hahahahahahahahahahaha)"},
		{"chat", "digits", content("1", "10", "100") + stop, "text(110100)"},
		{"chat", "one call at two indexes", asEvents(fragment(`"index":0,`+call), fragment(`"index":1,`+call)) + stop, "run({})"},
		{"responses", "snapshots", deltas("It", "It is", "It is so.") + end, "text(It is so.)"},
		{"responses", "items that start again", message("", "It is so") + message("", "It is", " so, and") + message("", "It is so, and more.") + end, "text(It is so, and more.)"},
		{"responses", "items that begin alike", message("", "It is so.") + message("", "It is", " not.") + end, "text(It is so.) text(It is not.)"},
		{"responses", "a message twice", message("", long) + message("", long) + end, "text(" + long + ") text(" + long + ")"},
		{"responses", "a delta twice", asEvents(numbered, numbered, strings.Replace(numbered, "4", "5", 1)) + end, "text(haha)"},
		{"responses", "finished twice", asEvents(sayHi, done, done) + end, "text(Hi)"},
		{"responses", "only when finished", asEvents(`{"type":"response.output_text.done","text":"Hi"}`, done) + end, "text(Hi)"},
		{"responses", "a call announced twice", asEvents(callAdded, callAdded, callDelta, callDone, callDone) + end, `run({"a":1})`},
	} {
		if got := decode(c.dialect, strings.NewReader(c.body)).String(); got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.dialect, c.name, got, c.want)
		}
		if cut := c.body[:strings.LastIndex(c.body, "data: ")]; decode(c.dialect, strings.NewReader(cut)).err == nil {
			t.Errorf("%s, %s: passes without its last event", c.dialect, c.name)
		}
	}
}

func TestOllamaIsSentNoKeywordThatItDrops(t *testing.T) {
	prompt := chatting(blocks{text("hi")})
	prompt.Functions = []turn.Function{{Name: "go", Parameters: turn.JSON(`{"type":"object","$defs":{"p":{"type":"object","properties":{"x":{"type":"number"}}}},` +
		`"properties":{"speed":{"type":"string","oneOf":[{"const":"fast"}]},"to":{"allOf":[{"$ref":"#/$defs/p"},{"properties":{"y":{"type":"number"}}}]}}}`)}}
	got := gjson.Get(encode(t, "ollama", prompt, Target{}), "tools.0.function.parameters.properties.[speed.anyOf.0.enum,to.properties.@keys]").Raw
	if got != `[["fast"],["x","y"]]` {
		t.Error(got)
	}
}

func TestSignedOutOllamaAndSGLangsOverflow(t *testing.T) {
	if fault := readError(401, nil, []byte(`{"error":"unauthorized","signin_url":"https://example.com/c"}`)); !strings.Contains(fault.Message, "ollama signin") || fault.Cause == turn.CauseBadKey {
		t.Errorf("%+v", fault)
	}
	if fault := readError(400, nil, []byte(`Requested token count (9000 tokens) exceeds the maximum allowed length (8192 tokens)`)); fault.Kind != turn.FaultOverflow || fault.Window != 8192 {
		t.Errorf("%+v", fault)
	}
}
