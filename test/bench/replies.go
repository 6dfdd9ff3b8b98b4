//go:build linux

package main

import (
	"fmt"
	"unicode/utf8"
)

// answer is what a model says: reasoning and text, or a call.
type answer struct {
	thought, text         string
	tool, argument, value string
	earlier               string // arguments that come before that one, each with its comma
}

func (a answer) arguments() string {
	return fmt.Sprintf(`{%s%q:%s}`, a.earlier, a.argument, quote(a.value))
}

// dialect is one provider of the adapter's, and how the upstream speaks for it.
type dialect struct {
	name, model, path string
	events            func(answer) stream
}

var (
	responses = &dialect{"responses", "responses/bench", "/responses", responsesEvents}
	roleModel = &dialect{"role-model", "bench", "/responses", responsesEvents}
	chat      = &dialect{"chat", "chat/bench", "/chat/completions", chatEvents}
	anthropic = &dialect{"anthropic", "anthropic/bench", "/messages", anthropicEvents}
)

// stream is the JSON events of one reply.
type stream []string

const fragmentSize = 16 // a few tokens

func (s *stream) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

// deltas adds an event for each fragment of text.
func (s *stream) deltas(before, text, after string) {
	for text != "" {
		end := min(fragmentSize, len(text))
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		*s, text = append(*s, before+quote(text[:end])+after), text[end:]
	}
}

// responsesEvents writes a call as OpenAI does for a custom tool, so only the chat dialect has cases with calls.
func responsesEvents(a answer) (s stream) {
	s.add(`{"type":"response.created","response":{"id":"resp_1","status":"in_progress"}}`)
	index, output := 0, ""
	item := func(id, delta, text, format, empty, whole string) {
		if text == "" {
			return
		}
		s.add(`{"type":"response.output_item.added","output_index":%d,"item":`+format+`}`, index, id, empty)
		s.deltas(fmt.Sprintf(`{"type":"response.%s.delta","item_id":%q,"output_index":%d,"delta":`, delta, id, index), text, "}")
		done := fmt.Sprintf(format, id, fmt.Sprintf(whole, quote(text)))
		s.add(`{"type":"response.output_item.done","output_index":%d,"item":%s}`, index, done)
		index, output = index+1, output+","+done
	}
	item("rs_1", "reasoning_summary_text", a.thought, `{"type":"reasoning","id":%q,"summary":[%s],"encrypted_content":"c2VhbGVk"}`, "", `{"type":"summary_text","text":%s}`)
	item("msg_1", "output_text", a.text, `{"type":"message","id":%q,"role":"assistant","content":[%s]}`, "", `{"type":"output_text","text":%s}`)
	item("ctc_1", "custom_tool_call_input", a.value, `{"type":"custom_tool_call","id":%q,"call_id":"call_1","name":"`+a.tool+`","input":%s}`, `""`, "%s")
	s.add(`{"type":"response.completed","response":{"id":"resp_1","status":"completed","output":[%s],"usage":{"input_tokens":900,"output_tokens":80,"total_tokens":980}}}`, output[1:])
	return s
}

func chatEvents(a answer) (s stream) {
	const chunk = `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1798873652,"model":"bench","choices":[{"index":0,"delta":`
	const rest = `,"finish_reason":null}]}`
	s.add(chunk + `{"role":"assistant"}` + rest)
	s.deltas(chunk+`{"reasoning_content":`, a.thought, "}"+rest)
	s.deltas(chunk+`{"content":`, a.text, "}"+rest)
	finish := "stop"
	if a.tool != "" {
		finish = "tool_calls"
		s.add(chunk+`{"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":%q,"arguments":""}}]}`+rest, a.tool)
		s.deltas(chunk+`{"tool_calls":[{"index":0,"function":{"arguments":`, a.arguments(), "}}]}"+rest)
	}
	s.add(chunk+`{},"finish_reason":%q}],"usage":{"prompt_tokens":900,"completion_tokens":80,"total_tokens":980}}`, finish)
	return append(s, "[DONE]")
}

func anthropicEvents(a answer) (s stream) {
	s.add(`{"type":"message_start","message":{"id":"msg_1","type":"message","role":"assistant","content":[],"usage":{"input_tokens":900,"output_tokens":1}}}`)
	index := 0
	block := func(kind, text string) {
		s.add(`{"type":"content_block_start","index":%d,"content_block":{"type":%[2]q,%[2]q:""}}`, index, kind)
		s.deltas(fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"%[2]s_delta",%[2]q:`, index, kind), text, "}}")
		if kind == "thinking" {
			s.add(`{"type":"content_block_delta","index":%d,"delta":{"type":"signature_delta","signature":"c2lnbmVk"}}`, index)
		}
		s.add(`{"type":"content_block_stop","index":%d}`, index)
		index++
	}
	if a.thought != "" {
		block("thinking", a.thought)
	}
	block("text", a.text)
	s.add(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":80}}`)
	return append(s, `{"type":"message_stop"}`)
}

// script returns the upstream's part in the workload, and the size of the reply that the adapter gets.
func (w *workload) script() (s script, replySize int) {
	reply := responsesEvents(w.answer)
	// A provider takes no compressed frames, so beside a routed request the direct one must not pay for them either.
	s = script{Replies: map[string][]stream{nativePath + "/responses": {reply}}, Deflate: w.dialect == nil}
	if d := w.dialect; d != nil {
		reply = d.events(w.answer)
		if w.file != "" {
			reply = d.events(answer{tool: "edit_file", earlier: fmt.Sprintf(`"path":%q,"old_string":%q,`, editedFile, oldLine), argument: "new_string", value: newLine})
		}
		replies := []stream{reply}
		if w.search {
			replies = []stream{d.events(answer{tool: "web_search", argument: "query", value: "release notes"}), reply}
			s.SearchResult = `{"output":` + quote(w.evidence) + `}`
		}
		s.Replies["/"+d.name+"/v1"+d.path] = replies
	}
	for _, event := range reply {
		replySize += len(event)
	}
	return s, replySize
}
