//go:build linux

package main

import (
	"encoding/base64"
	"fmt"
	"html"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/go-faster/jx"
	"github.com/klauspost/compress/zstd"

	"codex-adapter/internal/turn"
)

const (
	nativeModel = "gpt-5.5"

	// The edit case replaces one line near the end of a file.
	editedFile       = "large.txt"
	oldLine, newLine = "const limit = 10", "const limit = 20"
)

// workload is a case at one size: what Codex sends, what the model says, and what must survive the journey.
type workload struct {
	requestCase
	header    http.Header
	body      []byte // as it travels
	plainSize int
	answer    answer
	folder    string // the workspace
	file      string // the text of editedFile, if the case has one

	// The model must get these texts, each list in its order.
	history, toolTexts []string
	evidence           string

	random *rand.Rand
	words  []string
	turnID string
	input  strings.Builder
}

func newWorkload(c requestCase, size int, seed uint64, folder string) *workload {
	c.size = size
	w := &workload{requestCase: c, folder: folder, random: rand.New(rand.NewPCG(seed, uint64(size)))}
	w.inventWords()
	w.turnID = w.uuid()
	tools := w.tools()
	w.conversation(max(w.count(requestKB), 60)*1000 - len(tools))
	w.request(tools)

	w.answer = answer{thought: w.prose(w.count(thinkDeltas) * fragmentSize), text: w.prose(max(w.count(textDeltas), 20) * fragmentSize)}
	if size := w.count(markupDeltas) * fragmentSize; size > 0 {
		w.answer.text = w.markup(size)
	}
	if size := w.count(fileKB) * 1000; size > 0 {
		w.file = w.prose(size) + "\n" + oldLine + "\n" + w.prose(200) + "\n"
		w.answer = answer{tool: "apply_patch", argument: "input", value: "-" + oldLine + "\n+" + newLine + "\n"}
	}
	if size := w.count(patchKB) * 1000; size > 0 {
		patch := "*** Begin Patch\n*** Add File: notes.txt\n+" + strings.ReplaceAll(w.prose(size), "\n", "\n+") + "\n*** End Patch\n"
		w.answer = answer{tool: "apply_patch", argument: "input", value: patch}
	}
	if c.search {
		w.evidence = w.prose(8000)
	}
	return w
}

// count is the case's size if that counts d, and else zero.
func (w *workload) count(d dimension) int {
	if w.of != d {
		return 0
	}
	return w.size
}

func (w *workload) model() string {
	if w.dialect == nil {
		return nativeModel
	}
	return w.dialect.model
}

// inventWords makes a vocabulary that compresses about as well as code does, and has as many escapes.
func (w *workload) inventWords() {
	w.words = []string{"naïve", "größer", "ошибка", "δοκιμή", "関数を呼ぶ", "오류", "مرحبا", "🙂", `C:\src\app`, `\d+`, "<T>", "&&"}
	for range 60 {
		w.words = append(w.words, "{\n\t", "}\n", `"`+w.letters()+`",`)
	}
	for range 700 {
		w.words = append(w.words, w.letters())
	}
}

func (w *workload) letters() string {
	word := make([]byte, 2+w.random.IntN(8))
	for i := range word {
		word[i] = 'a' + byte(w.random.IntN(26))
	}
	return string(word)
}

// prose returns about size bytes. It begins and ends with a letter, so that trimming cannot change it.
func (w *workload) prose(size int) string {
	if size == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(w.letters())
	for text.Len() < size {
		text.WriteString(" " + w.words[w.random.IntN(len(w.words))])
	}
	return text.String() + w.letters()
}

// markup returns about size bytes of text that is full of false starts of tool calls.
func (w *workload) markup(size int) string {
	starts := []string{"\n<tool_call>\n{\"name\": \"exec_command\", ", "\n<function=exec_command>\n", "\n[TOOL_CALLS]", "\n{\"name\": ", " <div class=\"a\">"}
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(w.prose(60) + starts[w.random.IntN(len(starts))])
	}
	return text.String() + w.prose(60) + "." // without a sentence's end, it would be a call that breaks off
}

func (w *workload) uuid() string {
	a, b := w.random.Uint64(), w.random.Uint64()
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, uint16(a>>16), uint16(a), uint16(b), b>>16)
}

// quote escapes as little as Codex does.
func quote(text string) string {
	var e jx.Encoder
	e.Str(text)
	return e.String()
}

// said notes a text of the history, and returns it quoted.
func (w *workload) said(text string) string {
	w.history = append(w.history, text)
	return quote(text)
}

func (w *workload) item(kind, idPrefix, fields, labels string) {
	if w.input.Len() > 0 {
		w.input.WriteByte(',')
	}
	fmt.Fprintf(&w.input, `{"type":%q,"id":"%s_%s",%s,"internal_chat_message_metadata_passthrough":{"turn_id":%q,"create_time":1798873652.5474994%s}}`,
		kind, idPrefix, w.uuid(), fields, w.turnID, labels)
}

func (w *workload) message(role, label, parts string) {
	w.item("message", "msg", fmt.Sprintf(`"role":%q,"content":[%s]`, role, parts), fmt.Sprintf(`,"content_item_kinds":[%q]`, label))
}

func (w *workload) text(kind string, size int) string {
	return fmt.Sprintf(`{"type":%q,"text":%s}`, kind, w.said(w.prose(size)))
}

// conversation writes a history of about size bytes, and then whatever else the case counts.
func (w *workload) conversation(size int) {
	w.message("developer", "model.base_instructions", w.text("input_text", 21_000))
	if w.dialect != nil {
		w.history = nil // a routed model gets instructions of its own
	}
	w.message("developer", "permissions.instructions", w.text("input_text", 7000))
	w.message("user", "environments.environment_context", `{"type":"input_text","text":`+w.said(fmt.Sprintf(
		`<environment_context><cwd>%s</cwd><filesystem><workspace_roots><root>%[1]s</root></workspace_roots><permission_profile type="managed">`+
			`<file_system type="restricted"><entry access="read"><special>:root</special></entry></file_system></permission_profile></filesystem></environment_context>`,
		html.EscapeString(w.folder)))+"}")
	for w.input.Len() < size-5000 {
		w.message("user", "user.text", w.text("input_text", 200))
		w.reasoning()
		w.command(500 + w.random.IntN(5000))
		w.message("assistant", "unknown", w.text("output_text", 400))
	}
	for range w.count(smallItems) / 4 {
		w.message("user", "user.text", w.text("input_text", 30))
		w.command(30)
		w.message("assistant", "unknown", w.text("output_text", 30))
	}
	for range w.count(images) {
		encoded := w.noise(2_000_000)
		w.history = append(w.history, encoded)
		w.message("user", "user.image", `{"type":"input_image","image_url":"data:image/png;base64,`+encoded+`","detail":"high"}`)
	}
	w.message("user", "user.text", w.text("input_text", 200))
}

func (w *workload) noise(size int) string {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(w.random.Uint32())
	}
	return base64.StdEncoding.EncodeToString(data)
}

func (w *workload) reasoning() {
	sealed := w.noise(600)
	if w.dialect != nil || w.envelopes {
		sealed = string(turn.Envelope{Maker: "another/model", State: turn.JSON(quote(sealed))}.Seal())
	}
	w.item("reasoning", "rs", fmt.Sprintf(`"summary":[{"type":"summary_text","text":%s}],"content":null,"encrypted_content":%q`, quote(w.prose(200)), sealed), "")
}

func (w *workload) command(outputSize int) {
	id, command := "call_"+w.uuid()[:23], "rg "+w.letters()+" "+w.letters()
	w.item("function_call", "fc", fmt.Sprintf(`"name":"exec_command","arguments":%s,"call_id":%q`, quote(`{"cmd":`+w.said(command)+`}`), id), "")
	w.item("function_call_output", "fco", fmt.Sprintf(`"call_id":%q,"output":%s`, id, w.said(w.prose(outputSize))), "")
}

func (w *workload) function(name string) string {
	const checkedTools = 100 // fewer than the adapter offers
	description := w.prose(500)
	if len(w.toolTexts) < checkedTools {
		w.toolTexts = append(w.toolTexts, description)
	}
	return fmt.Sprintf(`{"type":"function","name":%q,"description":%s,"strict":false,"parameters":{"type":"object","properties":{`+
		`"cmd":{"type":"string","description":%s},"limit":{"type":["integer","null"],"description":%s},"paths":{"type":"array","items":{"type":"string"}}},`+
		`"required":["cmd"],"additionalProperties":false}}`, name, quote(description), quote(w.prose(150)), quote(w.prose(150)))
}

func (w *workload) tools() string {
	var tools []string
	for _, name := range strings.Fields("exec_command write_stdin view_image list_agent_models create_goal update_goal update_plan") {
		tools = append(tools, w.function(name))
	}
	tools = append(tools,
		`{"type":"custom","name":"apply_patch","description":"Edits files.","format":{"type":"grammar","syntax":"lark","definition":`+quote(w.prose(600))+`}}`,
		`{"type":"tool_search","execution":"client","description":"Finds tools.","parameters":{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}}`,
		`{"type":"web_search","external_web_access":false,"search_content_types":["text","image"]}`)
	const perServer = 25
	for left := w.count(mcpTools); left > 0; left -= perServer {
		var functions []string
		for i := range min(left, perServer) {
			functions = append(functions, w.function(fmt.Sprintf("%s_%d", w.letters(), i)))
		}
		tools = append(tools, fmt.Sprintf(`{"type":"namespace","name":"mcp__server%d","description":"A server.","tools":[%s]}`, left, strings.Join(functions, ",")))
	}
	return strings.Join(tools, ",")
}

// request wraps the history and tools as a signed-in Codex does.
func (w *workload) request(tools string) {
	thread, installation := w.uuid(), w.uuid()
	metadata := fmt.Sprintf(`{"installation_id":%q,"session_id":%[2]q,"thread_id":%[2]q,"agent_name":"/root","turn_id":%[3]q,"window_id":"%[2]s:0",`+
		`"request_kind":"turn","history_initialization":"new","root_turn_id":%[3]q,"thread_source":"user","sandbox":"seccomp","sandbox_mode":"workspace-write",`+
		`"workspaces":{"/home/user/project":{"has_changes":true}},"model":%[4]q,"reasoning_effort":"medium"}`, installation, thread, w.turnID, w.model())
	w.header = http.Header{
		"Authorization": {"Bearer " + w.noise(1200)}, "Chatgpt-Account-Id": {w.uuid()},
		"User-Agent": {"codex_exec/" + codexVersion}, "Originator": {"codex_exec"}, "Version": {codexVersion},
		"Session-Id": {thread}, "Thread-Id": {thread}, "X-Client-Request-Id": {thread}, "X-Codex-Window-Id": {thread + ":0"},
		"X-Codex-Turn-Metadata": {metadata}, "X-Codex-Routing-Hint": {"model=" + w.model()}, "X-Codex-Beta-Features": {"remote_compaction_v2"},
	}
	opening := "{"
	if w.transport == webSocket {
		opening = `{"type":"response.create",`
		w.header.Set("Openai-Beta", "responses_websockets=2026-02-06")
	} else {
		w.header.Set("Content-Type", "application/json")
		w.header.Set("Accept", "text/event-stream")
		w.header.Set("Accept-Encoding", "zstd,gzip")
	}
	w.body = fmt.Appendf(nil, `%s"model":%q,"stream":true,"input":[%s],"tools":[%s],"tool_choice":"auto","parallel_tool_calls":true,`+
		`"reasoning":{"effort":"medium"},"store":false,"include":["reasoning.encrypted_content"],"prompt_cache_key":%[5]q,"text":{"verbosity":"low"},`+
		`"client_metadata":{"x-codex-installation-id":%[6]q,"x-codex-turn-metadata":%[7]s,"thread_id":%[5]q,"session_id":%[5]q,"turn_id":%[8]q}}`,
		opening, w.model(), w.input.String(), tools, thread, installation, quote(metadata), w.turnID)
	w.plainSize = len(w.body)
	if w.transport == zstdHTTP {
		w.body = zstd.EncodeTo(nil, w.body)
		w.header.Set("Content-Encoding", "zstd")
	}
}
