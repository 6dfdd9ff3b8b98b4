package dialect

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

// ollama is Ollama's own chat API. Unlike its imitation of OpenAI's, it lets a request choose the window, and refuse
// to have its prompt cut short.
type ollama struct{ commonErrors }

func (ollama) HostsSearch() bool                         { return false }
func (ollama) SetHeaders(header http.Header, key string) { setBearer(header, key) }

func (api ollama) Request(dst []byte, server Server, prompt *turn.Prompt, target Target) Request {
	request := api.EmptyRequest(server)
	request.setSession(prompt, target)
	request.Body = api.encode(dst, prompt, target)
	return request
}

func (api ollama) EmptyRequest(server Server) Request {
	server.URL = strings.TrimSuffix(server.URL, "/v1")
	request := server.newRequest(api, "/api/chat")
	request.Header.Set("Accept", "application/x-ndjson")
	return request
}

func (ollama) encode(dst []byte, prompt *turn.Prompt, target Target) []byte {
	options := takeOptions(&target)
	target.Quirks.DropsKeywords = true
	r := ollamaRequest{newBody(dst, prompt, target)}
	if len(prompt.Functions) > 0 && r.field("tools") {
		r.raw("[").functions(prompt.Functions, chatFunction).raw("]")
	}
	r.conversation("messages", `{"role":"system","content":`, r.user, r.assistant)
	r.think()
	if r.enforcesSchema() && r.field("format") {
		r.bytes(prompt.Format.Schema)
	}
	// By default Ollama drops the oldest messages of a long prompt, and the oldest tokens during a long answer.
	r.set("truncate", "false")
	r.set("shift", "false")
	for _, own := range []struct {
		name  string
		value int
	}{{"num_ctx", target.Window}, {"num_predict", r.outputLimit(false)}} {
		if own.value > 0 && options.Values[own.name] == "" {
			options.Set(own.name, strconv.Itoa(own.value))
		}
	}
	r.set("options", options.String())
	return r.close()
}

// takeOptions moves the user's fields that Ollama wants inside "options" there, and renames those that OpenAI's API
// spells otherwise. At the top level Ollama would ignore them without a word.
func takeOptions(target *Target) *rawjson.Object {
	options := rawjson.ParseObject("")
	var others []Field
	for _, field := range target.Body {
		switch value := string(field.Value); field.Name {
		case "options":
			for name, value := range rawjson.ParseObject(value).Members {
				options.Set(name, value)
			}
		case "temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty", "repeat_penalty":
			options.Set(field.Name, value)
		case "stop":
			options.Set(field.Name, rawjson.Array(rawjson.Elements(value)))
		case "max_tokens":
			options.Set("num_predict", value)
		case "reasoning_effort", "reasoning":
			if nested := rawjson.ParseObject(value).Values["effort"]; nested != "" {
				value = nested
			}
			if !target.replaces("think") && !slices.ContainsFunc(others, func(f Field) bool { return f.Name == "think" }) {
				others = append(others, Field{"think", turn.JSON(target.thinkValue(rawjson.Unquote(value)))})
			}
		default:
			others = append(others, field)
		}
	}
	target.Body = others
	return options
}

func (t *Target) thinkValue(effort string) string {
	if effort == "none" || t.ThinksOnOrOff {
		return strconv.FormatBool(effort != "none")
	}
	return turn.Quote(effort)
}

type ollamaRequest struct{ body }

func (r *ollamaRequest) think() {
	if effort := r.effort(); effort != "" {
		r.set("think", r.target.thinkValue(effort))
	}
}

func (r *ollamaRequest) user(blocks []turn.Block) {
	for i := range blocks {
		if result := &blocks[i]; result.Type == turn.BlockResult {
			r.next(`{"role":"tool","tool_name":"`).raw(result.Name).raw(`","tool_call_id":"`).raw(result.CallID)
			r.raw(`","content":`).resultText(result).raw("}")
		}
	}
	if !needsUserMessage(blocks) {
		return
	}
	r.next(`{"role":"user","content":`).joinedText(blocks, "Here is the image.")
	if !hasImage(blocks) {
		r.raw("}")
		return
	}
	r.raw(`,"images":[`)
	linked := r.images(blocks)
	r.raw("]}")
	if linked {
		r.next(`{"role":"user","content":"[An image was left out: this server cannot fetch one from a link.]"}`)
	}
}

// images writes the data of the images among blocks. It reports whether there was one that is only a link.
func (r *ollamaRequest) images(blocks []turn.Block) (linked bool) {
	for i := range blocks {
		if block := &blocks[i]; block.Type != turn.BlockImage {
			linked = r.images(block.Content) || linked
		} else if _, data, ok := bytes.Cut(block.Text, []byte(";base64,")); ok && bytes.HasPrefix(block.Text, []byte("data:")) {
			r.next("").quoted(data)
		} else {
			linked = true
		}
	}
	return linked
}

func (r *ollamaRequest) assistant(blocks []turn.Block) {
	r.next(`{"role":"assistant","content":`).textWithTags(blocks)
	r.thoughtsIn("thinking", fieldReasoning, blocks)
	if has(blocks, turn.BlockCall) {
		r.raw(`,"tool_calls":[`)
		for i := range blocks {
			if call := &blocks[i]; call.Type == turn.BlockCall {
				r.next(`{"id":"`).raw(call.CallID).raw(`","function":{"name":"`).raw(call.Name).raw(`","arguments":`)
				r.buf = append(call.AppendObject(r.buf), "}}"...)
			}
		}
		r.raw("]")
	}
	r.raw("}")
}
