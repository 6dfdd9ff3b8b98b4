// Package threads measures what whole threads cost. Its tests drive the real Codex through the adapter, and through
// opencodex if that is installed, against stand-ins that bill as providers document and against the real llama.cpp.
//
//	go test ./test/bench/threads -v -timeout 0 [-run TestThreads/claude] [-steps 50,300,3000] [-peer FOLDER]
//
// docs/performance.md gives the method, the assumptions and the figures.
package threads

import (
	"hash/maphash"

	"github.com/tidwall/gjson"
)

const bytesPerToken = 4

// block is the smallest part of a prompt that a cache tells apart: a tool, a text, a thought, a call or a result.
type block struct {
	prefix  uint64 // identifies the prompt up to the end of this block
	tokens  int    // in the prompt up to the end of this block
	marked  bool   // it has a cache mark
	byModel bool   // the model wrote it
}

// prompt is a request as the model reads it.
type prompt []block

// tokensIn returns the size of the first n blocks.
func (p prompt) tokensIn(n int) int {
	if n == 0 {
		return 0
	}
	return p[n-1].tokens
}

func (p prompt) tokens() int { return p.tokensIn(len(p)) }

// sharedWith returns the number of blocks with which both prompts begin.
func (p prompt) sharedWith(other prompt) (n int) {
	for n < min(len(p), len(other)) && p[n].prefix == other[n].prefix {
		n++
	}
	return n
}

var seed = maphash.MakeSeed()

// promptReader turns a request into a prompt.
type promptReader struct {
	prompt prompt
	hash   maphash.Hash
	bytes  int
}

func newPromptReader() *promptReader {
	r := new(promptReader)
	r.hash.SetSeed(seed)
	return r
}

// add appends a block for each element of a list, or one block for any other value that is not empty.
func (r *promptReader) add(role string, value gjson.Result) {
	for _, element := range value.Array() {
		if element.Raw == `""` {
			continue
		}
		r.hash.WriteString(role)
		marked := r.read(element)
		r.prompt = append(r.prompt, block{prefix: r.hash.Sum64(), tokens: r.bytes / bytesPerToken, marked: marked, byModel: role == "assistant"})
	}
}

// read takes in a value, and reports whether it holds a cache mark. A mark is no part of the prompt, and a string
// reads the same as a list with one text.
func (r *promptReader) read(value gjson.Result) (marked bool) {
	if value.Type != gjson.JSON {
		r.hash.WriteString(value.Raw)
		r.bytes += len(value.Raw)
		return false
	}
	for key, member := range value.ForEach {
		switch {
		case key.Str == "cache_control":
			marked = true
		case key.Str == "signature", key.Str == "type" && member.Str == "text":
		case key.Str == "text":
			r.read(member)
		default:
			r.hash.WriteString(key.Str)
			r.bytes += len(key.Str)
			marked = r.read(member) || marked
		}
	}
	return marked
}

// markIf marks the last block if the object has a cache mark of its own.
func (r *promptReader) markIf(object map[string]gjson.Result) {
	if object["cache_control"].Exists() && len(r.prompt) > 0 {
		r.prompt[len(r.prompt)-1].marked = true
	}
}

// readMessages reads a request of Anthropic's Messages API.
func readMessages(body []byte) prompt {
	r, request := newPromptReader(), gjson.ParseBytes(body).Map()
	r.add("tools", request["tools"])
	r.add("system", request["system"])
	// A change in any of these loses the cache of all the messages.
	r.hash.WriteString(request["tool_choice"].Raw + request["thinking"].Raw + request["output_config"].Get("effort").Raw)
	for _, message := range request["messages"].Array() {
		r.add(message.Get("role").Str, message.Get("content"))
	}
	r.markIf(request)
	return r.prompt
}

// thoughtRule says which of the reasoning in a Chat Completions request reaches the model.
type thoughtRule int

const (
	keepsThoughts    thoughtRule = iota
	dropsThoughts                // as a gateway does, since Claude takes only signed reasoning
	dropsOldThoughts             // those before the user's last message, unless preserve_thinking is set
)

// readChat reads a request of the Chat Completions API.
func (rule thoughtRule) readChat(body []byte) prompt {
	r, request := newPromptReader(), gjson.ParseBytes(body).Map()
	messages, firstThought := request["messages"].Array(), 0
	for i, message := range messages {
		if rule == dropsThoughts || rule == dropsOldThoughts && !request["preserve_thinking"].Bool() && message.Get("role").Str == "user" {
			firstThought = i + 1
		}
	}
	r.add("tools", request["tools"])
	for i, message := range messages {
		fields := message.Map()
		role := fields["role"].Str
		if i >= firstThought {
			r.add(role, fields["reasoning_content"])
		}
		r.add(role, fields["content"])
		r.add(role, fields["tool_calls"])
		r.markIf(fields)
	}
	r.markIf(request)
	return r.prompt
}
