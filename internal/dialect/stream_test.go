package dialect

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"codex-adapter/internal/turn"
)

const (
	completed   = `{"type":"response.completed","response":{"error":null,"status":"completed"}}`
	toolsFollow = `{"type":"response.incomplete","response":{"usage":{"input_tokens":12,"output_tokens":5},"incomplete_details":{"reason":"tool_calls"}}}`
	callAdded   = `{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","id":"c1","name":"run","arguments":""}}`
	callDelta   = `{"type":"response.function_call_arguments.delta","item_id":"c1","output_index":1,"delta":"{\"a\":1}"}`
	callDone    = `{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","id":"c1","name":"run","arguments":"{\"a\":1}"}}`
	sayHi       = `{"type":"response.output_text.delta","delta":"Hi"}`
	blockStop   = `{"type":"content_block_stop"}`
	messageStop = `{"type":"message_stop"}`
)

func blockStart(index, block string) string {
	return `{"type":"content_block_start","index":` + index + `,"content_block":{` + block + `}}`
}
func blockDelta(index, members string) string {
	return `{"type":"content_block_delta","index":` + index + `,"delta":{` + members + `}}`
}
func stopReason(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":5}}`
}

type reply struct{ dialect, name, body, want string }

// fullReplies end with the event that completes them.
var fullReplies = []reply{
	{"chat", "everything", asEvents(delta(`"role":"assistant","content":null,"reasoning_content":"Hm"`), delta(`"content":"Hé"`),
		fragment(`"index":0,"id":"a","function":{"name":"run","arguments":""}`), fragment(`"index":1,"id":"b","function":{"name":"list"}`),
		fragment(`"index":0,"id":"","function":{"name":null,"arguments":"{\"a\":\"\ud83d"}`), fragment(`"index":0,"function":{"name":"","arguments":"\ude00\"}"}`),
		`{"usage":{"prompt_tokens":12,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":8},"completion_tokens_details":{"reasoning_tokens":2}},"choices":[{"finish_reason":"tool_calls"}]}`),
		`thought(Hm) text(Hé) run({"a":"😀"}) list({}) {12 8 5 2}`},
	{"anthropic", "everything", "event: message_start\n" + asEvents(
		`{"type":"message_start","message":{"content":[],"usage":{"input_tokens":2,"cache_read_input_tokens":8,"cache_creation_input_tokens":4,"output_tokens":1}}}`,
		blockStart("0", `"type":"thinking","thinking":"","signature":""`), blockDelta("0", `"thinking":"Hm"`), blockDelta("0", `"signature":"s"`), blockStop,
		blockStart("1", `"type":"redacted_thinking","data":"d"`), blockStop, `{"type":"ping"}`, blockStart("2", `"type":"text","text":""`), blockDelta("2", `"text":"Hi"`), blockStop,
		blockStart("3", `"type":"tool_use","id":"a","name":"run","input":{}`), blockDelta("3", `"partial_json":"{\"a\""`), blockDelta("3", `"partial_json":":1}"`), blockStop,
		blockStart("4", `"type":"tool_use","id":"b","name":"list","input":{}`), blockStop, stopReason("tool_use"), messageStop),
		`thought(Hm){"signature":"s"} thought(){"redacted":"d"} text(Hi) run({"a":1}) list({}) {14 8 5 0}`},
	{"responses", "everything", asEvents(`{"type":"response.created","response":{"status":"in_progress","output":[]}}`,
		`{"type":"response.reasoning_summary_text.delta","item_id":"rs","summary_index":0,"delta":"A"}`, `{"type":"response.reasoning_summary_text.delta","summary_index":1,"delta":"B"}`,
		`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs","summary":[{"text":"A"},{"text":"B"}],"encrypted_content":"e"}}`,
		`{"type":"response.output_item.done","item":{"type":"web_search_call","action":{"type":"search","query":"go"}}}`,
		sayHi, `{"type":"response.output_item.done","item":{"type":"message","content":[{"text":"Hi"}]}}`, callAdded, callDelta, callDone,
		`{"type":"response.completed","response":{"output":[{"type":"reasoning","encrypted_content":"e"},{"type":"message","content":[{"text":"Hi"}]},{"type":"function_call","name":"run"}],`+
			`"usage":{"input_tokens":12,"input_tokens_details":{"cached_tokens":8},"output_tokens":5,"output_tokens_details":{"reasoning_tokens":2}}}}`),
		"thought(A\n\nB)" + `{"responses_summary":{"encrypted_content":"e"}} searched(go) text(Hi) run({"a":1}) {12 8 5 2}`},
	{"ollama", "everything", `{"message":{"role":"assistant","content":"","thinking":"Hm"},"done":false}` + "\n" + `{"message":{"content":"Hi"},"done":false}` + "\n" +
		strings.Repeat(`{"message":{"tool_calls":[{"function":{"name":"run","arguments":{"a":1}}}]},"done":false}`+"\n", 2) +
		`{"message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":12,"eval_count":5}` + "\n",
		`thought(Hm){"chat_field":"reasoning"} text(Hi) run({"a":1}) run({"a":1}) {12 0 5 0}`},
	{"role-model", "calls after the end", asEvents(sayHi, toolsFollow, callAdded, callDelta, callDone), `text(Hi) run({"a":1}) {12 0 5 0}`},
	{"chat", "plain JSON", "{\n" + `"choices":[{"message":{"content":"<think>Hm</think>Hi","tool_calls":[{"function":{"name":"run","arguments":{"a":1}}},` + "\n\n" +
		`{"function":{"name":"run","arguments":""}}]}}],"usage":{"prompt_tokens":3}}`, `thought(Hm){"tag":"think"} text(Hi) run({"a":1}) run({}) {3 0 0 0}`},
	{"anthropic", "plain JSON", `{"type":"message","content":[{"type":"thinking","thinking":"Hm","signature":"s"},{"type":"text","text":"Hi"},` +
		`{"type":"tool_use","name":"run","input":{"a":1}}],"stop_reason":"tool_use","usage":{"input_tokens":3}}`, `thought(Hm){"signature":"s"} text(Hi) run({"a":1}) {3 0 0 0}`},
	{"role-model", "plain JSON", `{"status":"incomplete","output":[{"type":"message","content":[{"text":"Hi"}]},{"type":"function_call","name":"run","arguments":"{}"},` +
		`{"type":"function_call","name":"list","arguments":"{}"}]}`, `text(Hi) run({}) list({})`},
}

func said(deltas ...string) string {
	for i, text := range deltas {
		deltas[i] = delta(`"content":"` + text + `"`)
	}
	return asEvents(append(deltas, finish("stop"))...)
}

// calling streams one call without an id, naming it in every fragment.
func calling(fragments ...string) string {
	for i, arguments := range fragments {
		fragments[i] = fragment(`"index":0,"function":{"name":"run","arguments":` + turn.Quote(arguments) + `}`)
	}
	return asEvents(append(fragments, finish("tool_calls"))...)
}

func using(members string) string { return asEvents(finish("stop"), `{"usage":{`+members+`}}`) }

func messageAdded(phase string) string {
	return `{"type":"response.output_item.added","item":{"type":"message","phase":"` + phase + `"}}`
}

const lateReasoning = `{"type":"response.output_item.done","item":{"type":"reasoning","encrypted_content":"e"}}`

var otherReplies = []reply{
	{"chat", "framing", ": hello\n\nid: 1\nevent: chunk\ndata:{\"choices\":\ndata: [{\"delta\":{\"content\":\"Hi\"}}]}\n\ndata:\n\n" +
		asEvents(finish("stop"), `{"choices":[],"error":null,"usage":{"prompt_tokens":9,"prompt_cache_hit_tokens":4}}`, "[DONE]", "junk"), "text(Hi) {9 4 0 0}"},
	{"chat", "long line", said(strings.Repeat("x", 100_000)), "text(" + strings.Repeat("x", 100_000) + ")"},
	{"chat", "usage in the choice", asEvents(`{"choices":[{"finish_reason":"stop","usage":{"prompt_tokens":9,"cached_tokens":4}}]}`), "{9 4 0 0}"},
	{"chat", "usage in x_groq", asEvents(finish("stop"), `{"x_groq":{"usage":{"prompt_tokens":9}}}`), "{9 0 0 0}"},
	{"chat", "new id, same index", asEvents(fragment(`"index":0,"id":"a","function":{"name":"run","arguments":"{}"}`), fragment(`"index":0,"id":"b","function":{"name":"run","arguments":"{}"}`), finish("stop")), "run({}) run({})"},
	{"chat", "no ids, no indexes", asEvents(fragment(`"function":{"name":"run","arguments":"{\"a\":1}"},"extra_content":{"google": {"thought_signature": "s"}}`),
		fragment(`"function":{"name":"run","arguments":"{\"a\":2}"}`), finish("stop")), `run({"a":1}){"chat_extra":{"google":{"thought_signature":"s"}}} run({"a":2})`},
	{"chat", "name and id repeated", asEvents(fragment(`"index":0,"id":"a","function":{"name":"run","arguments":"{\"a\":\"`+"\xc3"+`"}`),
		fragment(`"index":0,"id":"a","function":{"name":"run","arguments":"`+"\xa9"+`\"}"}`), "[DONE]"), `run({"a":"é"})`},
	{"chat", "a name in pieces", asEvents(fragment(`"index":0,"id":"a","function":{"name":"ex"}`), fragment(`"index":0,"function":{"name":"ec"}`),
		fragment(`"index":0,"function":{"name":"exec_it"}`), fragment(`"index":0,"function":{"arguments":"{}"}`), finish("stop")), "exec_it({})"},
	{"chat", "the older form of call", asEvents(delta(`"function_call":{"name":"run","arguments":"{"}`), delta(`"function_call":{"arguments":"}"}`), finish("function_call")), "run({})"},
	{"chat", "both forms of one call", asEvents(delta(`"function_call":{"name":"run","arguments":"{}"},"tool_calls":[{"function":{"name":"run","arguments":"{}"}}]`), finish("stop")), "run({})"},
	{"chat", "Gemma's tag", said("<thou", "ght>Hm</thought>Hi"), `thought(Hm){"tag":"thought"} text(Hi)`},
	{"chat", "badly written is not cut", asEvents(fragment(`"function":{"name":"run","arguments":"{a:1}"}`), finish("tool_calls")), "run({a:1})"},
	{"chat", "half a call called finished", asEvents(fragment(`"function":{"name":"run","arguments":"{"}`), finish("tool_calls"), "[DONE]"), "run({)"},
	{"chat", "half a call and no reason", asEvents(fragment(`"function":{"name":"run","arguments":"{"}`), "[DONE]"), "passing: the reply broke off inside"},
	{"chat", "half a call at a hidden limit", asEvents(fragment(`"function":{"name":"run","arguments":"{"}`),
		`{"choices":[{"finish_reason":"tool_calls","native_finish_reason":"length"}]}`), "max_output_tokens"},
	{"chat", "arguments twice", calling(`{"a"`, `:1}`, `{"a":1}`), `run({"a":1})`},
	{"chat", "a placeholder first", calling(`{}`, `{"a":1}`), `run({"a":1})`},
	{"chat", "arguments from their start each time", calling(`{"a`, `{"a":1`, `{"a":1}`), `run({"a":1})`},
	{"chat", "a nested object is no repeat", calling(`{"a":`, `{"a":1}`, `}`), `run({"a":{"a":1}})`},
	{"chat", "an empty name beside the function", asEvents(fragment(`"function":{"name":"run","arguments":"{}"},"name":null`), finish("tool_calls")), "run({})"},
	{"chat", "thinking only in the total", using(`"prompt_tokens":6,"completion_tokens":2,"total_tokens":20`), "{6 0 14 0}"},
	{"chat", "sound only in the total", using(`"prompt_tokens":6,"completion_tokens":2,"total_tokens":20,"prompt_audio_seconds":0,"num_cached_tokens":3`), "{6 3 2 0}"},
	{"chat", "cache beside the input", using(`"prompt_tokens":6,"completion_tokens":2,"total_tokens":20,"cache_read_input_tokens":12`), "{18 12 2 0}"},
	{"chat", "filter with its category", `{"choices":[{"content_filter_results":{"hate":{"filtered":true},"sexual":{"filtered":false}},"finish_reason":"content_filter"}]}`,
		"permanent: the provider's content filter stopped the answer (hate). "},
	{"chat", "filter with words", asEvents(delta(`"refusal":"No."`), finish("content_filter")), "permanent: the provider's content filter stopped the answer (content_filter): No. "},
	{"anthropic", "refusal", asEvents(`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"category":"cyber","explanation":"Why."}}}`, messageStop),
		"permanent: the model refused to answer (cyber): Why. "},
	{"anthropic", "schema", asEvents(stopReason("schema_enforcement_failed"), messageStop), "permanent: the provider could not hold"},
	{"responses", "half a call called finished", asEvents(strings.Replace(callDone, `1}"`, `1"`, 1), completed), `run({"a":1)`},
	{"responses", "two messages", asEvents(messageAdded("commentary"), sayHi, messageAdded("final_answer"), sayHi, completed),
		`thought(){"responses_phase":"commentary"} text(Hi) thought(){"responses_phase":"final_answer"} text(Hi)`},
	{"responses", "two messages in plain JSON", `{"output":[{"type":"message","content":[{"text":"A"}]},{"type":"message","content":[{"text":"B"}]}]}`, "text(A) text(B)"},
	{"responses", "reasoning after the answer", asEvents(sayHi, lateReasoning, completed), "text(Hi)"},
	{"responses", "reasoning between text and a call", asEvents(sayHi, lateReasoning, callDone, completed),
		`text(Hi) thought(){"responses_summary":{"encrypted_content":"e"}} run({"a":1})`},
	{"chat", "a closing tag that begins a sentence", said(`</think>`, ` `, `ends it`), "text(</think> ends it)"},
	{"chat", "a closing tag that is shown", said(`It is:\n\n</think>\n\n**</think>**\n~~~\n</think>\n~~~\n</think>`), "text(It is:\n\n</think>\n\n**</think>**\n~~~\n</think>\n~~~\n</think>)"},
	{"chat", "a closing tag before a call", asEvents(delta(`"content":"Hm</think>"`), fragment(`"function":{"name":"run"}`), finish("stop")),
		`text(Hm) thought(){"tag":"think"} run({})`},
	{"chat", "done before the arguments", asEvents(fragment(`"function":{"name":"run"}`), "[DONE]"), "passing: the reply broke off"},
	{"chat", "length", asEvents(delta(`"content":"Hi"`), fragment(`"function":{"name":"run","arguments":"{"}`), finish("length")), "text(Hi) max_output_tokens"},
	{"chat", "filter", asEvents(finish("content_filter")), "permanent: the provider's content filter"},
	{"chat", "gave up", asEvents(finish("insufficient_system_resource")), "passing: the provider gave up"},
	{"chat", "filter with its cause", asEvents(delta(`"content":"Hi"`), finish("content_filter: PROHIBITED_CONTENT"), "[DONE]"), "permanent: the provider's content filter stopped the answer (content_filter: PROHIBITED_CONTENT)"},
	{"chat", "unknown reason", asEvents(delta(`"content":"Hi"`), finish("repetition"), "[DONE]"), "passing: the provider gave up on the answer: repetition"},
	{"chat", "another word for stop", asEvents(delta(`"content":"Hi"`), finish("EOS")), "text(Hi)"},
	{"chat", "error in x_groq", asEvents(delta(`"content":"Hi"`), `{"choices":[],"x_groq":{"id":"r","error":"over_capacity"}}`, "[DONE]"), "passing: over_capacity"},
	{"chat", "error event", asEvents(delta(`"content":"Hi"`), `{"error":{"code":429,"message":"busy"}}`), "rate: busy"},
	{"chat", "error field", `error: {"code":400,"message":"bad"}` + "\n\n", "permanent: bad"},
	{"chat", "error in words", "event: error\ndata: model crashed\n\n", "passing: model crashed"},
	{"chat", "bare error", asEvents(delta("")) + `{"object":"error","message":"died"}`, "passing: died"},
	{"chat", "garbage", asEvents(`{"choices":oops}`, finish("stop")), "passing: the reply has an event that is not valid JSON"},
	{"chat", "both reasoning fields", asEvents(delta(`"reasoning":"Hm","reasoning_content":"Hm"`), finish("stop")), "thought(Hm)"},
	{"chat", "reasoning field", asEvents(delta(`"reasoning":"Hm","content":""`)) + said("Hi"), `thought(Hm){"chat_field":"reasoning"} text(Hi)`},
	{"chat", "thinking parts", asEvents(delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]}]`), delta(`"content":[{"type":"text","text":"Hi"}]`), finish("stop")),
		`thought(Hm){"chat_field":"content"} text(Hi)`},
	{"chat", "details", asEvents(delta(`"reasoning":"H","reasoning_details":[{"type":"reasoning.text","text":"H","signature":"","index":0,"format":"f"}]`),
		delta(`"reasoning":"m","reasoning_details":[{"type":"reasoning.text","text":"m","index":0}]`), delta(`"reasoning_details":[{"type":"reasoning.text","signature":"s","index":0}]`),
		delta(`"tool_calls":[{"id":"t1","function":{"name":"run"}}],"reasoning_details":[{"type":"reasoning.encrypted","id":"t1","data":"d"}]`), finish("tool_calls")),
		`thought(Hm){"chat_detail":{"type":"reasoning.text","index":0,"signature":"s","format":"f"}} thought(){"chat_detail":{"type":"reasoning.encrypted","id":"t1","data":"d"}} run({}){"chat_id":"t1"}`},
	{"chat", "signature after a final answer", asEvents(delta(`"content":"Hi"`), delta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"d"}]`), finish("stop")), "text(Hi)"},

	{"chat", "tags in pieces", said(`\n<th`, `ink`, `>\nHm a<b <`, `/thi`, `nk>\n`, `\nHi <think>`), `thought(Hm a<b ){"tag":"think"} text(Hi <think>)`},
	{"chat", "escaped tags", said(`\u003cthinking\u003eHm \\u003c\u003C\/thinking\u003EHi`), `thought(Hm \u003c){"tag":"thinking"} text(Hi)`},
	{"chat", "empty tags", said(`<think>\n\n</think>\n\nHi`), "text(Hi)"},
	{"chat", "unclosed tag", said(`<think>Hm <`), `thought(Hm <){"tag":"think"}`},
	{"chat", "closing tag alone", said(`Hm\n</think>Hi`), "thought(Hm\n" + `){"tag":"think"} text(Hi)`},
	{"chat", "closing tag alone, late", said(`Hm.`, `</think>`, `Hi`), `text(Hm.) thought(){"tag":"think"} text(Hi)`},
	{"chat", "quoted tags", said("Use `", "</think>` or \\\"</think>\\\", as in <think>a</think> <"), "text(Use `</think>` or \"</think>\", as in <think>a</think> <)"},
	{"chat", "quoted in a thought", said("<think>`</think>`</think>Hi"), "thought(`</think>`" + `){"tag":"think"} text(Hi)`},
	{"chat", "like a tag", said("<thi", "ng>"), "text(<thing>)"},

	{"anthropic", "length", asEvents(blockStart("0", `"type":"tool_use","name":"run"`), stopReason("max_tokens"), messageStop), "max_output_tokens {0 0 5 0}"},
	{"anthropic", "window", asEvents(stopReason("model_context_window_exceeded"), messageStop), "overflow: "},
	{"anthropic", "paused", asEvents(blockDelta("0", `"text":"Hi"`), stopReason("pause_turn"), messageStop), "passing: the provider gave up"},
	{"anthropic", "tags", asEvents(blockDelta("0", `"text":"<think>Hm</think>Hi"`), messageStop), `thought(Hm){"tag":"think"} text(Hi)`},
	{"anthropic", "overloaded", asEvents(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), "passing: Overloaded"},

	{"responses", "items finished late", asEvents(`{"type":"response.reasoning_text.delta","item_id":"rs","delta":"Hm"}`, sayHi,
		`{"type":"response.output_item.done","item":{"type":"reasoning","content":[{"text":"Hm"}],"encrypted_content":""}}`,
		`{"type":"response.output_item.done","item":{"type":"message","content":[{"text":"Hi"}]}}`, completed), `thought(Hm){"responses_content":{"id":"rs"}} text(Hi)`},
	{"responses", "a summary of unstored reasoning", asEvents(`{"type":"response.reasoning_summary_text.delta","item_id":"rs","delta":"Hm"}`, sayHi, completed), "thought(Hm) text(Hi)"},
	{"responses", "arguments only when done", asEvents(callAdded, callDone, completed), `run({"a":1})`},
	{"responses", "arguments only in deltas", asEvents(callAdded, callDelta, completed), `run({"a":1})`},
	{"responses", "all in the last event", asEvents(callAdded, `{"type":"response.completed","response":{"output":[{"type":"reasoning","summary":[{"text":"Hm"}]},`+
		`{"type":"message","content":[{"text":"Hi"}]},{"type":"function_call","name":"run","arguments":"{\"a\":1}"}]}}`), `thought(Hm) text(Hi) run({"a":1})`},
	{"responses", "length", asEvents(callAdded, `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), "max_output_tokens"},
	{"responses", "incomplete for a new reason", asEvents(sayHi, `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_time"}}}`), "passing: the provider gave up"},
	{"responses", "incomplete for no reason", asEvents(sayHi, `{"type":"response.incomplete","response":{}}`), "passing: the provider gave up"},
	{"responses", "incomplete in plain JSON", `{"status":"incomplete","incomplete_details":{"reason":"max_time"},"output":[{"type":"message","content":[{"text":"Hi"}]}]}`, "passing: the provider gave up"},
	{"responses", "failed", asEvents(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"big"}}}`), "overflow: big"},
	{"responses", "error", asEvents(`{"type":"error","code":"server_error","message":"oops"}`), "passing: oops"},

	{"role-model", "calls after completed", asEvents(completed, callAdded, callDelta, callDone), `run({"a":1})`},
	{"role-model", "cut call after completed", asEvents(completed, callAdded, callDelta), "passing: the reply broke off inside"},
	{"role-model", "calls first", asEvents(callAdded, callDelta, callDone, completed), `run({"a":1})`},
	{"role-model", "length", asEvents(sayHi, strings.Replace(toolsFollow, "tool_calls", "length", 1), callAdded, callDone), "text(Hi) max_output_tokens {12 0 5 0}"},
	{"role-model", "length in plain JSON", `{"status":"incomplete","output":[{"type":"message","content":[{"text":"Hi"}]}]}`, "text(Hi) max_output_tokens"},
	{"role-model", "a back end's word for stop", asEvents(sayHi, strings.Replace(toolsFollow, "tool_calls", "end_turn", 1)), "text(Hi) {12 0 5 0}"},
	{"role-model", "untyped error", asEvents(sayHi, `{"error":{"message":"backend died"}}`, completed), "passing: backend died"},
	{"role-model", "chat chunks", asEvents(delta(`"content":"Hi"`), fragment(`"index":0,"function":{"name":"run","arguments":"{}"}`), finish("tool_calls")), "text(Hi) run({})"},
	{"chat", "a chunk that lost its start", asEvents(delta(`"content":"Hi"`)[1:], finish("stop")), "passing: the reply has an event that is not valid JSON"},
	{"chat", "chunks run together", asEvents(delta(`"content":"H"`)+","+delta(`"content":"i"`), finish("stop")), "passing: the reply has an event that is not valid JSON"},
	{"anthropic", "bytes after an event", asEvents(`{"type":"ping"}data: {"type":"ping"}`), "passing: the reply has an event that is not valid JSON"},
	{"chat", "null delta beside the message", `{"choices":[{"delta":null,"message":{"content":"Hi"},"finish_reason":"stop"}]}`, "text(Hi)"},
}

func TestReplies(t *testing.T) {
	replies := slices.Concat(fullReplies, otherReplies)
	for _, name := range names {
		replies = append(replies, reply{name, "page", "\n<!DOCTYPE html>\n\n<title>Sign in</title>", `permanent: the reply is a web page titled "Sign in". Check`},
			reply{name, "JSON error", `{"error":"Unexpected endpoint or method."}`, "permanent: Unexpected endpoint or method. Check"},
			reply{name, "JSON that is no answer", `{"code":500,"msg":"nope"}`, "passing: nope"})
	}
	for _, r := range replies {
		for delivery, body := range map[string]io.Reader{
			"at once":      strings.NewReader(r.body),
			"byte by byte": iotest.OneByteReader(strings.NewReader(r.body)),
			"BOM and CRLF": strings.NewReader("\uFEFF" + strings.ReplaceAll(r.body, "\n", "\r\n")),
		} {
			d := decode(r.dialect, body)
			if got := d.String(); got != r.want && (d.err == nil || !strings.HasPrefix(got, r.want)) {
				t.Errorf("%s, %s, %s:\n got %.300s\nwant %.300s", r.dialect, r.name, delivery, got, r.want)
			}
		}
	}
}

func TestCutAnywhereIsAPassingFault(t *testing.T) {
	broken := errors.New("connection reset")
	for _, r := range fullReplies {
		for end := range len(strings.TrimSpace(r.body)) {
			if d := decode(r.dialect, strings.NewReader(r.body[:end])); !strings.HasPrefix(d.String(), "passing: ") || d.outcome.Calls != nil {
				t.Fatalf("%s cut after %q: %s", r.dialect, r.body[:end], d)
			}
			if d := decode(r.dialect, io.MultiReader(strings.NewReader(r.body[:end]), iotest.ErrReader(broken))); !errors.Is(d.err, broken) {
				t.Fatalf("%s reset after %q: %s", r.dialect, r.body[:end], d)
			}
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func endless(s string) io.Reader {
	at := 0
	return readerFunc(func(p []byte) (int, error) {
		n := copy(p, s[at:])
		at = (at + n) % len(s)
		return n, nil
	})
}

func TestLimits(t *testing.T) {
	filler := strings.Repeat("x", 1<<16)
	for _, r := range []reply{
		{"chat", "line", filler, "an event of more than 32 MiB"},
		{"chat", "data lines", "data: " + filler + "\n", "an event of more than 32 MiB"},
		{"chat", "arguments", asEvents(fragment(`"function":{"arguments":"` + filler + `"}`)), "32 MiB of them"},
		{"anthropic", "signature", asEvents(blockDelta("0", `"signature":"`+filler+`"`)), "32 MiB of them"},
		{"responses", "calls", asEvents(callAdded), "more than 1024 calls"},
	} {
		if got := decode(r.dialect, endless(r.body)).String(); !strings.HasPrefix(got, "permanent: ") || !strings.Contains(got, r.want) {
			t.Errorf("%s: %s", r.name, got)
		}
	}
}

func TestTextIsEmittedBeforeTheNextRead(t *testing.T) {
	for name, event := range textEvents {
		reads, emitted := 0, 0
		_, err := named(name).Decode(readerFunc(func(p []byte) (int, error) {
			if emitted != reads {
				t.Errorf("%s: read %d came after %d deltas", name, reads, emitted)
			}
			if reads++; reads > 3 {
				return 0, io.EOF
			}
			return copy(p, asEvents(event)), nil
		}), Target{}, func(turn.Event) { emitted++ })
		if err == nil || emitted != 3 {
			t.Errorf("%s: %d deltas, %v", name, emitted, err)
		}
	}
}

func TestFailureEndsAStreamThatStaysOpen(t *testing.T) {
	failed := strings.NewReader(asEvents(`{"type":"response.failed","response":{"error":{"code":500,"message":"oops"}}}`))
	open := readerFunc(func([]byte) (int, error) {
		t.Error("the stream was read after its failure")
		return 0, io.EOF
	})
	if got := decode("responses", io.MultiReader(failed, open)).String(); got != "passing: oops" {
		t.Error(got)
	}
}

func TestEndOfConnection(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, asEvents(sayHi, completed))
		w.(http.Flusher).Flush()
		if r.URL.Path == "/stalls" {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	reused := false
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused = reused || c.Reused }})
	for _, path := range []string{"/stalls", "/", "/", "/", "/"} {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+path, nil)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if got := decode("responses", response.Body).String(); got != "text(Hi)" {
			t.Errorf("%s: %s", path, got)
		}
		response.Body.Close()
	}
	if !reused {
		t.Error("no connection was used twice")
	}
}

// fuzz checks that whatever a stream yields can be sent back as valid JSON, however it was delivered.
func fuzz(f *testing.F, name string) {
	for _, r := range slices.Concat(fullReplies, otherReplies) {
		if r.dialect == name && len(r.body) < 4096 {
			f.Add(r.body)
		}
	}
	f.Fuzz(func(t *testing.T, body string) {
		d := decode(name, strings.NewReader(body))
		if trickled := decode(name, iotest.OneByteReader(strings.NewReader(body))); trickled.String() != d.String() {
			t.Fatalf("%s at once, but %s byte by byte", d, trickled)
		}
		if _, isFault := errors.AsType[*turn.Fault](d.err); d.err != nil && !isFault || d.outcome.Calls != nil && (d.err != nil || d.outcome.Stop != "") {
			t.Fatalf("%+v with %v", d.outcome, d.err)
		}
		answer := blocks{text("said")}
		for _, block := range d.blocks {
			if block.Type == turn.BlockCall { // toolbridge answers for names and arguments
				block = called(block.CallID, string(block.State))
			}
			answer = append(answer, block)
		}
		encode(t, name, answered(answer), Target{})
	})
}

func FuzzChat(f *testing.F)      { fuzz(f, "chat") }
func FuzzAnthropic(f *testing.F) { fuzz(f, "anthropic") }
func FuzzResponses(f *testing.F) { fuzz(f, "responses") }
func FuzzRoleModel(f *testing.F) { fuzz(f, "role-model") }
func FuzzOllama(f *testing.F)    { fuzz(f, "ollama") }
